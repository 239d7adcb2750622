//! Describes a moment's event in a few words, to serve as a cue.
//!
//! A cue should hold in like cases too. So it leaves out what differs between those, such as the
//! file of an edit and the operands of a command.

use std::collections::HashSet;

use oncue_base::text::excerpt;
use oncue_base::words::{Term, is_everyday, terms};

use super::Moment;
use crate::shell::{self, Command};

const CUE_CHARACTERS: usize = 100;
const MOST_COMMAND_WORDS: usize = 4;
const MOST_PASSAGE_WORDS: usize = 8;
/// These programs only fetch and start the one that follows.
const RUNNERS: [&str; 4] = ["npx", "bunx", "pnpx", "uvx"];
/// These words mark a directive to a checker, which says more of an edit than the code beside it.
const DIRECTIVES: &str = "nolint noqa nosec eslint pylint rubocop pragma suppress";
/// A word of code has its arguments after one of these.
const ARGUMENT_MARKS: [char; 3] = [':', '(', '='];

/// The words that tell which part of an event matters.
pub struct Focus {
    terms: HashSet<Term>,
    /// A guess never makes a cue of a whole file, since that would hold at each edit of it.
    is_guess: bool,
}

impl Moment {
    /// Returns a short description of the event, or of the part of it that is in focus.
    pub fn as_cue(&self, focus: &Focus) -> String {
        let cue = if self.is_prompt() {
            let sentence = focus.sentence_of(&self.prompt.join(" "));
            format!("the user says: {sentence}")
        } else if self.is_turn_end() {
            format!("saying: {}", focus.sentence_of(&self.ending.join(" ")))
        } else if self.is_failure {
            format!(
                "a call fails with: {}",
                focus.sentence_of(&self.last_output)
            )
        } else {
            self.call_as_cue(focus)
        };
        excerpt(&cue, CUE_CHARACTERS, 0)
    }

    /// Returns the event's own texts, without its context.
    pub fn event_text(&self) -> String {
        if self.is_failure {
            return format!("{} {}", self.last_step, self.last_output);
        }
        let parts = self.parts().into_iter().filter(|(part, _)| part.is_event());
        parts.map(|(_, text)| text).collect::<Vec<_>>().join(" ")
    }

    fn call_as_cue(&self, focus: &Focus) -> String {
        let summary = self.summaries.first().unwrap_or(&self.action);
        if let Some(script) = summary.strip_prefix("running ") {
            return format!("running {}", command_in_focus(script, focus));
        }

        let detail = self.action.strip_prefix(&format!("{summary}: "));
        let Some(detail) = detail else {
            return summary.clone();
        };
        let (verb, text) = match detail.strip_prefix("removing ") {
            Some(removed) => ("removing", removed),
            None => ("adding", detail.trim_start_matches("adding ")),
        };
        let text = text.split(" (was: ").next().unwrap_or(text);

        if !focus.is_guess && focus.count_in(summary) > focus.count_in(text) {
            return summary.clone();
        }

        let mut texts = std::iter::once(text).chain(self.action_windows.iter().map(String::as_str));
        let passage = texts.find_map(|text| focus.passage_of(text));
        match passage.or_else(|| Focus::on(DIRECTIVES).passage_of(text)) {
            Some(passage) => format!("{verb} {passage}"),
            None if summary.starts_with("writing ") => summary.clone(),
            None => format!("{verb} {text}"),
        }
    }
}

impl Focus {
    pub fn on(words: &str) -> Self {
        let mut terms = terms(words);
        terms.retain(|&term| !is_everyday(term));
        Self {
            terms,
            is_guess: false,
        }
    }

    /// These words were not written with the event in mind.
    pub fn guessed_from(words: &str) -> Self {
        Self {
            is_guess: true,
            ..Self::on(words)
        }
    }

    pub fn count_in(&self, text: &str) -> usize {
        terms(text).intersection(&self.terms).count()
    }

    fn is_in(&self, text: &str) -> bool {
        self.count_in(text) > 0
    }

