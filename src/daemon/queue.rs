//! Each conversation's moments that wait to be judged, and its verdicts that wait to be collected.

use std::collections::{HashMap, HashSet, VecDeque};

use oncue_conversation::event::ConversationId;
use oncue_conversation::journal::EventId;
use oncue_notes::note::TextKey;
use oncue_pipeline::{Hint, Step, VerdictRequest};
use oncue_router::Query;

/// Moments and verdicts lapse after so many more rounds of tool calls. Parallel calls are one round.
const LAPSE_ROUNDS: u64 = 3;
/// A further moment of one conversation pushes out its oldest.
const MOST_PENDING: usize = 16;
const MOST_CONVERSATIONS: usize = 512;

#[derive(Default)]
pub struct Queue {
    conversations: HashMap<ConversationId, Conversation>,
    /// Counts requests and jobs, to tell which came first.
    clock: u64,
}

#[derive(Default)]
struct Conversation {
    pending: VecDeque<Job>,
    /// Each verdict, with the round of its event.
    verdicts: Vec<(Hint, u64)>,
    /// The keys of the texts that the conversation held at its last request.
    held: HashSet<TextKey>,
    topic: u64,
    round: u64,
    /// A hook has collected since the last call, so the next call is not parallel to it.
    is_round_over: bool,
    is_being_judged: bool,
    /// By the queue's clock.
    last_job: u64,
    last_request: u64,
}

/// One moment to route.
pub struct Job {
    pub conversation: ConversationId,
    pub event: Option<EventId>,
    pub query: Query,
    topic: u64,
    round: u64,
}

impl Queue {
    pub fn submit(&mut self, request: VerdictRequest, event: Option<EventId>) {
        self.make_room();
        if request.step == Step::NewTopic {
            self.reset(request.conversation);
        }
        self.clock += 1;
        let conversation = self.conversations.entry(request.conversation).or_default();
        conversation.last_request = self.clock;
        conversation.held = request.held;
        if request.step == Step::Call && std::mem::take(&mut conversation.is_round_over) {
            conversation.round += 1;
        }
        conversation.drop_stale();

        let Some(query) = request.query else { return };
        // A hook that is registered twice sends each moment twice.
        if conversation
            .pending
            .iter()
            .any(|job| job.query.moment == query.moment)
        {
            return;
        }
        if conversation.pending.len() == MOST_PENDING {
            conversation.pending.pop_front();
        }
        conversation.pending.push_back(Job {
            conversation: request.conversation,
            event,
            query,
            topic: conversation.topic,
            round: conversation.round,
        });
    }

    /// Forgets the conversation that has been quiet for longest, if there are too many.
    fn make_room(&mut self) {
        if self.conversations.len() >= MOST_CONVERSATIONS
            && let Some((&oldest, _)) = self
                .conversations
                .iter()
                .min_by_key(|(_, one)| one.last_request)
        {
            self.conversations.remove(&oldest);
        }
    }

