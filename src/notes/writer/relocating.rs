//! Rewriting the notes of a project that has moved.

use std::slice;

use anyhow::Result;
use oncue_base::files;

use super::Writer;
use crate::repository::Relocation;
use crate::store::{self, format};

impl Writer<'_> {
    /// Changes the paths in every note, forgotten ones included, and nothing else in their files.
    /// Returns how many of the stored notes have another project for it.
    pub fn relocate(&mut self, relocation: &Relocation) -> Result<usize> {
        let mut moved = 0;
        for path in [self.store.files()?, self.store.bin().files()?].concat() {
            let Ok(before) = store::read(&path) else {
                continue;
            };
            let mut note = before.clone();
            Relocation::apply_to_note(slice::from_ref(relocation), &mut note);
            if note == before {
                continue;
            }

            let rewritten = format::rewrite(&files::read_text(&path)?, &note);
            let text = rewritten.unwrap_or_else(|| format::render(&note));
            self.renewal.require_refresh();
            files::replace(&path, text.as_bytes())?;

            if note.project != before.project && path.parent() == Some(self.store.folder()) {
                moved += 1;
            }
        }
        Ok(moved)
    }
}
