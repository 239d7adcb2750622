//! A note's exact triggers, as data. `oncue_triggers` matches them.

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::{MAX_CONDITION_BYTES, is_default, lenient};

/// Matching a glob tries each combination of its braces' choices, at every event.
const MOST_GLOB_CHOICES: usize = 1000;

/// What can be matched with no model. Any one path, keyword or command will do. Beside a condition,
/// a trigger must match and the condition must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triggers {
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
    pub always: bool,
    #[serde(
        deserialize_with = "lenient::comma_list",
        skip_serializing_if = "is_default"
    )]
    pub paths: Vec<String>,
    #[serde(
        deserialize_with = "lenient::comma_list",
        skip_serializing_if = "is_default"
    )]
    pub keywords: Vec<String>,
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "is_default")]
    pub commands: Vec<String>,
    /// A guard refuses the call once, instead of hinting after it.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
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

    /// Lists the paths, keywords and commands as in "paths *.rs; or keywords a, b".
    pub(super) fn in_a_line(&self) -> String {
        let mut parts = Vec::new();
        for (name, list) in self.lists() {
            if !list.is_empty() {
                parts.push(format!("{name} {}", list.join(", ")));
            }
        }
        parts.join("; or ")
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
            check_glob(glob)?;
        }
        ensure!(
            self.paths.is_empty() || self.paths.iter().any(|glob| !glob.starts_with('!')),
            "a glob that starts with `!` only excludes: name the files that do match"
        );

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
            "the note's condition (`when`) is empty, and it has no trigger \
             (`always`, `paths`, `keywords`, `commands`) instead"
        );
        Ok(())
    }
}

fn check_glob(glob: &str) -> Result<()> {
    fast_glob::validate(glob).map_err(|error| anyhow!("{glob:?} is not a glob: {error}"))?;

    let mut combinations: usize = 1;
    for after_brace in glob.split('{').skip(1) {
        let choices = after_brace.split('}').next().unwrap_or(after_brace);
        combinations = combinations.saturating_mul(choices.split(',').count());
    }
    ensure!(
        combinations <= MOST_GLOB_CHOICES,
        "a glob's braces combine past the limit of {MOST_GLOB_CHOICES} choices"
    );
    Ok(())
}

/// Splits at the commas outside braces, which a glob uses for its own choices.
pub fn split_list(list: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item_start = 0;
    let mut depth = 0;
    for (at, letter) in list.char_indices() {
        match letter {
            '{' => depth += 1,
            '}' => depth -= 1,
            ',' if depth == 0 => {
                items.push(list[item_start..at].trim());
                item_start = at + 1;
            }
            _ => {}
        }
    }
    items.push(list[item_start..].trim());

    items.retain(|item| !item.is_empty());
    items.into_iter().map(str::to_owned).collect()
}
