//! A proposal: one point that is worth a note, as the user or an agent is shown it.

use std::collections::HashSet;
use std::path::PathBuf;

use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_router::is_about_turn_end;
use serde::Serialize;

use crate::condition;
use crate::evidence::{Kind, Place};
use crate::grouping::Group;

const MOST_CUES: usize = 5;
/// A proposal with a lower score is more often a passing remark than a rule.
pub(crate) const LIKELY_SCORE: f32 = 0.3;
/// Saying it again in the same conversation counts this much, beside saying it in another.
const SAME_CONVERSATION_WEIGHT: f32 = 0.3;

/// Its serde form is what `--json` and the MCP tool give.
#[derive(Clone, Debug, Serialize)]
pub struct Proposal {
    /// The hash of its best wording.
    pub id: String,
    pub kind: Kind,
    /// A first text for the note: the user's best wording, or an account of the fix.
    pub content: String,
    /// A first condition for the note.
    pub when: String,
    pub cues: Vec<String>,
    /// The call that the user answered. It brings the note even where the condition does not.
    pub taught_cue: Option<String>,
    pub scope: Scope,
    /// The project in which it was said, unless its scope is global.
    pub project: Option<PathBuf>,
    /// In so many messages it was said.
    pub times: usize,
    pub conversations: usize,
    /// The higher, the likelier it is worth a note.
    pub score: f32,
    pub evidence: Vec<Occasion>,
    /// The hash of each wording.
    #[serde(skip)]
    pub(crate) keys: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Project,
    /// It was said in several projects, or in none.
    Global,
}

/// One time that it was said.
#[derive(Clone, Debug, Serialize)]
pub struct Occasion {
    /// The user's own words. A fix has none.
    pub words: Option<String>,
    /// Those words among their neighbours, if the message has more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(flatten)]
    pub place: Place,
}

impl Proposal {
    pub(crate) fn of(group: &Group) -> Self {
        let best = group.best();
        let places = || group.evidence().map(|evidence| &evidence.place);
        let messages: HashSet<_> = places().map(|at| (&at.transcript, at.message)).collect();
        let transcripts: HashSet<_> = places().map(|at| &at.transcript).collect();

        let in_one_project = places().all(|place| place.project == best.place.project);
        let project = best.place.project.clone().filter(|_| in_one_project);

        let other_conversations = (transcripts.len() - 1) as f32;
        let other_messages = (messages.len() - transcripts.len()) as f32;
        let repeats = other_conversations + SAME_CONVERSATION_WEIGHT * other_messages;
        let score = best.finding.worth * (1.0 + repeats.ln_1p());

        Self {
            id: format!("{:016x}", best.finding.key()),
            kind: best.finding.kind,
            content: best.finding.text.clone(),
            when: condition::of(&best.finding),
            cues: cues_of(group),
            taught_cue: taught_cue_of(group),
            scope: project.as_ref().map_or(Scope::Global, |_| Scope::Project),
            project,
            times: messages.len(),
            conversations: transcripts.len(),
            score: (score * 1000.0).round() / 1000.0,
            evidence: occasions_of(group),
            keys: group.keys(),
        }
    }

    pub fn is_likely(&self) -> bool {
        self.score >= LIKELY_SCORE
    }

    /// Returns the note that accepting the proposal as it stands would save. A project that is
    /// not on this machine gives way to the current one.
    pub fn note(&self, here: &Location) -> Note {
        let project = match &self.project {
            Some(project) if !project.is_dir() => here.project_for_notes().ok(),
            project => project.clone(),
        };
        let at_end = is_about_turn_end(&self.when);
        let mut note = Note {
            content: self.content.clone(),
            when: self.when.clone(),
            at_end,
            project,
            ..Note::default()
        };
        // The cues are tool calls, which the end of a turn has none of.
        if !at_end {
            note.cues.clone_from(&self.cues);
            note.taught_cues.extend(self.taught_cue.clone());
        }
        note
    }
}

/// Words that say when they hold need no other condition.
fn taught_cue_of(group: &Group) -> Option<String> {
    if condition::own_clause(&group.best().finding.gist).is_some() {
        return None;
    }
    let mut evidence = group.evidence();
    evidence.find_map(|one| one.finding.taught_cue.clone())
}

fn cues_of(group: &Group) -> Vec<String> {
    let mut seen = HashSet::new();
    let all = group.evidence().flat_map(|evidence| &evidence.finding.cues);
    let distinct = all.filter(|&cue| seen.insert(cue));
    distinct.take(MOST_CUES).cloned().collect()
}

fn occasions_of(group: &Group) -> Vec<Occasion> {
    let mut occasions = Vec::new();
    for evidence in group.evidence() {
        let finding = &evidence.finding;
        occasions.push(Occasion {
            words: (finding.kind != Kind::Fix).then(|| finding.text.clone()),
            context: finding.context.clone(),
            place: evidence.place.clone(),
        });
    }
    occasions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{group_of, said};

    /// Each pair is a transcript and its project.
    fn said_in(places: &[(&str, &str)]) -> Proposal {
        let mut evidence = Vec::new();
        for (index, (transcript, project)) in places.iter().enumerate() {
            evidence.push(said("use pnpm", transcript, project));
            evidence[index].place.message = index;
        }
        Proposal::of(&group_of(evidence))
    }

    #[test]
    fn a_repeat_ranks_higher_and_most_so_in_another_conversation() {
        let once = said_in(&[("a", "/shop")]);
        let twice = said_in(&[("a", "/shop"), ("a", "/shop")]);
        let in_two = said_in(&[("a", "/shop"), ("b", "/shop")]);
        assert!(once.score < twice.score);
        assert!(twice.score < in_two.score);
    }

    #[test]
    fn the_answered_call_is_taught_unless_the_words_say_when() {
        for (words, count) in [("use pnpm", 1), ("use pnpm before committing", 0)] {
            let mut evidence = said(words, "a", "/shop");
            evidence.finding.taught_cue = Some("running npm".to_owned());
            let note = Proposal::of(&group_of(vec![evidence])).note(&Location::default());
            assert_eq!(note.taught_cues.len(), count, "{words}");
        }
    }

    #[test]
    fn what_was_said_in_one_project_stays_there() {
        let proposal = said_in(&[("a", "/shop"), ("b", "/shop")]);
        assert_eq!(proposal.project, Some("/shop".into()));
    }

    #[test]
    fn what_was_said_in_two_projects_is_global() {
        let proposal = said_in(&[("a", "/shop"), ("b", "/blog")]);
        assert_eq!(proposal.scope, Scope::Global);
        assert_eq!(proposal.note(&Location::default()).project, None);
    }
}
