//! The hook: one event in, at most one reply out, within a deadline. It loads no model.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use crate::agent::{Event, Kind, claude};
use crate::config::Config;
use crate::daemon::{Client, Hint, Step, Visit};
use crate::files;
use crate::ledger::Ledger;
use crate::moment::{Action, Cue, Moment, stands_alone};
use crate::note::{Key, Note};
use crate::paths::Paths;
use crate::project::Place;
use crate::store::{self, Store};

const MAX_EVENT_BYTES: u64 = 64 << 20;
/// Even a hook that may not wait for a verdict needs this long to hand its event to a new daemon.
const HANDOVER: Duration = Duration::from_millis(300);
/// After the deadline: for the daemon's reply, and as long again for printing it.
const GRACE: Duration = Duration::from_millis(75);
const HEADING: &str = "Saved notes that apply now (from oncue):";
/// A text longer than this cannot go out whole within the agent's limit.
pub const LONGEST_HINT: usize = claude::CONTEXT_LIMIT - 500;

/// Answers the event on stdin. With `submit` it only queues it, for a later hook to collect.
///
/// It never fails, and never outlasts its deadline: the work runs on a thread that is left behind
/// if stdin, a lock or the disk should hang.
pub fn run(submit: bool) {
    let started = Instant::now();
    std::panic::set_hook(Box::new(|_| {}));
    let Ok(paths) = Paths::from_env() else { return };
    let (sender, progress) = mpsc::channel();
    let hook = Hook { paths: paths.clone(), submit, started, progress: sender };
    let worker = std::thread::Builder::new().spawn(move || {
        let outcome = hook.answer();
        hook.progress.send(Progress::Done(outcome)).ok();
    });
    let mut limit = HANDOVER;
    let outcome = loop {
        match progress.recv_timeout((limit.max(HANDOVER) + 2 * GRACE).saturating_sub(started.elapsed())) {
            Ok(Progress::Deadline(deadline)) => limit = deadline,
            Ok(Progress::Done(outcome)) => break outcome,
            Err(RecvTimeoutError::Timeout) => break Err(anyhow!("it ran out of time")),
            Err(RecvTimeoutError::Disconnected) => break worker.map_err(Into::into).and(Err(anyhow!("it panicked"))),
        }
    };
    if let Err(fault) = outcome {
        record_fault(&paths, &format!("{fault:#}"));
    }
}

pub fn record_fault(paths: &Paths, fault: &str) {
    let line = format!("{:.0} {fault}", jiff::Timestamp::now());
    if let Ok(mut file) = files::open_private(&paths.last_fault()) {
        file.set_len(0).and_then(|()| file.write_all(line.as_bytes())).ok();
    }
}

enum Progress {
    /// The deadline, as far as it is known yet.
    Deadline(Duration),
    Done(Result<()>),
}

struct Hook {
    paths: Paths,
    submit: bool,
    started: Instant,
    progress: Sender<Progress>,
}

impl Hook {
    fn answer(&self) -> Result<()> {
        let config = Config::load(&self.paths.config());
        let first_guess = config.as_ref().map_or(HANDOVER, |config| config.deadline(false));
        self.progress.send(Progress::Deadline(first_guess)).ok();
        // Read even if the settings are bad, so that the agent's write does not fail.
        let mut bytes = Vec::new();
        std::io::stdin().take(MAX_EVENT_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_EVENT_BYTES, "the event is over the limit of {MAX_EVENT_BYTES} bytes");
        let (config, event) = (config?, claude::parse_event(&bytes)?);
        let deadline = config.deadline(matches!(event.kind, Kind::Cue(Cue::Prompt(_))));
        self.progress.send(Progress::Deadline(deadline)).ok();

        let ledger = Ledger::of(&self.paths, event.conversation);
        let seen = self.notes_seen(&event);
        if !seen.is_empty() {
            ledger.reserve()?.confirm(&seen)?;
        }
        let hints = self.consult(&event, &ledger, deadline)?;
        if hints.is_empty() {
            return Ok(());
        }
        let mut reservation = ledger.reserve()?;
        let fresh = hints.iter().map(|hint| &*hint.note).filter(|note| !reservation.delivered.contains(&note.key()));
        let (context, keys) = compose(fresh.take(config.max_hints));
        if !keys.is_empty() {
            reservation.check_space()?;
            let mut stdout = std::io::stdout().lock();
            writeln!(stdout, "{}", claude::reply(&event, &context)).and_then(|()| stdout.flush())?;
        }
        reservation.confirm(&keys)
    }

