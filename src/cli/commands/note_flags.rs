//! The flags for a note's fields, which `write` and `edit` share.

use std::ffi::OsString;

use anyhow::Result;
use clap::builder::OsStringValueParser;
use oncue_notes::note::{Triggers, parse_priority, split_list};
use oncue_notes::secrets::SecretPolicy;
use oncue_notes::upkeep::{Anchor, Edit};

use crate::arguments::free_text;

#[derive(clap::Args)]
pub struct NoteFlags {
    /// A concrete situation that implies the condition, in English: "running git commit". Up to 8
    #[arg(long, value_name = "SITUATION", allow_hyphen_values = true, value_parser = free_text)]
    cue: Vec<String>,
    /// Judge the condition on the agent's last words in a turn, and make the agent go on if it
    /// holds
    #[arg(long)]
    at_end: bool,
    /// Give it at session start, after compaction and to each subagent
    #[arg(long)]
    always: bool,
    /// Give it when a file that matches is read or changed; beside --when, only then
    #[arg(long, value_name = "GLOB")]
    paths: Vec<String>,
    /// Give it when a prompt or call has one of these whole words; beside --when, only then
    #[arg(long, value_name = "WORD,WORD", allow_hyphen_values = true)]
    keywords: Vec<String>,
    /// Give it when a shell runs a command like this: "git push --force"; beside --when, only then
    #[arg(long, value_name = "PATTERN")]
    command: Vec<String>,
    /// Give it when an edit adds text that matches this regular expression: 'console\.log'
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    adds: Vec<String>,
    /// Look for --adds only in the files that match
    #[arg(long, value_name = "GLOB")]
    adds_in: Vec<String>,
    /// Give it when a tool's output or error matches this regular expression
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    output: Vec<String>,
    /// Give it when a tool with this whole name is called: WebFetch, 'mcp__github__.*'
    #[arg(long, value_name = "REGEX")]
    tool: Vec<String>,
    /// Let --when or a trigger do alone. Without this, a note that has both needs both
    #[arg(long)]
    either: bool,
    /// Refuse a call that meets --when, --command, --paths, --adds or --tool once, with the note as
    /// the reason. A reminder, not a security boundary
    #[arg(long)]
    guard: bool,
    /// Give it again each time that it newly applies, but not twice within ten events
    #[arg(long)]
    repeat: bool,
    /// Fall silent from this date (2027-03-01), or after this long (30d, 2w, 6mo); or `never`
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
    /// Mark it as doubtful once this file changes; "" removes the anchor
    #[arg(long, value_name = "FILE", value_parser = OsStringValueParser::new())]
    anchor: Option<OsString>,
    /// When hints compete: high, normal, low, or a number, of which the higher goes first
    #[arg(long, value_parser = parse_priority, allow_negative_numbers = true)]
    priority: Option<i8>,
}

impl NoteFlags {
    pub fn into_edit(self) -> Result<Edit> {
        let Self {
            cue,
            at_end,
            always,
            paths,
            keywords,
            command,
            adds,
            adds_in,
            output,
            tool,
            either,
            guard,
            repeat,
            expires,
            anchor,
            priority,
        } = self;
        let triggers = Triggers {
            always,
            paths: split_each(&paths),
            keywords: split_each(&keywords),
            commands: command,
            adds,
            adds_in: split_each(&adds_in),
            outputs: output,
            tools: split_each(&tool),
            all_of: Vec::new(),
            either,
            guard,
        };
        Ok(Edit {
            cues: (!cue.is_empty()).then_some(cue),
            at_end: at_end.then_some(true),
            repeat: repeat.then_some(true),
            triggers,
            expiry: expires.as_deref().map(str::parse).transpose()?,
            anchor: anchor.map(anchor_at),
            priority,
            ..Edit::default()
        })
    }
}

/// What `--force` means.
pub fn secret_policy(force: bool) -> SecretPolicy {
    if force {
        SecretPolicy::Allow
    } else {
        SecretPolicy::Refuse
    }
}

fn split_each(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|list| split_list(list)).collect()
}

fn anchor_at(file: OsString) -> Anchor {
    if file.is_empty() {
        Anchor::None
    } else {
        Anchor::File(file.into())
    }
}
