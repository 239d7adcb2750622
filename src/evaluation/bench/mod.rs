//! Times the models on this machine, so that devices and machines can be compared.

mod chart;
mod report;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_conversation::ledger::ConversationState;
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, Judge, Kernel};
use oncue_pipeline::simulation::Simulation;
use oncue_router::{Router, Timings};
use serde_json::{Map, Value};
use sysinfo::{CpuRefreshKind, ProcessesToUpdate, RefreshKind, System};

pub use chart::chart;
pub use report::{Report, table};

use crate::Suite;
use report::{DeviceReport, Spread, Stages};

/// The timed pass has 256 tokens, and is shaped like a real event: a moment and six conditions.
const PREFIX_TOKENS: usize = 196;
const CONDITIONS: usize = 6;
const CONDITION_TOKENS: usize = 10;
const TOKENS: usize = PREFIX_TOKENS + CONDITIONS * CONDITION_TOKENS;
pub const ROUNDS: usize = 7;

/// What came of one routed event.
struct TimedEvent {
    state_before: ConversationState,
    hints: BTreeSet<String>,
    timings: Timings,
}

/// The notes and conversations that are timed.
pub fn suite() -> Result<Suite> {
    Suite::built_in(
        "the benchmark",
        include_str!("../../../assets/suites/video/notes.jsonl"),
        include_str!("../../../assets/suites/video/conversations.jsonl"),
    )
}

/// Random tokens for the timed pass: its prefix, and its conditions.
pub fn random_pass() -> (Vec<u32>, Vec<Vec<u32>>) {
    let mut random = fastrand::Rng::with_seed(0);
    let mut tokens =
        |count: usize| -> Vec<u32> { (0..count).map(|_| random.u32(100..40_000)).collect() };
    (
        tokens(PREFIX_TOKENS),
        (0..CONDITIONS).map(|_| tokens(CONDITION_TOKENS)).collect(),
    )
}

/// The CPU is always timed, since a GPU's hints are compared with its.
pub fn measure(paths: &Paths, choice: DeviceChoice, threads: usize) -> Result<Report> {
    let models = Models::at(paths.models.clone());
    let (chosen, no_gpu) = Backend::open(choice)?;
    for model in Model::REQUIRED {
        models.ensure_ready(model)?;
    }

    let (cpu_report, cpu_events, cpu_judge) = time_device(paths, &Backend::cpu(), None)?;
    let mut judges = vec![(cpu_report.kernel.clone(), cpu_judge)];
    let mut devices = vec![cpu_report];
    if chosen.kind() != DeviceChoice::Cpu {
        let (report, _, judge) = time_device(paths, &chosen, Some(&cpu_events))?;
        judges.push((report.kernel.clone(), judge));
        devices.push(report);
    }
    // The first kernel is the one that `Backend::cpu` chose.
    for kernel in Kernel::available().into_iter().skip(1) {
        judges.push((
            kernel.name(),
            oncue_inference::load_judge(&models, Model::Judge, &Backend::Int8(kernel))?,
        ));
    }
    if models.has_base(Model::Judge) {
        judges.push((
            "candle-f32".to_owned(),
            oncue_inference::load_float_judge(&models, Model::Judge)?,
        ));
    }

    Ok(Report {
        tokens: TOKENS,
        threads,
        tokens_per_second: tokens_per_second(judges)?,
        system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        devices,
        no_gpu,
    })
}

/// The judges take turns, so that a busy spell slows them alike.
fn tokens_per_second(mut judges: Vec<(String, Judge)>) -> Result<Map<String, Value>> {
    let (prefix, conditions) = random_pass();
    let mut times = vec![Vec::new(); judges.len()];
    for _ in 0..1 + ROUNDS {
        for ((_, judge), times) in judges.iter_mut().zip(&mut times) {
            let started = Instant::now();
            judge.judge_tokens(&prefix, &conditions)?;
            times.push(started.elapsed());
        }
    }

    let mut speeds = Map::new();
    for ((name, _), mut times) in judges.into_iter().zip(times) {
        // The first round only warms up.
        times.remove(0);
        let speed = 1000.0 * TOKENS as f64 / Spread::of(times).median_ms;
        speeds.insert(name, (speed.round() as u64).into());
    }
    Ok(speeds)
}

/// Plays the built-in conversations on one device. Returns its judge too, which is loaded now.
fn time_device(
    paths: &Paths,
    backend: &Backend,
    on_cpu: Option<&[TimedEvent]>,
) -> Result<(DeviceReport, Vec<TimedEvent>, Judge)> {
    let models = Models::at(paths.models.clone());
    let started = Instant::now();
    let mut router = Router::without_judge(&models, backend, None)?;
    router.set_judge(Some(oncue_inference::load_judge(
        &models,
        Model::Judge,
        backend,
    )?));
    let load_ms = started.elapsed().as_millis() as u64;

    let suite = suite()?;
    let events = suite.simulate(paths, &Settings::default(), &mut router, |simulation| {
        play(&suite, simulation, on_cpu)
    })?;
    let judge = router.set_judge(None).expect("the judge was set above");

    let agreeing = events
        .iter()
        .zip(on_cpu.unwrap_or(&events))
        .filter(|(own, cpu)| own.hints == cpu.hints)
        .count();
    let spread = |stage: fn(&Timings) -> Duration| {
        Spread::of(events.iter().map(|event| stage(&event.timings)).collect())
    };
    let (cpu_name, memory_bytes) = this_process();
    let (gpu_name, gpu_bytes) = backend.gpu().unzip();
    let report = DeviceReport {
        device: backend.kind(),
        hardware: gpu_name.unwrap_or(cpu_name),
        kernel: backend.kernel_name(),
        events: events.len(),
        load_ms,
        stages: Stages {
            embed: spread(|timings| timings.embed),
            search: spread(|timings| timings.search),
            judge: spread(|timings| timings.judge),
            total: spread(|timings| timings.total),
        },
        judged_tokens_per_event: (judge.tokens_read() / events.len() as f64).round() as u64,
        memory_mb: memory_bytes / 1_000_000,
        gpu_memory_mb: gpu_bytes.map(|bytes| bytes / 1_000_000),
        agreement: agreeing as f64 / events.len() as f64,
    };
    Ok((report, events, judge))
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
