//! `oncue list`

use std::path::{Path, PathBuf};

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_notes::history::History;
use oncue_notes::note::Note;
use oncue_notes::project::{Location, located};
use oncue_notes::store::Store;
use oncue_notes::team;
use oncue_operations::inventory::{
    Filter, Scope, Source, State, States, gist_of, kind_of, scope_of,
};

use crate::{output, table};

#[derive(clap::Args)]
pub struct List {
    /// Show only the notes of this project, or of the one at DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Show only the notes that apply in every project; beside --project, those too
    #[arg(long)]
    global: bool,
    /// Show only the notes from this file or folder, or those that are `written`, `imported` or
    /// `team`
    #[arg(long, value_name = "PATH", value_parser = parse_source)]
    source: Option<Source>,
    /// Show only the notes in these states
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    #[arg(conflicts_with = "forgotten")]
    state: Vec<State>,
    /// Show only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// List the forgotten notes instead
    #[arg(long)]
    forgotten: bool,
    /// Print each note whole, as is done into a pipe
    #[arg(long, conflicts_with = "json")]
    long: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

/// A note, and how it stands.
struct Row<'a> {
    note: &'a Note,
    state: State,
}

impl List {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let filter = self.filter(paths)?;
        let notes = self.notes(paths)?;
        let untrusted = self.untrusted_notes(paths)?;

        let states = States::among(&notes);
        let mut rows = Vec::new();
        for note in &notes {
            let state = states.of(note);
            rows.push(Row { note, state });
        }
        for note in &untrusted {
            let state = State::Untrusted;
            rows.push(Row { note, state });
        }
        rows.retain(|row| filter.admits(row.note, row.state));

        if rows.is_empty() && !self.json {
            return self.print_none(&filter);
        }
        rows.truncate(self.limit.unwrap_or(usize::MAX));

        let notes = rows.iter().map(|row| row.note);
        if self.json {
            output::json(&notes.collect::<Vec<_>>())
        } else if rows.is_empty() {
            Ok(())
        } else if self.long || !table::is_for_person() {
            output::notes(notes, "")
        } else {
            let cells = rows.iter().map(|row| row.cells(paths)).collect();
            Ok(table::print(
                ["ID", "SCOPE", "KIND", "FIRED", "TEXT"],
                cells,
            )?)
        }
    }

    fn filter(&self, paths: &Paths) -> Result<Filter> {
        let mut scopes = Vec::new();
        if let Some(folder) = &self.project {
            // The folder may be gone, and its notes are then well worth listing.
            let folder = std::path::absolute(folder)?;
            scopes.push(Scope::Project(Location::find(paths, &folder)));
        }
        if self.global {
            scopes.push(Scope::Global);
        }
        Ok(Filter {
            scopes,
            source: self.source.clone(),
            states: self.state.clone(),
        })
    }

    fn notes(&self, paths: &Paths) -> Result<Vec<Note>> {
        let store = Store::new(paths);
        let listing = if self.forgotten {
            store.bin().list()?
        } else {
            store.list()?
        };
        output::warn_of(&listing.errors);
        Ok(listing.notes)
    }

    /// A team's note is not in the store until it is trusted.
    fn untrusted_notes(&self, paths: &Paths) -> Result<Vec<Note>> {
        if !self.state.contains(&State::Untrusted) {
            return Ok(Vec::new());
        }
        let (shared, _) = team::shared(paths, &Location::here(paths)?);
        let untrusted = shared.into_iter().filter(|one| one.accepted.is_none());
        Ok(untrusted.map(|one| one.note).collect())
    }

    fn print_none(&self, filter: &Filter) -> Result<()> {
        if !filter.is_empty() {
            say!("No note matches.");
        } else if self.forgotten {
            say!("No forgotten notes.");
        } else {
            say!("No notes yet.");
        }
        Ok(())
    }
}

impl Row<'_> {
    fn cells(&self, paths: &Paths) -> [String; 5] {
        let note = self.note;
        let text = match self.state {
            State::Active => gist_of(note).to_owned(),
            state => format!("({state}) {}", gist_of(note)),
        };
        [
            note.short_id().to_owned(),
            scope_of(note),
            kind_of(note).to_owned(),
            History::of(paths, &note.id).times_fired().to_string(),
            text,
        ]
    }
}

fn parse_source(text: &str) -> Result<Source> {
    Ok(match text {
        "written" => Source::Written,
        "imported" => Source::Imported,
        "team" => Source::Team,
        path => Source::Path(located(Path::new(path))?),
    })
}
