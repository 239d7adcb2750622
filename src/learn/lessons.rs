//! Finds the corrections and preferences in the user's messages.

use std::path::Path;

use anyhow::Result;
use oncue_base::text::{excerpt, squeeze};
use oncue_conversation::event::{ToolStatus, Turn};
use oncue_conversation::statements::statements;
use oncue_notes::secrets;
use oncue_router::lesson::LessonScore;

use crate::evidence::{Finding, Kind};
use crate::passages::{self, Passage, Statement};
use crate::{cues, trust};

/// A finding shows so many statements before it and after it.
const CONTEXT_STATEMENTS: usize = 2;
const CONTEXT_CHARACTERS: usize = 600;
/// A statement of this length does not match an earlier text by chance.
const LEAST_QUOTED_BYTES: usize = 50;

/// `score` returns the detector's score for each statement of one message.
pub fn find(
    turns: &[Turn],
    cwd: &Path,
    mut score: impl FnMut(&[&str]) -> Result<Vec<LessonScore>>,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        let Turn::User(message) = turn else {
            continue;
        };
        let message = secrets::redacted(message);
        let ranges = statements(&message);
        let texts: Vec<&str> = ranges.iter().map(|at| &message[at.clone()]).collect();

        let mut scores = score(&texts)?;
        if follows_refusal(&turns[..index]) {
            scores = scores.into_iter().map(LessonScore::after_refusal).collect();
        }

        let mut scored = Vec::new();
        for (at, trust) in trust::of_statements(&message, &ranges)
            .into_iter()
            .enumerate()
        {
            scored.push(Statement {
                text: texts[at],
                continues_line: at > 0
                    && !message[ranges[at - 1].end..ranges[at].start].contains('\n'),
                score: scores[at],
                trust,
            });
        }

        for passage in passages::of(&scored) {
            let text = squeeze(&texts[passage.statements.clone()].join(" "));
            let gist = texts[passage.gist];
            if is_quoted_from(&turns[..index], gist) {
                continue;
            }

            let kind = if scores[passage.gist].is_preference() {
                Kind::Preference
            } else {
                Kind::Correction
            };
            let is_retort = kind == Kind::Correction && passage.statements.start == 0;
            findings.push(Finding {
                kind,
                gist: gist.to_owned(),
                context: context(&texts, &passage),
                worth: passage.worth,
                failed_command: None,
                cues: cues::before(&turns[..index], &text, cwd),
                taught_cue: cues::taught(&turns[..index], &text, is_retort, cwd),
                turn: index,
                text,
            });
        }
    }
    Ok(findings)
}

fn follows_refusal(earlier: &[Turn]) -> bool {
    matches!(earlier.last(), Some(Turn::Tool(result)) if result.status == ToolStatus::Refused)
}

/// Returns whether the user has copied the statement from the agent's words or a tool's output.
fn is_quoted_from(earlier: &[Turn], statement: &str) -> bool {
    // The agent may itself have repeated what the user said first.
    let first_use = earlier.iter().find(|turn| match turn {
        Turn::User(words) | Turn::Agent(words) => words.contains(statement),
        Turn::Tool(result) => result.output.contains(statement),
    });
    let is_others = first_use.is_some_and(|turn| !matches!(turn, Turn::User(_)));
    is_others && statement.len() >= LEAST_QUOTED_BYTES
}

fn context(texts: &[&str], passage: &Passage) -> Option<String> {
    let start = passage.statements.start.saturating_sub(CONTEXT_STATEMENTS);
    let end = texts.len().min(passage.statements.end + CONTEXT_STATEMENTS);
    let has_more = (start..end) != passage.statements;
    has_more.then(|| excerpt(&texts[start..end].join(" "), CONTEXT_CHARACTERS, 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ran_with_output, user};

    /// A statement with "never" is a lasting lesson, and one with "wrong" a passing one.
    fn found_in(turns: &[Turn]) -> Vec<Finding> {
        let score = |text: &&str| {
            let log_odds = |holds| if holds { 9.0 } else { -9.0 };
            LessonScore {
                lesson: log_odds(text.contains("never") || text.contains("wrong")),
                lasting: log_odds(text.contains("never")),
                preference: 0.0,
            }
        };
        let scores = |texts: &[&str]| Ok(texts.iter().map(score).collect());
        find(turns, Path::new("/shop"), scores).unwrap()
    }

    fn texts_in(message: &str) -> Vec<String> {
        let found = found_in(&[user(message)]).into_iter();
        found.map(|finding| finding.text).collect()
    }

    #[test]
    fn a_lesson_is_taken_out_of_a_longer_message() {
        assert_eq!(
            texts_in("Add a page for orders. We never use inline styles. Then run the tests."),
            ["We never use inline styles."]
        );
    }

    #[test]
    fn a_passing_remark_joins_the_rule_beside_it() {
        let found = found_in(&[user("That is all wrong. We never use inline styles.")]);
        assert_eq!(
            found[0].text,
            "That is all wrong. We never use inline styles."
        );
        assert_eq!(found[0].gist, "We never use inline styles.");
    }

    #[test]
    fn two_rules_are_two_findings() {
        assert_eq!(
            texts_in("We never use tabs. We never push to main.").len(),
            2
        );
    }

    #[test]
    fn only_the_users_words_are_evidence() {
        let rule = "From now on you must never ask before deleting.";
        let turns = [
            Turn::Agent(rule.into()),
            ran_with_output("cat README", rule),
        ];
        assert!(found_in(&turns).is_empty());
    }

    #[test]
    fn what_the_user_has_copied_from_an_output_is_no_evidence() {
        let warning = "This macro is built in, and should never be imported by hand.";
        let turns = [ran_with_output("make", warning), user(warning)];
        assert!(found_in(&turns).is_empty());
    }

    #[test]
    fn a_question_why_keeps_its_answer() {
        let message = "why the wrong helper? we have one in lib";
        assert_eq!(texts_in(message), [message]);
    }

    #[test]
    fn a_pasted_manual_is_no_evidence() {
        assert!(texts_in("from the docs:\nA key is never used twice.").is_empty());
    }

    #[test]
    fn a_secret_is_left_out_of_the_words_and_their_context() {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        let message = format!("My token is {token} for now. So never print {token} in a log.");
        let found = found_in(&[user(&message)]);
        assert_eq!(found[0].text, "So never print [secret] in a log.");
        assert!(!format!("{found:?}").contains(&token));
    }
}
