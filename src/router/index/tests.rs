use anyhow::anyhow;
use oncue_base::words::terms;
use oncue_inference::DIMENSIONS;
use oncue_notes::eligibility::Audience;
use serde_json::{Value, json};

use super::*;

fn notes() -> Vec<Note> {
    let fields = json!([
        {"id": "old", "content": "Use npm.", "when": "installing, or adding a package"},
        {"id": "new", "content": "Use pnpm.", "when": "installing", "replaces": ["old"]},
        {"id": "guard", "content": "Ask first.", "when": "dropping a table", "guard": true},
        {
            "id": "rich", "content": "Heat\u{2028}\"slowly\"", "when": "firing a kiln",
            "or_when": ["glazing"], "cues": ["running fire"], "taught_cues": ["opening the door"],
            "project": "/shop", "created": "2026-01-31T00:00:00.123Z", "priority": -1,
            "paths": ["*.{a,b}"], "either": true, "off": "muted", "Owner": {"teams": [1.5, null]},
        },
    ]);
    serde_json::from_value(fields).unwrap()
}

fn embed(texts: &[&str]) -> Result<Vec<Vec<f32>>> {
    Ok(vec![vec![0.05; DIMENSIONS]; texts.len()])
}

fn index_of(notes: Vec<Note>) -> Index {
    let mut index = Index::new(Vectors::new().unwrap());
    for note in notes {
        index.put(note);
    }
    index.embed_backlog(usize::MAX, embed).unwrap();
    index
}

fn saved_and_loaded(notes: &IndexedNotes) -> IndexedNotes {
    postcard::from_bytes(&postcard::to_stdvec(notes).unwrap()).unwrap()
}

fn restored(index: Index) -> Index {
    Index::restored(index.vectors, saved_and_loaded(&index.notes))
}

/// Returns each note that the search finds, with the index of its condition.
fn found(index: &Index, vectors: &[&[f32]], words: &str) -> Value {
    let entries = index.search(vectors, &terms(words), 64, |_| true).unwrap();
    let describe = |entry: &Entry| json!([entry.note.id, entry.condition_index]);
    entries.into_iter().map(describe).collect()
}

#[test]
fn an_error_of_the_embedder_loses_no_note() {
    let mut index = Index::new(Vectors::new().unwrap());
    index.put(notes().remove(0));

    let failed = index.embed_backlog(16, |_| Err(anyhow!("out of memory")));
    assert!(failed.is_err());
    assert_eq!((index.indexed(), index.backlog()), (0, 1));

    index.embed_backlog(16, embed).unwrap();
    assert_eq!((index.indexed(), index.backlog()), (1, 0));
    assert_eq!(index.entries_of("old").count(), 1);
}

#[test]
fn a_judged_guard_is_embedded_before_newer_notes() {
    let mut index = Index::new(Vectors::new().unwrap());
    for note in notes() {
        index.put(note);
    }
    assert_eq!(index.guards_in_backlog(), 1);

    index.embed_backlog(1, embed).unwrap();
    assert_eq!(index.guards().count(), 1);
}

#[test]
fn a_restored_index_has_each_note_whole() {
    let index = restored(index_of(notes()));
    for note in notes() {
        assert_eq!(*index.entries_of(&note.id).next().unwrap().note, note);
    }
}

#[test]
fn a_restored_index_finds_each_condition() {
    let index = restored(index_of(notes()));
    assert_eq!(found(&index, &[], "glazing"), json!([["rich", 1]]));

    let near = found(&index, &[&[0.05; DIMENSIONS]], "");
    assert_eq!(near.as_array().unwrap().len(), 6);
}

#[test]
fn a_restored_index_knows_its_guards_and_corrections() {
    let mut index = restored(index_of(notes()));
    assert_eq!(index.guards().next().unwrap().note.id, "guard");

    let old = notes().remove(0);
    assert!(!Audience::anywhere().is_in_force(&old, index.corrections()));
    index.remove("new");
    assert!(Audience::anywhere().is_in_force(&old, index.corrections()));
}

#[test]
fn a_note_whose_vectors_were_not_saved_is_embedded_again() {
    let older = index_of(notes()[..3].to_vec());
    let newer = index_of(notes());

    let mut index = Index::restored(older.vectors, saved_and_loaded(&newer.notes));
    assert_eq!((index.indexed(), index.backlog()), (3, 1));

    index.embed_backlog(1, embed).unwrap();
    assert_eq!(found(&index, &[], "glazing"), json!([["rich", 1]]));
}

#[test]
fn a_removed_note_is_neither_found_nor_saved() {
    let mut index = restored(index_of(notes()));
    index.remove("rich");
    assert_eq!(found(&index, &[], "glazing kiln"), json!([]));

    let bytes = postcard::to_stdvec(index.notes()).unwrap();
    assert_eq!(memchr::memmem::find(&bytes, b"slowly"), None);
}

#[test]
fn the_end_of_a_turn_has_its_own_notes_and_all_that_they_replace() {
    let at_end = json!({"id": "end", "when": "finishing", "at_end": true, "replaces": ["new"]});
    let mut notes = notes();
    notes.push(serde_json::from_value(at_end).unwrap());
    let index = restored(index_of(notes));

    let found = index.search_at_end(&[&[0.05; DIMENSIONS]], &terms("kiln"), 64, |_| true);
    let ids: Vec<_> = found.unwrap().iter().map(|entry| &entry.note.id).collect();
    assert_eq!(ids, ["old", "new", "end"]);
}

#[test]
fn the_newest_few_stand_for_all_the_notes_that_share_a_vector() {
    let twin = |number: usize| Note {
        id: number.to_string(),
        ..notes().remove(2)
    };
    let index = index_of((0..100).map(twin).collect());

    let found = index.search(&[&[0.05; DIMENSIONS]], &terms(""), 12, |_| true);
    let ids: Vec<_> = found.unwrap().iter().map(|entry| &entry.note.id).collect();
    assert_eq!(ids, ["97", "98", "99"]);
}
