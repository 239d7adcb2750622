//! The pipeline's rules, with verdicts from a list instead of from the models.

use anyhow::anyhow;
use oncue_conversation::action::Action;
use oncue_conversation::event::ConversationId;
use oncue_conversation::journal::{EventId, EventRecord, EventReference};
use oncue_conversation::outcome::Outcome;
use oncue_notes::eligibility::Corrections;
use oncue_notes::note::Note;
use oncue_notes::store::import::parse_jsonl;
use oncue_router::GuardQuery;
use serde_json::{Value, json};

use super::*;
use crate::explain::{Stage, explain_note};
use crate::simulation::ScratchHome;

pub struct Conversation {
    home: ScratchHome,
    agent: Agent,
    settings: Settings,
    state: ConversationState,
    pub registration: &'static str,
    /// The ids of the notes whose conditions hold, or None if the models fail.
    pub holding: Option<Vec<&'static str>>,
}

struct Listed(Option<Vec<Note>>);

impl VerdictSource for Listed {
    fn broken_guards(&mut self, _: ConversationId, _: GuardQuery) -> Result<Verdicts> {
        let mut verdicts = self.verdicts(VerdictRequest::default())?;
        verdicts.hints.retain(|hint| hint.note.is_judged_guard());
        Ok(verdicts)
    }

    fn verdicts(&mut self, _: VerdictRequest) -> Result<Verdicts> {
        let notes = self
            .0
            .clone()
            .ok_or_else(|| anyhow!("there are no models"))?;
        let hints = notes.into_iter().map(|note| Hint {
            note: note.into(),
            probability: 0.9,
            event: None,
        });
        Ok(Verdicts {
            hints: hints.collect(),
            is_late: false,
            is_settled: true,
        })
    }
}

impl Conversation {
    pub fn with_notes(notes: &[Value]) -> Self {
        let jsonl: String = notes.iter().map(|note| format!("{note}\n")).collect();
        let paths = Paths {
            home: "/absent".into(),
            models: "/absent".into(),
        };
        Self {
            home: ScratchHome::new(&paths, parse_jsonl(&jsonl, "the test").notes, &[]).unwrap(),
            agent: Agent::with_id(&"claude".into()).unwrap(),
            settings: Settings {
                opening: false,
                ..Settings::default()
            },
            state: ConversationState::default(),
            registration: "",
            holding: Some(Vec::new()),
        }
    }

    fn note(&self, id: &str) -> Note {
        Store::new(&self.home.paths).get(id).unwrap()
    }

    fn send(&mut self, kind: EventKind) -> Decision {
        self.send_event(&event(kind))
    }

    pub fn send_event(&mut self, event: &Event) -> Decision {
        let paths = &self.home.paths;
        let triggers = TriggerCache::load(paths, None);
        let context = Context {
            paths,
            settings: &self.settings,
            triggers: &triggers,
            agent: Some(self.agent),
            registration: self.registration,
        };
        let holding = self
            .holding
            .as_ref()
            .map(|ids| ids.iter().map(|id| self.note(id)).collect());
        let decision = decide(&context, event, &self.state, &mut Listed(holding));
        for change in &decision.changes {
            self.state.apply(change);
        }
        decision
    }
}

pub fn event(kind: EventKind) -> Event {
    Event::new(kind, "/absent/shop".into())
}

fn prompt(words: &str) -> EventKind {
    EventKind::Prompt(words.to_owned())
}

pub fn command(script: &str) -> EventKind {
    EventKind::Call(Action::Run {
        script: script.to_owned(),
        purpose: String::new(),
    })
}

fn keyword_note(id: &str, content: &str) -> Value {
    json!({ "id": id, "content": content, "keywords": ["kiln"] })
}

fn given(decision: &Decision) -> Vec<&str> {
    decision
        .given()
        .map(|given| given.note.id.as_str())
        .collect()
}

#[test]
fn always_on_notes_go_first_then_triggers_by_priority_then_verdicts() {
    let mut conversation = Conversation::with_notes(&[
        json!({ "id": "judged", "content": "a", "when": "firing pots" }),
        keyword_note("plain", "b"),
        json!({ "id": "urgent", "content": "c", "keywords": ["kiln"], "priority": "high" }),
        json!({ "id": "standing", "content": "d", "always": true }),
    ]);
    conversation.holding = Some(vec!["judged"]);
    assert_eq!(
        given(&conversation.send(prompt("heat the kiln"))),
        ["standing", "urgent", "plain", "judged"]
    );
}

