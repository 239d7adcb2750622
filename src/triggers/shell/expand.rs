//! Expands a word as a shell would: its variables, its substitutions and its braces.
//!
//! A variable whose value the script does not give stays as `$NAME`, and the home stays as `~`.

use super::evaluate::Evaluator;
use super::scope::Scope;
use super::syntax::{Part, Quoting, Word};

/// The result of a substitution whose output is not known.
const UNKNOWN_OUTPUT: &str = "$()";
const MOST_BRACE_CHOICES: usize = 64;
const LONGEST_BRACED_WORD: usize = 1024;
/// Each word costs this much of the budget beside its text, so that empty ones are not free.
const COST_OF_WORD: usize = 16;

impl Evaluator {
    /// Returns the arguments that the word becomes.
    pub fn fields(&mut self, word: &Word, scope: &Scope) -> Vec<String> {
        let mut fields = vec![String::new()];
        for part in word {
            let text = self.text_of(part, scope);
            let mut pieces: Vec<&str> = match part {
                Part::Variable { name, .. } if name == "@" => text.split('\0').collect(),
                _ if is_split(part) => text.split_ascii_whitespace().collect(),
                _ => vec![&text],
            };

            if let (Some(last), false) = (fields.last_mut(), pieces.is_empty()) {
                *last += pieces.remove(0);
            }
            fields.extend(pieces.into_iter().map(str::to_owned));
        }

        if word.iter().all(is_split) {
            fields.retain(|field| !field.is_empty());
        }
        if word.iter().any(opens_braces) && self.has_budget() {
            fields = fields.into_iter().flat_map(brace_choices).collect();
            self.spend(fields.iter().map(String::len).sum());
        }
        fields
    }

    /// Returns the word as one text, as in an assignment or a heredoc.
    pub fn text(&mut self, word: &Word, scope: &Scope) -> String {
        word.iter().map(|part| self.text_of(part, scope)).collect()
    }

    fn text_of(&mut self, part: &Part, scope: &Scope) -> String {
        let text = match part {
            Part::Text(text, _) => text.clone(),
            Part::Variable { name, default, .. } => {
                let default = self.text(default, scope);
                match scope.value_of(name).filter(|_| self.has_budget()) {
                    Some(value) => value,
                    None if default.is_empty() => format!("${name}"),
                    None => default,
                }
            }
            Part::Substitution(statement, _) => {
                substituted(self.run(statement, &mut scope.clone(), None))
            }
            Part::Script(script, _) => {
                substituted(self.run_script(script, &mut scope.clone(), None))
            }
        };
        self.spend(text.len() + COST_OF_WORD);
        text
    }
}

fn substituted(output: Option<String>) -> String {
    let output = output.as_deref().unwrap_or(UNKNOWN_OUTPUT);
    output.trim_end_matches('\n').to_owned()
}

/// Whether the part's value is split into words at white space.
fn is_split(part: &Part) -> bool {
    match part {
        Part::Text(..) => false,
        Part::Variable { quoting, .. }
        | Part::Substitution(_, quoting)
        | Part::Script(_, quoting) => *quoting == Quoting::Bare,
    }
}

fn opens_braces(part: &Part) -> bool {
    matches!(part, Part::Text(text, Quoting::Bare) if text.contains('{'))
}

/// Turns `a.{c,h}` into `a.c` and `a.h`.
fn brace_choices(word: String) -> Vec<String> {
    let mut done = Vec::new();
    let mut pending = vec![word];
    while let Some(word) = pending.pop() {
        let is_small =
            done.len() + pending.len() < MOST_BRACE_CHOICES && word.len() <= LONGEST_BRACED_WORD;
        match innermost_braces(&word).filter(|_| is_small) {
            Some((before, choices, after)) => {
                pending.extend(
                    choices
                        .rsplit(',')
                        .map(|choice| format!("{before}{choice}{after}")),
                );
            }
            None => done.push(word),
        }
    }
    done
}

fn innermost_braces(word: &str) -> Option<(&str, &str, &str)> {
    let (head, after) = word.split_once('}')?;
    let (before, choices) = head.rsplit_once('{')?;
    choices.contains(',').then_some((before, choices, after))
}
