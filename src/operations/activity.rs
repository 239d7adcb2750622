//! How each hook went, for `status` and `doctor`: agents hide a hook's errors. It holds no text of any conversation.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use oncue_agents::Agent;
use oncue_base::files;
use oncue_base::paths::Paths;

/// Past this the file is set aside, in place of the one before.
const MAX_BYTES: u64 = 512 << 10;

#[derive(Default)]
pub struct Outcome {
    pub hints: usize,
    pub has_printed: bool,
    /// The models' verdict was not ready by the deadline.
    pub is_late: bool,
    pub is_over_budget: bool,
    pub is_probe: bool,
    pub error: Option<anyhow::Error>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    at: i64,
    agent: String,
    hints: usize,
    late: bool,
    skipped: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub hooks: usize,
    pub since: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    pub last_hint: Option<Timestamp>,
    pub hints: usize,
    pub late: usize,
    /// By reason.
    pub skipped: BTreeMap<String, usize>,
}

impl Outcome {
    pub fn failed(error: anyhow::Error) -> Self {
        Self {
            error: Some(error),
            ..Self::default()
        }
    }
}

pub fn record(paths: &Paths, agent: Agent, outcome: &Outcome) {
    if outcome.is_probe {
        return;
    }
    let now = Timestamp::now();
    if let Some(error) = &outcome.error
        && let Ok(mut file) = files::open_private(&paths.last_fault())
    {
        file.set_len(0)
            .and_then(|()| write!(file, "{now:.0} {error:#}"))
            .ok();
    }
    let over_budget = outcome
        .is_over_budget
        .then(|| "the conversation's budget was spent".to_owned());
    let skipped = outcome
        .error
        .as_ref()
        .map(ToString::to_string)
        .or(over_budget);
    let line = Line {
        at: now.as_second(),
        agent: agent.name().into(),
        hints: outcome.hints,
        late: outcome.is_late,
        skipped,
    };
    let (Ok(mut file), Ok(line)) = (
        files::open_private(&paths.activity()),
        serde_json::to_string(&line),
    ) else {
        return;
    };
    file.write_all(format!("{line}\n").as_bytes()).ok();
    if file.metadata().is_ok_and(|meta| meta.len() > MAX_BYTES) {
        fs::rename(paths.activity(), paths.activity().with_extension("old")).ok();
    }
}

pub fn summary(paths: &Paths, agent: Agent) -> Summary {
    let text = [paths.activity().with_extension("old"), paths.activity()]
        .map(|path| fs::read_to_string(path).unwrap_or_default());
    let lines = text
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(|line| serde_json::from_str::<Line>(line).ok());
    let mut summary = Summary::default();
    for line in lines.filter(|line| line.agent == agent.name()) {
        summary.last_seen = Timestamp::from_second(line.at).ok();
        summary.since = summary.since.or(summary.last_seen);
        summary.last_hint = summary
            .last_seen
            .filter(|_| line.hints > 0)
            .or(summary.last_hint);
        summary.hooks += 1;
        summary.hints += line.hints;
        summary.late += usize::from(line.late);
        line.skipped
            .into_iter()
            .for_each(|reason| *summary.skipped.entry(reason).or_default() += 1);
    }
    summary
}
