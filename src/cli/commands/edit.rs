//! `oncue edit`

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_notes::secrets::SecretPolicy;
use oncue_notes::store::{self, Store};
use oncue_notes::team;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_notes::upkeep::{self, Scope};
use oncue_notes::writer::Writer;
use oncue_operations::saving::{Outcome, Saved};

use super::note_flags::{NoteFlags, secret_policy};
use crate::arguments::{free_text, project_of};
use crate::output;

/// An editor that returns sooner may have only handed the file to a window that is still open.
const SHORTEST_EDIT: Duration = Duration::from_secs(5);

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
    fields: NoteFlags,
    /// Remove the cues that it has, taught ones too. Any --cue takes the place of the untaught ones
    #[arg(long, conflicts_with = "cue")]
    no_cues: bool,
    /// Judge it at prompts and tool calls again, and not at the end of a turn
    #[arg(long, conflicts_with = "at_end")]
    no_at_end: bool,
    /// Remove the triggers that it has
    #[arg(long)]
    no_triggers: bool,
    /// Make it a hint again, which refuses no call
    #[arg(long, conflicts_with = "guard")]
    no_guard: bool,
    /// Give it once in a conversation again
    #[arg(long, conflicts_with = "repeat")]
    no_repeat: bool,
    /// Give it only when a trigger matches and the condition holds too, which undoes --either
    #[arg(long, conflicts_with = "either")]
    both: bool,
    /// Change it even if it then looks like it holds a secret
    #[arg(long)]
    force: bool,
    /// Apply only in this project, or in the one at DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Apply in every project
    #[arg(long, conflicts_with = "project")]
    global: bool,
    /// Move it into this repository's .oncue folder, to commit and share
    #[arg(long, conflicts_with_all = ["project", "global"])]
    team: bool,
}

impl Edit {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let here = Location::here(paths)?;
        let scope = match &self.project {
            Some(folder) => Some(Scope::Project(project_of(folder)?)),
            None => self.global.then_some(Scope::Global),
        };
        let mut changes = upkeep::Edit {
            text: self.text,
            when: self.when,
            clears_triggers: self.no_triggers,
            clears_guard: self.no_guard,
            clears_either: self.both,
            scope,
            ..self.fields.into_edit()?
        };

        if self.no_cues {
            changes.cues = Some(Vec::new());
            changes.taught_cues = Some(Vec::new());
        }
        if self.no_at_end {
            changes.at_end = Some(false);
        }
        if self.no_repeat {
            changes.repeat = Some(false);
        }
        let keeps_old_cues = changes.when.is_some() && changes.cues.is_none();

        let was_meant_to_guard = !self.no_guard
            && Store::new(paths)
                .get(&self.id)
                .is_ok_and(|old| old.triggers.guard);

        let secrets = secret_policy(self.force);
        let mut outcome = Outcome::Written;
        let note = if self.team {
            let mut writer = Writer::lock(paths)?;
            let shared = upkeep::edit_and_share(&mut writer, &here, &self.id, changes, secrets)?;
            outcome = Outcome::Shared { file: shared.path };
            shared.note
        } else if changes == upkeep::Edit::default() {
            let Some(note) = edit_by_hand(paths, &here, &self.id, secrets)? else {
                say!("Nothing was changed");
                return Ok(());
            };
            note
        } else {
            let mut writer = Writer::lock(paths)?;
            upkeep::edit(&mut writer, &here, &self.id, changes, secrets)?
        };

        let cache = TriggerCache::load(paths, None);
        let mut saved = Saved::new(note, outcome, &cache, &here);
        if keeps_old_cues && !saved.note.cues.is_empty() {
            let warning = "its cues are for the old condition: see --cue and --no-cues";
            saved.warnings.push(warning.to_owned());
        }
        if was_meant_to_guard && !saved.note.triggers.guard {
            let warning = "it no longer guards, and is only a hint: see --guard";
            saved.warnings.push(warning.to_owned());
        }
        output::saved(&saved)
    }
}

/// The editor gets a copy, so that the note is replaced only by a valid one. Returns None if the
/// copy comes back as it was.
fn edit_by_hand(
    paths: &Paths,
    here: &Location,
    id: &str,
    secrets: SecretPolicy,
) -> Result<Option<Note>> {
    let path = Store::new(paths).find(id)?;
    if let Ok(note) = store::read(&path)
        && let Some(file) = team::file_of(&note, here)
    {
        bail!(
            "it is a team's note: give flags, or edit {} and run `oncue trust`",
            file.display()
        );
    }
    let editor = chosen_editor()?;

    let before = files::read_text(&path)?;
    let mut copy = tempfile::Builder::new()
        .prefix("oncue-")
        .suffix(".md")
        .tempfile()?;
    copy.write_all(before.as_bytes())?;

    let started = Instant::now();
    let edited = run_editor(&editor, copy.path());
    if edited.as_ref().is_ok_and(|after| *after == before) {
        if started.elapsed() < SHORTEST_EDIT {
            copy.disable_cleanup(true);
            let warning = format!(
                "{editor} returned at once. If it is still open, what you save stays in {} and \
                 does not reach the note: give it its flag for waiting, as in EDITOR='code --wait'",
                copy.path().display()
            );
            output::complain("warning", &warning);
        }
        return Ok(None);
    }

    let saved = edited.and_then(|after| {
        upkeep::save_edited_file(&mut Writer::lock(paths)?, &path, &before, &after, secrets)
    });
    copy.disable_cleanup(saved.is_err());
    saved.map(Some).with_context(|| {
        format!(
            "{} was left as it is, and your edit is in {}",
            path.display(),
            copy.path().display()
        )
    })
}

fn chosen_editor() -> Result<String> {
    for variable in ["VISUAL", "EDITOR"] {
        if let Ok(editor) = std::env::var(variable)
            && !editor.is_empty()
        {
            return Ok(editor);
        }
    }
    ensure!(
        std::io::stdin().is_terminal(),
        "there is no terminal for an editor: give --text or --when"
    );
    Ok("vi".to_owned())
}

/// Returns the file's text once the editor is done. A shell runs it, since it may have arguments.
fn run_editor(editor: &str, file: &Path) -> Result<String> {
    let script = format!("{editor} \"$1\"");
    let status = Command::new("sh")
        .args(["-c", &script, "sh"])
        .arg(file)
        .status()?;
    ensure!(status.success(), "{editor} failed ({status})");
    files::read_text(file)
}
