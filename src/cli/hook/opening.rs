//! A session's first lines: the project, its git state, and what the notes are about.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::reply::Remark;
use oncue_agents::{Event, Kind};
use oncue_base::paths::Paths;
use oncue_base::text::{counted, excerpt};
use oncue_conversation::ledger::Ledger;
use oncue_notes::note::Key;
use oncue_notes::project::Location;
use oncue_notes::team;
use oncue_notes::topics;
use oncue_notes::trigger_cache::TriggerCache;

const GIT_PATIENCE: Duration = Duration::from_millis(150);
const GIVEN: &str = "(oncue) opening";
const PUT_OFF: &str = "(oncue) opening, put off";

/// If a session's start can take no text, they wait for the first event that can.
pub fn is_due(ledger: &Ledger, event: &Event) -> bool {
    let (keys, is_start) = (
        ledger.keys(),
        matches!(event.kind, Kind::Started | Kind::Compacted),
    );
    if is_start && !event.takes_context {
        ledger
            .reserve()
            .and_then(|reservation| reservation.confirm(&[Key::of(PUT_OFF)], 0))
            .ok();
    }
    event.takes_context
        && (is_start || keys.contains(&Key::of(PUT_OFF)))
        && !keys.contains(&Key::of(GIVEN))
}

pub fn lines(paths: &Paths, place: &Location, compiled: &TriggerCache) -> Remark {
    let git = place
        .checkout
        .as_deref()
        .map_or_else(|| "not a git repository".to_owned(), git_state);
    let mut text = format!("(oncue) Project {}: {git}.", excerpt(&place.name(), 60, 0));
    let topics = compiled.topics(place);
    if !topics.is_empty() {
        text += &format!(
            "\nThere are saved notes on: {}. Each arrives when it applies; `oncue topics TOPIC` or the list_topics tool shows one topic's.",
            topics::in_a_line(&topics)
        );
    }
    let waiting = team::waiting(paths, place);
    if waiting > 0 {
        text += &format!(
            "\nThe repository has {} that the user has yet to read and accept with `oncue trust`.",
            counted(waiting, "team note")
        );
    }
    Remark {
        key: Some(Key::of(GIVEN)),
        text,
    }
}

fn git_state(checkout: &Path) -> String {
    let Some(status) = git_status(checkout) else {
        return "a git repository".to_owned();
    };
    let mut lines = status.lines();
    let head = lines
        .next()
        .unwrap_or_default()
        .trim_start_matches("## ")
        .trim_start_matches("No commits yet on ");
    let branch = match head
        .split([' '])
        .next()
        .unwrap_or_default()
        .split("...")
        .next()
    {
        Some("HEAD") | None => "on no branch".to_owned(),
        Some(name) => format!("on branch {}", excerpt(name, 80, 0)),
    };
    let distance = head
        .split_once(" [")
        .map(|(_, rest)| format!(" ({})", rest.trim_end_matches(']')));
    let changes = match lines.count() {
        0 => "clean".to_owned(),
        count => format!("{} changed or new", counted(count, "file")),
    };
    format!("{branch}{}, {changes}", distance.unwrap_or_default())
}

/// None if git is missing, fails or is slow.
fn git_status(checkout: &Path) -> Option<String> {
    let mut git = Command::new("git");
    // No lock that the user's own git could trip over, and no monitor left running.
    git.args([
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "status",
        "--porcelain",
        "--branch",
    ]);
    let mut git = git
        .current_dir(checkout)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let ((sender, receiver), mut stdout) = (mpsc::channel(), git.stdout.take()?);
    std::thread::spawn(move || {
        let mut text = String::new();
        sender
            .send(stdout.read_to_string(&mut text).map(|_| text))
            .ok();
    });
    let status = receiver.recv_timeout(GIT_PATIENCE);
    git.kill().and_then(|()| git.wait()).ok();
    status.ok()?.ok().filter(|status| status.starts_with("## "))
}
