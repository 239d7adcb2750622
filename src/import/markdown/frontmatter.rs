//! Reads other tools' frontmatter. Much of it is not valid YAML (`globs: *.ts`, a bare colon), so
//! it is read line by line.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use oncue_base::text::excerpt;
use oncue_notes::note::parse_time;
use oncue_notes::note::split_list;

/// These keys say when a rule applies.
pub const ACTIVATION_KEYS: [&str; 7] = [
    "paths",
    "globs",
    "alwaysapply",
    "applyto",
    "triggers",
    "trigger",
    "inclusion",
];
pub const DATE_KEYS: [&str; 2] = ["last_updated", "modified"];
/// In YAML, each of these starts a text that goes on over the following lines.
const BLOCK_MARKS: [&str; 6] = [">", ">-", ">+", "|", "|-", "|+"];
/// Frontmatter that starts after more lines than this is taken for an example.
const MAX_MISPLACED_LINES: usize = 5;
const MAX_QUOTED_BYTES: usize = 40;

/// A file's text, parted into its frontmatter and its body.
pub struct Document<'a> {
    pub fields: Frontmatter,
    pub body: &'a str,
    pub lines_before_body: usize,
}

/// Maps each key, in lower case, to the rest of its line and to the lines under it.
#[derive(Default)]
pub struct Frontmatter(BTreeMap<String, Vec<String>>);

impl<'a> Document<'a> {
    /// Fails if the frontmatter is never closed.
    pub fn parse(text: &'a str) -> Result<Self> {
        if !starts_with_frontmatter(text) {
            return Ok(Self {
                fields: Frontmatter::default(),
                body: text,
                lines_before_body: 0,
            });
        }

        let lines: Vec<&str> = text.trim_start().split_inclusive('\n').skip(1).collect();
        let closing = lines
            .iter()
            .position(|line| is_fence(line))
            .context("its frontmatter has no closing `---`")?;

        let body_size: usize = lines[closing + 1..].iter().map(|line| line.len()).sum();
        let (before_body, body) = text.split_at(text.len() - body_size);
        Ok(Self {
            fields: Frontmatter::from_lines(&lines[..closing]),
            body,
            lines_before_body: before_body.matches('\n').count(),
        })
    }
}

/// A `---` that no key follows is a horizontal rule.
fn starts_with_frontmatter(text: &str) -> bool {
    let mut lines = text.trim_start().split_inclusive('\n');
    if !lines.next().is_some_and(is_fence) {
        return false;
    }

    let first_field = lines.find(|line| !line.trim().is_empty() && !is_comment(line));
    first_field.is_some_and(|line| key_and_value(line).is_some() || is_fence(line))
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#')
}

fn key_and_value(line: &str) -> Option<(String, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim();
    (!key.contains(' ')).then(|| (key.to_lowercase(), value.trim()))
}

impl Frontmatter {
    /// Returns the text's fields, or none if its frontmatter is never closed.
    pub fn of(text: &str) -> Self {
        Document::parse(text)
            .map(|document| document.fields)
            .unwrap_or_default()
    }

    fn from_lines(lines: &[&str]) -> Self {
        let mut fields: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let mut outer_key = String::new();
        let mut outer_indent = usize::MAX;

        for line in lines.iter().filter(|line| !is_comment(line)) {
            let unindented = line.trim_start();
            let indent = line.len() - unindented.len();
            let is_outer = indent <= outer_indent && unindented.starts_with(char::is_alphabetic);
            // Claude Code's memories keep some of their fields one level down.
            let may_be_field = is_outer || outer_key.starts_with("metadata");

            if may_be_field && let Some((key, value)) = key_and_value(line) {
                if is_outer {
                    outer_key = key.clone();
                    outer_indent = indent;
                }
                fields.entry(key).or_insert_with(|| vec![value.to_owned()]);
            } else {
                let value = fields.entry(outer_key.clone()).or_default();
                value.push(line.trim().to_owned());
            }
        }
        Self(fields)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Compares a field with a value, whatever its case, quotes and comment.
    pub fn is(&self, key: &str, value: &str) -> bool {
        unquoted(without_comment(&self.text(key))).eq_ignore_ascii_case(value)
    }

    /// Returns a field on one line. The text is empty if the key is absent.
    pub fn text(&self, key: &str) -> String {
        let lines: Vec<&str> = self
            .lines(key)
            .filter(|line| !line.is_empty() && !BLOCK_MARKS.contains(line))
            .collect();
        unquoted(&lines.join(" "))
    }

    /// Returns what the file says about when to use it, which may be nothing.
    pub fn description(&self) -> String {
        let both = format!("{} {}", self.text("description"), self.text("when_to_use"));
        both.trim().to_owned()
    }

    /// Reads a YAML list of either kind, or a text with commas.
    pub fn list(&self, key: &str) -> Vec<String> {
        let lines: Vec<&str> = self
            .lines(key)
            .filter(|line| !is_comment(line))
            .map(|line| without_comment(without_dash(line)))
            .collect();
        let joined = lines.join(",");
        let items = split_list(without_brackets(joined.trim_start_matches(',')));

        items
            .iter()
            .map(|item| unquoted(item))
            .map(|item| item.trim_matches(['"', '\'', '“', '”', ' ']).to_owned())
            .filter(|item| !item.is_empty() && item != "null")
            .collect()
    }

    fn lines(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.get(key).into_iter().flatten().map(String::as_str)
    }
}

fn without_comment(line: &str) -> &str {
    line.split(" # ").next().unwrap_or(line).trim()
}

fn without_dash(line: &str) -> &str {
    match line.strip_prefix('-') {
        Some(item) if item.starts_with(char::is_whitespace) => item,
        _ => line,
    }
}

fn without_brackets(list: &str) -> &str {
    list.strip_prefix('[')
        .and_then(|rest| rest.trim_end_matches(',').strip_suffix(']'))
        .unwrap_or(list)
}

fn unquoted(text: &str) -> String {
    if let Ok(double_quoted) = serde_json::from_str(text) {
        return double_quoted;
    }
    if let Some(rest) = text.strip_prefix('\'')
        && let Some(single_quoted) = rest.strip_suffix('\'')
    {
        return single_quoted.replace("''", "'");
    }
    text.to_owned()
}

/// Names each thing in the frontmatter that its author probably meant otherwise than it is read.
pub fn warnings(text: &str) -> Vec<String> {
    let fields = Frontmatter::of(text);
    let mut warnings = Vec::new();
    if fields.0.is_empty() && has_misplaced_frontmatter(text) {
        let warning = "its frontmatter is read as text, since `---` is not the first line";
        warnings.push(warning.to_owned());
    }

    for (key, lines) in &fields.0 {
        for stray in indented_keys(key, lines) {
            warnings.push(format!(
                "`{stray}` is indented, so it is read as part of `{key}`"
            ));
        }

        if DATE_KEYS.contains(&key.as_str())
            && let date = fields.text(key)
            && !date.is_empty()
            && let Err(error) = parse_time(&date)
        {
            let date = excerpt(&date, MAX_QUOTED_BYTES, 0);
            warnings.push(format!("`{key}: {date}` is left out, since {error}"));
        }
    }
    warnings
}

fn has_misplaced_frontmatter(text: &str) -> bool {
    text.match_indices('\n')
        .take(MAX_MISPLACED_LINES)
        .map(|(offset, _)| Frontmatter::of(&text[offset..]))
        .any(|fields| fields.0.keys().any(|key| is_known_key(key)))
}

/// Returns the known keys among a field's later lines, unless the field is meant to nest.
fn indented_keys<'a>(key: &str, lines: &'a [String]) -> Vec<&'a str> {
    let is_mapping = lines[0].is_empty() && !is_known_key(key);
    let is_block = BLOCK_MARKS.contains(&lines[0].as_str());
    if is_mapping || is_block {
        return Vec::new();
    }

    lines[1..]
        .iter()
        .filter_map(|line| line.split_once(':'))
        .map(|(name, _)| name)
        .filter(|name| is_known_key(&name.to_lowercase()))
        .collect()
}

