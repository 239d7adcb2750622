//! Times the models on this machine, so that devices and machines can be compared.

mod chart;
mod report;
mod speed;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use oncue_base::paths::Paths;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_conversation::ledger::ConversationState;
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, Judge, Kernel, load_float_judge, load_judge};
use oncue_pipeline::simulation::Simulation;
use oncue_router::{Router, Timings};
use sysinfo::{CpuRefreshKind, ProcessesToUpdate, RefreshKind, System};

pub use chart::chart;
pub use report::{Report, table};
pub use speed::{MAX_PASSES, MIN_PASSES, random_pass};

use crate::Suite;
use report::{DeviceReport, Spread, Stages};
use speed::{Contender, TOKENS, tokens_per_second};

/// What came of playing the built-in conversations on one device.
struct DeviceRun {
    report: DeviceReport,
    events: Vec<TimedEvent>,
    /// The judges stay loaded, since their single passes are timed next.
    judge: Judge,
    large_judge: Option<Judge>,
}

/// What came of one routed event.
struct TimedEvent {
    state_before: ConversationState,
    hints: BTreeSet<String>,
    timings: Timings,
}

/// The CPU is always timed, since a GPU's hints are compared with its.
pub fn measure(paths: &Paths, settings: &Settings, threads: usize) -> Result<Report> {
    let models = Models::at(paths.models.clone());
    let (chosen, mut no_gpu) = Backend::open(settings.device)?;
    let with_large_judge = settings.large_judge && models.is_present(Model::LargeJudge);
    // Preparing a model is done once, and is no part of the time to load it.
    for model in Model::ALL {
        if model.is_required() || with_large_judge {
            models.ensure_ready(model)?;
        }
    }

    let mut runs = vec![run_on(&Backend::cpu(), paths, with_large_judge, None)?];
    if chosen.kind() != DeviceChoice::Cpu {
        let on_cpu = Some(runs[0].events.as_slice());
        match run_on(&chosen, paths, with_large_judge, on_cpu) {
            Ok(run) => runs.push(run),
            Err(error) if settings.device == DeviceChoice::Auto => {
                no_gpu = Some(format!("{error:#}"));
            }
            Err(error) => return Err(error),
        }
    }

    let mut devices = Vec::new();
    let mut small_judges = Vec::new();
    let mut large_judges = Vec::new();
    for run in runs {
        let to_contender = |judge| Contender {
            kernel: run.report.kernel.clone(),
            judge,
        };
        small_judges.push(to_contender(run.judge));
        large_judges.extend(run.large_judge.map(to_contender));
        devices.push(run.report);
    }
    let large_tokens_per_second = tokens_per_second(large_judges)?;
    small_judges.extend(small_judge_on_other_kernels(&models)?);

    Ok(Report {
        tokens: TOKENS,
        threads,
        tokens_per_second: tokens_per_second(small_judges)?,
        large_tokens_per_second,
        system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        devices,
        no_gpu,
    })
}

/// The notes and conversations that are timed.
pub fn suite() -> Result<Suite> {
    Suite::built_in(
        "the benchmark",
        include_str!("../../../assets/suites/video/notes.jsonl"),
        include_str!("../../../assets/suites/video/conversations.jsonl"),
    )
}

/// Loads the small judge on each kernel that the CPU has and oncue would not choose.
fn small_judge_on_other_kernels(models: &Models) -> Result<Vec<Contender>> {
    let mut contenders = Vec::new();
    // The first kernel is the one that `Backend::cpu` chose.
    for kernel in Kernel::available().into_iter().skip(1) {
        contenders.push(Contender {
            kernel: kernel.name(),
            judge: load_judge(models, Model::Judge, &Backend::Int8(kernel))?,
        });
    }
    if models.has_base(Model::Judge) {
        contenders.push(Contender {
            kernel: "candle-f32".to_owned(),
            judge: load_float_judge(models, Model::Judge)?,
        });
    }
    Ok(contenders)
}

