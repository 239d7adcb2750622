//! Reads a transcript in pieces, so that memory does not grow with its size.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use oncue_agents::Transcript;
use oncue_conversation::event::Turn;
use serde::de::IgnoredAny;

/// A piece ends at the first line break after so many bytes.
const PIECE_BYTES: u64 = 16 << 20;

/// Returns the main conversation's turns, piece by piece. Most transcripts are one piece.
pub fn in_pieces(transcript: &Transcript) -> Result<impl Iterator<Item = Vec<Turn>>> {
    let path = &transcript.path;
    let pieces =
        pieces(path, PIECE_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(pieces.into_iter().map(|piece| transcript.main_turns(piece)))
}

/// Returns whether a file that gave no turn does not even begin with JSON. A conversation that
/// was closed before its first message does.
pub fn is_damaged(path: &Path) -> bool {
    let Ok(file) = File::open(path) else {
        return path.exists();
    };
    let mut values = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    matches!(values.next(), Some(Err::<IgnoredAny, _>(_)))
}

/// Each range but the first begins with the line break that ends the range before it.
fn pieces(path: &Path, size: u64) -> Result<Vec<Range<u64>>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    if path.extension().is_some_and(|ending| ending == "jsonl") {
        let mut file = BufReader::new(File::open(path)?);
        let length = file.get_ref().metadata()?.len();
        while start + size < length {
            file.seek(SeekFrom::Start(start + size))?;
            let end = start + size + file.skip_until(b'\n')? as u64;
            pieces.push(start..end);
            start = end - 1;
        }
    }
    pieces.push(start..u64::MAX);
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_hold_each_turn_once() {
        let file = tempfile::Builder::new()
            .suffix(".jsonl")
            .tempfile()
            .unwrap();
        let line = |n| format!(r#"{{"type":"user","message":{{"content":"prompt {n}"}}}}"#);
        let lines: Vec<String> = (0..30).map(line).collect();
        std::fs::write(&file, lines.join("\n")).unwrap();
        let transcript = Transcript::at(file.path()).unwrap();

        for size in [2, 50, 51, 52, 400, 10_000] {
            let pieces = pieces(file.path(), size).unwrap().into_iter();
            let turns = pieces.flat_map(|piece| transcript.main_turns(piece));
            assert_eq!(turns.collect::<Vec<_>>(), transcript.turns(), "{size}");
        }
    }
}
