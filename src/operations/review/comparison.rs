//! Compares each note with the store once, and keeps what came of that in the home's cache.
//!
//! A new or changed note is compared with all the others, so those need no second look.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::fingerprint;
use oncue_daemon::{Client, LargeJudgeStatus, Status};
use oncue_notes::note::Note;
use oncue_router::conflict::{self, Conflict, Quote, Relation, Side};
use serde::{Deserialize, Serialize};

const TIME_TO_COMPARE_ONE: Duration = Duration::from_secs(60);
/// A review that is interrupted loses at most this many comparisons.
const NOTES_BETWEEN_SAVES: usize = 50;

/// This is a hash of all in a note that a comparison depends on.
type NoteKey = u64;

pub struct Comparison<'a> {
    path: PathBuf,
    notes: &'a [&'a Note],
    by_key: HashMap<NoteKey, &'a Note>,
    record: Record,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// This names the heads and judges that made the record.
    method: String,
    compared: BTreeSet<NoteKey>,
    conflicts: Vec<RecordedConflict>,
}

#[derive(Serialize, Deserialize)]
struct RecordedConflict {
    relation: Relation,
    notes: [NoteKey; 2],
    quotes: [Quote; 2],
}

impl<'a> Comparison<'a> {
    /// Starts from what the cache says of these notes, unless it is damaged or was made otherwise.
    pub fn load(paths: &Paths, daemon: &Status, notes: &'a [&'a Note]) -> Self {
        let path = paths.compared();
        let method = method(daemon);
        let bytes = fs::read(&path).unwrap_or_default();
        let mut record = match serde_json::from_slice::<Record>(&bytes) {
            Ok(record) if record.method == method => record,
            _ => Record {
                method,
                ..Record::default()
            },
        };

        // A note that is away misses the comparisons with new ones, so it is new when it returns.
        let by_key: HashMap<_, _> = notes.iter().map(|note| (key(note), *note)).collect();
        let is_here = |key: &NoteKey| by_key.contains_key(key);
        record.compared.retain(is_here);
        record
            .conflicts
            .retain(|conflict| conflict.notes.iter().all(is_here));

        Self {
            path,
            notes,
            by_key,
            record,
        }
    }

    /// Compares the notes that have not been compared yet.
    pub fn catch_up(&mut self, client: &Client, on_progress: impl Fn(usize, usize)) -> Result<()> {
        let waiting = self.waiting();
        for (done, note) in waiting.iter().enumerate() {
            on_progress(done, waiting.len());
            let conflicts = client.conflicts(note, Instant::now() + TIME_TO_COMPARE_ONE)?;
            self.add(note, conflicts);

            if (done + 1).is_multiple_of(NOTES_BETWEEN_SAVES) || done + 1 == waiting.len() {
                // A cache that cannot be written costs only time.
                self.save().ok();
            }
        }
        Ok(())
    }

    pub fn conflicts(&self) -> Vec<Conflict> {
        let side = |recorded: &RecordedConflict, index: usize| Side {
            note: self.by_key[&recorded.notes[index]].clone(),
            quote: recorded.quotes[index].clone(),
        };
        let restore = |recorded: &RecordedConflict| Conflict {
            relation: recorded.relation,
            own: side(recorded, 0),
            other: side(recorded, 1),
        };
        self.record.conflicts.iter().map(restore).collect()
    }

    fn waiting(&self) -> Vec<&'a Note> {
        let is_waiting = |note: &&Note| !self.record.compared.contains(&key(note));
        self.notes.iter().copied().filter(is_waiting).collect()
    }

    fn add(&mut self, note: &Note, conflicts: Vec<Conflict>) {
        let own_key = key(note);
        for conflict in conflicts {
            let other_key = key(&conflict.other.note);
            let is_known =
                self.record.conflicts.iter().any(|known| {
                    known.notes.contains(&own_key) && known.notes.contains(&other_key)
                });
            // A note that was written during this review is left to the next one.
            if !is_known && self.by_key.contains_key(&other_key) {
                self.record.conflicts.push(RecordedConflict {
                    relation: conflict.relation,
                    notes: [own_key, other_key],
                    quotes: [conflict.own.quote, conflict.other.quote],
                });
            }
        }
        self.record.compared.insert(own_key);
    }

    fn save(&self) -> Result<()> {
        files::replace(&self.path, &serde_json::to_vec(&self.record)?)
    }
}

