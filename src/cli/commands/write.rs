//! `oncue write`

use std::path::Path;

use anyhow::{Result, ensure};
use oncue_base::environment::Environment;
use oncue_notes::note::{Note, check_id};
use oncue_notes::project::Location;
use oncue_operations::saving::{self, Destination};

use super::note_flags::{NoteFlags, secret_policy};
use crate::arguments::{free_text, project_of};
use crate::output;

#[derive(clap::Args)]
pub struct Write {
    /// What the agent should know
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    #[arg(required_unless_present = "project")]
    text: Option<String>,
    /// When it should be told, in plain English: "about to commit"
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true, value_parser = free_text)]
    when: Option<String>,
    #[command(flatten)]
    fields: NoteFlags,
    /// The note that this one corrects, whose condition and project it takes unless it has its own
    #[arg(long, value_name = "ID")]
    replaces: Vec<String>,
    /// Store it in the repository's .oncue folder, to commit and share
    #[arg(long, conflicts_with = "project")]
    team: bool,
    /// Save it even if it looks like it holds a secret
    #[arg(long)]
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

impl Write {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let mut note = self.text_and_project()?;
        if let Some(id) = self.id {
            check_id(&id)?;
            note.id = id;
        }
        note.when = self.when.unwrap_or_default();
        note.metadata.replaces = self.replaces;

        let here = Location::here(&environment.paths).unwrap_or_default();
        let mut destination = Destination::Own;
        if self.team {
            note.project = Some(here.project.clone());
            destination = Destination::Team;
        }
        self.fields.into_edit()?.apply(&mut note, &here)?;

        let secrets = secret_policy(self.force);
        let saved = saving::save(environment, note, destination, secrets, &here)?;
        output::saved(&saved)
    }

    /// Starts the note. In `write --project TEXT`, what looks like the flag's value is the text.
    fn text_and_project(&self) -> Result<Note> {
        let (content, folder) = match (&self.text, &self.project) {
            (Some(text), None) => (text.as_str(), None),
            (Some(text), Some(Some(folder))) => (text.as_str(), Some(folder.as_str())),
            (Some(text), Some(None)) | (None, Some(Some(text))) => {
                ensure!(
                    !Path::new(text).is_dir(),
                    "the note's text is missing: {text} is a folder"
                );
                (text.as_str(), Some("."))
            }
            (None, _) => ("", None),
        };
        Ok(Note {
            content: content.to_owned(),
            project: folder.map(Path::new).map(project_of).transpose()?,
            ..Note::default()
        })
    }
}
