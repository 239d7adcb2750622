//! Feeds arbitrary bytes to oncue's own parsers, none of which may panic or hang.
//!
//! This is an ordinary library, so that the usual build and tests keep it working.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, Turn};
use oncue_conversation::moment::{Moment, Workplace};
use oncue_import::{Input, Scope};
use oncue_notes::note::{Note, Triggers};
use oncue_notes::project::Location;
use oncue_notes::store::format;
use oncue_notes::store::import::parse_jsonl;
use oncue_triggers::{PatternInput, TriggerInput};
use tempfile::TempDir;

const CWD: &str = "/absent/shop";

static SCRATCH: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// The input's first byte chooses the parser for the rest. Returns whether it chose one.
pub fn parse(input: &[u8]) -> bool {
    let Some((choice, bytes)) = input.split_first() else {
        return false;
    };
    let text = String::from_utf8_lossy(bytes);

    match choice {
        b'n' => parse_note(&text),
        b'j' => assert_round_trips(&parse_jsonl(&text, "").notes),
        b'e' => parse_event(bytes),
        b't' => parse_transcript(&scratch_file("transcript", bytes)),
        b's' => parse_script(&text),
        b'm' => parse_source(&scratch_file("MEMORY.md", bytes)),
        b'r' => parse_source(&scratch_file("rule.mdc", bytes)),
        _ => return false,
    }
    true
}

fn parse_note(text: &str) {
    if let Ok(note) = format::parse("id", text) {
        assert_round_trips(&[note]);
    }
}

fn parse_event(bytes: &[u8]) {
    // An event may name any file as its transcript, and none is to be opened.
    if String::from_utf8_lossy(bytes).contains("transcript") {
        return;
    }
    for agent in Agent::ALL {
        if let Ok(event) = agent.parse_event(bytes, None) {
            render_moment(&event.kind, &[], &event.cwd);
        }
    }
}

fn parse_transcript(path: &Path) {
    let follow_up = EventKind::Prompt("yes".into());
    for agent in Agent::ALL {
        render_moment(&follow_up, &agent.history(path, u64::MAX), Path::new(CWD));
        agent.turns(path, 0..u64::MAX);
    }
}

/// The first line is a command trigger, and the rest is the script.
fn parse_script(text: &str) {
    let cwd = Path::new(CWD);
    let (pattern, script) = text.split_once('\n').unwrap_or(("git push -f", text));
    let action = Action::Run {
        script: script.to_owned(),
        purpose: String::new(),
    };
    render_moment(&EventKind::Call(action.clone()), &[], cwd);

    let triggers = Triggers {
        commands: vec![pattern.to_owned()],
        paths: vec!["db/**/*.sql".into()],
        keywords: vec![pattern.to_owned()],
        adds: vec!["TODO".into()],
        ..Triggers::default()
    };
    let location = Location::of(cwd);
    let event = Event::new(EventKind::Call(action), cwd.to_owned());
    TriggerInput::new(&location, cwd, "", &event.actions).find(&triggers, None);
    PatternInput::new(&location, &event, Vec::new()).find(&triggers, None);
}

fn parse_source(path: &Path) {
    let Ok(input) = Input::read(path, &Scope::Global) else {
        return;
    };
    let paths = Paths {
        home: SCRATCH.path().join("home"),
        models: PathBuf::new(),
    };
    let report = oncue_import::preview(&paths, input).unwrap();
    assert_round_trips(&report.notes);

    for source in &report.sources {
        source.write_slimmed_copy(&paths).unwrap();
    }
}

fn render_moment(kind: &EventKind, history: &[Turn], cwd: &Path) {
    let workplace = Workplace {
        cwd,
        project: "",
        notes_folder: None,
    };
    if let Some(moment) = Moment::new(kind, history, &workplace) {
        moment.prefix(0);
    }
}

/// What was accepted once must be read back the same.
fn assert_round_trips(notes: &[Note]) {
    for note in notes {
        let read_back = format::parse(&note.id, &format::render(note)).unwrap();
        assert_eq!(&read_back, note);
    }
}

fn scratch_file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = SCRATCH.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn each_seed_goes_through_a_parser() {
        for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds")).unwrap() {
            let path = entry.unwrap().path();
            let seed = fs::read(&path).unwrap();
            assert!(super::parse(&seed), "{}", path.display());
        }
    }
}
