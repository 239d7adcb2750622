//! What a benchmark found, and the table that sets several devices side by side.

use std::fmt;
use std::time::Duration;

use oncue_base::settings::DeviceChoice;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const LABEL_WIDTH: usize = 32;
/// This stands in the table where a device has no figure.
const NOT_MEASURED: &str = "-";

/// Each kernel's name maps to a judge's tokens a second on it.
pub type Speeds = Map<String, Value>;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// The pass that `tokens_per_second` times has this many tokens.
    pub tokens: usize,
    pub threads: usize,
    /// The small judge is timed on every kernel.
    pub tokens_per_second: Speeds,
    /// The large judge is timed on each device's own kernel, if it is in use.
    #[serde(default)]
    pub large_tokens_per_second: Speeds,
    pub system: String,
    pub devices: Vec<DeviceReport>,
    /// This says why no GPU was timed, if one was looked for.
    pub no_gpu: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct DeviceReport {
    pub device: DeviceChoice,
    pub hardware: String,
    pub kernel: String,
    pub events: usize,
    /// The large judge ran at this many of the events, if it is in use.
    pub large_judge_events: Option<usize>,
    pub load_ms: u64,
    pub stages: Stages,
    /// This is the small judge's mean. A token that went through half of the layers counts as half.
    pub judged_tokens_per_event: u64,
    pub memory_mb: u64,
    pub gpu_memory_mb: Option<u64>,
    /// This share of the events got the same hints as on the CPU.
    pub agreement: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Stages {
    pub embed: Spread,
    pub search: Spread,
    pub judge: Spread,
    /// This covers only the events at which the large judge ran.
    pub large_judge: Option<Spread>,
    pub total: Spread,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    pub median_ms: f64,
    pub p95_ms: f64,
}

impl Report {
    /// Returns the title and the speeds of each judge that was timed.
    pub fn judges(&self) -> impl Iterator<Item = (&'static str, &Speeds)> {
        let judges = [
            ("small judge", &self.tokens_per_second),
            ("large judge", &self.large_tokens_per_second),
        ];
        judges.into_iter().filter(|(_, speeds)| !speeds.is_empty())
    }
}

impl Spread {
    pub fn of(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let percentile_ms = |percent: usize| match times.get(times.len() * percent / 100) {
            Some(time) => time.as_micros() as f64 / 1e3,
            None => 0.0,
        };
        Self {
            median_ms: percentile_ms(50),
            p95_ms: percentile_ms(95),
        }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.1} / {:.1}", self.median_ms, self.p95_ms)
    }
}

impl Stages {
    pub fn named(&self) -> [(&'static str, Option<Spread>); 5] {
        [
            ("embed", Some(self.embed)),
            ("search", Some(self.search)),
            ("judge", Some(self.judge)),
            ("large judge", self.large_judge),
            ("whole event", Some(self.total)),
        ]
    }
}

/// Returns a table with a column for each device of each report.
pub fn table(reports: &[Report]) -> String {
    let Some(first) = reports.iter().find_map(|report| report.devices.first()) else {
        return String::new();
    };
    let mut columns = Vec::new();
    for report in reports {
        for device in &report.devices {
            columns.push(Column::new(report, device, first));
        }
    }

    let mut lines = Vec::new();
    for (row, label) in columns[0].labels.iter().enumerate() {
        let mut line = format!("{label:<LABEL_WIDTH$}");
        for column in &columns {
            line += &format!("  {:<width$}", column.cells[row], width = column.width);
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

/// One device's figures, each with the label of its row.
#[derive(Default)]
struct Column {
    labels: Vec<String>,
    cells: Vec<String>,
    width: usize,
}

impl Column {
    fn new(report: &Report, device: &DeviceReport, first: &DeviceReport) -> Self {
        let relative_speed = first.stages.total.median_ms / device.stages.total.median_ms;
        let small_speed = report.tokens_per_second.get(&device.kernel);
        let large_speed = report.large_tokens_per_second.get(&device.kernel);
        let judged_tokens = device.judged_tokens_per_event;
        let memory = match device.gpu_memory_mb {
            Some(on_gpu) => format!("{}, and {on_gpu} on the GPU", device.memory_mb),
            None => device.memory_mb.to_string(),
        };
        let agreement = format!("{:.1}%", 100.0 * device.agreement);

        let mut column = Self::default();
        column.add("device", format!("{} ({})", device.device, report.system));
        column.add("hardware", &device.hardware);
        column.add("kernel", &device.kernel);
        column.add("threads", report.threads);
        column.add("events", device.events);
        column.add_optional("events with the large judge", device.large_judge_events);
        for (stage, spread) in device.stages.named() {
            column.add_optional(&format!("{stage}, median / 95th, ms"), spread);
        }
        column.add(
            "speed against the first column",
            format!("{relative_speed:.2}"),
        );
        column.add("judged tokens an event, mean", judged_tokens);
        column.add_optional("judge, tokens a second", small_speed);
        column.add_optional("large judge, tokens a second", large_speed);
        column.add("loading the models, ms", device.load_ms);
        column.add("memory, MB", memory);
        column.add("events with the CPU's hints", agreement);
        column
    }

    fn add_optional(&mut self, label: &str, figure: Option<impl fmt::Display>) {
        match figure {
            Some(figure) => self.add(label, figure),
            None => self.add(label, NOT_MEASURED),
        }
    }

    fn add(&mut self, label: &str, figure: impl fmt::Display) {
        let cell = figure.to_string();
        self.width = self.width.max(cell.chars().count());
        self.labels.push(label.to_owned());
        self.cells.push(cell);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_spread_has_the_median_and_the_95th_percentile() {
        let times = (0..100).rev().map(Duration::from_millis).collect();
        assert_eq!(Spread::of(times).to_string(), "50.0 / 95.0");
        assert_eq!(Spread::of(Vec::new()).to_string(), "0.0 / 0.0");
    }

    #[test]
    fn a_result_without_the_large_judge_stands_beside_one_with_it() -> serde_json::Result<()> {
        let spread = json!({"median_ms": 1.0, "p95_ms": 2.0});
        let mut result = json!({
            "tokens": 256, "threads": 2, "tokens_per_second": {"fast": 900}, "system": "linux",
            "devices": [{
                "device": "cpu", "hardware": "a laptop", "kernel": "fast", "events": 9,
                "stages": {"embed": spread, "search": spread, "judge": spread, "total": spread},
                "load_ms": 1, "judged_tokens_per_event": 70, "memory_mb": 300, "agreement": 1.0,
            }],
        });
        let small = Report::deserialize(&result)?;
        result["large_tokens_per_second"] = json!({"fast": 200});
        let both = Report::deserialize(&result)?;

        let table = table(&[small, both]);
        let words: Vec<&str> = table.split_whitespace().collect();
        let row = "large judge, tokens a second - 200";
        assert!(words.join(" ").contains(row), "{table}");
        Ok(())
    }

    #[test]
    fn a_report_with_no_device_has_an_empty_table() {
        assert_eq!(table(&[Report::default()]), "");
    }
}
