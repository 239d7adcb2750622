//! Reads whatever the user asked to import. This needs no lock, and may wait for standard input.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_notes::project::located;
use oncue_notes::secrets::SecretPolicy;
use oncue_notes::store::Listing;
use oncue_notes::store::attachment::Attachment;
use oncue_notes::store::import::parse_jsonl_with;

use crate::discover::{self, Discovery};
use crate::journey::Journey;
use crate::{Scope, cmr, walk};

pub enum Input {
    /// Memory and rule files, whose notes get their ids from the import.
    Markdown(Discovery),
    /// The store of cmr-memory, whose notes have ids of their own.
    Cmr { path: PathBuf, listing: Listing },
    /// Notes as `export` writes them. Standard input has no path.
    Jsonl {
        path: Option<PathBuf>,
        listing: Listing,
        attachments: Vec<Attachment>,
        journey: Journey,
        warnings: Vec<String>,
    },
}

impl Input {
    /// The path `-` stands for JSONL on standard input.
    pub fn read(path: &Path, scope: &Scope) -> Result<Self> {
        Self::read_with(path, scope, SecretPolicy::Refuse)
    }

    /// Does the same, with the user's choice of what becomes of secrets.
    pub fn read_with(path: &Path, scope: &Scope, secrets: SecretPolicy) -> Result<Self> {
        if path.as_os_str() == "-" {
            return Self::read_jsonl(Path::new("/dev/stdin"), None, scope, secrets);
        }

        if let Some(chunks) = cmr::chunks_at(path)
            && (!chunks.is_empty() || path.ends_with(cmr::FOLDER_NAME))
        {
            return Ok(Self::Cmr {
                listing: moved_to(scope, without_secrets(cmr::read(&chunks), secrets))?,
                path: located(path)?,
            });
        }

        if path.is_dir() || walk::has_markdown_name(path) {
            let mut discovery = discover::discover(path, scope)?;
            for source in &mut discovery.sources {
                source.secrets = secrets;
            }
            return Ok(Self::Markdown(discovery));
        }

        Self::read_jsonl(path, Some(path), scope, secrets)
    }

    /// Takes out what a full export has beside its notes, which is not this crate's to save.
    pub fn take_attachments(&mut self) -> Vec<Attachment> {
        match self {
            Self::Jsonl { attachments, .. } => std::mem::take(attachments),
            Self::Markdown(_) | Self::Cmr { .. } => Vec::new(),
        }
    }

    /// Names what was read, but probably not as its author meant it.
    pub fn warnings(&self) -> &[String] {
        match self {
            Self::Markdown(discovery) => &discovery.warnings,
            Self::Jsonl { warnings, .. } => warnings,
            Self::Cmr { .. } => &[],
        }
    }

    pub(crate) fn take_journey(&mut self) -> Journey {
        match self {
            Self::Jsonl { journey, .. } => std::mem::take(journey),
            Self::Markdown(_) | Self::Cmr { .. } => Journey::default(),
        }
    }

    /// `source` is the file that the import's record names.
    fn read_jsonl(
        file: &Path,
        source: Option<&Path>,
        scope: &Scope,
        secrets: SecretPolicy,
    ) -> Result<Self> {
        let text = files::read_text(file)?;
        let mut listing = parse_jsonl_with(&text, &file.display().to_string(), secrets);
        let attachments = Attachment::all_in(&text);
        let mut journey = Journey::of(&mut listing.notes, &attachments);

        let projects: BTreeSet<_> = listing
            .notes
            .iter()
            .flat_map(|note| &note.project)
            .collect();
        let mut warnings = Vec::new();
        if matches!(scope, Scope::Project(_)) && projects.len() > 1 {
            warnings.push(format!(
                "--project is ignored, since it would mix the notes of {} projects: each note \
                 keeps its own, and `oncue adopt` moves one project's",
                projects.len()
            ));
        } else if scope.is_chosen() {
            listing = moved_to(scope, listing)?;
            journey = Journey::default();
        }

        Ok(Self::Jsonl {
            path: source.map(located).transpose()?,
            listing,
            attachments,
            journey,
            warnings,
        })
    }
}

/// Puts an error in the place of each note that the policy refuses.
fn without_secrets(mut listing: Listing, secrets: SecretPolicy) -> Listing {
    for note in std::mem::take(&mut listing.notes) {
        match secrets.check(&note, None) {
            Ok(()) => listing.notes.push(note),
            Err(error) => listing.errors.push(error.context(note.id)),
        }
    }
    listing
}

/// Moves the notes to the scope that the user chose, if there is one.
fn moved_to(scope: &Scope, mut listing: Listing) -> Result<Listing> {
    if !scope.is_chosen() {
        return Ok(listing);
    }

    for note in &mut listing.notes {
        ensure!(
            note.metadata.team.is_none(),
            "{} is a team's note, and stays with its repository",
            note.id
        );
        note.project = scope.chosen_project();
    }
    Ok(listing)
}
