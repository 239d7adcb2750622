//! `oncue write`

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::arguments::{free_text, project_of};
use crate::output;
use oncue_base::environment::Environment;
use oncue_notes::note::{
    Metadata, Note, Triggers, anchor_hash, check_id, parse_priority, split_list,
};
use oncue_notes::project::{Location, located};
use oncue_notes::store::format::timestamp;
use oncue_operations::saving::{self, Destination};

#[derive(clap::Args)]
pub struct Write {
    /// What the agent should know
    #[arg(allow_hyphen_values = true, value_parser = free_text, required_unless_present = "project")]
    text: Option<String>,
    /// When it should be told, in plain English: "about to commit"
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true, value_parser = free_text)]
    when: Option<String>,
    #[command(flatten)]
    triggers: TriggerFlags,
    #[command(flatten)]
    metadata: MetadataFlags,
    /// The note that this one corrects, whose condition and project it takes unless it has its own
    #[arg(long, value_name = "ID")]
    replaces: Vec<String>,
    /// Store it in the repository's .oncue folder, to commit and share
    #[arg(long, conflicts_with = "project")]
    team: bool,
    /// Share it even if it looks like it holds a secret
    #[arg(long, requires = "team")]
    force: bool,
    /// A name for the note, instead of a generated one
    #[arg(long)]
    id: Option<String>,
    /// Apply only in this project, or in the one at DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1)]
    project: Option<Option<String>>,
    /// Apply in every project, which is the default
    #[arg(long, conflicts_with_all = ["project", "team", "replaces"])]
    global: bool,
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

#[derive(clap::Args)]
pub struct MetadataFlags {
    /// Fall silent from this date (2027-03-01), or after this long (30d, 2w); or `never`
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
    /// Mark it as doubtful once this file changes; "" removes the anchor
    #[arg(long, value_name = "FILE", value_parser = clap::builder::OsStringValueParser::new())]
    anchor: Option<OsString>,
    /// When hints compete: high, normal, low, or a number, of which the higher goes first
    #[arg(long, value_parser = parse_priority, allow_negative_numbers = true)]
    priority: Option<i8>,
}

impl MetadataFlags {
    /// An anchor inside `top` is kept relative to it, so that it holds in every checkout.
    pub fn over(self, mut metadata: Metadata, top: Option<&Path>) -> Result<Metadata> {
        if let Some(text) = self.expires {
            let after = |_| {
                anyhow::Ok(
                    Timestamp::now()
                        .to_zoned_datetime(TimeZone::UTC)
                        .checked_add(text.parse::<Span>()?)?
                        .timestamp(),
                )
            };
            let end = (text != "never")
                .then(|| timestamp(&text).or_else(after))
                .transpose();
            metadata.expires = end.ok().with_context(|| {
                format!("--expires takes a date such as 2027-03-01, a span such as 30d, or never, not {text:?}")
            })?;
        }
        if let Some(file) = self.anchor {
            let file = (!file.is_empty())
                .then(|| located(file.as_ref()))
                .transpose()?;
            metadata.anchor_hash = file.as_deref().map(anchor_hash).transpose()?;
            metadata.anchor = file.map(|file| {
                top.and_then(|top| file.strip_prefix(top).ok())
                    .unwrap_or(&file)
                    .to_owned()
            });
        }
        Ok(Metadata {
            priority: self.priority.unwrap_or(metadata.priority),
            ..metadata
        })
    }

    pub fn is_given(&self) -> bool {
        self.expires.is_some() || self.anchor.is_some() || self.priority.is_some()
    }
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
        self.always
            || self.guard
            || [&self.paths, &self.keywords, &self.command]
                .iter()
                .any(|list| !list.is_empty())
    }
}

impl Write {
    pub fn run(self, environment: &Environment) -> Result<()> {
        self.id.as_deref().map(check_id).transpose()?;
        // In `write --project TEXT`, what looks like the flag's value is the note.
        let (content, folder) = match (self.text, self.project) {
            (Some(text), folder) => (text, folder),
            (None, text) => (text.flatten().unwrap_or_default(), Some(None)),
        };
        ensure!(
            folder != Some(None) || !Path::new(&content).is_dir(),
            "the note's text is missing: {content} is a folder"
        );
        let project = folder
            .map(|folder| project_of(Path::new(folder.as_deref().unwrap_or("."))))
            .transpose()?;
        let (id, when) = (self.id.unwrap_or_default(), self.when.unwrap_or_default());
        let here = Location::here().unwrap_or_default();
        let top = (self.team || project.is_some()).then(|| here.top_of(project.as_deref()));
        let metadata = self.metadata.over(
            Metadata {
                replaces: self.replaces,
                ..Metadata::default()
            },
            top,
        )?;
        let note = Note {
            id,
            content,
            when,
            project,
            metadata,
            triggers: self.triggers.over(Triggers::default()),
            ..Note::default()
        };
        let shelf = if self.team {
            Destination::Team { force: self.force }
        } else {
            Destination::Own
        };
        let (saved, warnings) = saving::save(environment, note, shelf, &here)?;
        say!("{saved}");
        warnings
            .iter()
            .for_each(|warning| output::complain("warning", warning));
        Ok(())
    }
}
