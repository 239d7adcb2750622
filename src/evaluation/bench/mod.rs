//! Times the models on this machine, so that devices and machines can be compared.

mod chart;
mod report;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use sysinfo::{CpuRefreshKind, ProcessesToUpdate, RefreshKind, System};

pub use chart::chart;
pub use report::{Report, table};

use crate::records;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, Judge, Kernel};
use oncue_notes::store::import::parse_jsonl;
use oncue_router::{Fate, Router, Scope, Timings};
use report::{DeviceReport, Spread, Stages};

pub const NOTES: &str = include_str!("../../../assets/suites/video/notes.jsonl");
pub const CONVERSATIONS: &str = include_str!("../../../assets/suites/video/conversations.jsonl");
/// A pass of 256 tokens, shaped like a real event: a moment and six conditions.
const TRUNK: usize = 196;
const BRANCHES: (usize, usize) = (6, 10);
const TOKENS: usize = TRUNK + BRANCHES.0 * BRANCHES.1;
pub const ROUNDS: usize = 7;

/// The CPU always runs, since the others' verdicts are compared with its.
pub fn measure(models: &Models, choice: DeviceChoice, threads: usize) -> Result<Report> {
    let (gpu, no_gpu) = Backend::open(choice)?;
    let backends = [Backend::cpu()]
        .into_iter()
        .chain(Some(gpu).filter(|gpu| gpu.kind() != DeviceChoice::Cpu));
    let mut report = Report {
        tokens: TOKENS,
        threads,
        no_gpu,
        ..Report::default()
    };
    report.system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
    for model in Model::ALL {
        oncue_inference::prepare(models, model, &|_, _| ())?;
    }
    let (mut judges, mut cpu_hints) = (Vec::new(), None);
    for backend in backends {
        let (device, judge) = replay(models, &backend, &mut cpu_hints)?;
        report.devices.push(device);
        judges.push((backend.kernel_name(), judge));
    }
    for kernel in Kernel::available().into_iter().skip(1) {
        judges.push((
            kernel.name(),
            oncue_inference::load_judge(models, &Backend::Int8(kernel))?,
        ));
    }
    if models.has_base(Model::Judge) {
        judges.push((
            "candle-f32".to_owned(),
            oncue_inference::load_float_judge(models)?,
        ));
    }
    let (trunk, branches) = random_pass();
    let mut times = vec![Vec::new(); judges.len()];
    // The paths take turns, so that a busy spell slows them alike. The first round warms up.
    for round in 0..=ROUNDS {
        for ((_, judge), times) in judges.iter_mut().zip(&mut times) {
            let started = Instant::now();
            judge.judge_tokens(&trunk, &branches)?;
            times.extend((round > 0).then(|| started.elapsed()));
        }
    }
    for ((name, _), times) in judges.into_iter().zip(times) {
        let speed = 1000.0 * TOKENS as f64 / Spread::of(times).median_ms;
        report
            .tokens_per_second
            .insert(name, (speed.round() as u64).into());
    }
    Ok(report)
}

/// A trunk and its branches.
pub fn random_pass() -> (Vec<u32>, Vec<Vec<u32>>) {
    let mut random = fastrand::Rng::with_seed(0);
    let mut tokens =
        |count: usize| -> Vec<u32> { (0..count).map(|_| random.u32(100..40_000)).collect() };
    (
        tokens(TRUNK),
        (0..BRANCHES.0).map(|_| tokens(BRANCHES.1)).collect(),
    )
}

/// Routes the built-in conversations. The first call leaves each event's hints in `cpu_hints`, and every device is
/// told of those as delivered, so that all get the same work.
fn replay(
    models: &Models,
    backend: &Backend,
    cpu_hints: &mut Option<Vec<BTreeSet<String>>>,
) -> Result<(DeviceReport, Judge)> {
    let started = Instant::now();
    let mut router = Router::load(models, backend, true, None)?;
    let load_ms = started.elapsed().as_millis() as u64;
    let notes = parse_jsonl(NOTES, "the benchmark").notes;
    notes.iter().for_each(|note| router.index.put(note.clone()));
    router.catch_up(usize::MAX)?;
    let (mut timings, mut hints): (Vec<Timings>, Vec<BTreeSet<String>>) = Default::default();
    for episode in records::parse(CONVERSATIONS, "the benchmark")? {
        let mut scope = Scope::default();
        for moment in episode
            .events
            .iter()
            .filter_map(|event| event.moment.as_ref())
        {
            let candidates = router.route(moment, &scope, &Settings::default())?;
            let hinted = candidates
                .iter()
                .filter(|candidate| candidate.fate == Fate::Hinted);
            hints.push(hinted.map(|hint| hint.note.id.clone()).collect());
            let given = &cpu_hints.as_ref().unwrap_or(&hints)[timings.len()];
            scope.delivered.extend(
                notes
                    .iter()
                    .filter(|note| given.contains(&note.id))
                    .map(|note| note.key()),
            );
            timings.push(router.timings);
        }
    }
    let agreeing = cpu_hints
        .get_or_insert_with(|| hints.clone())
        .iter()
        .zip(&hints)
        .filter(|(a, b)| a == b)
        .count();
    let spread = |stage: fn(&Timings) -> Duration| Spread::of(timings.iter().map(stage).collect());
    let (judge, (cpu, memory), gpu) = (
        router.judge.take().expect("it was set above"),
        this_process(),
        backend.gpu(),
    );
    let report = DeviceReport {
        device: backend.kind(),
        hardware: gpu.as_ref().map_or(cpu, |(name, _)| name.clone()),
        kernel: backend.kernel_name(),
        events: hints.len(),
        load_ms,
        stages: Stages {
            embed: spread(|timings| timings.embed),
            search: spread(|timings| timings.search),
            judge: spread(|timings| timings.judge),
            total: spread(|timings| timings.total),
        },
        judged_tokens_per_event: (judge.tokens_read() / hints.len() as f64).round() as u64,
        memory_mb: memory / 1_000_000,
        gpu_memory_mb: gpu.map(|(_, bytes)| bytes / 1_000_000),
        agreement: agreeing as f64 / hints.len() as f64,
    };
    Ok((report, judge))
}

/// The CPU's name, and our resident bytes.
fn this_process() -> (String, u64) {
    let mut system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let pid = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    let name = system.cpus().first().map_or("", |cpu| cpu.brand().trim());
    (
        format!("{name}, {} logical cores", system.cpus().len()),
        system.process(pid).map_or(0, sysinfo::Process::memory),
    )
}
