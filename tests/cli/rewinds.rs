//! A hint that a rewind removed can come again, and no other does.

use serde_json::{Value, json};

use crate::support::*;

/// A conversation with Claude Code, whose transcript the test writes.
struct Conversation {
    home: Home,
    records: Vec<Value>,
}

impl Conversation {
    /// It has had two turns, and each prompt brought a hint. The first ended with `first`.
    fn of_two_turns() -> Self {
        let home = Home::new();
        home.run("write 'Prices are in cents' --keywords price");
        home.run("write 'Migrations must be reversible' --keywords migration");

        let mut conversation = Self {
            home,
            records: Vec::new(),
        };
        conversation.turn("what is the price?", "first");
        conversation.turn("write a migration", "second");
        conversation
    }

    fn turn(&mut self, words: &str, last_id: &str) {
        let context = self.context(prompt("s", words));
        let hint = json!({ "type": "hook_additional_context", "content": [context] });

        self.add(user_record(words));
        self.add(json!({ "type": "attachment", "attachment": hint }));
        self.add(json!({ "type": "assistant", "uuid": last_id }));
    }

    /// Takes the second turn back, and records the prompt that the user sends in its place.
    fn rewind(&mut self, words: &str) {
        self.add(with(user_record(words), json!({ "parentUuid": "first" })));
    }

    fn add(&mut self, record: Value) {
        let parent = self.records.last().map(|last| &last["uuid"]);
        let link = json!({ "uuid": format!("id{}", self.records.len()), "parentUuid": parent });
        self.records.push(with(link, record));
    }

    fn context(&self, event: Value) -> String {
        let transcript = self.home.file("s.jsonl", jsonl(self.records.clone()));
        self.home.context(&with_transcript(event, &transcript))
    }
}

#[test]
fn only_the_hint_that_a_rewind_removed_comes_again() {
    let mut conversation = Conversation::of_two_turns();
    conversation.rewind("list the tables");

    let context = conversation.context(prompt("s", "a migration for the price"));
    assert_contains(&context, "reversible");
    assert_lacks(&context, "cents");
}

#[test]
fn it_comes_again_once_though_the_transcript_lags() {
    let mut conversation = Conversation::of_two_turns();
    conversation.rewind("list the tables");

    conversation.context(prompt("s", "a migration"));
    assert_eq!(conversation.context(prompt("s", "a migration")), "");
}

#[test]
fn the_prompt_that_came_before_the_rewind_showed_gets_its_hint_with_the_first_call() {
    let mut conversation = Conversation::of_two_turns();
    conversation.rewind("write a shorter migration");
    assert_contains(conversation.context(bash("s", "ls")), "reversible");
}

#[test]
fn a_hint_that_the_transcript_merely_lacks_does_not_come_again() {
    let mut conversation = Conversation::of_two_turns();
    conversation.records.clear();
    assert_eq!(conversation.context(prompt("s", "a migration")), "");
}

#[test]
fn a_fork_does_not_inherit_what_its_parent_had_rewound() {
    let mut conversation = Conversation::of_two_turns();
    conversation.rewind("list the tables");
    conversation.context(start("fork", "resume"));

    let context = conversation.context(prompt("fork", "a migration for the price"));
    assert_contains(&context, "reversible");
    assert_lacks(&context, "cents");
}

#[test]
fn gemini_gets_the_opening_again_after_a_rewind_to_the_first_prompt() {
    let home = Home::new();
    home.run("write 'Write Vec<u8>, not bytes' --always");
    let transcript = home.file("chat.jsonl", "");
    let prompt = event("s", "BeforeAgent", json!({ "prompt": "hello" }));
    let prompt = with_transcript(prompt, &transcript);

    home.reply("gemini", &start("s", "clear"));
    let context = home.context_for("gemini", &prompt);
    let text = context.replace('<', "&lt;").replace('>', "&gt;");
    let records = [
        json!({ "id": "0", "type": "user", "content": "<session_context></session_context>" }),
        json!({ "id": "1", "type": "user", "content": [{ "text": text }] }),
        json!({ "$rewindTo": "1" }),
    ];
    home.file("chat.jsonl", jsonl(records));

    assert_eq!(home.context_for("gemini", &prompt), context);
}