fn method(daemon: &Status) -> String {
    let judges = if daemon.judge_off.is_some() {
        "no judge"
    } else if daemon.large_judge == LargeJudgeStatus::Ready {
        "both judges"
    } else {
        "the small judge"
    };
    format!("{:x} with {judges}", conflict::version())
}

fn key(note: &Note) -> NoteKey {
    let project = note.project.clone().unwrap_or_default();
    let source = note.metadata.source.clone().unwrap_or_default();
    fingerprint(&[
        &note.id,
        &note.content,
        &note.firing_rule(),
        &project.to_string_lossy(),
        &source.to_string_lossy(),
    ])
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn note(id: &str, content: &str) -> Note {
        Note {
            id: id.into(),
            content: content.into(),
            ..Note::default()
        }
    }

    fn contradiction(own: &Note, other: &Note) -> Vec<Conflict> {
        let side = |note: &Note| Side {
            note: note.clone(),
            quote: Quote {
                text: note.content.clone(),
                note_says_more: false,
            },
        };
        vec![Conflict {
            relation: Relation::Contradiction,
            own: side(own),
            other: side(other),
        }]
    }

    fn paths_in(folder: &TempDir) -> Paths {
        Paths {
            home: folder.path().to_owned(),
            models: folder.path().join("models"),
        }
    }

    /// Returns a home in which `a` and `b` have been compared, and were each found to conflict.
    fn home_after_a_review() -> TempDir {
        let folder = TempDir::new().unwrap();
        let [a, b] = [note("a", "Slowly"), note("b", "Quickly")];
        let notes = [&a, &b];
        let mut comparison = Comparison::load(&paths_in(&folder), &Status::default(), &notes);
        comparison.add(&a, contradiction(&a, &b));
        comparison.add(&b, contradiction(&b, &a));
        comparison.save().unwrap();
        folder
    }

    fn check(home: &TempDir, daemon: &Status, notes: &[Note], waiting: &[&str], conflicts: usize) {
        let notes: Vec<&Note> = notes.iter().collect();
        let comparison = Comparison::load(&paths_in(home), daemon, &notes);
        let ids: Vec<&str> = comparison.waiting().iter().map(|note| &*note.id).collect();
        assert_eq!(ids, waiting);
        assert_eq!(comparison.conflicts().len(), conflicts);
    }

    #[test]
    fn only_a_new_note_waits_and_a_known_conflict_stays() {
        let notes = [note("a", "Slowly"), note("b", "Quickly"), note("c", "Hot")];
        check(
            &home_after_a_review(),
            &Status::default(),
            &notes,
            &["c"],
            1,
        );
    }

    #[test]
    fn an_edited_note_loses_its_conflicts_and_is_compared_again() {
        let notes = [note("a", "Slowly"), note("b", "Evenly")];
        check(
            &home_after_a_review(),
            &Status::default(),
            &notes,
            &["b"],
            0,
        );
    }

    #[test]
    fn another_judge_compares_all_again() {
        let notes = [note("a", "Slowly"), note("b", "Quickly")];
        let daemon = Status {
            large_judge: LargeJudgeStatus::Ready,
            ..Status::default()
        };
        check(&home_after_a_review(), &daemon, &notes, &["a", "b"], 0);
    }

    #[test]
    fn a_damaged_cache_is_passed_over() {
        let home = home_after_a_review();
        fs::write(paths_in(&home).compared(), "{damage").unwrap();
        check(&home, &Status::default(), &[note("a", "Slowly")], &["a"], 0);
    }
}
