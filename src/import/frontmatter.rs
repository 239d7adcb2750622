//! Other tools' frontmatter. Much of it is not YAML (`globs: *.ts`, a bare colon), so it is read line by line.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use oncue_base::text::excerpt;
use oncue_notes::note::split_list;
use oncue_notes::store::format::timestamp;

/// The keys that say when a rule applies.
pub const LAYER_KEYS: [&str; 7] = [
    "paths",
    "globs",
    "alwaysapply",
    "applyto",
    "triggers",
    "trigger",
    "inclusion",
];
pub const DATE_KEYS: [&str; 2] = ["last_updated", "modified"];
const BLOCK_MARKS: [&str; 6] = [">", ">-", ">+", "|", "|-", "|+"];
/// Frontmatter that starts further down is taken for an example.
const LINES_TO_MISPLACED: usize = 5;

/// Each key in lower case, with its value and the lines under it.
#[derive(Default)]
pub struct Frontmatter(BTreeMap<String, Vec<String>>);

/// The frontmatter, the body, and the number of lines before the body.
pub fn split(text: &str) -> Result<(Frontmatter, &str, usize)> {
    let is_fence = |line: &&str| line.trim_end() == "---";
    let mut lines = text.trim_start().split_inclusive('\n').peekable();
    let has_key = |line: &&str| {
        line.split_once(':')
            .is_some_and(|(key, _)| !key.trim().contains(' '))
    };
    if lines.next_if(is_fence).is_none()
        || !lines
            .clone()
            .find(|line| !line.trim().is_empty() && !line.starts_with('#'))
            .is_some_and(|line| has_key(&line) || is_fence(&line))
    {
        return Ok((Frontmatter::default(), text, 0));
    }
    let (mut fields, mut key, mut margin) = (Frontmatter::default(), String::new(), usize::MAX);
    loop {
        let Some(line) = lines.next() else {
            bail!("its frontmatter has no closing `---`")
        };
        let indent = line.len() - line.trim_start().len();
        let is_outer = indent <= margin && line.trim_start().starts_with(char::is_alphabetic);
        match line.split_once(':') {
            _ if is_fence(&line) => break,
            _ if line.starts_with('#') => {}
            // Claude Code's memories keep some of their fields one level down.
            Some((name, value)) if has_key(&line) && (is_outer || key.starts_with("metadata")) => {
                let name = name.trim().to_lowercase();
                fields
                    .0
                    .entry(name.clone())
                    .or_insert_with(|| vec![value.trim().to_owned()]);
                if is_outer {
                    (key, margin) = (name, indent);
                }
            }
            _ => fields
                .0
                .entry(key.clone())
                .or_default()
                .push(line.trim().to_owned()),
        }
    }
    let body = &text[text.len() - lines.map(str::len).sum::<usize>()..];
    Ok((
        fields,
        body,
        text[..text.len() - body.len()].matches('\n').count(),
    ))
}

/// What the file's author probably meant otherwise than it is read.
pub fn doubts(text: &str) -> Vec<String> {
    let is_read =
        |key: &str| key == "description" || LAYER_KEYS.contains(&key) || DATE_KEYS.contains(&key);
    let fields = split(text).map(|(fields, ..)| fields).unwrap_or_default();
    let mut doubts = Vec::new();
    if fields.0.is_empty() {
        let mut starts = text
            .match_indices('\n')
            .take(LINES_TO_MISPLACED)
            .map(|(at, _)| &text[at..]);
        if starts.any(|rest| {
            split(rest).is_ok_and(|(fields, ..)| fields.0.keys().any(|key| is_read(key)))
        }) {
            doubts.push(
                "its frontmatter is read as text, since `---` is not the first line".to_owned(),
            );
        }
    }
    for (key, lines) in &fields.0 {
        let is_nested = lines[0].is_empty() && !is_read(key);
        if !is_nested && !BLOCK_MARKS.contains(&lines[0].as_str()) {
            let names = lines[1..]
                .iter()
                .filter_map(|line| Some(line.split_once(':')?.0));
            let strays = names.filter(|name| is_read(&name.to_lowercase()));
            doubts.extend(
                strays
                    .map(|name| format!("`{name}` is indented, so it is read as part of `{key}`")),
            );
        }
        if DATE_KEYS.contains(&key.as_str())
            && let date = fields.text(key)
            && !date.is_empty()
            && let Err(error) = timestamp(&date)
        {
            doubts.push(format!(
                "`{key}: {}` is left out, since {error}",
                excerpt(&date, 40, 0)
            ));
        }
    }
    doubts
}

