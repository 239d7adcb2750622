//! Writes the slimmed copy of a file that an agent loads by itself. If the user puts the copy in
//! the file's place, the imported notes arrive only when they apply.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;

use crate::markdown::ParsedNote;
use crate::{SourceFile, links};

/// A slimmed copy starts with this line, so that importing it takes no note away.
const SLIMMED_MARK: &str =
    "<!-- The rest of this file was imported into oncue, and arrives when it applies. -->";
/// A section with one of these words in its heading applies at all times.
const GENERAL_HEADING_WORDS: [&str; 3] = ["overview", "preferences", "about"];
/// A file's introduction starts no later than this line.
const LAST_INTRODUCTION_LINE: usize = 5;

impl SourceFile {
    /// Writes the copy into oncue's home, and returns its path.
    pub fn write_slimmed_copy(&self, paths: &Paths) -> Result<PathBuf> {
        let short_hash = fingerprint(&[&self.path.to_string_lossy()]) >> u32::BITS;
        let folder = paths.slimmed().join(format!("{short_hash:08x}"));
        let copy = folder.join(self.path.file_name().unwrap_or_default());

        files::replace(&copy, self.slimmed_text().as_bytes())?;
        Ok(copy)
    }

    pub fn is_slimmed(&self) -> bool {
        self.text.starts_with(SLIMMED_MARK)
    }

    /// The copy keeps only what no condition would bring: the general notes, such as an overview,
    /// the links, and the installed rule.
    fn slimmed_text(&self) -> String {
        let corrected: HashSet<&usize> = self.notes.iter().flat_map(|new| &new.corrects).collect();
        let mut text = format!("{SLIMMED_MARK}\n");
        let mut last_heading = None;

        for (index, parsed) in self.notes.iter().enumerate() {
            let is_current = parsed.note.metadata.off.is_none() && !corrected.contains(&index);
            if !is_current || !is_general(parsed) {
                continue;
            }

            if let Some(heading) = parsed.headings.last()
                && last_heading != Some(heading)
            {
                text += &format!("\n{} {heading}\n", "#".repeat(parsed.headings.len()));
                last_heading = Some(heading);
            }
            text += &format!("{}\n", parsed.raw);
        }

        for kept in links::links_and_installed_rule(&self.text) {
            text += &format!("\n{kept}\n");
        }
        text
    }
}

fn is_general(parsed: &ParsedNote) -> bool {
    let is_introduction = parsed.headings.len() <= 1
        && parsed.line <= LAST_INTRODUCTION_LINE
        && parsed.note.metadata.derived
        && !parsed.raw.starts_with(['-', '*']);

    is_introduction
        || parsed
            .headings
            .last()
            .is_some_and(|heading| is_general_heading(heading))
}

fn is_general_heading(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    GENERAL_HEADING_WORDS
        .iter()
        .any(|word| heading.contains(word))
}
