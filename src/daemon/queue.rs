//! Each conversation's moments that wait to be judged, and its verdicts that wait to be collected.
//!
//! A job is taken twice if the small judge is unsure. Between the two its verdicts are provisional,
//! and a hook gets them only if the large judge is late.

use std::collections::{HashMap, HashSet, VecDeque};

use oncue_conversation::event::ConversationId;
use oncue_conversation::journal::EventId;
use oncue_notes::note::TextKey;
use oncue_pipeline::{Hint, Step, VerdictRequest};
use oncue_router::{Query, Rejections, Routing};

/// Moments and verdicts lapse after so many more rounds of tool calls. Parallel calls are one
/// round.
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
    verdicts: Vec<Verdict>,
    /// The keys of the texts that the conversation held at its last request.
    held: HashSet<TextKey>,
    rejections: Rejections,
    topic: u64,
    round: u64,
    /// A hook has collected since the last call, so the next call is not parallel to it.
    is_round_over: bool,
    /// Whether the last request was for the end of a turn.
    is_at_turn_end: bool,
    /// The judge that is reading one of its moments.
    being_judged_by: Option<Stage>,
    /// By the queue's clock.
    last_job: u64,
    last_request: u64,
}

struct Verdict {
    hint: Hint,
    /// The round of its event.
    round: u64,
    /// For a provisional verdict, the number of the job that will replace it.
    replaced_by: Option<u64>,
    is_collected: bool,
}

/// The small judge's work always goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    SmallJudge,
    LargeJudge,
}

/// One moment to route.
pub struct Job {
    pub conversation: ConversationId,
    pub event: Option<EventId>,
    pub query: Query,
    /// The small judge's routing, for as long as it waits for the large judge.
    pub unsure: Option<Routing>,
    number: u64,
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
        conversation.drop_turn_end();
        conversation.is_at_turn_end = request
            .query
            .as_ref()
            .is_some_and(|query| query.moment.is_turn_end());

