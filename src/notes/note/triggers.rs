//! A note's exact triggers, as data. `oncue_triggers` matches them.

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::pattern::{Field, Requirement, check_pattern, check_selective};
use super::{MAX_CONDITION_BYTES, is_default, lenient};

/// Matching a glob tries each combination of its braces' choices, at every event.
const MOST_GLOB_CHOICES: usize = 1000;

/// What can be matched with no model. Any one trigger will do. Beside a condition, a trigger must
/// match and the condition must hold, unless `either` is set.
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
    /// Regular expressions for the text that a call adds to a file.
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "is_default")]
    pub adds: Vec<String>,
    /// Globs that confine `adds` to some files. They are no trigger by themselves.
    #[serde(
        deserialize_with = "lenient::comma_list",
        skip_serializing_if = "is_default"
    )]
    pub adds_in: Vec<String>,
    /// Regular expressions for a tool's output.
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "is_default")]
    pub outputs: Vec<String>,
    /// Regular expressions for the whole name of a tool.
    #[serde(
        deserialize_with = "lenient::comma_list",
        skip_serializing_if = "is_default"
    )]
    pub tools: Vec<String>,
    /// Together these are one trigger, which matches if all of them hold.
    #[serde(
        deserialize_with = "lenient::records",
        skip_serializing_if = "is_default"
    )]
    pub all_of: Vec<Requirement>,
    /// Whether the condition or a trigger will do alone.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
    pub either: bool,
    /// A guard refuses the call once, instead of hinting after it.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "is_default")]
    pub guard: bool,
}

impl Triggers {
    pub fn is_exact(&self) -> bool {
        self.lists().iter().any(|(_, list)| !list.is_empty()) || !self.all_of.is_empty()
    }

    /// Whether the note's condition, if it has one, is judged only where a trigger matches.
    pub fn narrows(&self) -> bool {
        self.is_exact() && !self.either
    }

    /// Whether any trigger is a regular expression.
    pub fn has_patterns(&self) -> bool {
        let lists = [&self.adds, &self.outputs, &self.tools];
        lists.iter().any(|list| !list.is_empty()) || !self.all_of.is_empty()
    }

    fn has_trigger_outside_calls(&self) -> bool {
        !self.outputs.is_empty() || self.all_of.iter().any(|part| part.field == Field::Prompt)
    }

    pub fn lists(&self) -> [(&'static str, &[String]); 6] {
        [
            ("paths", &self.paths),
            ("keywords", &self.keywords),
            ("commands", &self.commands),
            ("adds", &self.adds),
            ("outputs", &self.outputs),
            ("tools", &self.tools),
        ]
    }

    /// Lists the triggers as in "paths *.rs; or keywords a, b".
    pub(super) fn in_a_line(&self) -> String {
        let mut parts = Vec::new();
        for (name, list) in self.lists() {
            if list.is_empty() {
                continue;
            }
            let mut part = format!("{name} {}", list.join(", "));
            if name == "adds" && !self.adds_in.is_empty() {
                part += &format!(" in {}", self.adds_in.join(", "));
            }
            parts.push(part);
        }

        if !self.all_of.is_empty() {
            let requirements: Vec<_> = self.all_of.iter().map(ToString::to_string).collect();
            parts.push(requirements.join(" and "));
        }
        parts.join("; or ")
    }

    pub(super) fn check(&self, has_condition: bool) -> Result<()> {
        self.check_items()?;
        self.check_guard(has_condition)?;

        ensure!(
            self.adds_in.is_empty() || !self.adds.is_empty(),
            "`adds_in` confines the patterns of `adds`, and the note has none"
        );
        ensure!(
            !self.either || (has_condition && self.is_exact()),
            "`either` chooses between a condition (`when`) and a trigger, so it needs both"
        );
        ensure!(
            !self.always || (!has_condition && !self.is_exact()),
            "an always-on note takes no condition or other trigger"
        );
        ensure!(
            has_condition || self.always || self.is_exact(),
            "the note's condition (`when`) is empty, and it has no trigger \
             (`always`, `paths`, `keywords`, `commands`, `adds`, `outputs`, `tools`) instead"
        );
        Ok(())
    }

    fn check_items(&self) -> Result<()> {
        let required = || self.all_of.iter().map(|part| &part.pattern);
        let listed = self.lists().into_iter().flat_map(|(_, list)| list);
        let items: Vec<_> = listed.chain(&self.adds_in).collect();
        ensure!(
            items.iter().all(|item| !item.trim().is_empty()),
            "a path, keyword or command is empty, or a pattern is"
        );
        let bytes: usize = items.into_iter().chain(required()).map(String::len).sum();
        ensure!(
            bytes <= MAX_CONDITION_BYTES,
            "the triggers are over the limit of {MAX_CONDITION_BYTES} bytes"
        );

        check_globs(&self.paths)?;
        check_globs(&self.adds_in)?;
        for pattern in required() {
            check_pattern(pattern)?;
        }
        for pattern in self.adds.iter().chain(&self.outputs) {
            check_selective(pattern)?;
        }
        for tool in &self.tools {
            check_tool(tool)?;
        }
        Ok(())
    }

    fn check_guard(&self, has_condition: bool) -> Result<()> {
        if !self.guard {
            return Ok(());
        }
        ensure!(
            has_condition || self.is_exact(),
            "a guard needs a condition, a command, paths, added text or a tool"
        );
        ensure!(
            !self.has_trigger_outside_calls(),
            "a pattern for an output or a prompt cannot guard, since there is no call to refuse"
        );
        ensure!(
            self.keywords.is_empty() || (has_condition && !self.either),
            "keywords cannot guard, and can only narrow a guard's condition: \
             use a command, paths, added text or a tool"
        );
        Ok(())
    }
}

/// As a regular expression, the glob `mcp__github__*` would silently match no tool.
fn check_tool(pattern: &str) -> Result<()> {
    ensure!(
        !pattern.starts_with('*') && !pattern.contains("_*"),
        "a tool's name is a regular expression, so write `.*` for the `*` in `{pattern}`"
    );
    check_pattern(pattern)
}

fn check_globs(globs: &[String]) -> Result<()> {
    for glob in globs {
        check_glob(glob)?;
    }
    ensure!(
        globs.is_empty() || globs.iter().any(|glob| !glob.starts_with('!')),
        "a glob that starts with `!` only excludes: name the files that do match"
    );
    Ok(())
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
