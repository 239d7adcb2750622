//! What the agents that load one of the plugins in `assets/plugins` have in common.
//!
//! A plugin sends a tool call under the names that other agents use too: `tool_name`, `tool_input`
//! and `tool_use_id`. A reply has one text, as `context`, `refusal` or `continuation`.

use oncue_base::text::without_elements;
use serde_json::json;

use crate::reply::{ReplyFormat, ReplyLimit, SizeUnit};

pub const REPLY_FORMAT: ReplyFormat = ReplyFormat {
    context: |_, text| json!({ "context": text }),
    context_pointer: "/context",
    refusal: |_, text| json!({ "refusal": text }),
    continuation: |text| json!({ "continuation": text }),
    shown_field: "shown",
};

/// These agents have no known limit, so this one only keeps replies to a modest size.
pub const REPLY_LIMIT: ReplyLimit = ReplyLimit {
    max_size: 10_000,
    unit: SizeUnit::Utf16,
};

/// A plugin puts the text that it adds to a tool's output into this element.
const HINTS_ELEMENT: &str = "oncue_notes";

/// Returns a recorded output as the tool gave it.
pub fn without_hints(output: &str) -> String {
    without_elements(output, &[HINTS_ELEMENT]).trim().to_owned()
}
