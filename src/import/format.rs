//! Tells what kind of file this is, from its name, its folder and its frontmatter.

use std::path::Path;

use oncue_agents::Agent;

use crate::hookify;
use crate::markdown::frontmatter::{ACTIVATION_KEYS, Frontmatter};

const RULE_NAMES: [&str; 7] = [
    "mdc",
    "clinerules",
    "roorules",
    "cursorrules",
    "windsurfrules",
    "instructions.md",
    "copilot-instructions.md",
];
const RULE_FOLDERS: [&str; 4] = ["rules", "microagents", "steering", "instructions"];
const FLAT_MEMORY_NAMES: [&str; 2] = ["memory.md", "spine.md"];
/// A memory's frontmatter gives one of these as its `type`.
const MEMORY_TYPES: [&str; 4] = ["user", "feedback", "project", "reference"];
/// A folder's name says something of the files up to this many levels below it.
const FOLDER_LEVELS: usize = 3;
/// A skill's other files are up to this many levels below the folder with its SKILL.md.
const SKILL_LEVELS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// A file of many memories, such as MEMORY.md or one of distill's topic files.
    FlatMemory,
    /// A file of one memory, with a description in its frontmatter.
    Memory,
    /// A file that an agent loads whole, such as AGENTS.md.
    Instructions,
    Skill,
    /// A rule whose frontmatter may say when it applies, as Cursor's, Copilot's and others' do.
    Rule,
    /// One of hookify's rules, whose frontmatter has patterns for a tool call or a prompt.
    Hookify,
}

impl Format {
    /// Returns None for a file that no agent would read, such as a README.
    pub fn of(path: &Path, fields: &Frontmatter) -> Option<Self> {
        Self::declared(path, fields).or_else(|| Self::inferred(path, fields))
    }

    /// Tells the format from a well-known name, or from keys that only one format has.
    fn declared(path: &Path, fields: &Frontmatter) -> Option<Self> {
        let says_when_it_applies = ACTIVATION_KEYS.iter().any(|key| fields.has(key));
        let is_distill_topic = fields.has("domain") && fields.has("scope");
        let is_instruction_file = Agent::ALL.into_iter().any(|agent| {
            is_named(path, agent.autoload().instruction_files) || agent.loading_of(path).names(path)
        });

        if hookify::is_rule_file(path) {
            Some(Self::Hookify)
        } else if is_named(path, &["skill.md"]) && !fields.has("triggers") {
            Some(Self::Skill)
        } else if says_when_it_applies || is_named(path, &RULE_NAMES) {
            Some(Self::Rule)
        } else if is_instruction_file {
            Some(Self::Instructions)
        } else if is_distill_topic || is_named(path, &FLAT_MEMORY_NAMES) {
            Some(Self::FlatMemory)
        } else {
            None
        }
    }

    /// Tells the format from weaker signs, which a README in the same folder would also show.
    fn inferred(path: &Path, fields: &Frontmatter) -> Option<Self> {
        if lower_case_name(path) == "readme.md" {
            return None;
        }

        let is_memory = is_memory(path, fields);
        if is_memory && fields.text("description").is_empty() {
            Some(Self::FlatMemory)
        } else if is_memory {
            Some(Self::Memory)
        } else if is_agents_rule(path) {
            Some(Self::Instructions)
        } else if is_under(path, &RULE_FOLDERS) || is_loose_skill(path) {
            Some(Self::Rule)
        } else {
            None
        }
    }
}

pub fn lower_case_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().to_lowercase()
}

/// Returns true if the file has one of the names, alone or after a dot, in any case.
fn is_named(path: &Path, names: &[&str]) -> bool {
    let name = lower_case_name(path);
    names.iter().any(|known| {
        let known = known.to_lowercase();
        name == known || name.ends_with(&format!(".{known}"))
    })
}

/// Returns true if the name of a folder close above the file has one of the endings.
fn is_under(path: &Path, endings: &[&str]) -> bool {
    let folders = path.ancestors().skip(1).take(FOLDER_LEVELS);
    folders
        .map(lower_case_name)
        .any(|name| endings.iter().any(|ending| name.ends_with(ending)))
}

fn is_memory(path: &Path, fields: &Frontmatter) -> bool {
    let has_memory_type = MEMORY_TYPES.iter().any(|kind| fields.is("type", kind));
    let is_beside_index = path.with_file_name("MEMORY.md").exists() && is_under(path, &["memory"]);
    has_memory_type || is_beside_index
}

/// Returns true for a rule in the folder of an agent that loads its rules whole.
fn is_agents_rule(path: &Path) -> bool {
    let is_in_agents_folder = Agent::ALL
        .into_iter()
        .filter(|agent| agent.autoload().rules_folder.is_some())
        .any(|agent| path.iter().any(|name| name == agent.folder().name));
    is_in_agents_folder && is_under(path, &["rules"])
}

/// OpenHands keeps rules in its `skills` folder, beside the skills that have a SKILL.md.
fn is_loose_skill(path: &Path) -> bool {
    if !is_under(path, &["skills"]) || !is_under(path, &[".openhands", ".agents"]) {
        return false;
    }
    let mut folders = path.ancestors().skip(1).take(SKILL_LEVELS);
    !folders.any(|folder| folder.join("SKILL.md").exists())
}
