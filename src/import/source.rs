//! Reads one Markdown file of an import.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_base::text::head;
use oncue_notes::note::{AgentName, Loaded};

use crate::Scope;
use crate::format::Format;
use crate::links::{Link, LinkContext, LinkingFile};
use crate::markdown::frontmatter::{self, Frontmatter};
use crate::markdown::{self, ParsedNote};
use crate::origin::{self, Loader};

const MAX_SOURCE_BYTES: u64 = 16 << 20;
/// A note counts as loaded while its file has the start of the longest of its first lines.
const MARKER_CANDIDATE_LINES: usize = 8;
const MAX_MARKER_BYTES: usize = 100;

/// A memory or rule file, and the notes in it.
pub struct SourceFile {
    pub path: PathBuf,
    /// The project in which its notes apply. Without one they apply everywhere.
    pub project: Option<PathBuf>,
    /// The user chose the project, or chose that there is none.
    pub(crate) is_scope_chosen: bool,
    pub(crate) text: String,
    pub(crate) notes: Vec<ParsedNote>,
    pub(crate) links: Vec<Link>,
}

/// How many of a file's notes an agent reads by itself.
pub struct LoadedNotes<'a> {
    pub agent: &'a AgentName,
    pub count: usize,
}

impl SourceFile {
    /// Returns None for a file that no agent would read and that nobody named.
    pub(crate) fn read(
        path: &Path,
        context: &LinkContext,
        scope: &Scope,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        // A file that cannot be read is an error only if it would have been imported.
        let text = files::read_text_up_to(path, MAX_SOURCE_BYTES);
        let Some(format) = format_of(path, text.as_deref().unwrap_or_default(), context) else {
            return Ok(None);
        };
        let text = text?;
        ensure!(
            !text.contains('\0'),
            "it has NUL bytes, so it is not UTF-8 text: save it as that"
        );

        let loader = context.loader.clone().or_else(|| Loader::of(path));
        let file = LinkingFile {
            path,
            format,
            loader: loader.as_ref(),
            depth: context.depth,
        };
        let unlinked = file.unlink(&text);

        let name = path.display();
        for warning in frontmatter::warnings(&text) {
            warnings.push(format!("{name}: {warning}"));
        }
        for missing in &unlinked.missing {
            warnings.push(format!("{name} lists {missing}, which is not there"));
        }

        let project = if scope.is_chosen() {
            scope.chosen_project()
        } else {
            origin::project_of(path)?
        };

        let mut notes = markdown::parse(path, &unlinked.text, format, &context.blurb)?;
        for parsed in &mut notes {
            parsed.note.metadata.source = Some(path.to_owned());
        }
        if let Some(loader) = &loader {
            mark_loaded(&mut notes, loader, loader.last_line(&text, format));
        }

        Ok(Some(Self {
            path: path.to_owned(),
            project,
            is_scope_chosen: scope.is_chosen(),
            text,
            notes,
            links: unlinked.links,
        }))
    }

    /// Corrections are not counted, because they are hinted even to the agent that loads them.
    pub fn loaded_notes(&self) -> Option<LoadedNotes<'_>> {
        let loaded: Vec<&Loaded> = self
            .notes
            .iter()
            .map(|parsed| &parsed.note.metadata)
            .filter(|metadata| !metadata.is_correction())
            .filter_map(|metadata| metadata.loaded.as_ref())
            .collect();

        Some(LoadedNotes {
            agent: &loaded.first()?.by,
            count: loaded.len(),
        })
    }
}

fn format_of(path: &Path, text: &str, context: &LinkContext) -> Option<Format> {
    let known = Format::of(path, &Frontmatter::of(text));
    if known.is_some() || !context.is_named {
        known
    } else if context.loader.is_some() {
        Some(Format::Instructions)
    } else {
        Some(Format::FlatMemory)
    }
}

/// Marks the notes that end no later than the last line that the agent loads.
fn mark_loaded(notes: &mut [ParsedNote], loader: &Loader, last_loaded_line: usize) {
    for parsed in notes {
        let last_line = parsed.line + parsed.raw.lines().count() - 1;
        if last_line <= last_loaded_line
            && let Some(marker) = marker_line(&parsed.raw)
        {
            parsed.note.metadata.loaded = Some(Loaded {
                by: loader.agent.id(),
                within: loader.within.clone(),
                line: marker.to_owned(),
            });
        }
    }
}

fn marker_line(raw: &str) -> Option<&str> {
    let candidates = raw.lines().map(str::trim).take(MARKER_CANDIDATE_LINES);
    let longest = candidates.max_by_key(|line| line.len())?;
    Some(head(longest, MAX_MARKER_BYTES))
}