    /// Returns the first of the sentences that have the most of the words.
    fn sentence_of(&self, text: &str) -> String {
        let text = text.replace("? ", "?\n").replace("! ", "!\n");
        let text = text.replace(". ", ".\n").replace(" … ", "\n");
        let best = text.lines().rev().max_by_key(|line| self.count_in(line));
        best.unwrap_or_default().to_owned()
    }

    /// Returns the text from its first word in focus to the last one nearby, less the arguments of
    /// that one. With "nolint" in focus, `f() //nolint:gosec` gives `//nolint`.
    fn passage_of(&self, text: &str) -> Option<String> {
        let from_first = text.split(' ').skip_while(|word| !self.is_in(word));
        let mut words: Vec<&str> = from_first.take(MOST_PASSAGE_WORDS).collect();
        words.truncate(words.iter().rposition(|word| self.is_in(word))? + 1);

        let mut pieces: Vec<&str> = words.pop()?.split_inclusive(ARGUMENT_MARKS).collect();
        pieces.truncate(pieces.iter().rposition(|piece| self.is_in(piece))? + 1);
        let last_word = pieces.concat();
        words.push(last_word.trim_end_matches(ARGUMENT_MARKS));
        Some(words.join(" "))
    }
}

/// Returns the first of the script's commands that is most in focus, with its subcommands, its
/// first flags and any word in focus.
pub fn command_in_focus(script: &str, focus: &Focus) -> String {
    let mut commands = shell::split(script).commands;
    commands.retain(|command| command.program() != "cd");
    let commands = commands.iter().rev();
    match commands.max_by_key(|command| focus.count_in(&command.text)) {
        Some(command) => without_operands(command, focus),
        None => script.to_owned(),
    }
}

fn without_operands(command: &Command, focus: &Focus) -> String {
    let words = std::iter::once(command.program()).chain(command.arguments());
    let is_plain = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_' | ':');

    let mut kept = Vec::new();
    let mut has_met_operand = false;
    for word in words.skip_while(|word| RUNNERS.contains(word)) {
        has_met_operand |= !kept.is_empty() && !word.chars().all(is_plain);
        if (!has_met_operand && kept.len() < MOST_COMMAND_WORDS) || focus.is_in(word) {
            kept.push(word);
        }
    }
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::action::Action;
    use crate::event::EventKind;
    use crate::moment::Workplace;

    fn cue_of(action: Action, words: &str) -> String {
        let workplace = Workplace {
            cwd: Path::new("/shop"),
            project: "shop",
            notes_folder: None,
        };
        let moment = Moment::new(&EventKind::Call(action), &[], &workplace);
        moment.unwrap().as_cue(&Focus::on(words))
    }

    #[test]
    fn a_command_loses_its_runner_and_its_operands() {
        for (script, words, expected) in [
            ("npx biome check --write .", "", "biome check --write"),
            (
                "git add . && git commit -m 'a b'",
                "commit",
                "git commit -m",
            ),
            (
                "KEY=a1 helm upgrade ./web -n blue",
                "blue",
                "helm upgrade blue",
            ),
        ] {
            let action = Action::Run {
                script: script.into(),
                purpose: "Tidy up".into(),
            };
            assert_eq!(cue_of(action, words), format!("running {expected}"));
        }
    }

    #[test]
    fn an_edit_is_described_by_what_is_in_focus() {
        for (words, expected) in [
            ("nolint", "adding //nolint"),
            ("nolint gosec", "adding //nolint:gosec"),
            ("hash", "editing hash/sum.go"),
            ("", "adding //nolint"),
        ] {
            let action = Action::Edit {
                path: "/shop/hash/sum.go".into(),
                old: "md5.New()".into(),
                new: "md5.New() //nolint:gosec".into(),
            };
            assert_eq!(cue_of(action, words), expected);
        }
    }

    #[test]
    fn a_prompt_is_cut_to_the_sentence_in_focus() {
        let moment = Moment::of_prompt("Thanks. Is Falcon wrong? Look.", "shop").unwrap();
        let cue = moment.as_cue(&Focus::on("falcon"));
        assert_eq!(cue, "the user says: Is Falcon wrong?");
    }
}