impl Frontmatter {
    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Empty if it is absent.
    pub fn text(&self, key: &str) -> String {
        let lines = self
            .0
            .get(key)
            .into_iter()
            .flatten()
            .filter(|line| !line.is_empty() && !BLOCK_MARKS.contains(&line.as_str()));
        unquoted(&lines.map(String::as_str).collect::<Vec<_>>().join(" "))
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        unquoted(without_comment(&self.text(key))).eq_ignore_ascii_case(value)
    }

    /// From a YAML list of either kind, or a text with commas.
    pub fn list(&self, key: &str) -> Vec<String> {
        let lines = self
            .0
            .get(key)
            .into_iter()
            .flatten()
            .filter(|line| !line.starts_with('#'));
        let items = lines
            .map(|line| {
                without_comment(
                    line.strip_prefix('-')
                        .filter(|rest| rest.starts_with(char::is_whitespace))
                        .unwrap_or(line),
                )
            })
            .collect::<Vec<_>>()
            .join(",");
        let items = items.trim_start_matches(',');
        let items = items
            .strip_prefix('[')
            .and_then(|rest| rest.trim_end_matches(',').strip_suffix(']'))
            .unwrap_or(items);
        split_list(items)
            .iter()
            .map(|item| item.trim_matches(['"', '\'', '“', '”', ' ']).to_owned())
            .filter(|item| !["", "null"].contains(&item.as_str()))
            .collect()
    }
}

fn without_comment(line: &str) -> &str {
    line.split(" # ").next().unwrap_or(line).trim()
}

fn unquoted(text: &str) -> String {
    let in_single_quotes = || {
        Some(
            text.strip_prefix('\'')?
                .strip_suffix('\'')?
                .replace("''", "'"),
        )
    };
    serde_json::from_str(text)
        .ok()
        .or_else(in_single_quotes)
        .unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::{doubts, split};

    #[test]
    fn every_spelling_of_a_list_reads_alike() {
        for list in [
            "*.{a,b},c/**",
            "'*.{a,b}, c/**'",
            "[\"*.{a,b}\", \"c/**\"]",
            "\n  - \"*.{a,b}\"  # d\n\n  -\tc/**",
        ] {
            let text = format!(
                "\n---\n# a: b\n# c\nGlobs: {list}\ndescription: Use: with care\nmetadata:\n  type: user\n---\nbody"
            );
            let (fields, body, _) = split(&text).unwrap();
            assert_eq!(
                (fields.list("globs"), body),
                (vec!["*.{a,b}".to_owned(), "c/**".to_owned()], "body")
            );
            assert!(fields.is("description", "use: with care") && fields.is("type", "user"));
        }
        assert!(split("---\nglobs: a\nbody").is_err());
    }

    #[test]
    fn keys_may_all_be_indented_or_only_the_first() {
        for keys in [
            "  description: a\n    b\n  globs:\n  - c",
            " description: a b\nglobs:\n c",
        ] {
            let text = format!("---\n{keys}\n---\nbody");
            let fields = split(&text).unwrap().0;
            assert_eq!(
                (fields.text("description"), fields.list("globs")),
                ("a b".to_owned(), vec!["c".to_owned()])
            );
            assert!(doubts(&text).is_empty());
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
            assert!(
                matches!(&doubts(text)[..], [doubt] if doubt.contains(cause)),
                "{:?}",
                doubts(text)
            );
        }
        let sound = "---\ndescription: |\n  Triggers: a\ninputs:\n  description: b\nmodified: '2026-02-01'\n---\n";
        assert!(doubts(sound).is_empty() && doubts("# A\n---\nNote: b\n---\n").is_empty());
    }
}
