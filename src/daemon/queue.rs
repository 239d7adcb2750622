//! Each conversation's moments that wait to be judged, and verdicts that wait to be collected.

use std::collections::{HashMap, HashSet, VecDeque};

use super::protocol::{Hint, RouteRequest, Step};
use oncue_conversation::moment::Moment;
use oncue_notes::eligibility::Gate;
use oncue_notes::note::Key;
use oncue_notes::project::Location;
use oncue_router::Scope;

/// Work and verdicts lapse after so many more rounds of tool calls. Parallel calls are one round.
const LAPSE_ROUNDS: u64 = 3;
const MOST_MERGED_MOMENTS: usize = 16;
const MOST_CONVERSATIONS: usize = 512;

#[derive(Default)]
pub struct Queue {
    conversations: HashMap<u64, Conversation>,
    /// Counts visits and turns, to tell which came first.
    clock: u64,
}

#[derive(Default)]
struct Conversation {
    /// The one pending job: its moments.
    pending: VecDeque<Pending>,
    verdicts: Vec<(Hint, u64)>,
    place: Location,
    delivered: HashSet<Key>,
    agent: Option<String>,
    max_hints: Option<usize>,
    topic: u64,
    round: u64,
    /// A hook has collected since the last call, so the next call is not parallel to it.
    round_is_over: bool,
    is_running: bool,
    last_turn: u64,
    last_visit: u64,
}

struct Pending {
    moment: Moment,
    round: u64,
    event: Option<u64>,
    unlocked: HashSet<String>,
}

pub struct Job {
    pub conversation: u64,
    pub event: Option<u64>,
    topic: u64,
    round: u64,
    pub moment: Moment,
    pub scope: Scope,
    pub max_hints: Option<usize>,
}

impl Queue {
    pub fn submit(&mut self, visit: RouteRequest) {
        if self.conversations.len() >= MOST_CONVERSATIONS {
            let oldest = self
                .conversations
                .iter()
                .min_by_key(|(_, conversation)| conversation.last_visit)
                .map(|(id, _)| *id);
            self.conversations.retain(|id, _| Some(*id) != oldest);
        }
        self.clock += 1;
        if visit.step == Step::NewTopic {
            self.reset(visit.conversation);
        }
        let conversation = self.conversations.entry(visit.conversation).or_default();
        if visit.step == Step::Call && std::mem::take(&mut conversation.round_is_over) {
            conversation.round += 1;
        }
        let round = conversation.round;
        conversation
            .pending
            .retain(|pending| round - pending.round < LAPSE_ROUNDS);
        conversation.verdicts.retain(|(hint, born)| {
            round - born < LAPSE_ROUNDS && !visit.delivered.contains(&hint.note.key())
        });
        if let Some(moment) = visit
            .moment
            .filter(|new| conversation.pending.iter().all(|old| old.moment != *new))
        {
            if conversation.pending.len() == MOST_MERGED_MOMENTS {
                conversation.pending.pop_front();
            }
            conversation.pending.push_back(Pending {
                moment,
                round,
                event: visit.event,
                unlocked: visit.unlocked,
            });
            (
                conversation.place,
                conversation.agent,
                conversation.max_hints,
            ) = (visit.place, visit.agent, visit.max_hints);
        }
        (conversation.delivered, conversation.last_visit) = (visit.delivered, self.clock);
    }

    pub fn reset(&mut self, conversation: u64) {
        if let Some(conversation) = self.conversations.get_mut(&conversation) {
            conversation.pending.clear();
            conversation.verdicts.clear();
            conversation.topic += 1;
        }
    }

    pub fn has_work(&self) -> bool {
        self.conversations
            .values()
            .any(|conversation| !conversation.pending.is_empty())
    }

    /// Prompts go first, and otherwise conversations take turns.
    pub fn take(&mut self) -> Option<Job> {
        let waiting = self
            .conversations
            .iter_mut()
            .filter(|(_, conversation)| !conversation.pending.is_empty());
        let prompt_in = |conversation: &Conversation| {
            conversation
                .pending
                .iter()
                .position(|pending| pending.moment.is_prompt())
        };
        let (&id, conversation) = waiting.min_by_key(|(_, conversation)| {
            (prompt_in(conversation).is_none(), conversation.last_turn)
        })?;
        let Pending {
            moment,
            round,
            event,
            unlocked,
        } = conversation
            .pending
            .remove(prompt_in(conversation).unwrap_or(0))?;
        self.clock += 1;
        (conversation.is_running, conversation.last_turn) = (true, self.clock);
        let decided = conversation
            .verdicts
            .iter()
            .map(|(hint, _)| hint.note.key());
        let delivered = conversation
            .delivered
            .iter()
            .copied()
            .chain(decided)
            .collect();
        Some(Job {
            conversation: id,
            topic: conversation.topic,
            round,
            moment,
            event,
            scope: Scope {
                gate: Gate::new(conversation.place.clone(), conversation.agent.clone()),
                delivered,
                unlocked,
                forced: None,
            },
            max_hints: conversation.max_hints,
        })
    }