    /// Starts a new topic, in which the earlier moments and verdicts no longer count.
    pub fn reset(&mut self, id: ConversationId) {
        if let Some(conversation) = self.conversations.get_mut(&id) {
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

    /// The next job. Prompts go first, and otherwise conversations take turns.
    pub fn take(&mut self) -> Option<Job> {
        let waiting = self
            .conversations
            .values_mut()
            .filter(|conversation| !conversation.pending.is_empty());
        let conversation =
            waiting.min_by_key(|one| (one.first_prompt().is_none(), one.last_job))?;
        let mut job = conversation
            .pending
            .remove(conversation.first_prompt().unwrap_or(0))?;
        self.clock += 1;
        conversation.last_job = self.clock;
        conversation.is_being_judged = true;

        // A note that waits to be collected needs no second verdict.
        job.query.held.clone_from(&conversation.held);
        job.query.held.extend(
            conversation
                .verdicts
                .iter()
                .map(|(hint, _)| hint.note.key()),
        );
        Some(job)
    }

    pub fn finish(&mut self, job: &Job, hints: Vec<Hint>) {
        let Some(conversation) = self.conversations.get_mut(&job.conversation) else {
            return;
        };
        conversation.is_being_judged = false;
        if conversation.topic == job.topic && !has_lapsed(job.round, conversation.round) {
            conversation
                .verdicts
                .extend(hints.into_iter().map(|hint| (hint, job.round)));
        }
    }

    /// Whether all of the conversation's moments have been judged.
    pub fn is_settled(&self, id: ConversationId) -> bool {
        self.conversations
            .get(&id)
            .is_none_or(|one| one.pending.is_empty() && !one.is_being_judged)
    }

    /// The verdicts so far, by priority and then likeliest first.
    ///
    /// They stay until a request shows that the conversation holds them, so a hook that dies loses none.
    pub fn collect(&mut self, id: ConversationId) -> Vec<Hint> {
        let Some(conversation) = self.conversations.get_mut(&id) else {
            return Vec::new();
        };
        conversation.is_round_over = true;
        let mut hints: Vec<Hint> = conversation
            .verdicts
            .iter()
            .map(|(hint, _)| hint.clone())
            .collect();
        let priority = |hint: &Hint| hint.note.metadata.priority;
        hints.sort_by(|a, b| {
            priority(b)
                .cmp(&priority(a))
                .then(b.probability.total_cmp(&a.probability))
        });
        hints
    }

    /// Withdraws the verdicts on a note that has changed or gone.
    pub fn withdraw(&mut self, note_id: &str) {
        for conversation in self.conversations.values_mut() {
            conversation
                .verdicts
                .retain(|(hint, _)| hint.note.id != note_id);
        }
    }
}

impl Conversation {
    fn first_prompt(&self) -> Option<usize> {
        self.pending
            .iter()
            .position(|job| job.query.moment.is_prompt())
    }

    /// Drops what has lapsed, and the verdicts that have been delivered.
    fn drop_stale(&mut self) {
        self.pending
            .retain(|job| !has_lapsed(job.round, self.round));
        self.verdicts.retain(|(hint, round)| {
            !has_lapsed(*round, self.round) && !self.held.contains(&hint.note.key())
        });
    }
}

fn has_lapsed(round: u64, present_round: u64) -> bool {
    present_round.saturating_sub(round) >= LAPSE_ROUNDS
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use oncue_conversation::action::Action;
    use oncue_conversation::event::EventKind;
    use oncue_conversation::moment::{Moment, Workplace};
    use oncue_notes::note::Note;

    use super::*;

    fn id(session: &str) -> ConversationId {
        ConversationId::new(session, "")
    }

    fn submit(queue: &mut Queue, session: &str, step: Step, kind: EventKind) {
        let workplace = Workplace {
            cwd: Path::new(""),
            project: "",
            notes_folder: None,
        };
        let query = Moment::new(&kind, &[], &workplace).map(|moment| Query {
            moment,
            ..Query::default()
        });
        queue.submit(
            VerdictRequest {
                conversation: id(session),
                step,
                query,
                held: HashSet::new(),
            },
            None,
        );
    }

    fn parallel_calls(queue: &mut Queue, session: &str, count: usize) {
        for number in 0..count {
            submit(
                queue,
                session,
                Step::Call,
                EventKind::Call(Action::Read {
                    path: number.to_string(),
                }),
            );
        }
    }

    fn rounds_of_calls(queue: &mut Queue, count: usize) {
        for _ in 0..count {
            queue.collect(id("a"));
            parallel_calls(queue, "a", 1);
        }
    }

    fn prompt(queue: &mut Queue, session: &str) {
        submit(
            queue,
            session,
            Step::NewTopic,
            EventKind::Prompt("hello".into()),
        );
    }

    /// Whether a slow verdict in the session "a" still arrives after `meanwhile`.
    fn arrives_after(meanwhile: impl FnOnce(&mut Queue)) -> bool {
        let mut queue = Queue::default();
        parallel_calls(&mut queue, "a", 1);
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
        !queue.collect(id("a")).is_empty()
    }

    #[test]
    fn a_late_verdict_lapses_with_its_topic_or_after_three_rounds() {
        assert!(arrives_after(|queue| rounds_of_calls(queue, 2)));
        assert!(!arrives_after(|queue| rounds_of_calls(queue, 3)));
        assert!(arrives_after(|queue| parallel_calls(queue, "a", 12)));
        assert!(!arrives_after(|queue| prompt(queue, "a")));
        assert!(arrives_after(|queue| prompt(queue, "b")));
        assert!(!arrives_after(|queue| queue.reset(id("a"))));
    }

    #[test]
    fn prompts_go_first_and_a_busy_conversation_starves_no_other() {
        let mut queue = Queue::default();
        parallel_calls(&mut queue, "busy", 100);
        parallel_calls(&mut queue, "quiet", 1);
        prompt(&mut queue, "prompting");

        let order: Vec<_> = std::iter::from_fn(|| queue.take())
            .map(|job| job.conversation)
            .collect();
        assert_eq!(order[0], id("prompting"));
        assert!(order[1..3].contains(&id("quiet")));
        assert_eq!(order.len(), MOST_PENDING + 2);
    }
}
