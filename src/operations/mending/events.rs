//! Chooses a past event, and finds its text again. The journal has none, so that comes from the
//! daemon's memory or from the agent's transcript.

use std::cell::LazyCell;

use anyhow::{Result, bail, ensure};
use oncue_base::environment::Environment;
use oncue_base::words::terms;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind};
use oncue_conversation::journal::{EventLabel, EventRecord};
use oncue_conversation::moment::Moment;
use oncue_daemon::Client;
use oncue_notes::project::Location;
use oncue_pipeline::moment_of;
use oncue_pipeline::recall::{PastConversation, rebuild_kinds, rebuild_moment};

/// Words are looked for in so many of a project's latest conversations.
const CONVERSATIONS_SEARCHED: usize = 5;

/// What the user has said of the event that they mean. Each part may be missing.
#[derive(Default)]
pub struct EventChoice {
    pub session: Option<String>,
    /// Events are numbered from 1.
    pub number: Option<usize>,
    pub words: Vec<String>,
}

pub struct PastEvent {
    pub conversation: PastConversation,
    pub index: usize,
    /// This is the moment as the models saw it, with its context.
    pub moment: Option<Moment>,
    /// This is the whole event, if the transcript has it.
    pub kind: Option<EventKind>,
    /// Whether the user named the event, and oncue did not guess it.
    pub is_named: bool,
    /// These are the numbers of the other events that fit the user's words as well.
    pub others: Vec<usize>,
}

/// What is still known of one event's text.
pub struct EventText {
    kind: Option<EventKind>,
    /// This may lack its context.
    pub moment: Option<Moment>,
}

impl EventChoice {
    pub fn conversation(&self, environment: &Environment) -> Result<PastConversation> {
        let paths = &environment.paths;
        match &self.session {
            Some(session) => PastConversation::of_session(paths, session),
            None => PastConversation::latest_in(paths, &Location::here(paths)?),
        }
    }

    /// Returns the event that the user named, or else the one whose index `guess` gives.
    pub fn find(
        &self,
        environment: &Environment,
        guess: impl FnOnce(&PastConversation) -> Result<usize>,
    ) -> Result<PastEvent> {
        let conversation = self.conversation(environment)?;
        if !self.words.is_empty() {
            return self.search(environment, conversation);
        }

        let index = match self.number {
            Some(number) => conversation.numbered(number)?,
            None => guess(&conversation)?,
        };
        Ok(PastEvent {
            is_named: self.number.is_some(),
            ..PastEvent::at(environment, conversation, index)
        })
    }

    fn search(&self, environment: &Environment, latest: PastConversation) -> Result<PastEvent> {
        let paths = &environment.paths;
        let words = self.words.join(" ").to_lowercase();
        let words: Vec<&str> = words.split_whitespace().collect();
        ensure!(!words.is_empty(), "the words to look for are empty");

        let here = Location::here(paths)?;
        let most = if self.session.is_some() {
            1
        } else {
            CONVERSATIONS_SEARCHED
        };
        let earlier = PastConversation::all_in(paths, &here).skip(1);
        for conversation in std::iter::once(latest).chain(earlier).take(most) {
            let texts = texts_of(environment, &conversation.records);
            let texts: Vec<String> = texts.iter().map(EventText::whole).collect();
            let mut matches = best_matches(&texts, &words);

            // The last prompt with the words may be the user's complaint about an earlier call.
            matches
                .sort_by_key(|&index| conversation.records[index].event.kind == EventLabel::Call);
            if let Some(index) = matches.pop() {
                matches.sort_unstable();
                return Ok(PastEvent {
                    others: matches.iter().map(|other| other + 1).collect(),
                    ..PastEvent::at(environment, conversation, index)
                });
            }
        }
        bail!(
            "no recent event has the words {:?}: `oncue log --all` lists the events",
            words.join(" ")
        )
    }
}