    pub fn finish(&mut self, job: &Job, hints: Vec<Hint>) {
        let Some(conversation) = self.conversations.get_mut(&job.conversation) else {
            return;
        };
        conversation.is_running = false;
        if conversation.topic == job.topic
            && conversation.round.saturating_sub(job.round) < LAPSE_ROUNDS
        {
            conversation
                .verdicts
                .extend(hints.into_iter().map(|hint| (hint, job.round)));
        }
    }

    pub fn is_settled(&self, conversation: u64) -> bool {
        self.conversations
            .get(&conversation)
            .is_none_or(|conversation| conversation.pending.is_empty() && !conversation.is_running)
    }

    /// The verdicts so far, by priority and then likeliest first. They stay until a visit shows them delivered, so that
    /// a hook that dies loses none.
    pub fn collect(&mut self, conversation: u64) -> Vec<Hint> {
        let Some(conversation) = self.conversations.get_mut(&conversation) else {
            return Vec::new();
        };
        conversation.round_is_over = true;
        let mut hints: Vec<Hint> = conversation
            .verdicts
            .iter()
            .map(|(hint, _)| hint.clone())
            .collect();
        hints.sort_by(|a, b| {
            b.note
                .metadata
                .priority
                .cmp(&a.note.metadata.priority)
                .then(b.probability.total_cmp(&a.probability))
        });
        hints
    }

    /// Withdraws the verdicts on a note that has changed or gone.
    pub fn withdraw(&mut self, id: &str) {
        self.conversations
            .values_mut()
            .for_each(|conversation| conversation.verdicts.retain(|(hint, _)| hint.note.id != id));
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use oncue_conversation::moment::{Action, Cue};
    use oncue_notes::note::Note;

    fn call(conversation: u64, path: &str) -> RouteRequest {
        let moment = Moment::new(
            &Cue::Call(Action::Read { path: path.into() }),
            &[],
            Path::new(""),
            "",
        );
        RouteRequest {
            conversation,
            step: Step::Call,
            moment,
            ..RouteRequest::default()
        }
    }

    fn prompt(conversation: u64) -> RouteRequest {
        RouteRequest {
            conversation,
            step: Step::NewTopic,
            moment: Moment::of_prompt("hello", ""),
            ..RouteRequest::default()
        }
    }

    /// The hints that a slow verdict still brings after `meanwhile`.
    fn late_hints(meanwhile: impl FnOnce(&mut Queue)) -> usize {
        let mut queue = Queue::default();
        queue.submit(call(1, "first"));
        let job = queue.take().unwrap();
        meanwhile(&mut queue);
        queue.finish(
            &job,
            vec![Hint {
                note: Note::default().into(),
                probability: 0.9,
                event: None,
            }],
        );
        queue.collect(1).len()
    }

    #[test]
    fn a_late_verdict_lapses_with_its_topic_or_after_three_calls() {
        let calls = |count: usize| {
            move |queue: &mut Queue| {
                for _ in 0..count {
                    queue.collect(1);
                    queue.submit(call(1, "next"));
                }
            }
        };
        assert_eq!(late_hints(calls(2)), 1);
        assert_eq!(late_hints(calls(3)), 0);
        assert_eq!(
            late_hints(|queue| (0..12).for_each(|n| queue.submit(call(1, &n.to_string())))),
            1
        );
        assert_eq!(late_hints(|queue| queue.submit(prompt(1))), 0);
        assert_eq!(late_hints(|queue| queue.submit(prompt(2))), 1);
        assert_eq!(late_hints(|queue| queue.reset(1)), 0);
    }

    #[test]
    fn prompts_go_first_and_a_busy_conversation_starves_no_other() {
        let mut queue = Queue::default();
        (0..100).for_each(|n| queue.submit(call(1, &n.to_string())));
        queue.submit(call(2, "a"));
        queue.submit(prompt(3));
        let order: Vec<u64> = std::iter::from_fn(|| queue.take())
            .map(|job| job.conversation)
            .collect();
        assert_eq!(order[0], 3);
        assert!(order[1..3].contains(&2));
        assert_eq!(order.len(), MOST_MERGED_MOMENTS + 2);
    }
}