#[test]
fn a_note_goes_out_once_between_compactions() {
    let mut conversation = Conversation::with_notes(&[keyword_note("a", "text")]);
    assert_eq!(given(&conversation.send(prompt("kiln"))), ["a"]);

    let repeat = conversation.send(prompt("kiln"));
    assert_eq!(repeat.obstacle("a"), Some(Obstacle::AlreadyHeld));
    assert!(repeat.reply.is_none());
    assert_eq!(repeat.changes, []);

    conversation.send(EventKind::Compacted);
    assert_eq!(given(&conversation.send(prompt("kiln"))), ["a"]);
}

#[test]
fn a_conversation_from_elsewhere_gets_the_notes_of_the_project_that_it_is_moved_to() {
    let note =
        |id, project| json!({ "id": id, "content": id, "paths": ["db/*"], "project": project });
    let mut conversation =
        Conversation::with_notes(&[note("here", "/absent/mine"), note("there", "/absent/shop")]);
    let read = Action::Read {
        path: "/absent/shop/db/schema.sql".into(),
    };
    let mut playback = oncue_agents::Playback {
        agent: conversation.agent,
        events: vec![(0, event(EventKind::Call(read)))],
        numbered_events: 1,
        unrouted_results: Vec::new(),
    };

    playback.move_to(&Location::of("/absent/mine".as_ref()));
    assert_eq!(
        given(&conversation.send_event(&playback.events[0].1)),
        ["here"]
    );
}

#[test]
fn exact_hints_go_out_when_the_models_fail() {
    let mut conversation = Conversation::with_notes(&[keyword_note("a", "text")]);
    conversation.holding = None;
    let decision = conversation.send(prompt("kiln"));
    assert_eq!(given(&decision), ["a"]);
    assert_eq!(decision.error.unwrap().to_string(), "there are no models");
}

#[test]
fn each_note_that_is_left_out_has_its_reason() {
    let mut conversation = Conversation::with_notes(&[
        json!({ "id": "expired", "content": "a", "keywords": ["kiln"], "expires": "2020-01-01" }),
        keyword_note("long", &"b".repeat(500)),
        json!({ "id": "first", "content": "c", "when": "firing pots" }),
        json!({ "id": "second", "content": "d", "when": "firing pots" }),
        json!({ "id": "foreign", "content": "e", "when": "firing", "project": "/absent/other" }),
    ]);
    conversation.holding = Some(vec!["foreign", "first", "second"]);
    conversation.settings.budget = 300;
    conversation.settings.max_hints = 1;

    let decision = conversation.send(prompt("kiln"));
    assert_eq!(given(&decision), ["first"]);
    assert_eq!(
        decision.obstacle("expired"),
        Some(Obstacle::NotInForce(Exclusion::Expired))
    );
    assert_eq!(decision.obstacle("long"), Some(Obstacle::OverBudget));
    assert_eq!(decision.obstacle("second"), Some(Obstacle::TooManyHints));
    assert_eq!(
        decision.obstacle("foreign"),
        Some(Obstacle::NotInForce(Exclusion::OtherProject))
    );
}

#[test]
fn a_guard_refuses_once_and_is_then_armed_anew() {
    let guard =
        json!({ "id": "guard", "content": "Ask first", "commands": ["git push"], "guard": true });
    let mut conversation = Conversation::with_notes(&[guard]);
    conversation.settings.budget = 0;
    let replies = [(); 3].map(|()| {
        conversation
            .send(command("git push"))
            .reply
            .map(|reply| reply.kind)
    });
    assert_eq!(
        replies,
        [Some(ReplyKind::Refusal), None, Some(ReplyKind::Refusal)]
    );
}

#[test]
fn refusals_spend_none_of_the_budget() {
    let guard = json!({ "content": "Ask first", "commands": ["git push"], "guard": true });
    let mut conversation = Conversation::with_notes(&[guard]);
    let reply = conversation.send(command("git push")).reply.unwrap();
    assert_eq!(reply.kind, ReplyKind::Refusal);
    assert_eq!(conversation.state.spent, 0);
}