        let Some(query) = request.query else { return };
        // A hook that is registered twice sends each moment twice.
        if conversation
            .pending
            .iter()
            .any(|job| job.query.moment == query.moment)
        {
            return;
        }
        while conversation.pending.len() >= MOST_PENDING {
            conversation.drop_oldest_job();
        }
        conversation.pending.push_back(Job {
            conversation: request.conversation,
            event,
            query,
            unsure: None,
            number: self.clock,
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

    /// Whether a moment waits for the small judge, for which the large one must then make way.
    pub fn has_urgent_work(&self) -> bool {
        self.conversations
            .values()
            .any(Conversation::needs_small_judge)
    }

    /// The next job. Within a stage prompts go first, and otherwise conversations take turns.
    pub fn take(&mut self) -> Option<Job> {
        let waiting = self.conversations.iter().flat_map(|(id, conversation)| {
            conversation.pending.iter().enumerate().map(|(index, job)| {
                let rank = (
                    job.stage(),
                    !job.query.moment.is_prompt(),
                    conversation.last_job,
                );
                (rank, *id, index)
            })
        });
        let (_, id, index) = waiting.min_by_key(|(rank, ..)| *rank)?;
        let conversation = self.conversations.get_mut(&id)?;
        let mut job = conversation.pending.remove(index)?;
        self.clock += 1;
        conversation.last_job = self.clock;
        conversation.being_judged_by = Some(job.stage());

        job.query.rejections.clone_from(&conversation.rejections);
        // A note that waits to be collected needs no second verdict.
        job.query.held.clone_from(&conversation.held);
        job.query.held.extend(
            conversation
                .final_verdicts()
                .map(|verdict| verdict.hint.note.key()),
        );
        Some(job)
    }

    /// Keeps the job's rejections, and its hints in place of its earlier ones. A job that is still
    /// unsure waits again.
    pub fn finish(&mut self, job: Job, hints: Vec<Hint>) {
        let Some(conversation) = self.conversations.get_mut(&job.conversation) else {
            return;
        };
        conversation.being_judged_by = None;
        conversation.rejections.clone_from(&job.query.rejections);
        conversation
            .verdicts
            .retain(|verdict| verdict.replaced_by != Some(job.number));

        let has_turn_moved_on =
            job.query.moment.is_turn_end() && job.number < conversation.last_request;
        if conversation.topic != job.topic
            || has_lapsed(job.round, conversation.round)
            || has_turn_moved_on
        {
            return;
        }
        conversation
            .verdicts
            .extend(hints.into_iter().map(|hint| Verdict {
                hint,
                round: job.round,
                replaced_by: job.unsure.as_ref().map(|_| job.number),
                is_collected: false,
            }));
        if job.unsure.is_some() {
            conversation.pending.push_front(job);
        }
    }

    /// Keeps verdicts that come from no job, for a hook to collect.
    pub fn add_hints(&mut self, id: ConversationId, hints: Vec<Hint>) {
        for hint in hints {
            let conversation = self.conversations.entry(id).or_default();
            conversation.verdicts.push(Verdict {
                hint,
                round: conversation.round,
                replaced_by: None,
                is_collected: false,
            });
        }
    }

    /// Whether all of the conversation's moments have been judged.
    pub fn is_settled(&self, id: ConversationId) -> bool {
        self.conversations
            .get(&id)
            .is_none_or(|one| one.pending.is_empty() && one.being_judged_by.is_none())
    }

    /// Whether a hook should stop waiting. A final verdict never waits for the large judge.
    pub fn is_ready(&self, id: ConversationId) -> bool {
        let has_final_verdict = |conversation: &Conversation| {
            let is_judged = !conversation.needs_small_judge()
                && conversation.being_judged_by != Some(Stage::SmallJudge);
            // At the end of a turn, a verdict that is left from an earlier event cannot go out.
            let can_go_out = |Verdict { hint, .. }: &Verdict| {
                hint.note.at_end == conversation.is_at_turn_end
                    && !conversation.held.contains(&hint.note.key())
            };
            is_judged && conversation.final_verdicts().any(can_go_out)
        };
        self.is_settled(id) || self.conversations.get(&id).is_some_and(has_final_verdict)
    }

    /// The verdicts so far, by priority and then likeliest first. A hook that has waited in vain
    /// gets the provisional ones too.
    ///
    /// They stay until a request shows that the conversation holds them, so a hook that dies loses
    /// none.
    pub fn collect(&mut self, id: ConversationId) -> Vec<Hint> {
        let takes_provisional = !self.is_ready(id);
        let Some(conversation) = self.conversations.get_mut(&id) else {
            return Vec::new();
        };
        conversation.is_round_over = true;
        let mut hints = Vec::new();
        for verdict in &mut conversation.verdicts {
            if takes_provisional || verdict.replaced_by.is_none() {
                verdict.is_collected = true;
                hints.push(verdict.hint.clone());
            }
        }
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
                .retain(|verdict| verdict.hint.note.id != note_id);
            for routing in conversation
                .pending
                .iter_mut()
                .flat_map(|job| &mut job.unsure)
            {
                routing.withdraw(note_id);
            }
        }
    }
}

impl Conversation {
    fn needs_small_judge(&self) -> bool {
        self.pending
            .iter()
            .any(|job| job.stage() == Stage::SmallJudge)
    }

    fn final_verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts
            .iter()
            .filter(|verdict| verdict.replaced_by.is_none())
    }

    /// The small judge's verdicts stand, if the job was waiting for the large one.
    fn drop_oldest_job(&mut self) {
        let number = self.pending.pop_front().map(|job| job.number);
        for verdict in &mut self.verdicts {
            if verdict.replaced_by == number {
                verdict.replaced_by = None;
            }
        }
    }

    /// What was judged at the end of a turn is of no use at any later event.
    fn drop_turn_end(&mut self) {
        self.pending.retain(|job| !job.query.moment.is_turn_end());
        self.verdicts.retain(|verdict| !verdict.hint.note.at_end);
    }

    /// Drops what has lapsed, and the verdicts that have been delivered.
    fn drop_stale(&mut self) {
        self.pending
            .retain(|job| !has_lapsed(job.round, self.round));
        self.verdicts.retain(|verdict| {
            // A hook must hear that a note which repeats still applies.
            let note = &verdict.hint.note;
            let is_news =
                !self.held.contains(&note.key()) || (note.repeat && !verdict.is_collected);
            is_news && !has_lapsed(verdict.round, self.round)
        });
    }
}

