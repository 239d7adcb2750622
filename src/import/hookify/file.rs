//! Reads a rule's file as hookify does. Its frontmatter only looks like YAML: a value loses the
//! quotes at its ends, and has no escapes and no comment.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use crate::markdown::frontmatter::Document;

pub struct RuleFile<'a> {
    pub fields: Fields,
    pub conditions: Vec<Fields>,
    pub message: &'a str,
    /// The line on which the message starts, counted from 1.
    pub message_line: usize,
}

#[derive(Clone, Default)]
pub struct Fields(HashMap<String, String>);

impl<'a> RuleFile<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let document = Document::parse(text)?;
        ensure!(
            document.lines_before_body > 0,
            "it is left out, since a rule of hookify's starts with frontmatter"
        );
        let mut rule = Self {
            fields: Fields::default(),
            conditions: Vec::new(),
            message: document.body,
            message_line: document.lines_before_body,
        };

        let frontmatter = &text[..text.len() - document.body.len()];
        let mut is_in_conditions = false;
        for line in frontmatter.lines() {
            let unindented = line.trim();
            if unindented.starts_with('#') || !unindented.contains(':') {
                continue;
            }

            if !line.starts_with([' ', '\t', '-']) {
                is_in_conditions = unindented == "conditions:";
                rule.fields.add(line);
            } else if is_in_conditions {
                rule.add_to_conditions(unindented);
            }
        }
        Ok(rule)
    }

    /// A dash starts a condition, whose fields may stand on that line with commas between them.
    fn add_to_conditions(&mut self, line: &str) {
        if let Some(item) = line.strip_prefix('-') {
            let mut condition = Fields::default();
            for pair in item.split(',') {
                condition.add(pair);
            }
            // A comma inside the pattern would cut it short, and so widen it.
            if item.split(',').any(|pair| !is_condition_field(pair)) {
                condition.0.remove("pattern");
            }
            self.conditions.push(condition);
        } else if let Some(condition) = self.conditions.last_mut() {
            condition.add(line);
        }
    }
}

fn is_condition_field(pair: &str) -> bool {
    pair.split_once(':')
        .is_some_and(|(key, _)| matches!(key.trim(), "field" | "operator" | "pattern"))
}

impl Fields {
    pub fn of(pairs: &[(&str, &str)]) -> Self {
        let owned = |(key, value): &(&str, &str)| ((*key).to_owned(), (*value).to_owned());
        Self(pairs.iter().map(owned).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn add(&mut self, line: &str) {
        if let Some((key, value)) = line.split_once(':') {
            let value = value.trim().trim_matches('"').trim_matches('\'');
            self.0.insert(key.trim().to_owned(), value.to_owned());
        }
    }
}
