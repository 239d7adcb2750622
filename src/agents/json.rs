//! JSON as agents write it.

use serde_json::Value;

/// The length of an escape such as `\ud83d`.
const ESCAPE_LENGTH: usize = 6;

/// Parses JSON, even if it has a raw control character or half of an emoji's escape.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&repair(text)))
}

/// Returns whether the JSON has more values than the limit. Each would take 72 bytes once parsed.
pub fn has_more_values(bytes: &[u8], limit: usize) -> bool {
    if bytes.len() <= limit {
        return false;
    }

    let mut values = 0;
    let mut is_quoted = false;
    let mut is_escaped = false;
    for byte in bytes {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => values += 1,
            _ => {}
        }
    }
    values > limit
}

/// Returns whether a line has this text anywhere, which is far quicker to learn than its value.
pub fn mentions(line: &[u8], text: &str) -> bool {
    memchr::memmem::find(line, text.as_bytes()).is_some()
}

/// Returns a field's text, which is empty if the field is missing or is not a string.
pub fn field<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

/// Returns a list's items. Any other value has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns this field of each item of a list, one to a line.
pub fn field_of_each(list: &Value, key: &str) -> String {
    let texts: Vec<_> = items(list)
        .iter()
        .filter_map(|item| item[key].as_str())
        .collect();
    texts.join("\n")
}

/// Returns the text of a message's content, which is a string, a block or a list of blocks.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(_) => field_of_each(content, "text"),
        _ => field(content, "text").to_owned(),
    }
}

/// Replaces each lone surrogate's escape with U+FFFD, and each control character with a space.
fn repair(text: &str) -> String {
    let mut repaired = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(backslash) = rest.find('\\') {
        repaired += &rest[..backslash];
        rest = &rest[backslash..];

        let unit = escaped_unit(rest);
        let next_unit = rest.get(ESCAPE_LENGTH..).and_then(escaped_unit);
        let kept_length = match (unit, next_unit) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 2 * ESCAPE_LENGTH,
            (Some(0xD800..0xE000), _) => {
                repaired.push(char::REPLACEMENT_CHARACTER);
                rest = &rest[ESCAPE_LENGTH..];
                continue;
            }
            _ if rest.starts_with(r"\\") => 2,
            _ => 1,
        };
        repaired += &rest[..kept_length];
        rest = &rest[kept_length..];
    }

    repaired += rest;
    repaired.replace(|character: char| character < ' ', " ")
}

/// Returns the UTF-16 unit whose escape begins the text.
fn escaped_unit(text: &str) -> Option<u16> {
    let digits = text.get(..ESCAPE_LENGTH)?.strip_prefix(r"\u")?;
    u16::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_a_string_are_not_values() {
        let json = br#"["a,\",,,\\",1,{}]"#;
        assert!(has_more_values(json, 3));
        assert!(!has_more_values(json, 4));
    }

    #[test]
    fn half_an_emoji_costs_only_itself() {
        let value = parse(b"[\"a\\ud83d b\0 \\ud83d\\ude42 \\\\ud83d \\ude42\"]").unwrap();
        assert_eq!(value[0], "a\u{fffd} b  🙂 \\ud83d \u{fffd}");
    }
}
