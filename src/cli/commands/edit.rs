//! `oncue edit`

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::write::{MetadataFlags, TriggerFlags};
use crate::arguments::{free_text, project_of};
use crate::output;
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_notes::note::{Note, Triggers};
use oncue_notes::project::Location;
use oncue_notes::store::{self, Store, format};
use oncue_notes::team;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_notes::writer::Writer;
use oncue_operations::saving;

#[derive(clap::Args)]
pub struct Edit {
    /// The note's id, or its first four or more characters
    id: String,
    /// Its new text
    #[arg(long, allow_hyphen_values = true, value_parser = free_text)]
    text: Option<String>,
    /// Its new condition; "" removes it from a note that has triggers
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true, value_parser = free_text)]
    when: Option<String>,
    #[command(flatten)]
    triggers: TriggerFlags,
    /// Remove the triggers that it has
    #[arg(long)]
    no_triggers: bool,
    #[command(flatten)]
    metadata: MetadataFlags,
    /// Change a team's note even if it then looks like it holds a secret
    #[arg(long)]
    force: bool,
    /// Apply only in this project, or in the one at DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1,  default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Apply in every project
    #[arg(long, conflicts_with = "project")]
    global: bool,
}

impl Edit {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let path = Store::new(paths).find(&self.id)?;
        let (here, moves) = (Location::here()?, self.project.is_some() || self.global);
        let has_flags = self.text.is_some() || self.when.is_some() || moves || self.no_triggers;
        let note = if !has_flags && !self.triggers.is_given() && !self.metadata.is_given() {
            if let Some(file) = store::read(&path)
                .ok()
                .and_then(|copy| team::file_of(&copy, &here))
            {
                bail!(
                    "it is a team's note: give flags, or edit {} and run `oncue trust`",
                    file.display()
                );
            }
            edit_by_hand(paths, &path)?
        } else {
            let mut writer = Writer::lock(paths)?;
            let old = store::read(&path)?;
            ensure!(
                !moves || old.metadata.team.is_none(),
                "a team's note stays with its repository"
            );
            let mut metadata = old.metadata;
            if moves {
                metadata.anchor = metadata
                    .anchor
                    .map(|anchor| here.top_of(old.project.as_deref()).join(anchor));
            }
            let project = self
                .project
                .as_deref()
                .map(project_of)
                .transpose()?
                .or(old.project)
                .filter(|_| !self.global);
            metadata.derived &= self.when.is_none();
            if self.text.is_some() {
                // It no longer says what the agent reads in its source.
                (metadata.confirmed, metadata.loaded) = (Some(store::now()), None);
            }
            let metadata = self.metadata.over(
                metadata,
                project.as_deref().map(|project| here.top_of(Some(project))),
            )?;
            let triggers = self.triggers.over(if self.no_triggers {
                Triggers::default()
            } else {
                old.triggers
            });
            let (content, when) = (
                self.text.unwrap_or(old.content),
                self.when.unwrap_or(old.when),
            );
            saving::update(
                &mut writer,
                Note {
                    content,
                    when,
                    triggers,
                    project,
                    metadata,
                    ..old
                },
                &here,
                self.force,
            )?
        };
        say!("Saved {}", note.id);
        saving::warnings(&note, &TriggerCache::load(paths, None))
            .iter()
            .for_each(|warning| output::complain("warning", warning));
        Ok(())
    }
}

/// The editor gets a copy, so that the note is replaced only by a sound one.
fn edit_by_hand(paths: &oncue_base::paths::Paths, path: &Path) -> Result<Note> {
    let chosen = ["VISUAL", "EDITOR"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.is_empty()));
    ensure!(
        chosen.is_some() || std::io::stdin().is_terminal(),
        "there is no terminal for an editor: give --text or --when"
    );
    let editor = chosen.unwrap_or_else(|| "vi".to_owned());
    let before = files::read_text(path)?;
    let mut copy = tempfile::Builder::new()
        .prefix("oncue-")
        .suffix(".md")
        .tempfile()?;
    copy.write_all(before.as_bytes())?;
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(copy.path())
        .status()?;
    let save = || {
        ensure!(status.success(), "{editor} failed ({status})");
        let text = files::read_text(copy.path())?;
        let note = format::parse(store::id_of(path).unwrap_or_default(), &text)?;
        let mut writer = Writer::lock(paths)?;
        ensure!(
            files::read_text(path)? == before,
            "something else changed it meanwhile"
        );
        writer.overwrite(path, &note, &text).map(|()| note)
    };
    let saved = save();
    copy.disable_cleanup(saved.is_err());
    saved.with_context(|| {
        format!(
            "{} was left as it is, and your edit is in {}",
            path.display(),
            copy.path().display()
        )
    })
}
