//! Every parser that oncue has of its own; an input's first byte chooses one. `.ci/fuzz` runs it.
//!
//! The modules are compiled in here, so that the models' crates need no instrumented build.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../src/agent/mod.rs"]
mod agent;
#[path = "../src/files.rs"]
mod files;
#[path = "../src/gate.rs"]
mod gate;
#[path = "../src/ledger.rs"]
mod ledger;
#[path = "../src/lexical.rs"]
mod lexical;
#[path = "../src/moment/mod.rs"]
mod moment;
#[path = "../src/note/mod.rs"]
mod note;
#[path = "../src/paths.rs"]
mod paths;
#[path = "../src/project.rs"]
mod project;
#[path = "../src/eval/records.rs"]
mod records;
#[path = "../src/sources/mod.rs"]
mod sources;
#[path = "../src/store/mod.rs"]
mod store;
#[path = "../src/text.rs"]
mod text;
#[path = "../src/topics.rs"]
mod topics;
#[path = "../src/triggers/mod.rs"]
mod triggers;
#[path = "../src/version.rs"]
mod version;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use agent::{Agent, Kind};
use moment::{Action, Cue, Moment};
use note::Triggers;
use project::Place;
use store::format;
use triggers::Occasion;

const CWD: &str = "/absent/shop";

static SCRATCH: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, bytes)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(bytes);
    match choice {
        b'n' => format::parse("id", &text).into_iter().for_each(round_trip),
        b'j' => store::import::parse_jsonl(&text, "").notes.into_iter().for_each(round_trip),
        b'e' => Agent::ALL.into_iter().for_each(|agent| event(agent, bytes)),
        b't' => transcript(&file("transcript", bytes)),
        b's' => script(&text),
        b'm' => source(&file("MEMORY.md", bytes)),
        b'r' => source(&file("rule.mdc", bytes)),
        b'u' => drop(records::parse(&text, "")),
        _ => {}
    }
});

fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = SCRATCH.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// What was accepted once must be read back the same.
fn round_trip(note: note::Note) {
    assert_eq!(format::parse(&note.id, &format::render(&note)).unwrap(), note);
}

fn event(agent: Agent, bytes: &[u8]) {
    // The input may name any transcript, and none is to be opened.
    if String::from_utf8_lossy(bytes).contains("transcript") {
        return;
    }
    if let Ok(agent::Event { kind: Kind::Cue(cue), cwd, .. }) = agent.parse_event(bytes, None) {
        Moment::new(&cue, &[], &cwd, "").map(|moment| moment.to_string());
    }
}

fn transcript(path: &Path) {
    for agent in Agent::ALL {
        Moment::new(&Cue::Prompt("yes".into()), &agent.history(path, u64::MAX), CWD.as_ref(), "");
        agent.turns(path, 0..u64::MAX);
    }
}

fn script(text: &str) {
    let (pattern, script) = text.split_once('\n').unwrap_or(("git push -f", text));
    let action = Action::Run { script: script.to_owned(), purpose: String::new() };
    Moment::new(&Cue::Call(action.clone()), &[], CWD.as_ref(), "");
    let triggers = Triggers { commands: vec![pattern.to_owned()], paths: vec!["db/**/*.sql".into()], ..Triggers::default() };
    Occasion::new(&Place::of(CWD.as_ref()), CWD.as_ref(), "", &[action]).meets(&triggers);
}

fn source(path: &Path) {
    for mut source in sources::find(path, Some(None)).unwrap_or_default().sources {
        let paths = paths::Paths { home: SCRATCH.path().join("home"), models: PathBuf::new() };
        sources::record::plan(&paths, &mut source).unwrap().added.into_iter().for_each(round_trip);
        source.slimmed();
    }
}