fn is_known_key(key: &str) -> bool {
    key == "description" || ACTIVATION_KEYS.contains(&key) || DATE_KEYS.contains(&key)
}

#[cfg(test)]
mod tests {
    use super::{Document, Frontmatter, warnings};

    #[test]
    fn every_spelling_of_a_list_reads_alike() {
        for list in [
            "*.{a,b},c/**",
            "'*.{a,b}, c/**'",
            "[\"*.{a,b}\", \"c/**\"]",
            "\n  - \"*.{a,b}\"  # d\n\n  -\tc/**",
        ] {
            let fields = Frontmatter::of(&format!("---\nGlobs: {list}\nname: a\n---\n"));
            assert_eq!(fields.list("globs"), ["*.{a,b}", "c/**"], "{list}");
        }
    }

    #[test]
    fn only_double_quotes_make_a_backslash_an_escape() {
        for list in [r#"["a/\\[id\\]/*"]"#, r"'a/\[id\]/*'", r"a/\[id\]/*"] {
            let fields = Frontmatter::of(&format!("---\npaths: {list}\n---\n"));
            assert_eq!(fields.list("paths"), [r"a/\[id\]/*"], "{list}");
        }
    }

    #[test]
    fn comments_bare_colons_and_nested_metadata_are_read() {
        let text = "\n---\n# a: b\n# c\ndescription: Use: with care\n\
            metadata:\n  type: user\n---\nbody";
        let document = Document::parse(text).unwrap();

        assert!(document.fields.is("description", "use: with care"));
        assert!(document.fields.is("type", "user"));
        assert_eq!(document.body, "body");
        assert_eq!(document.lines_before_body, 8);
    }

    #[test]
    fn frontmatter_must_be_closed() {
        assert!(Document::parse("---\nglobs: a\nbody").is_err());
    }

    #[test]
    fn keys_may_all_be_indented_or_only_the_first() {
        for keys in [
            "  description: a\n    b\n  globs:\n  - c",
            " description: a b\nglobs:\n c",
        ] {
            let text = format!("---\n{keys}\n---\nbody");
            let fields = Frontmatter::of(&text);

            assert_eq!(fields.text("description"), "a b");
            assert_eq!(fields.list("globs"), ["c"]);
            assert_eq!(warnings(&text), [""; 0]);
        }
    }

    #[test]
    fn a_misplaced_key_or_an_unclear_date_is_named() {
        for (text, cause) in [
            (
                "---\nglobs:\n alwaysApply: true\n---\n",
                "`alwaysApply` is indented, so it is read as part of `globs`",
            ),
            (
                "<!-- mine -->\n\n---\nglobs: a\n---\n",
                "`---` is not the first line",
            ),
            (
                "---\nlast_updated: 01/02/2026\n---\n",
                "`last_updated: 01/02/2026` is left out",
            ),
        ] {
            let warnings = warnings(text);
            assert_eq!(warnings.len(), 1, "{warnings:?}");
            assert!(warnings[0].contains(cause), "{warnings:?}");
        }
    }

    #[test]
    fn valid_nesting_and_horizontal_rules_give_no_warning() {
        for text in [
            "---\ndescription: |\n  Triggers: a\ninputs:\n  description: b\n---\n",
            "---\nmodified: '2026-02-01'\n---\n",
            "# A\n---\nNote: b\n---\n",
        ] {
            assert_eq!(warnings(text), [""; 0]);
        }
    }
}
