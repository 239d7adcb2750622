//! JSON as agents write it.

use serde_json::Value;

/// Parses JSON, also where a cut has left half of an emoji's escape, or a raw control character.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend(text)))
}

/// Whether there are more than so many values, each of which would take 72 bytes once parsed.
pub fn has_more_values(bytes: &[u8], most: usize) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut openers = bytes.iter().filter(|&&byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        !is_quoted && matches!(byte, b',' | b'[' | b'{')
    });
    bytes.len() > most && openers.nth(most).is_some()
}

/// A text, or the texts of a list of blocks.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
        _ => content
            .as_str()
            .or(content["text"].as_str())
            .unwrap_or_default()
            .to_owned(),
    }
}

fn mend(text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (length, sound) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, true),
            (Some(0xD800..0xE000), _) => (6, false),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, true),
        };
        mended += if sound { &rest[..length] } else { "\u{fffd}" };
        rest = &rest[length..];
    }
    (mended + rest).replace(|letter: char| letter < ' ', " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn commas_in_a_text_are_no_values() {
        let json = br#"["a,\",,,\\",1,{}]"#;
        assert!(super::has_more_values(json, 3) && !super::has_more_values(json, 4));
    }

    #[test]
    fn half_an_emoji_costs_only_itself() {
        let value = super::parse(b"[\"a\\ud83d b\0 \\ud83d\\ude42 \\\\ud83d \\ude42\"]").unwrap();
        assert_eq!(value[0], "a\u{fffd} b  🙂 \\ud83d \u{fffd}");
    }
}
