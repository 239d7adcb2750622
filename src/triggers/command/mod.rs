//! Matches one command against a pattern such as `git push --force`.

use wildmatch::WildMatch;

use crate::shell::Outline;
use crate::shell::programs::arguments::{Arguments, Flag, Operand};
use crate::shell::programs::{is_spelt_one_way, name_of, without_version};

const WILDCARDS: [char; 2] = ['*', '?'];

/// A pattern is read as a command is, so the two may spell their flags differently.
pub struct Pattern<'a> {
    wanted: Arguments<'a>,
    program: String,
    /// A pattern with `*` may also match a command's words as one text.
    as_text: Option<String>,
}

/// Splits a pattern into its words. Only one with quotes is split as a shell would.
pub fn words_of(pattern: &str) -> Vec<String> {
    let pattern = pattern.replace("${HOME}", "~").replace("$HOME", "~");
    let quoted = pattern
        .contains(['"', '\''])
        .then(|| shlex::split(&pattern))
        .flatten();
    quoted.unwrap_or_else(|| pattern.split_whitespace().map(str::to_owned).collect())
}

impl<'a> Pattern<'a> {
    pub fn new(words: &'a [String]) -> Self {
        let has_star = words.iter().any(|word| word.contains('*'));
        Self {
            wanted: Arguments::of(words),
            program: words.first().map(|word| name_of(word)).unwrap_or_default(),
            as_text: has_star.then(|| words.join(" ")),
        }
    }

    /// This is false only if no command of the script can match.
    pub fn may_match(&self, script: &Outline) -> bool {
        let may_have = |word: &str| word.split(WILDCARDS).all(|piece| script.may_have(piece));
        let subcommand = self
            .wanted
            .operands
            .first()
            .filter(|_| self.wanted.subcommands > 0 && is_spelt_one_way(&self.program));
        may_have(&self.program) && subcommand.is_none_or(|operand| may_have(operand.text))
    }

    /// The command must have the pattern's program, its operands in order, and its flags anywhere.
    pub fn matches(&self, words: &[String]) -> bool {
        if self
            .as_text
            .as_ref()
            .is_some_and(|text| matches_text(text, &words.join(" ")))
        {
            return true;
        }
        if !words.first().is_some_and(|first| self.has_program(first)) {
            return false;
        }

        let given = Arguments::of(words);
        self.has_operands(&given)
            && self
                .wanted
                .flags
                .iter()
                .all(|flag| self.has_flag(flag, &given))
    }

    /// `pip install` matches `pip3 install`. But `python` alone does not match `python3`, since
    /// such a trigger is usually there to lead to that.
    fn has_program(&self, word: &str) -> bool {
        let Some(wanted) = self.wanted.words.first() else {
            return false;
        };
        if wanted.contains('/') {
            let wanted = plain_path(wanted);
            let given = plain_path(word);
            return matches_text(wanted, given) || given.ends_with(&format!("/{wanted}"));
        }

        let name = name_of(word);
        let has_arguments = self.wanted.words.len() > 1;
        matches_text(wanted, &name)
            || matches_text(wanted, word)
            || (has_arguments && self.program == without_version(&name))
    }

    /// Only flags may come before a subcommand. So `git push` matches `git -C app push`, and not
    /// `git stash push`.
    fn has_operands(&self, given: &Arguments) -> bool {
        let wanted = &self.wanted.operands;
        let is_fixed = |operand: &&Operand| operand.text != "*" && !operand.may_be_value;
        let fixed = wanted
            .iter()
            .take(self.wanted.fixed_operands())
            .take_while(is_fixed)
            .count();

        let mut last_index = 0;
        let mut unsearched = given.operands.iter();
        for operand in &wanted[..fixed] {
            let is_match = |found: &&Operand| matches_operand(operand.text, found.text);
            let candidate = unsearched.find(|found| is_match(found) || !found.may_be_value);
            let Some(found) = candidate.filter(is_match) else {
                return false;
            };
            last_index = found.index;
        }

        let mut later_words = operands_and_values(given, last_index).into_iter();
        let mut others = wanted[fixed..].iter().filter(|operand| operand.text != "*");
        others.all(|operand| later_words.any(|word| matches_operand(operand.text, word)))
    }

    /// `--env` also matches `--env=prod`, and `-rf` also matches `-fr` and `--recursive -f`.
    fn has_flag(&self, wanted: &Flag, given: &Arguments) -> bool {
        let written = &self.wanted.words[wanted.index];
        if written.contains(WILDCARDS) {
            let pattern = WildMatch::new(written);
            let is_match = |flag: &Flag| {
                pattern.matches(&given.words[flag.index]) || pattern.matches(&flag.name)
            };
            if given.flags.iter().any(is_match) {
                return true;
            }
        }

        let mut named = given.flags.iter().filter(|flag| flag.name == wanted.name);
        named.any(|flag| {
            let next_word = given.words.get(flag.index + 1).map(String::as_str);
            let value = flag.value.or(next_word).unwrap_or_default();
            wanted
                .value
                .is_none_or(|wanted| matches_operand(wanted, value))
        })
    }
}

/// Returns the operands and the flags' values after the word with this index, in order.
fn operands_and_values<'a>(arguments: &Arguments<'a>, after: usize) -> Vec<&'a str> {
    let operands = arguments
        .operands
        .iter()
        .map(|operand| (operand.index, operand.text));
    let values = arguments
        .flags
        .iter()
        .filter_map(|flag| Some((flag.index, flag.value?)));

    let mut words: Vec<_> = operands
        .chain(values)
        .filter(|(index, _)| *index > after)
        .collect();
    words.sort_by_key(|(index, _)| *index);
    words.into_iter().map(|(_, word)| word).collect()
}

fn matches_operand(pattern: &str, word: &str) -> bool {
    matches_text(pattern, word) || matches_text(plain_path(pattern), plain_path(word))
}

/// Returns `build` for `./build/`. A path that has nothing else keeps its first character.
fn plain_path(path: &str) -> &str {
    let plain = path.trim_start_matches("./").trim_end_matches('/');
    if plain.is_empty() {
        path.get(..1).unwrap_or_default()
    } else {
        plain
    }
}

/// The pattern may have wildcards, and case does not matter.
fn matches_text(pattern: &str, text: &str) -> bool {
    if pattern.contains(WILDCARDS) {
        return WildMatch::new_case_insensitive(pattern).matches(text);
    }
    pattern.eq_ignore_ascii_case(text)
}

#[cfg(test)]
mod tests;
