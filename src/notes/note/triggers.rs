//! A note's exact triggers, as data. `oncue_triggers` matches them.

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::MAX_CONDITION_BYTES;

/// A match tries each, at every event.
const MOST_GLOB_CHOICES: usize = 1000;

/// What can be matched with no model. Any one path, keyword or command will do; beside a condition, both must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triggers {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub always: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// Refuse the call once, instead of hinting after it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub guard: bool,
}

impl Triggers {
    pub fn is_exact(&self) -> bool {
        self.lists().iter().any(|(_, list)| !list.is_empty())
    }

    pub fn lists(&self) -> [(&'static str, &[String]); 3] {
        [
            ("paths", &self.paths),
            ("keywords", &self.keywords),
            ("commands", &self.commands),
        ]
    }

    pub(super) fn check(&self, has_condition: bool) -> Result<()> {
        let items = || self.lists().into_iter().flat_map(|(_, list)| list);
        ensure!(
            items().all(|item| !item.trim().is_empty()),
            "a path, keyword or command is empty"
        );
        ensure!(
            items().map(String::len).sum::<usize>() <= MAX_CONDITION_BYTES,
            "the triggers are over the limit of {MAX_CONDITION_BYTES} bytes"
        );
        for glob in &self.paths {
            fast_glob::validate(glob)
                .map_err(|error| anyhow!("{glob:?} is not a glob: {error}"))?;
            let choices = glob
                .split('{')
                .skip(1)
                .map(|rest| rest.split('}').next().unwrap_or(rest).split(',').count());
            ensure!(
                choices.fold(1, usize::saturating_mul) <= MOST_GLOB_CHOICES,
                "a glob's braces combine past the limit of {MOST_GLOB_CHOICES} choices"
            );
            ensure!(
                !glob.starts_with('!'),
                "{glob:?} is not a glob that oncue takes: name the files that do match"
            );
        }
        ensure!(
            !self.guard || !self.paths.is_empty() || !self.commands.is_empty(),
            "a guard needs a command or paths"
        );
        ensure!(
            !self.guard || (!has_condition && self.keywords.is_empty()),
            "only commands and paths can guard, not a condition or keywords"
        );
        ensure!(
            !self.always || (!has_condition && !self.is_exact()),
            "an always-on note takes no condition or other trigger"
        );
        ensure!(
            has_condition || self.always || self.is_exact(),
            "the note's condition (`when`) is empty, and it has no trigger (`always`, `paths`, `keywords`, `command`) instead"
        );
        Ok(())
    }
}

/// Splits at the commas outside braces, which a glob uses for its own choices.
pub fn split_list(list: &str) -> Vec<String> {
    let mut depth = 0;
    let items = list.split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && depth == 0
    });
    items
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}
