//! Other tools' frontmatter. Much of it is not YAML (`globs: *.ts`, a bare colon), so it is read line by line.

use std::collections::HashMap;

use anyhow::{Result, bail};

use crate::note::split_list;

/// Each key in lower case, with its value and the lines under it.
#[derive(Default)]
pub struct Frontmatter(HashMap<String, Vec<String>>);

/// The frontmatter, the body, and the number of lines before the body.
pub fn split(text: &str) -> Result<(Frontmatter, &str, usize)> {
    let is_fence = |line: &&str| line.trim_end() == "---";
    let mut lines = text.trim_start().split_inclusive('\n').peekable();
    let has_key = |line: &&str| line.split_once(':').is_some_and(|(key, _)| !key.trim().contains(' '));
    if lines.next_if(is_fence).is_none()
        || !lines
            .clone()
            .find(|line| !line.trim().is_empty() && !line.starts_with('#'))
            .is_some_and(|line| has_key(&line) || is_fence(&line))
    {
        return Ok((Frontmatter::default(), text, 0));
    }
    let (mut fields, mut key) = (Frontmatter::default(), String::new());
    loop {
        let Some(line) = lines.next() else { bail!("its frontmatter has no closing `---`") };
        match line.split_once(':') {
            _ if is_fence(&line) => break,
            _ if line.starts_with('#') => {}
            // Claude Code's memories keep some of their fields one level down.
            Some((name, value))
                if has_key(&line) && (line.starts_with(char::is_alphabetic) || key.starts_with("metadata")) =>
            {
                let name = name.trim().to_lowercase();
                fields.0.entry(name.clone()).or_insert_with(|| vec![value.trim().to_owned()]);
                key = if line.starts_with(char::is_alphabetic) { name } else { key };
            }
            _ => fields.0.entry(key.clone()).or_default().push(line.trim().to_owned()),
        }
    }
    let body = &text[text.len() - lines.map(str::len).sum::<usize>()..];
    Ok((fields, body, text[..text.len() - body.len()].matches('\n').count()))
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
            .filter(|line| !["", ">", ">-", ">+", "|", "|-", "|+"].contains(&line.as_str()));
        unquoted(&lines.map(String::as_str).collect::<Vec<_>>().join(" "))
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        unquoted(without_comment(&self.text(key))).eq_ignore_ascii_case(value)
    }

    /// From a YAML list of either kind, or a text with commas.
    pub fn list(&self, key: &str) -> Vec<String> {
        let lines = self.0.get(key).into_iter().flatten().filter(|line| !line.starts_with('#'));
        let items = lines
            .map(|line| {
                without_comment(
                    line.strip_prefix('-').filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(line),
                )
            })
            .collect::<Vec<_>>()
            .join(",");
        let items = items.trim_start_matches(',');
        let items =
            items.strip_prefix('[').and_then(|rest| rest.trim_end_matches(',').strip_suffix(']')).unwrap_or(items);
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
    let in_single_quotes = || Some(text.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'"));
    serde_json::from_str(text).ok().or_else(in_single_quotes).unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn every_spelling_of_a_list_reads_alike() {
        for list in
            ["*.{a,b},c/**", "'*.{a,b}, c/**'", "[\"*.{a,b}\", \"c/**\"]", "\n  - \"*.{a,b}\"  # d\n\n  -\tc/**"]
        {
            let text = format!(
                "\n---\n# a: b\n# c\nGlobs: {list}\ndescription: Use: with care\nmetadata:\n  type: user\n---\nbody"
            );
            let (fields, body, _) = split(&text).unwrap();
            assert_eq!((fields.list("globs"), body), (vec!["*.{a,b}".to_owned(), "c/**".to_owned()], "body"));
            assert!(fields.is("description", "use: with care") && fields.is("type", "user"));
        }
        assert!(split("---\nglobs: a\nbody").is_err());
    }
}
