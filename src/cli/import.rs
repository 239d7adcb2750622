//! `oncue import`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output;
use crate::files;
use crate::paths::Paths;
use crate::store::import::{Imported, parse_jsonl};
use crate::store::{Store, cmr};
use crate::text::counted;
use crate::triggers::compiled::Compiled;

#[derive(clap::Args)]
pub struct Import {
    /// JSONL with `content`, `when` and optionally `id` on each line, - for stdin, or cmr-memory's folder
    path: PathBuf,
}

impl Import {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let path = if self.path.as_os_str() == "-" { Path::new("/dev/stdin") } else { &self.path };
        output::fail_on(&import(paths, path)?, "record")
    }
}

/// Returns the faults of the records that were left out.
pub fn import(paths: &Paths, path: &Path) -> Result<Vec<anyhow::Error>> {
    let store = Store::new(paths);
    let (listing, known) = match cmr::chunks_at(path) {
        Some(chunks) => cmr::read_new(&chunks, &store),
        None => (parse_jsonl(&files::read_text(path)?, &path.display().to_string()), 0),
    };
    let Imported { added, updated, unchanged, faults } = store.import(listing)?;
    Compiled::refresh(paths, None);
    let unchanged = unchanged + known;
    say!(
        "Imported {}: {added} new, {updated} updated, {unchanged} unchanged",
        counted(added + updated + unchanged, "note")
    );
    if updated > 0 {
        say!("The versions that were replaced are in `oncue list --forgotten`");
    }
    Ok(faults)
}
