//! Tries a note's exact triggers on a past event, and proposes one more that would match it.

use oncue_agents::Agent;
use oncue_base::words::{is_everyday, term, words};
use oncue_conversation::action::Action;
use oncue_conversation::event::Event;
use oncue_conversation::moment::{Focus, command_in_focus};
use oncue_notes::note::Triggers;
use oncue_notes::project::Location;
use oncue_triggers::{PatternInput, TriggerInput};

/// A proposed command has the program and so many words in all, such as `git commit`.
const COMMAND_WORDS: usize = 2;
/// These mean something else in a glob, or in a list of globs.
const GLOB_SYNTAX: [char; 9] = ['*', '?', '[', ']', '{', '}', '!', '\\', ','];

pub(super) fn matches(triggers: &Triggers, event: &Event, agent: Agent, at: &Location) -> bool {
    let prompt = event.kind.prompt().unwrap_or_default();
    let input = TriggerInput::new(at, &event.cwd, prompt, &event.actions);
    let patterns = PatternInput::new(at, event, agent.tool_names(event));
    input.find(triggers, None).is_some() || patterns.find(triggers, None).is_some()
}

/// Returns the flags of `oncue edit` that add a trigger for the event, and keep the note's own.
pub(super) fn flags_to_match(
    triggers: &Triggers,
    event: &Event,
    location: &Location,
    focus: &Focus,
) -> Option<Vec<String>> {
    let mut wider = triggers.clone();
    let (flag, list, addition) = match event.actions.first() {
        Some(Action::Run { script, .. }) => {
            ("--command", &mut wider.commands, command_of(script, focus))
        }
        Some(Action::Read { path } | Action::Edit { path, .. } | Action::Write { path, .. }) => {
            let file = event.cwd.join(path);
            let file = file.strip_prefix(location.top()).unwrap_or(&file);
            let glob = file.to_string_lossy().replace(GLOB_SYNTAX, "?");
            ("--paths", &mut wider.paths, glob)
        }
        // Keywords cannot guard.
        _ if triggers.guard => return None,
        Some(Action::Other { detail, .. }) => (
            "--keywords",
            &mut wider.keywords,
            keyword_of(detail, focus)?,
        ),
        _ => {
            let keyword = keyword_of(event.kind.prompt()?, focus)?;
            ("--keywords", &mut wider.keywords, keyword)
        }
    };

    list.push(addition);
    let flags = list.iter().flat_map(|item| [flag.to_owned(), item.clone()]);
    let flags = flags.collect();
    matches(&wider, event, Agent::default(), location).then_some(flags)
}

fn command_of(script: &str, focus: &Focus) -> String {
    let command = command_in_focus(script, focus);
    let words: Vec<&str> = command.split(' ').take(COMMAND_WORDS).collect();
    words.join(" ")
}

/// Returns a word that is in focus, or else the longest, which is likely to be the rarest.
fn keyword_of(text: &str, focus: &Focus) -> Option<String> {
    let is_telling = |word: &&str| words(word).iter().any(|part| !is_everyday(term(part)));
    let telling = text.split(|letter: char| !letter.is_alphanumeric());
    let best = telling
        .filter(is_telling)
        .max_by_key(|word| (focus.count_in(word), word.len()));
    best.map(str::to_lowercase)
}
