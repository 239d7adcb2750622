//! A session's opening lines: the project, its git state, and what the notes are about.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use oncue_base::text::{counted, excerpt};
use oncue_conversation::event::Event;
use oncue_conversation::ledger::{Change, Mark};
use oncue_notes::project::Location;
use oncue_notes::{team, topics};

use crate::draft::{Draft, Remark};
use crate::{Context, needs_triggers};

const GIT_TIMEOUT: Duration = Duration::from_millis(150);
const FIRST_WORDS: &str = "(oncue) Project";

/// The opening lines, if they are due. When a session's start takes no text, they wait for the
/// first event that does. The user is told of team notes' changes even if the lines are turned off.
pub fn remark(
    context: &Context,
    event: &Event,
    location: &Location,
    draft: &mut Draft,
) -> Option<Remark> {
    let is_put_off = draft.state_before_reply().has(&Mark::OpeningPutOff);
    let is_due = needs_triggers(event) && (event.kind.opens_context() || is_put_off);
    if !is_due || draft.state_before_reply().has(&Mark::OpeningGiven) {
        return None;
    }
    let waiting = team::waiting(context.paths, location);
    let removed = team::removed(context.paths, context.triggers, location).len();
    if !context.settings.opening && waiting + removed == 0 {
        return None;
    }
    if !event.takes_context {
        draft.change(Change::Add(Mark::OpeningPutOff));
        return None;
    }

    let mut parts = Vec::new();
    if context.settings.opening {
        parts.push(lines(context, location));
    }
    let mut notices = Vec::new();
    if waiting > 0 {
        let notes = counted(waiting, "team note");
        parts.push(format!(
            "The user has yet to read and accept {notes} with `oncue trust`."
        ));
        notices.push(format!("you have {notes} to read and accept"));
    }
    if removed > 0 {
        let notes = counted(removed, "team note");
        parts.push(format!(
            "The user has yet to accept the removal of {notes} with `oncue trust`."
        ));
        notices.push(format!("{notes} that you trusted went missing here"));
    }
    if !notices.is_empty() {
        draft.tell_user(format!(
            "oncue: {}: run `oncue trust`",
            notices.join(", and ")
        ));
    }
    Some(Remark {
        text: parts.join("\n"),
        mark: Some(Mark::OpeningGiven),
    })
}

/// Returns whether one of these earlier replies has the opening lines.
pub fn is_among(replies: &[String]) -> bool {
    replies.iter().any(|reply| reply.contains(FIRST_WORDS))
}

fn lines(context: &Context, location: &Location) -> String {
    let git = match &location.checkout {
        Some(checkout) => {
            git_status(checkout).map_or("a git repository".to_owned(), |status| describe(&status))
        }
        None => "not a git repository".to_owned(),
    };
    let mut text = format!("{FIRST_WORDS} {}: {git}.", excerpt(&location.name(), 60, 0));

    let topics = context.triggers.topics(location);
    if !topics.is_empty() {
        text += &format!(
            "\nThere are saved notes on: {}. Each arrives when it applies; \
             `oncue topics TOPIC` or the list_topics tool shows one topic's.",
            topics::in_a_line(&topics)
        );
    }
    text
}

/// Sums up the output of `git status --porcelain --branch`.
fn describe(status: &str) -> String {
    let mut lines = status.lines();
    let header = lines.next().unwrap_or_default().trim_start_matches("## ");
    let header = header.trim_start_matches("No commits yet on ");

    let branches = header.split(' ').next().unwrap_or_default();
    let mut text = match branches.split("...").next() {
        Some("HEAD") | None => "on no branch".to_owned(),
        Some(branch) => format!("on branch {}", excerpt(branch, 80, 0)),
    };
    if let Some((_, distance)) = header.split_once(" [") {
        text += &format!(" ({})", distance.trim_end_matches(']'));
    }
    match lines.count() {
        0 => text + ", clean",
        changed => format!("{text}, {} changed or new", counted(changed, "file")),
    }
}

/// None if git is missing, fails or is slow.
fn git_status(checkout: &Path) -> Option<String> {
    let mut git = Command::new("git")
        // Take no lock that the user's own git could trip over, and leave no monitor running.
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
        .args(["status", "--porcelain", "--branch"])
        .current_dir(checkout)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;

    let mut stdout = git.stdout.take()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut status = String::new();
        if stdout.read_to_string(&mut status).is_ok() {
            sender.send(status).ok();
        }
    });
    let status = receiver.recv_timeout(GIT_TIMEOUT);
    if git.kill().is_ok() {
        git.wait().ok();
    }
    status.ok().filter(|status| status.starts_with("## "))
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn a_git_status_is_summed_up_in_a_few_words() {
        let ahead = "## main...origin/main [ahead 2]\n M a.rs\n?? b.rs\n";
        assert_eq!(
            describe(ahead),
            "on branch main (ahead 2), 2 files changed or new"
        );
        assert_eq!(describe("## HEAD (no branch)\n"), "on no branch, clean");
        assert_eq!(
            describe("## No commits yet on trunk\n"),
            "on branch trunk, clean"
        );
    }
}