impl PastEvent {
    fn at(environment: &Environment, conversation: PastConversation, index: usize) -> Self {
        let records = &conversation.records;
        let event = &records[index].event;
        let remembered = Client::new(environment).moment(event.id);
        Self {
            moment: remembered.or_else(|| rebuild_moment(&environment.paths, event)),
            kind: rebuild_kinds(&records[index..=index]).remove(0),
            conversation,
            index,
            is_named: true,
            others: Vec::new(),
        }
    }

    pub fn record(&self) -> &EventRecord {
        &self.conversation.records[self.index]
    }

    pub fn number(&self) -> usize {
        self.index + 1
    }

    /// Returns the flags that name this event, whichever conversation is the latest by then.
    pub fn flags(&self) -> Vec<String> {
        let number = self.number().to_string();
        let flags = ["--event", &number, "--session", &self.conversation.id];
        flags.map(str::to_owned).into()
    }

    /// Returns all that is known of the event's own text, uncut.
    pub fn whole_text(&self) -> String {
        whole_text(self.kind.as_ref(), self.moment.as_ref())
    }
}

impl EventText {
    fn whole(&self) -> String {
        whole_text(self.kind.as_ref(), self.moment.as_ref())
    }
}

/// Returns the text of each record's event. The transcript is read once.
pub fn texts_of(environment: &Environment, records: &[EventRecord]) -> Vec<EventText> {
    let client = Client::new(environment);
    let mut texts = Vec::new();
    for (record, kind) in records.iter().zip(rebuild_kinds(records)) {
        let moment = match &kind {
            Some(kind) => {
                let event = Event::new(kind.clone(), record.event.cwd.clone());
                moment_of(&environment.paths, None, &event)
            }
            None => client.moment(record.event.id),
        };
        texts.push(EventText { kind, moment });
    }
    texts
}

/// An event with no moment, such as a call of oncue itself, has no text.
fn whole_text(kind: Option<&EventKind>, moment: Option<&Moment>) -> String {
    let Some(moment) = moment else {
        return String::new();
    };
    let uncut = match kind {
        Some(EventKind::Prompt(words) | EventKind::TurnEnd(words)) => words,
        Some(EventKind::Failure(result)) => &result.output,
        Some(EventKind::Call(Action::Run { script, .. })) => script,
        Some(EventKind::Call(Action::Edit { new, .. })) => new,
        Some(EventKind::Call(Action::Write { content, .. })) => content,
        Some(EventKind::Call(Action::Other { detail, .. })) => detail,
        _ => "",
    };
    format!("{}\n{uncut}", moment.event_text())
}

/// Returns the indexes of the texts that have the most of the words, and at least half of them.
/// The words are in lower case.
fn best_matches(texts: &[String], words: &[&str]) -> Vec<usize> {
    let counts: Vec<usize> = texts.iter().map(|text| count_in(text, words)).collect();
    let most = counts.iter().copied().max().unwrap_or(0);
    if 2 * most < words.len() {
        return Vec::new();
    }
    (0..texts.len())
        .filter(|&index| counts[index] == most)
        .collect()
}

/// A word counts if the text has it letter for letter, or in another form.
pub(super) fn count_in(text: &str, words: &[&str]) -> usize {
    let lower_case = text.to_lowercase();
    let text_terms = LazyCell::new(|| terms(text));
    let has = |word: &str| {
        let stems = terms(word);
        lower_case.contains(word) || (!stems.is_empty() && stems.is_subset(&text_terms))
    };
    words.iter().filter(|word| has(word)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(words: &[&str]) -> Vec<usize> {
        let texts = ["adding //NOLINT:gosec", "running the linter", "adding 窯"];
        best_matches(&texts.map(String::from), words)
    }

    #[test]
    fn the_text_with_the_most_words_wins_in_any_form_or_case() {
        assert_eq!(found(&["nolint", "comments"]), [0]);
        assert_eq!(found(&["linters"]), [1]);
        assert_eq!(found(&["窯"]), [2]);
    }

    #[test]
    fn fewer_than_half_of_the_words_are_no_match() {
        assert!(found(&["nolint", "kiln", "glaze"]).is_empty());
    }
}
