//! `oncue import`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output;
use crate::files;
use crate::paths::Paths;
use crate::store::Store;
use crate::store::import::parse_jsonl;
use crate::text::counted;

#[derive(clap::Args)]
pub struct Import {
    /// JSONL with `content`, `when` and optionally `id` on each line, or - for stdin
    path: PathBuf,
}

impl Import {
    pub fn run(self, paths: &Paths) -> Result<()> {
        let path = if self.path.as_os_str() == "-" { Path::new("/dev/stdin") } else { &self.path };
        let report = Store::new(paths).import(parse_jsonl(&files::read_text(path)?, &path.display().to_string()))?;
        say!(
            "Imported {}: {} new, {} updated, {} unchanged",
            counted(report.added + report.updated + report.unchanged, "note"),
            report.added,
            report.updated,
            report.unchanged
        );
        if report.updated > 0 {
            say!("The versions that were replaced are in `oncue list --forgotten`");
        }
        output::fail_on(&report.faults, "record")
    }
}
