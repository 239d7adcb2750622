//! The parts of a file that are no rules: comments, and the blocks that programs write.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use crate::regex;

/// This matches the rule that `oncue init` or cmr-memory installs, claude-mem's log of activity,
/// and any other comment.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?s)<!-- (?:oncue|cmr-memory):start -->.*?<!-- (?:oncue|cmr-memory):end -->",
        r"|<claude-mem-context>.*?</claude-mem-context>",
        r"|<!--.*?-->",
    ))
});

/// Returns the text without its hidden parts. The other lines keep their numbers.
pub fn without_hidden(text: &str) -> String {
    if !HIDDEN.is_match(text) {
        return text.to_owned();
    }

    let code = Code::of(text);
    let mut visible = String::new();
    let mut copied_to = 0;
    let mut searched_to = 0;
    while let Some(found) = HIDDEN.find_at(text, searched_to) {
        if let Some(example) = code.around(found.start()) {
            searched_to = example.end;
            continue;
        }

        visible += &text[copied_to..found.start()];
        visible += &line_breaks(found.as_str());
        copied_to = found.end();
        searched_to = found.end();
    }
    visible + &text[copied_to..]
}

pub fn line_breaks(text: &str) -> String {
    text.matches('\n').collect()
}

/// The code blocks and code spans of a text, in order. What stands in them is only an example.
pub struct Code(Vec<Range<usize>>);

impl Code {
    pub fn of(text: &str) -> Self {
        let spans = Parser::new(text)
            .into_offset_iter()
            .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))))
            .map(|(_, span)| span);
        Self(spans.collect())
    }

    pub fn around(&self, offset: usize) -> Option<&Range<usize>> {
        let index = self.0.partition_point(|span| span.end <= offset);
        self.0.get(index).filter(|span| span.contains(&offset))
    }
}

#[cfg(test)]
mod tests {
    use super::without_hidden;

    #[test]
    fn comments_and_generated_blocks_leave_only_their_line_breaks() {
        let text = "a<!-- b -->\n<!--\nc\n-->\n<claude-mem-context>\n\n# d\n</claude-mem-context>e";
        assert_eq!(without_hidden(text), "a\n\n\n\n\n\n\ne");
    }

    #[test]
    fn a_comment_in_code_stays() {
        let text = "Open with `<!--`.\n```html\n<!-- slot -->\n```\n";
        assert_eq!(without_hidden(text), text);
    }
}
