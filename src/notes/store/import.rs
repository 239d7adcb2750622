//! Imports notes from JSONL, as `export` writes it.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};

use super::{Listing, format};
use oncue_base::files;

/// The sound records, and an error for each other line. `source` names the text in those.
pub fn parse_jsonl(text: &str, source: &str) -> Listing {
    let mut listing = Listing::default();
    let mut seen: HashMap<String, (usize, usize)> = HashMap::new();
    if text.trim_start().starts_with('[') {
        listing.errors.push(anyhow!(
            "{source} is a JSON array: put one note's object on each line instead"
        ));
        return listing;
    }
    for (number, line) in files::numbered_lines(text) {
        let mut take = || -> Result<()> {
            let note =
                format::from_fields(serde_json::from_str(line).context("not a JSON object")?)?
                    .tidied()?;
            if !note.extra.is_empty() {
                format::parse(&note.id, &format::render(&note))
                    .context("its own fields cannot be kept")?;
            }
            match seen.get(&note.id) {
                Some(&(_, at)) if listing.notes[at].says_the_same(&note) => {}
                Some((first, _)) => bail!("line {first} has the id {} too", note.id),
                None => {
                    seen.insert(note.id.clone(), (number, listing.notes.len()));
                    listing.notes.push(note);
                }
            }
            Ok(())
        };
        if let Err(error) = take() {
            listing
                .errors
                .push(error.context(format!("{source}, line {number}")));
        }
    }
    listing
}