/// Plays the built-in conversations on one device.
fn run_on(
    backend: &Backend,
    paths: &Paths,
    with_large_judge: bool,
    on_cpu: Option<&[TimedEvent]>,
) -> Result<DeviceRun> {
    let models = Models::at(paths.models.clone());
    let started = Instant::now();
    let mut router = Router::without_judge(&models, backend, None)?;
    router.set_judge(Some(load_judge(&models, Model::Judge, backend)?));
    if with_large_judge {
        router.set_large_judge(Some(load_judge(&models, Model::LargeJudge, backend)?));
    }
    let load_ms = started.elapsed().as_millis() as u64;
    let tokens_before = router.judge().map_or(0.0, Judge::tokens_read);

    let suite = suite()?;
    let events = suite.simulate(paths, &Settings::default(), &mut router, |simulation| {
        play(&suite, simulation, on_cpu)
    })?;
    let judge = router.set_judge(None).context("the judge is gone")?;
    let judged_tokens = judge.tokens_read() - tokens_before;

    let agreeing = events
        .iter()
        .zip(on_cpu.unwrap_or(&events))
        .filter(|(own, cpu)| own.hints == cpu.hints)
        .count();
    let times_of = |stage: fn(&Timings) -> Duration| -> Vec<Duration> {
        events.iter().map(|event| stage(&event.timings)).collect()
    };
    let mut large_judge_times = times_of(|timings| timings.large_judge);
    large_judge_times.retain(|time| !time.is_zero());

    let (cpu_name, memory_bytes) = this_process();
    let (gpu_name, gpu_bytes) = backend.gpu().unzip();
    let report = DeviceReport {
        device: backend.kind(),
        hardware: gpu_name.unwrap_or(cpu_name),
        kernel: backend.kernel_name(),
        events: events.len(),
        large_judge_events: with_large_judge.then_some(large_judge_times.len()),
        load_ms,
        stages: Stages {
            embed: Spread::of(times_of(|timings| timings.embed)),
            search: Spread::of(times_of(|timings| timings.search)),
            judge: Spread::of(times_of(|timings| timings.judge)),
            large_judge: with_large_judge.then(|| Spread::of(large_judge_times)),
            total: Spread::of(times_of(|timings| timings.total)),
        },
        judged_tokens_per_event: (judged_tokens / events.len() as f64).round() as u64,
        memory_mb: memory_bytes / 1_000_000,
        gpu_memory_mb: gpu_bytes.map(|bytes| bytes / 1_000_000),
        agreement: agreeing as f64 / events.len() as f64,
    };
    Ok(DeviceRun {
        report,
        events,
        judge,
        large_judge: router.set_large_judge(None),
    })
}

/// With `on_cpu`, each event starts from the state that it had there, so all devices get the same
/// work.
fn play(
    suite: &Suite,
    simulation: &mut Simulation,
    on_cpu: Option<&[TimedEvent]>,
) -> Result<Vec<TimedEvent>> {
    let mut events = Vec::new();
    for episode in &suite.episodes {
        simulation.start_conversation();
        for labelled in &episode.events {
            if let Some(on_cpu) = on_cpu {
                simulation
                    .state
                    .clone_from(&on_cpu[events.len()].state_before);
            }
            let state_before = simulation.state.clone();
            let played = simulation.play(episode.agent, &labelled.event)?;
            let hints = played
                .decision
                .given()
                .map(|hint| hint.note.id.clone())
                .collect();
            events.push(TimedEvent {
                state_before,
                hints,
                timings: played.routing.timings,
            });
        }
    }
    Ok(events)
}

/// The CPU's name, and this process's resident bytes.
fn this_process() -> (String, u64) {
    let mut system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let pid = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    let brand = system.cpus().first().map_or("", |cpu| cpu.brand().trim());
    let name = format!("{brand}, {} logical cores", system.cpus().len());
    (
        name,
        system.process(pid).map_or(0, sysinfo::Process::memory),
    )
}
