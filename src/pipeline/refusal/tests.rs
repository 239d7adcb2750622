//! Which attempts a guard refuses, however often the hook is registered.

use serde_json::json;

use super::*;
use crate::tests::{Conversation, command, event};

fn guarded() -> Conversation {
    Conversation::with_notes(&[json!({
        "content": "Ask first", "guard": true, "commands": ["git push"], "paths": [".env"],
    })])
}

fn is_refused(conversation: &mut Conversation, event: &Event) -> bool {
    let reply = conversation.send_event(event).reply;
    reply.is_some_and(|reply| reply.kind == ReplyKind::Refusal)
}

/// Returns whether any of the registrations refuses each attempt, which has the given id.
fn refusals(registrations: &[&'static str], ids: [&str; 4], stops_at_refusal: bool) -> [bool; 4] {
    let mut conversation = guarded();
    ids.map(|id| {
        let mut attempt = event(command("git push"));
        attempt.attempt_id = id.to_owned();

        let mut has_refused = false;
        for registration in registrations {
            conversation.registration = registration;
            has_refused |= is_refused(&mut conversation, &attempt);
            if has_refused && stops_at_refusal {
                break;
            }
        }
        has_refused
    })
}

const EVERY_OTHER: [bool; 4] = [true, false, true, false];

#[test]
fn with_ids_any_registrations_refuse_every_other_attempt() {
    for registrations in [&["a"][..], &["a", "b"], &["a", "a"], &["a", "b", "a", "a"]] {
        for stops_at_refusal in [false, true] {
            let found = refusals(registrations, ["1", "2", "3", "4"], stops_at_refusal);
            assert_eq!(found, EVERY_OTHER, "{registrations:?}, {stops_at_refusal}");
        }
    }
}

#[test]
fn with_no_id_or_a_reused_one_each_registration_counts_for_itself() {
    for registrations in [&["a"][..], &["a", "b"]] {
        for id in ["", "call_0"] {
            let found = refusals(registrations, [id; 4], false);
            assert_eq!(found, EVERY_OTHER, "{registrations:?}, {id:?}");
        }
    }
}

#[test]
fn a_refusal_lets_only_the_same_call_through() {
    let edit = |new: &str| {
        event(EventKind::Call(Action::Edit {
            path: ".env".into(),
            old: "A=1".into(),
            new: new.into(),
        }))
    };
    let run = |script| event(command(script));
    let elsewhere = Event::new(command("git push"), "/absent/blog".into());

    for (first, second) in [
        (edit("A=2"), edit("A=3")),
        (run("cat .env"), run("rm .env")),
        (run("git push a"), run("git push a && git push b")),
        (run("cd a && git push"), run("cd b && git push")),
        (run("git push"), elsewhere),
    ] {
        let mut conversation = guarded();
        let found = [&first, &second, &first].map(|call| is_refused(&mut conversation, call));
        assert_eq!(found, [true, true, false], "{:?}", second.kind);
    }
}

#[test]
fn a_retry_may_describe_its_command_in_other_words() {
    let mut conversation = guarded();
    let found = ["Push", "Push, as the user asked"].map(|purpose| {
        let action = Action::Run {
            script: "git push".into(),
            purpose: purpose.into(),
        };
        is_refused(&mut conversation, &event(EventKind::Call(action)))
    });
    assert_eq!(found, [true, false]);
}

#[test]
fn a_guard_whose_reason_did_not_fit_refuses_the_retry() {
    let guard =
        |letter: &str| json!({ "content": letter.repeat(6000), "guard": true, "commands": ["ls"] });
    let mut conversation = Conversation::with_notes(&[guard("a"), guard("b")]);

    let found = [(); 3].map(|()| is_refused(&mut conversation, &event(command("ls"))));
    assert_eq!(found, [true, true, false]);
}

#[test]
fn a_refusal_that_becomes_a_warning_keeps_its_note_and_asks_for_no_retry() {
    let call = event(command("git push"));
    let refusal = guarded().send_event(&call).reply.unwrap();

    let warning = as_warning(&refusal, &call);
    assert_eq!(warning.kind, ReplyKind::Context);
    assert!(warning.text.ends_with("Ask first"), "{}", warning.text);
}
