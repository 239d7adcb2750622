//! The files that an agent puts in its context by itself, with no hook.

use std::path::Path;

use crate::Agent;
use crate::load_settings::LoadSettings;

/// What one agent loads by itself. A note that was imported from such a file would be a repeat.
#[derive(Debug)]
pub struct Autoload {
    /// The names of the agent's instruction files.
    pub instruction_files: &'static [&'static str],
    /// Where this instruction file exists, the agent loads none of the others beside it.
    pub override_file: Option<&'static str>,
    /// The agent loads this file in a project's folder that has none of its instruction files.
    pub fallback_file: Option<&'static str>,
    /// The agent loads what an instruction file includes with `@file.md`.
    pub follows_includes: bool,
    /// The agent loads no more than this many bytes of an instruction file.
    pub max_instruction_bytes: Option<usize>,
    /// The agent loads every file below this folder, such as `.tool/rules`, wherever that is.
    pub rules_folder: Option<&'static str>,
    pub memory_index: Option<MemoryIndex>,
    pub nested_files: NestedFiles,
    /// The settings that change the names and the limit above.
    pub settings: Option<LoadSettings>,
}

/// The index of the memories that an agent keeps for a project, in `projects/SLUG/memory`.
#[derive(Debug)]
pub struct MemoryIndex {
    pub file_name: &'static str,
    /// The agent loads no more than this many lines of the index.
    pub max_lines: usize,
    /// The agent loads no more than this many bytes of the index.
    pub max_bytes: usize,
}

/// When an agent loads an instruction file that is below the top of a project.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NestedFiles {
    /// The agent loads the file once it works beside it, wherever in the project it was started.
    OnDemand,
    /// The agent loads the file only if it was started in the file's folder or below it.
    AtStart,
    Never,
}

impl Agent {
    /// Returns the agent that loads this file by itself. If several do, returns the first listed.
    pub fn that_loads(file: &Path) -> Option<Self> {
        let by_folder = Self::ALL
            .into_iter()
            .find(|agent| agent.autoload().is_rule(file));

        by_folder.or_else(|| {
            Self::ALL.into_iter().find(|agent| {
                agent.autoload().is_instruction_file(file) || agent.autoload().is_memory_index(file)
            })
        })
    }
}

impl Autoload {
    pub fn is_instruction_file(&self, file: &Path) -> bool {
        self.instruction_files
            .iter()
            .any(|name| file.ends_with(name))
    }

    pub fn is_rule(&self, file: &Path) -> bool {
        let Some(rules) = self.rules_folder else {
            return false;
        };
        let mut folders = file.ancestors().skip(1);
        folders.any(|folder| folder.ends_with(rules))
    }

    pub fn is_memory_index(&self, file: &Path) -> bool {
        self.memory_index
            .as_ref()
            .is_some_and(|index| file.ends_with(index.file_name) && memory_slug(file).is_some())
    }
}

/// Returns the SLUG of `projects/SLUG/memory/FILE`, which is a project's path with a dash in place
/// of all punctuation.
pub fn memory_slug(file: &Path) -> Option<&str> {
    let memory = file.parent()?;
    let project = memory.parent()?;
    let slug = project.file_name()?.to_str()?;

    let is_memory = memory.ends_with("memory") && project.parent()?.ends_with("projects");
    (is_memory && slug.starts_with('-')).then_some(slug)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_its_name_or_its_folder() {
        let cases = [
            ("/p/CLAUDE.md", Some("claude")),
            ("/p/api/CLAUDE.local.md", Some("claude")),
            ("/p/.claude/rules/api/AGENTS.md", Some("claude")),
            ("/h/.claude/projects/-p/memory/MEMORY.md", Some("claude")),
            ("/h/.claude/projects/-p/memory/tests.md", None),
            ("/p/MEMORY.md", None),
            ("/p/AGENTS.md", Some("codex")),
            ("/p/GEMINI.md", Some("gemini")),
            ("/p/NOT-GEMINI.md", None),
        ];
        for (file, expected) in cases {
            let agent = Agent::that_loads(Path::new(file));
            assert_eq!(agent.map(Agent::name), expected, "{file}");
        }
    }
}