impl Job {
    fn stage(&self) -> Stage {
        match self.unsure {
            None => Stage::SmallJudge,
            Some(_) => Stage::LargeJudge,
        }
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
    use oncue_conversation::outcome::Fate;
    use oncue_notes::note::Note;
    use oncue_router::Candidate;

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

    fn hint(text: &str) -> Hint {
        let note = Note {
            content: text.into(),
            ..Note::default()
        };
        Hint {
            note: note.into(),
            probability: 0.9,
            event: None,
        }
    }

    fn collected(queue: &mut Queue) -> Vec<String> {
        let hints = queue.collect(id("a"));
        hints.iter().map(|hint| hint.note.content.clone()).collect()
    }

    /// Ends the next job as the small judge does when it is unsure of this hint.
    fn finish_unsure(queue: &mut Queue, text: &str) {
        let job = Job {
            unsure: Some(Routing::default()),
            ..queue.take().unwrap()
        };
        queue.finish(job, vec![hint(text)]);
    }

    /// Whether a slow verdict in the session "a" still arrives after `meanwhile`.
    fn arrives_after(meanwhile: impl FnOnce(&mut Queue)) -> bool {
        let mut queue = Queue::default();
        parallel_calls(&mut queue, "a", 1);
        let job = queue.take().unwrap();
        meanwhile(&mut queue);
        queue.finish(job, vec![hint("a")]);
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
    fn the_small_judges_guess_stands_in_until_the_large_judge_has_decided() {
        let mut queue = Queue::default();
        prompt(&mut queue, "a");
        finish_unsure(&mut queue, "guess");
        assert!(!queue.is_ready(id("a")));
        assert_eq!(collected(&mut queue), ["guess"]);

        let job = Job {
            unsure: None,
            ..queue.take().unwrap()
        };
        queue.finish(job, vec![hint("verdict")]);
        assert!(queue.is_settled(id("a")));
        assert_eq!(collected(&mut queue), ["verdict"]);
    }

    #[test]
    fn a_sure_hint_does_not_wait_for_the_large_judge_on_a_parallel_call() {
        let mut queue = Queue::default();
        parallel_calls(&mut queue, "a", 2);
        finish_unsure(&mut queue, "guess");
        let job = queue.take().unwrap();
        assert!(job.unsure.is_none(), "the small judge's work goes first");
        queue.finish(job, vec![hint("sure")]);

        assert!(queue.is_ready(id("a")) && !queue.is_settled(id("a")));
        assert_eq!(collected(&mut queue), ["sure"]);
    }

    #[test]
    fn a_late_verdict_on_the_end_of_a_turn_is_dropped() {
        let mut queue = Queue::default();
        submit(
            &mut queue,
            "a",
            Step::Other,
            EventKind::TurnEnd("Done.".into()),
        );
        let job = queue.take().unwrap();
        submit(
            &mut queue,
            "a",
            Step::Other,
            EventKind::Prompt("thanks".into()),
        );
        queue.finish(job, vec![hint("run the tests")]);
        assert!(collected(&mut queue).is_empty());
    }

    #[test]
    fn a_leftover_verdict_does_not_cut_short_the_wait_at_the_end_of_a_turn() {
        let mut queue = Queue::default();
        parallel_calls(&mut queue, "a", 1);
        let job = queue.take().unwrap();
        queue.finish(job, vec![hint("leftover")]);

        submit(
            &mut queue,
            "a",
            Step::Other,
            EventKind::TurnEnd("Done.".into()),
        );
        finish_unsure(&mut queue, "guess");
        assert!(!queue.is_ready(id("a")));
    }

    #[test]
    fn a_guess_becomes_final_when_its_job_is_pushed_out() {
        let mut queue = Queue::default();
        prompt(&mut queue, "a");
        finish_unsure(&mut queue, "guess");
        parallel_calls(&mut queue, "a", MOST_PENDING);
        while let Some(job) = queue.take() {
            queue.finish(job, Vec::new());
        }
        assert_eq!(collected(&mut queue), ["guess"]);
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

    #[test]
    fn a_jobs_rejections_reach_the_later_jobs_of_its_conversation_alone() {
        let mut queue = Queue::default();
        parallel_calls(&mut queue, "a", 2);
        let mut rejected = Candidate::default();
        rejected.fate = Fate::Rejected;

        let mut first = queue.take().unwrap();
        first.query.rejections.record(&[rejected]);
        let rejections = first.query.rejections.clone();
        queue.finish(first, Vec::new());
        assert_eq!(queue.take().unwrap().query.rejections, rejections);

        parallel_calls(&mut queue, "b", 1);
        let other = queue.take().unwrap();
        assert_ne!(other.query.rejections, rejections);
    }
}
