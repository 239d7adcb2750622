//! Turns one of hookify's rules into a note that fires where the rule does. A rule that no note can
//! stand for is left out, since a wider note would refuse calls that the user allows.

mod file;
mod python;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oncue_notes::note::{Field, Note, Requirement, Triggers};

use crate::format::lower_case_name;
use crate::markdown::ParsedNote;
use file::{Fields, RuleFile};

pub fn is_rule_file(path: &Path) -> bool {
    let name = lower_case_name(path);
    name.starts_with("hookify.") && name.ends_with(".local.md")
}

/// The error names the rule, and says why it is left out.
pub fn parse(text: &str) -> Result<ParsedNote> {
    let rule = RuleFile::parse(text)?;
    let name = rule.fields.get("name").unwrap_or("unnamed");
    let note = note_of(&rule, name).with_context(|| format!("the rule `{name}` is left out"))?;

    Ok(ParsedNote {
        raw: note.content.clone(),
        note,
        headings: Vec::new(),
        line: rule.message_line,
        lines: Vec::new(),
        corrects: Vec::new(),
    })
}

fn note_of(rule: &RuleFile, name: &str) -> Result<Note> {
    let enabled = rule.fields.get("enabled").unwrap_or("true").to_lowercase();
    ensure!(!enabled.starts_with("false"), "it is not enabled");

    let event = RuleEvent::of(&rule.fields)?;
    let tools = tool_requirement(&rule.fields);
    let mut all_of = Vec::new();
    for condition in conditions(rule, event)? {
        all_of.push(requirement(&condition, event, tools.is_some())?);
    }
    all_of.extend(tools);

    // Hookify only shows the message of a rule that blocks a prompt.
    let is_for_prompts = all_of.iter().any(|part| part.field == Field::Prompt);
    let guard = rule.fields.get("action") == Some("block") && !is_for_prompts;
    let content = match rule.message.trim() {
        "" => format!("The rule `{name}` applies."),
        message => message.to_owned(),
    };

    let note = Note {
        content,
        // Hookify warns at every match.
        repeat: !guard,
        triggers: Triggers {
            all_of,
            guard,
            ..Triggers::default()
        },
        ..Note::default()
    };
    note.clone().tidied()?;
    Ok(note)
}

/// The events at which hookify tries a rule.
#[derive(Clone, Copy, PartialEq)]
enum RuleEvent {
    Bash,
    File,
    Prompt,
    All,
}

impl RuleEvent {
    fn of(fields: &Fields) -> Result<Self> {
        Ok(match fields.get("event").unwrap_or("all") {
            "bash" => Self::Bash,
            "file" => Self::File,
            "prompt" => Self::Prompt,
            "all" => Self::All,
            "stop" => bail!(
                "no trigger matches at the end of a turn, where `oncue write --at-end` takes a \
                 condition in words"
            ),
            other => bail!("hookify has no event `{other}`"),
        })
    }
}

/// A rule's `pattern` is short for one condition, and counts only if it has no others.
fn conditions(rule: &RuleFile, event: RuleEvent) -> Result<Vec<Fields>> {
    if !rule.conditions.is_empty() {
        return Ok(rule.conditions.clone());
    }
    let pattern = rule.fields.get("pattern").filter(|text| !text.is_empty());
    let pattern = pattern.context("it has no pattern, so it matches nothing")?;

    let field = match (rule.fields.get("field"), event) {
        (Some(field), _) => field,
        (None, RuleEvent::Bash) => "command",
        (None, RuleEvent::File | RuleEvent::All) => "content",
        (None, RuleEvent::Prompt) => bail!(
            "hookify never looks for a bare `pattern` in a prompt: \
             give it `conditions` with the field `user_prompt`"
        ),
    };
    Ok(vec![Fields::of(&[("field", field), ("pattern", pattern)])])
}

fn tool_requirement(fields: &Fields) -> Option<Requirement> {
    let matcher = fields.get("tool_matcher")?;
    let names: Vec<_> = matcher.split('|').map(regex::escape).collect();
    (!matches!(matcher, "" | "*")).then(|| Requirement {
        field: Field::Tool,
        pattern: names.join("|"),
        absent: false,
    })
}

fn requirement(condition: &Fields, event: RuleEvent, names_tools: bool) -> Result<Requirement> {
    let field = field_of(condition.get("field").unwrap_or(""), event, names_tools)?;
    let text = condition
        .get("pattern")
        .context("a condition has no pattern")?;
    ensure!(
        !matches!(text, "|" | "|-" | ">" | ">-"),
        "hookify reads no pattern that goes on over several lines"
    );

    // Only a regular expression ignores case.
    let operator = condition.get("operator").unwrap_or("regex_match");
    let literal = regex::escape(text);
    let pattern = match operator {
        "regex_match" => python::translate(text)?,
        "contains" | "not_contains" => literal,
        "equals" => format!(r"\A{literal}\z"),
        "starts_with" => format!(r"\A{literal}"),
        "ends_with" => format!(r"{literal}\z"),
        other => bail!("hookify has no operator `{other}`"),
    };
    Ok(Requirement {
        field,
        pattern,
        absent: operator == "not_contains",
    })
}

fn field_of(name: &str, event: RuleEvent, names_tools: bool) -> Result<Field> {
    let (field, own_event) = match name {
        "command" => (Field::Command, RuleEvent::Bash),
        "file_path" if event == RuleEvent::File && !names_tools => {
            (Field::ChangedFile, RuleEvent::File)
        }
        "file_path" => (Field::File, RuleEvent::File),
        "new_text" | "new_string" | "content" => (Field::NewText, RuleEvent::File),
        "old_text" | "old_string" => (Field::OldText, RuleEvent::File),
        "user_prompt" | "prompt" => (Field::Prompt, RuleEvent::Prompt),
        other => bail!("no trigger reads the field `{other}`"),
    };
    ensure!(
        event == own_event || event == RuleEvent::All,
        "its event has no field `{name}`"
    );
    Ok(field)
}