#[test]
fn the_user_is_told_once_that_the_budget_is_spent() {
    let mut conversation = Conversation::with_notes(&[keyword_note("a", "text")]);
    conversation.settings.budget = 0;
    conversation.settings.show_hints = false;

    let reply = conversation.send(prompt("kiln")).reply.unwrap();
    let printed = reply.for_agent(conversation.agent, &event(prompt("kiln")));
    assert!(printed.starts_with(r#"{"systemMessage":"oncue: this conversation's budget"#));
    assert!(conversation.send(prompt("kiln")).reply.is_none());
}

#[test]
fn a_reply_is_cut_between_notes_in_each_agents_own_unit() {
    let texts = [
        "🙂".repeat(3000),
        "b".repeat(6000),
        "c".repeat(50_000),
        "short".to_owned(),
    ];
    let notes: Vec<Value> = (0..4)
        .map(|n| {
            let (id, priority) = (format!("n{n}"), -(n as i8));
            json!({ "id": id, "content": texts[n], "always": true, "priority": priority })
        })
        .collect();
    // Claude Code counts UTF-16 units, and Codex bytes, in which the first note is too long to
    // show.
    for (agent, whole, expected) in [
        ("claude", 0, &["n0", "n2", "n3"][..]),
        ("codex", 1, &["n0", "n1", "n2", "n3"]),
    ] {
        let mut conversation = Conversation::with_notes(&notes);
        conversation.agent = Agent::with_id(&agent.into()).unwrap();
        let decision = conversation.send(EventKind::Started);
        assert_eq!(given(&decision), expected);

        let text = decision.reply.unwrap().text;
        let limit = conversation.agent.reply_limit();
        assert!(limit.size_of(&text) <= limit.max_size);
        assert!(text.contains(&texts[whole]));
        assert!(text.contains("too long to show"));
    }
}

#[test]
fn why_gives_the_recorded_reason_and_not_a_guess() {
    let conversation = Conversation::with_notes(&[keyword_note("a", "text")]);
    let explained = |outcomes: Vec<(String, Outcome)>| {
        let event = EventReference::new(EventId::random(), "claude".into(), &event(prompt("kiln")));
        let records = [EventRecord {
            event,
            scores: None,
            threshold: None,
            outcomes,
        }];
        let explanation = explain_note(
            &conversation.home.paths,
            &conversation.note("a"),
            &Corrections::default(),
            &records,
            false,
            || None,
        );
        (explanation.stage, explanation.reason)
    };
    assert_eq!(
        explained(vec![("a".into(), Outcome::Withheld(Obstacle::OverBudget))]),
        (
            Stage::Delivery,
            "it was due, but the conversation's `budget` was spent".to_owned()
        )
    );
    assert_eq!(
        explained(Vec::new()),
        (
            Stage::Trigger,
            "no trigger matched this event: keywords kiln".to_owned()
        )
    );
}

#[test]
fn only_at_end_notes_prolong_a_turn_and_only_once() {
    let at_end = |id: &str| json!({ "id": id, "content": id, "when": "finishing", "at_end": true });
    let mut conversation = Conversation::with_notes(&[
        at_end("first"),
        at_end("second"),
        json!({ "id": "plain", "content": "a", "when": "firing pots" }),
        json!({ "id": "standing", "content": "b", "always": true }),
    ]);
    let turn_end = || EventKind::TurnEnd("It is done.".to_owned());

    conversation.holding = Some(vec!["plain"]);
    assert!(conversation.send(turn_end()).reply.is_none());

    conversation.holding = Some(vec!["first", "plain"]);
    let prolonged = conversation.send(turn_end());
    assert_eq!(given(&prolonged), ["first"]);
    assert_eq!(prolonged.reply.unwrap().kind, ReplyKind::Continuation);

    conversation.holding = Some(vec!["second"]);
    assert!(conversation.send(turn_end()).reply.is_none());

    let next_turn = conversation.send(prompt("go on"));
    assert_eq!(next_turn.obstacle("second"), Some(Obstacle::WrongEvent));
    assert_eq!(given(&conversation.send(turn_end())), ["second"]);
}
