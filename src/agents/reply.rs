//! The forms and sizes of a hook's reply.

use serde_json::{Value, json};

/// The first line of a reply that has hints.
pub const HINTS_HEADING: &str = "Saved notes that apply now (from oncue):";
/// Each remark of oncue's own begins so.
const REMARK_START: &str = "(oncue) ";
/// The first line of a reply that makes the agent go on.
pub const CONTINUATION_HEADING: &str =
    "Saved notes for the end of this turn (from oncue). Act on any that you have not yet followed:";
/// The first line of a reply that refuses a call.
pub const REFUSAL_HEADING: &str = "oncue held this call back once, because of a saved note:\n";
/// A reply needs this much room around a note, for its heading and the note's label.
const ROOM_AROUND_HINT: usize = 500;

/// Past this size an agent cuts a hook's text, or moves it into a file.
#[derive(Clone, Copy, Debug)]
pub struct ReplyLimit {
    pub max_size: usize,
    pub unit: SizeUnit,
}

#[derive(Clone, Copy, Debug)]
pub enum SizeUnit {
    Bytes,
    /// The length of a JavaScript string.
    Utf16,
}

impl ReplyLimit {
    pub fn size_of(self, text: &str) -> usize {
        match self.unit {
            SizeUnit::Bytes => text.len(),
            SizeUnit::Utf16 => text.encode_utf16().count(),
        }
    }

    /// The size of the longest note that can go out whole.
    pub fn longest_hint(self) -> usize {
        self.max_size - ROOM_AROUND_HINT
    }

    pub fn holds_hint(self, text: &str) -> bool {
        self.size_of(text) <= self.longest_hint()
    }
}

pub(crate) struct ReplyFormat {
    /// Builds a reply that adds text for the model, from the event's name and that text.
    pub context: fn(&str, &str) -> Value,
    /// The JSON pointer to the text in such a reply.
    pub context_pointer: &'static str,
    /// Builds a reply that refuses a tool call, from the event's name and the reason.
    pub refusal: fn(&str, &str) -> Value,
    /// Builds a reply that makes the agent go on at the end of its turn, from the reason.
    pub continuation: fn(&str) -> Value,
    /// The field of a reply that the agent shows to the user.
    pub shown_field: &'static str,
}

impl ReplyFormat {
    /// The form that several agents share, in which all is under `hookSpecificOutput`.
    pub const HOOK_SPECIFIC_OUTPUT: Self = Self {
        context: additional_context,
        context_pointer: "/hookSpecificOutput/additionalContext",
        refusal: permission_denial,
        continuation: blocked_stop,
        shown_field: "systemMessage",
    };

    /// Adds the text for the user, and returns the line to print.
    pub fn finish(&self, mut reply: Value, shown: Option<&str>) -> String {
        if let Some(shown) = shown {
            reply[self.shown_field] = shown.into();
        }
        reply.to_string()
    }
}

fn additional_context(event_name: &str, context: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": event_name, "additionalContext": context } })
}

fn blocked_stop(reason: &str) -> Value {
    json!({ "decision": "block", "reason": reason })
}

/// Agents hand such a reply to the model as if the user had typed it.
pub(crate) fn is_continuation(prompt: &str) -> bool {
    prompt.contains(CONTINUATION_HEADING)
}

/// Returns a tool's output without the reply that an agent has appended to it.
pub(crate) fn before_reply(output: &str) -> &str {
    let mut length = 0;
    for line in output.split_inclusive('\n') {
        if line.starts_with(HINTS_HEADING) || line.starts_with(REMARK_START) {
            return output[..length].trim_end();
        }
        length += line.len();
    }
    output
}

/// Some agents report a call that a guard refused as one that failed.
pub(crate) fn is_refusal(error: &str) -> bool {
    error.starts_with(REFUSAL_HEADING)
}

fn permission_denial(event_name: &str, reason: &str) -> Value {
    json!({
        "hookSpecificOutput": {
            "hookEventName": event_name,
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }
    })
}
