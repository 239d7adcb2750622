//! A log of how each hook went, for `status` and `doctor`: agents hide a hook's errors.
//!
//! It holds no text of any conversation.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_notes::note::AgentName;
use serde::{Deserialize, Serialize};

/// Past this size the log is set aside, in place of the one before.
const MAX_LOG_BYTES: u64 = 512 << 10;
const OVER_BUDGET: &str = "the conversation's budget was spent";

/// How one run of a hook went.
#[derive(Default)]
pub struct HookReport {
    pub hints: usize,
    /// The models' verdict was not ready by the deadline.
    pub is_late: bool,
    /// The call went on before the judged guards' verdict was ready.
    pub is_guard_late: bool,
    pub is_over_budget: bool,
    pub error: Option<anyhow::Error>,
}

/// One agent's hooks, as far back as the log goes.
#[derive(Default, Serialize)]
pub struct Summary {
    pub hooks: usize,
    pub since: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    pub last_hint: Option<Timestamp>,
    pub hints: usize,
    pub late: usize,
    /// How many calls went on before the judged guards' verdict was ready.
    pub late_guards: usize,
    /// How many events were skipped for each reason.
    pub skipped: BTreeMap<SkipReason, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum SkipReason {
    OverBudget,
    Error(String),
}

#[derive(Serialize, Deserialize)]
struct Line {
    at: i64,
    agent: AgentName,
    hints: usize,
    late: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    late_guard: bool,
    skipped: Option<SkipReason>,
}

impl HookReport {
    pub fn failed(error: anyhow::Error) -> Self {
        Self {
            error: Some(error),
            ..Self::default()
        }
    }

    /// Errors are ignored: there is nowhere left to report them.
    pub fn record(&self, paths: &Paths, agent: AgentName) {
        let now = Timestamp::now();
        if let Some(error) = &self.error
            && let Ok(mut file) = files::open_private(&paths.last_hook_error())
            && file.set_len(0).is_ok()
        {
            write!(file, "{now:.0} {error:#}").ok();
        }

        let skipped = match &self.error {
            Some(error) => Some(SkipReason::Error(error.to_string())),
            None => self.is_over_budget.then_some(SkipReason::OverBudget),
        };
        let line = Line {
            at: now.as_second(),
            agent,
            hints: self.hints,
            late: self.is_late,
            late_guard: self.is_guard_late,
            skipped,
        };
        append(paths, &line).ok();
    }
}

fn append(paths: &Paths, line: &Line) -> anyhow::Result<()> {
    let mut file = files::open_private(&paths.activity())?;
    file.write_all(format!("{}\n", serde_json::to_string(line)?).as_bytes())?;
    if file.metadata()?.len() > MAX_LOG_BYTES {
        fs::rename(paths.activity(), older_log(paths))?;
    }
    Ok(())
}

fn older_log(paths: &Paths) -> PathBuf {
    paths.activity().with_extension("old")
}

impl Summary {
    pub fn of(paths: &Paths, agent: &AgentName) -> Self {
        let logs = [older_log(paths), paths.activity()];
        let text = logs
            .map(|path| fs::read_to_string(path).unwrap_or_default())
            .concat();
        let lines = text
            .lines()
            .filter_map(|line| serde_json::from_str::<Line>(line).ok());

        let mut summary = Self::default();
        for line in lines.filter(|line| line.agent == *agent) {
            let time = Timestamp::from_second(line.at).ok();
            summary.since = summary.since.or(time);
            summary.last_seen = time;
            if line.hints > 0 {
                summary.last_hint = time;
            }
            summary.hooks += 1;
            summary.hints += line.hints;
            summary.late += usize::from(line.late);
            summary.late_guards += usize::from(line.late_guard);
            if let Some(reason) = line.skipped {
                *summary.skipped.entry(reason).or_default() += 1;
            }
        }
        summary
    }
}

impl From<String> for SkipReason {
    fn from(text: String) -> Self {
        if text == OVER_BUDGET {
            Self::OverBudget
        } else {
            Self::Error(text)
        }
    }
}

impl From<SkipReason> for String {
    fn from(reason: SkipReason) -> Self {
        match reason {
            SkipReason::OverBudget => OVER_BUDGET.to_owned(),
            SkipReason::Error(text) => text,
        }
    }
}
