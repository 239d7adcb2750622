//! `oncue write`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output;
use crate::note::{Note, Triggers, check_id, split_list};
use crate::paths::Paths;
use crate::project::Place;
use crate::saving;

#[derive(clap::Args)]
pub struct Write {
    /// What the agent should know
    #[arg(allow_hyphen_values = true, required_unless_present = "project")]
    text: Option<String>,
    /// When it should be told, in plain English: "about to commit"
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    #[arg(required_unless_present_any = ["always", "paths", "keywords", "command", "guard"])]
    when: Option<String>,
    #[command(flatten)]
    triggers: TriggerFlags,
    /// A name for the note, instead of a generated one
    #[arg(long)]
    id: Option<String>,
    /// Apply only in this project, or in the one at DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1)]
    project: Option<Option<String>>,
}

#[derive(clap::Args)]
pub struct TriggerFlags {
    /// Give it at session start, after compaction and to each subagent
    #[arg(long)]
    always: bool,
    /// Give it when a file that matches is read or changed; beside --when, only then
    #[arg(long, value_name = "GLOB")]
    paths: Vec<String>,
    /// Give it when a prompt or call has one of these whole words; beside --when, only then
    #[arg(long, value_name = "WORD,WORD", allow_hyphen_values = true)]
    keywords: Vec<String>,
    /// Give it when a shell runs a command like this: "git push --force"; beside --when, only then
    #[arg(long, value_name = "PATTERN")]
    command: Vec<String>,
    /// Refuse a call that meets --command or --paths once, with the note as the reason. A reminder, not a security boundary
    #[arg(long)]
    guard: bool,
}

impl TriggerFlags {
    /// `old`, with each kind of trigger that was given in its place.
    pub fn over(self, old: Triggers) -> Triggers {
        let or = |new: Vec<String>, old| if new.is_empty() { old } else { new };
        let split = |lists: Vec<String>| lists.iter().flat_map(|list| split_list(list)).collect();
        Triggers {
            always: self.always || old.always,
            paths: or(split(self.paths), old.paths),
            keywords: or(split(self.keywords), old.keywords),
            commands: or(self.command, old.commands),
            guard: self.guard || old.guard,
        }
    }

    pub fn is_given(&self) -> bool {
        self.always || self.guard || [&self.paths, &self.keywords, &self.command].iter().any(|list| !list.is_empty())
    }
}

impl Write {
    pub fn run(self, paths: &Paths) -> Result<()> {
        self.id.as_deref().map(check_id).transpose()?;
        // In `write --project TEXT`, what looks like the flag's value is the note.
        let (content, folder) = match (self.text, self.project) {
            (Some(text), folder) => (text, folder),
            (None, text) => (text.flatten().unwrap_or_default(), Some(None)),
        };
        let project = folder.map(|folder| project_of(Path::new(folder.as_deref().unwrap_or(".")))).transpose()?;
        let (id, when) = (self.id.unwrap_or_default(), self.when.unwrap_or_default());
        let note =
            Note { id, content, when, project, triggers: self.triggers.over(Triggers::default()), ..Note::default() };
        let (saved, warnings) = saving::save(paths, note)?;
        say!("{saved}");
        warnings.iter().for_each(|warning| output::complain("warning", warning));
        Ok(())
    }
}

pub fn project_of(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize().with_context(|| format!("cannot find the project {}", folder.display()))?;
    ensure!(folder.is_dir(), "the project {} is not a folder", folder.display());
    ensure!(folder.to_str().is_some(), "the project's path {} is not UTF-8", folder.display());
    Ok(Place::of(&folder).project)
}