    /// Tells the daemon of the event, and returns the conversation's verdicts.
    fn consult(&self, event: &Event, ledger: &Ledger, deadline: Duration) -> Result<Vec<Hint>> {
        let (client, until) = (Client::new(&self.paths), self.started + deadline.max(HANDOVER) + GRACE);
        let cue = match &event.kind {
            // With no notes, nothing is worth a daemon's memory.
            Kind::Cue(_) | Kind::Started if Store::new(&self.paths).is_empty() => return Ok(Vec::new()),
            Kind::Cue(cue) => Some(cue.clone()),
            Kind::Results(results) => claude::refusal(results).map(Cue::Prompt),
            // A visit with no business gets the models loaded before the first prompt.
            Kind::Started => return client.visit(Visit::default(), until),
            Kind::Compacted => {
                ledger.clear()?;
                return if client.is_running() {
                    client.reset(event.conversation, until).map(|()| Vec::new())
                } else {
                    Ok(Vec::new())
                };
            }
            Kind::Ignored => return Ok(Vec::new()),
        };
        let mut visit = Visit { conversation: event.conversation, delivered: ledger.delivered(), ..Visit::default() };
        if let Some(cue) = cue {
            visit.step = match &cue {
                Cue::Prompt(prompt) if stands_alone(prompt) => Step::NewTopic,
                Cue::Call(_) => Step::Call,
                _ => Step::Other,
            };
            let transcript = event.transcript.as_deref().filter(|_| visit.step != Step::NewTopic);
            let history = transcript.map(claude::history).unwrap_or_default();
            visit.place = Place::of(&event.cwd);
            visit.moment = Moment::new(&cue, &history, &event.cwd, &visit.place.name());
        }
        if visit.moment.is_none() && !client.is_running() {
            return Ok(Vec::new());
        }
        visit.wait_ms = (!self.submit).then(|| deadline.saturating_sub(self.started.elapsed()).as_millis() as u64);
        client.visit(visit, until)
    }

    /// The notes that the agent itself is writing or opening, and so has no need to be told.
    fn notes_seen(&self, event: &Event) -> Vec<Key> {
        let calls: Vec<(&Action, &str)> = match &event.kind {
            Kind::Cue(Cue::Call(action)) => vec![(action, "")],
            Kind::Results(results) => results.iter().map(|(action, output)| (action, output.as_str())).collect(),
            _ => return Vec::new(),
        };
        let store = Store::new(&self.paths);
        let key_in = |path: &Path| store::read(path).ok().map(|note| note.key());
        let mut keys = Vec::new();
        for (action, output) in calls {
            if let Action::Read { path } | Action::Edit { path, .. } | Action::Write { path, .. } = action {
                keys.extend(Some(Path::new(path)).filter(|path| path.starts_with(store.folder())).and_then(key_in));
            }
            for arguments in action.own_calls() {
                let Some((command, rest)) = arguments.split_first() else { continue };
                // Whichever argument is the note's text, its key is among these.
                let texts = rest.iter().map(|text| Key::of(text));
                match command.as_str() {
                    "write" => {
                        let saved = output.lines().filter_map(|line| line.strip_prefix("Saved "));
                        keys.extend(texts.chain(saved.filter_map(|id| key_in(&store.existing(id)?))));
                    }
                    "edit" => keys.extend(texts),
                    "show" => {
                        let id = rest.iter().find(|word| !word.starts_with('-'));
                        keys.extend(id.and_then(|id| key_in(&store.find(id).ok()?)));
                    }
                    _ => {}
                }
            }
        }
        keys
    }
}

/// The text for the model, cut between notes to fit the agent's limit, and the keys of those in it.
fn compose<'a>(notes: impl Iterator<Item = &'a Note>) -> (String, Vec<Key>) {
    let size = |text: &str| text.encode_utf16().count();
    let (mut context, mut keys) = (HEADING.to_owned(), Vec::new());
    for note in notes {
        let label = note.date().map_or_else(|| note.id.clone(), |date| format!("{}, {date}", note.id));
        let line = if size(&note.content) <= LONGEST_HINT {
            format!("\n- [{label}] {}", note.content)
        } else {
            format!("\n- [{label}] This note is too long to show here; `oncue show` with its id prints it.")
        };
        if size(&context) + size(&line) <= claude::CONTEXT_LIMIT {
            context += &line;
            keys.push(note.key());
        }
    }
    (context, keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_cut_between_notes() {
        let note = |content: String| Note { content, ..Note::default() };
        let notes = [note("🙂".repeat(3000)), note("b".repeat(6000)), note("c".repeat(50_000)), note("short".into())];
        let (context, keys) = compose(notes.iter());
        assert!(context.encode_utf16().count() <= claude::CONTEXT_LIMIT);
        assert_eq!(keys, [notes[0].key(), notes[2].key(), notes[3].key()]);
        assert!(context.contains(&notes[0].content) && context.contains("too long") && !context.contains("bb"));
    }
}
