//! Tells which tool's file this is, by name and shape, and gives its notes the layers that it asks for.

use std::path::Path;

use anyhow::Result;

use super::frontmatter::{self, DATE_KEYS, Frontmatter, LAYER_KEYS};
use super::split::{self, Part};
use super::{derive, tags};
use oncue_base::text::excerpt;
use oncue_notes::note::{ALTERNATIVES, Metadata, Note, Off, Triggers};
use oncue_notes::store::format::timestamp;

/// Up to these sizes a file is one note: one that fires at every matching file, and any other.
const SMALL_GLOB_RULE: usize = 1600;
const ONE_NOTE: usize = 4000;
const RULE_FOLDERS: [&str; 4] = ["rules", "microagents", "steering", "instructions"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// MEMORY.md, or one of distill's topic files.
    FlatMemory,
    /// One of Claude Code's memories, with a description.
    Memory,
    /// CLAUDE.md, AGENTS.md, GEMINI.md, or a rule of Claude Code's with no paths.
    Instructions,
    Skill,
    /// Cursor's, Copilot's, OpenHands', Windsurf's, Kiro's, or one of Claude Code's with paths.
    Rule,
}

pub fn lower_case_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn is_under(path: &Path, endings: &[&str]) -> bool {
    path.ancestors().skip(1).take(3).any(|folder| {
        endings
            .iter()
            .any(|ending| lower_case_name(folder).ends_with(ending))
    })
}

/// None for a file that no agent would read, such as a README.
pub fn format_of(path: &Path, fields: &Frontmatter) -> Option<Format> {
    let name = lower_case_name(path);
    let is_named = |names: &[&str]| {
        names
            .iter()
            .any(|known| name == *known || name.ends_with(&format!(".{known}")))
    };
    let is_claudes = path.components().any(|part| part.as_os_str() == ".claude");
    let has_layer = LAYER_KEYS.iter().any(|key| fields.has(key));
    let is_memory = ["user", "feedback", "project", "reference"]
        .iter()
        .any(|kind| fields.is("type", kind));
    Some(match () {
        _ if is_named(&["skill.md"]) && !fields.has("triggers") => Format::Skill,
        _ if has_layer
            || is_named(&[
                "mdc",
                "cursorrules",
                "windsurfrules",
                "instructions.md",
                "copilot-instructions.md",
            ]) =>
        {
            Format::Rule
        }
        _ if is_named(&["claude.md", "claude.local.md", "agents.md", "gemini.md"]) => {
            Format::Instructions
        }
        _ if is_named(&["memory.md", "spine.md"])
            || (fields.has("domain") && fields.has("scope")) =>
        {
            Format::FlatMemory
        }
        _ if name == "readme.md" => return None,
        _ if is_memory
            || path.with_file_name("MEMORY.md").exists() && is_under(path, &["memory"]) =>
        {
            if fields.text("description").is_empty() {
                Format::FlatMemory
            } else {
                Format::Memory
            }
        }
        _ if is_claudes && is_under(path, &["rules"]) => Format::Instructions,
        _ if is_under(path, &RULE_FOLDERS)
            || (is_under(path, &["skills"])
                && is_under(path, &[".openhands", ".agents"])
                && !is_in_skill(path)) =>
        {
            Format::Rule
        }
        _ => return None,
    })
}

fn is_in_skill(path: &Path) -> bool {
    path.ancestors()
        .skip(1)
        .take(2)
        .any(|folder| folder.join("SKILL.md").exists())
}

