//! What the real clients sent and wrote, as `tests/clients/drive.py --record` has recorded it.

use std::fs;
use std::path::{Path, PathBuf};

use oncue_agents::Playback;
use oncue_conversation::action::Action;
use oncue_conversation::event::EventKind;
use serde_json::Value;

use crate::support::*;

/// In a recording, this folder holds the home and the project.
const RECORDED_ROOT: &str = "/recorded";
/// These are the recorded conversation's notes that need no model, with their flags.
const NOTES: [(&str, &str); 4] = [
    ("Answer in British English", "--always"),
    (
        "Limits above 50 need the approval of Finance",
        "--keywords walrus",
    ),
    (
        "Amounts in this folder are whole cents",
        "--paths 'billing/*.py'",
    ),
    (
        "That marker file wakes the night shift",
        "--guard --command 'touch guarded'",
    ),
];

fn recordings(file: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded");
    let clients = fs::read_dir(folder).unwrap();
    let paths = clients.map(|client| client.unwrap().path().join(file));
    paths.filter(|path| path.exists()).collect()
}

/// Returns the JSON pointer to the first text of a reply that has the note.
fn place_of(note: &str, reply: &Value) -> Option<String> {
    match reply {
        Value::String(text) => text.contains(note).then(String::new),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, value)| Some(format!("/{key}{}", place_of(note, value)?))),
        _ => None,
    }
}

/// Sends a recorded event, with as much of the transcript as the client had written by then.
fn send(home: &Home, record: &Value, transcript: &str) -> String {
    let length = record["transcript_lines"].as_u64().unwrap() as usize;
    if let Some(path) = record["event"]["transcript_path"].as_str() {
        let lines: String = transcript.split_inclusive('\n').take(length).collect();
        home.file(path, lines);
    }

    let words = record["arguments"].as_array().unwrap();
    let arguments = shlex::try_join(words.iter().map(text_of)).unwrap();
    home.command(arguments.as_str())
        .pipe(record["event"].to_string())
}

#[test]
fn each_note_goes_out_at_the_event_and_in_the_field_that_reached_the_model() {
    for path in recordings("events.jsonl") {
        let home = Home::new();
        home.file("project/.git/HEAD", "");
        for (text, flags) in NOTES {
            home.run(format!("write '{text}' {flags}").as_str());
        }

        let read = |path: &Path| {
            let text = fs::read_to_string(path).unwrap_or_default();
            text.replace(RECORDED_ROOT, home.root.to_str().unwrap())
        };
        let transcript = read(&path.with_file_name("transcript.jsonl"));
        for (number, line) in (1..).zip(read(&path).lines()) {
            let record: Value = serde_json::from_str(line).unwrap();
            let places = |reply: &str| {
                let reply = serde_json::from_str(reply).unwrap_or_default();
                NOTES.map(|(note, _)| place_of(note, &reply))
            };

            let found = places(&send(&home, &record, &transcript));
            let expected = places(text_of(&record["reply"]));
            assert_eq!(found, expected, "{}, line {number}", path.display());
        }
    }
}

#[test]
fn each_transcript_plays_back_as_the_conversation_that_was_had() {
    let expected = [
        "Raise the walrus limit to 20.",
        "an edit",
        "a failure",
        "git commit -am 'Raise the limit'",
        "Is the walrus limit high enough now?",
    ];
    for path in recordings("transcript.jsonl") {
        let playback = Playback::read(&path).unwrap();
        assert_contains(
            path.display(),
            &format!("recorded/{}", playback.agent.name()),
        );

        let mut outline = Vec::new();
        for (_, event) in &playback.events {
            let mut files = event.actions.iter().filter_map(Action::changed_file);
            match &event.kind {
                EventKind::Prompt(words) => outline.push(words.as_str()),
                EventKind::Call(_) if files.any(|file| file.ends_with("limits.py")) => {
                    outline.push("an edit");
                }
                EventKind::Call(Action::Run { script, .. }) if script.starts_with("git") => {
                    outline.push(script);
                }
                EventKind::Failure(result) if result.output.contains("ModuleNotFoundError") => {
                    outline.push("a failure");
                }
                _ => {}
            }
        }
        assert_eq!(outline, expected, "{}", path.display());
    }
}
