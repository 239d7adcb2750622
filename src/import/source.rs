//! Reads one Markdown file of an import.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oncue_base::files;
use oncue_notes::note::{AgentName, Loaded};
use oncue_notes::secrets::SecretPolicy;

use crate::Scope;
use crate::format::Format;
use crate::hidden::without_hidden;
use crate::links::{Link, LinkContext, LinkingFile};
use crate::markdown::frontmatter::{self, Frontmatter};
use crate::markdown::{self, ParsedNote};
use crate::{hookify, origin};

const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// A memory or rule file, and the notes in it.
pub struct SourceFile {
    pub path: PathBuf,
    /// This differs from `path` if the file was read in another clone than it was imported in.
    pub read_at: PathBuf,
    /// The project in which its notes apply. Without one they apply everywhere.
    pub project: Option<PathBuf>,
    /// The user chose the project, or chose that there is none.
    pub(crate) is_scope_chosen: bool,
    pub(crate) format: Format,
    /// What an index says of the file.
    blurb: String,
    pub(crate) secrets: SecretPolicy,
    pub(crate) text: String,
    /// The text that the notes come from. It has the same lines, less comments and links.
    pub(crate) rules: String,
    pub(crate) notes: Vec<ParsedNote>,
    pub(crate) links: Vec<Link>,
    /// The indexes of the notes that the slimmed copy lacks. The plan fills this in.
    pub(crate) slimmed_out: BTreeSet<usize>,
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
        let visible = without_hidden(text.as_deref().unwrap_or_default());
        let Some(format) = format_of(path, &visible, context) else {
            return Ok(None);
        };
        let text = text?;
        ensure!(
            !text.contains('\0'),
            "it has NUL bytes, so it is not UTF-8 text: save it as that"
        );

        let file = LinkingFile {
            path,
            format,
            depth: context.depth,
        };
        let unlinked = file.unlink(&visible);

        let name = path.display();
        for warning in frontmatter::warnings(&visible) {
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

        let mut source = Self {
            path: path.to_owned(),
            read_at: path.to_owned(),
            project,
            is_scope_chosen: scope.is_chosen(),
            format,
            blurb: context.blurb.clone(),
            secrets: SecretPolicy::Refuse,
            text,
            rules: unlinked.text,
            notes: Vec::new(),
            links: unlinked.links,
            slimmed_out: BTreeSet::new(),
        };
        if format == Format::Hookify {
            source.add_hookify_rule(warnings);
        } else {
            source.notes = source.parse(&source.rules)?;
        }
        Ok(Some(source))
    }

    /// A rule that is left out is still a source, so that it is followed until it gives a note.
    fn add_hookify_rule(&mut self, warnings: &mut Vec<String>) {
        match hookify::parse(&self.text) {
            Ok(mut parsed) => {
                parsed.note.metadata.source = Some(self.path.clone());
                self.notes.push(parsed);
            }
            Err(error) => warnings.push(format!("{}: {error:#}", self.path.display())),
        }
    }

    /// Returns the notes that the file would give if it had this text.
    pub(crate) fn parse(&self, rules: &str) -> Result<Vec<ParsedNote>> {
        let mut notes = markdown::parse(&self.path, rules, self.format, &self.blurb)?;
        for parsed in &mut notes {
            parsed.note.metadata.source = Some(self.path.clone());
            origin::rebase_globs(&self.path, &mut parsed.note.triggers.paths);
        }
        Ok(notes)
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
    } else if context.is_included {
        Some(Format::Instructions)
    } else {
        Some(Format::FlatMemory)
    }
}