/// `hook` is what an index says of the file.
pub fn parts(path: &Path, text: &str, format: Format, hook: &str) -> Result<Vec<Part>> {
    let (fields, body, offset) = frontmatter::split(text)?;
    let description = [fields.text("description"), fields.text("when_to_use")]
        .join(" ")
        .trim()
        .to_owned();
    let whole = |content: String, when: String| {
        let reading = tags::read(body.trim().lines().next().unwrap_or_default());
        let metadata = Metadata {
            correction: reading.is_correction,
            off: reading.is_deprecated.then_some(Off::Deprecated),
            ..Metadata::default()
        };
        let content = if reading.previously.is_some() {
            tags::read(&content).text
        } else {
            content
        };
        let note = Note {
            content,
            when,
            metadata,
            ..Note::default()
        };
        vec![Part {
            note,
            headings: Vec::new(),
            line: 1,
            raw: body.trim().to_owned(),
            corrects: Vec::new(),
        }]
    };
    let mut parts = match format {
        _ if body.trim().is_empty() => Vec::new(),
        Format::Skill if fields.is("disable-model-invocation", "true") => Vec::new(),
        Format::Skill => {
            anyhow::ensure!(!description.is_empty(), "the skill has no description");
            let name = Some(fields.text("name")).filter(|name| !name.is_empty());
            let name = name.unwrap_or_else(|| lower_case_name(path.parent().unwrap_or(path)));
            let short_body = if body.len() <= SMALL_GLOB_RULE {
                body.trim()
            } else {
                ""
            };
            let mut parts = whole(
                format!(
                    "The skill `{name}` applies; it is in {}.\n{short_body}",
                    path.display()
                ),
                excerpt(&description, 1000, 500),
            );
            parts[0].note.triggers.paths = fields.list("paths");
            parts
        }
        Format::Memory if body.len() <= ONE_NOTE && !tags::is_partly_outdated(body) => {
            whole(body.to_owned(), description)
        }
        Format::Memory | Format::FlatMemory => split::parts(body, true),
        Format::Instructions => split::parts(body, false),
        Format::Rule => rule(path, &fields, body, &description, whole),
    };
    let confirmed = DATE_KEYS
        .iter()
        .find_map(|key| timestamp(&fields.text(key)).ok());
    let hook_items: Vec<&str> = hook.split(',').map(str::trim).collect();
    for part in &mut parts {
        part.line += offset;
        part.note.metadata.confirmed = part.note.metadata.confirmed.max(confirmed);
        // An index's hook describes the whole file, so a part takes only the items that it shares a word with.
        let terms = oncue_base::words::terms(&part.headings.join(" "));
        let fitting = hook_items.iter().filter(|item| {
            item.starts_with("when ") || !oncue_base::words::terms(item).is_disjoint(&terms)
        });
        let fitting: Vec<&str> = fitting
            .copied()
            .filter(|item| !part.note.when.to_lowercase().contains(&item.to_lowercase()))
            .collect();
        if part.note.metadata.derived && !fitting.is_empty() {
            part.note
                .when
                .extend([ALTERNATIVES, &excerpt(&fitting.join(", "), 200, 0)]);
        }
    }
    Ok(parts)
}

fn rule(
    path: &Path,
    fields: &Frontmatter,
    body: &str,
    description: &str,
    whole: impl Fn(String, String) -> Vec<Part>,
) -> Vec<Part> {
    let mut paths: Vec<String> = ["paths", "globs", "applyto", "filematchpattern"]
        .iter()
        .flat_map(|key| fields.list(key))
        .collect();
    let keywords = if paths.is_empty() {
        fields.list("triggers")
    } else {
        Vec::new()
    };
    let is_cursors = lower_case_name(path).ends_with(".mdc") || fields.has("alwaysapply");
    let has_no_layer = paths.is_empty() && keywords.is_empty();
    let is_manual = fields.is("trigger", "manual")
        || fields.is("inclusion", "manual")
        || (is_cursors && has_no_layer && description.is_empty());
    let is_always = fields.is("alwaysapply", "true")
        || fields.is("trigger", "always_on")
        || fields.is("inclusion", "always")
        || paths
            .iter()
            .any(|glob| ["*", "**", "**/*"].contains(&glob.as_str()))
        || (has_no_layer && description.is_empty() && !is_manual);
    paths.retain(|_| !is_always);
    let triggers = Triggers {
        paths,
        keywords: if is_always { Vec::new() } else { keywords },
        ..Triggers::default()
    };
    let is_whole = body.len()
        <= if triggers.paths.is_empty() {
            ONE_NOTE
        } else {
            SMALL_GLOB_RULE
        };
    let is_whole = is_whole && !tags::is_partly_outdated(body);
    let mut parts = match () {
        _ if !is_whole => split::parts(body, false),
        _ if is_always || triggers.is_exact() => whole(body.to_owned(), String::new()),
        _ if description.is_empty() => {
            let mut parts = whole(body.to_owned(), derive::condition(&[], &[body]));
            parts[0].note.metadata.derived = true;
            parts
        }
        _ => whole(body.to_owned(), description.to_owned()),
    };
    for Part { note, .. } in &mut parts {
        note.triggers = Triggers {
            always: is_always && is_whole,
            ..triggers.clone()
        };
        note.metadata.off = note
            .metadata
            .off
            .or((is_always || is_manual).then_some(Off::Unconfirmed));
    }
    parts
}
