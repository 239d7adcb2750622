//! Printing, for people and for programs.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use oncue_base::text::{counted, printable};
use oncue_notes::note::Note;
use oncue_operations::saving::Saved;
use serde::Serialize;

/// Prints a line that may hold users' text, with its control characters spelled out.
pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

/// Prints the line as it is, and returns only once it has left this process.
pub fn raw_line(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{text}")?;
    stdout.flush()
}

/// A hint's probability, or "exact" for one that a trigger gave.
pub fn probability(probability: Option<f32>) -> String {
    match probability {
        Some(probability) => format!("{probability:.2}"),
        None => "exact".to_owned(),
    }
}

/// The time on the user's own clock, to the minute.
pub fn local_time(time: Timestamp) -> String {
    let local = time.to_zoned_datetime(TimeZone::system());
    local.strftime("%Y-%m-%d %H:%M").to_string()
}

/// Prints one line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}

pub fn complain(level: &str, message: &str) {
    writeln!(io::stderr(), "{level}: {}", printable(message)).ok();
}

pub fn warn_of(errors: &[anyhow::Error]) {
    for error in errors {
        complain("warning", &format!("{error:#}"));
    }
}

/// Reports the errors of a command that did the rest of its work, and fails if there are any.
pub fn fail_on(errors: &[anyhow::Error], noun: &str) -> Result<()> {
    warn_of(errors);
    ensure!(
        errors.is_empty(),
        "{} left out",
        counted(errors.len(), noun)
    );
    Ok(())
}

/// Fails with the last of the errors, after reporting the others.
pub fn fail_with(mut errors: Vec<anyhow::Error>) -> Result<()> {
    let last = errors.pop();
    for error in errors {
        complain("error", &format!("{error:#}"));
    }
    last.map_or(Ok(()), Err)
}

/// Whether a person both sees what is printed and can answer.
pub fn is_dialogue() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Returns the answer in lower case, or None at the end of input.
pub fn ask(question: &str) -> Result<Option<String>> {
    Ok(ask_for_text(question)?.map(|answer| answer.to_lowercase()))
}

/// Returns the answer as it was typed, or None at the end of input.
pub fn ask_for_text(question: &str) -> Result<Option<String>> {
    write!(io::stdout(), "{}", printable(question))?;
    io::stdout().flush()?;

    let answer = io::stdin().lines().next().transpose()?;
    Ok(answer.map(|answer| answer.trim().to_owned()))
}

/// Asks a question to which a bare Enter means yes, and the end of input no.
pub fn confirm(question: &str) -> Result<bool> {
    let answer = ask(&format!("{question} [Y/n] "))?;
    Ok(matches!(answer.as_deref(), Some("" | "y" | "yes")))
}

/// Prints the notes, with a blank line between them.
pub fn notes<'a>(notes: impl IntoIterator<Item = &'a Note>, if_none: &str) -> Result<()> {
    let texts: Vec<String> = notes.into_iter().map(Note::to_string).collect();
    if texts.is_empty() {
        line(if_none)?;
    } else {
        line(&texts.join("\n\n"))?;
    }
    Ok(())
}

pub fn saved(saved: &Saved) -> Result<()> {
    line(&saved.to_string())?;
    for warning in &saved.warnings {
        complain("warning", warning);
    }
    Ok(())
}
