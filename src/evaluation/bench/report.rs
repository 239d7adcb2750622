//! What a benchmark found, and the table that sets several devices side by side.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use oncue_base::settings::DeviceChoice;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// The length of the pass behind `tokens_per_second`.
    pub tokens: usize,
    pub threads: usize,
    /// By kernel.
    pub tokens_per_second: Map<String, Value>,
    pub system: String,
    pub devices: Vec<DeviceReport>,
    /// Why no GPU was timed, if one was looked for.
    pub no_gpu: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct DeviceReport {
    pub device: DeviceChoice,
    pub hardware: String,
    pub kernel: String,
    pub events: usize,
    pub load_ms: u64,
    pub stages: Stages,
    /// The mean. A token that stopped halfway up counts as half.
    pub judged_tokens_per_event: u64,
    pub memory_mb: u64,
    pub gpu_memory_mb: Option<u64>,
    /// The share of events that got the same hints as on the CPU.
    pub agreement: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Stages {
    pub embed: Spread,
    pub search: Spread,
    pub judge: Spread,
    pub total: Spread,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    pub median_ms: f64,
    pub p95_ms: f64,
}

impl Spread {
    pub fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let at = |percent: usize| {
            times
                .get(times.len() * percent / 100)
                .map_or(0.0, |time| time.as_micros() as f64 / 1e3)
        };
        Self {
            median_ms: at(50),
            p95_ms: at(95),
        }
    }
}

impl Stages {
    pub fn named(&self) -> [(&'static str, Spread); 4] {
        [
            ("embed", self.embed),
            ("search", self.search),
            ("judge", self.judge),
            ("whole event", self.total),
        ]
    }
}

/// A column for each device of each report.
pub fn table(reports: &[Report]) -> String {
    let devices = reports
        .iter()
        .flat_map(|report| report.devices.iter().map(move |device| (report, device)));
    let first = devices
        .clone()
        .next()
        .map(|(_, device)| device.stages.total.median_ms);
    let columns: Vec<_> = devices
        .map(|(report, device)| column(report, device, first.unwrap_or_default()))
        .collect();
    let mut lines: Vec<String> = columns
        .iter()
        .take(1)
        .flatten()
        .map(|(label, _)| format!("{label:<32}"))
        .collect();
    for column in &columns {
        let width = column
            .iter()
            .map(|(_, cell)| cell.chars().count())
            .max()
            .unwrap_or(0);
        lines
            .iter_mut()
            .zip(column)
            .for_each(|(line, (_, cell))| *line += &format!("  {cell:<width$}"));
    }
    lines
        .iter()
        .map(|line| line.trim_end())
        .collect::<Vec<_>>()
        .join("\n")
}

fn column(report: &Report, device: &DeviceReport, first_median_ms: f64) -> Vec<(String, String)> {
    let cell = |label: &str, text: String| (label.to_owned(), text);
    let mut cells = vec![
        cell("device", format!("{} ({})", device.device, report.system)),
        cell("hardware", device.hardware.clone()),
        cell("kernel", device.kernel.clone()),
        cell("threads", report.threads.to_string()),
        cell("events", device.events.to_string()),
    ];
    cells.extend(device.stages.named().map(|(stage, spread)| {
        (
            format!("{stage}, median / 95th, ms"),
            format!("{:.1} / {:.1}", spread.median_ms, spread.p95_ms),
        )
    }));
    let on_gpu = device
        .gpu_memory_mb
        .map(|megabytes| format!(", and {megabytes} on the GPU"))
        .unwrap_or_default();
    cells.extend([
        cell(
            "speed against the first column",
            format!("{:.2}", first_median_ms / device.stages.total.median_ms),
        ),
        cell(
            "judged tokens an event, mean",
            device.judged_tokens_per_event.to_string(),
        ),
        cell(
            "judge, tokens a second",
            report
                .tokens_per_second
                .get(&device.kernel)
                .unwrap_or_default()
                .to_string(),
        ),
        cell("loading the models, ms", device.load_ms.to_string()),
        cell("memory, MB", format!("{}{on_gpu}", device.memory_mb)),
        cell(
            "events with the CPU's hints",
            format!("{:.1}%", 100.0 * device.agreement),
        ),
    ]);
    cells
}
