//! The branch of a conversation that the agent is on. A rewind leaves the turns that it took back
//! in the transcript, and a fork begins with the turns of another conversation.

use std::ops::Range;
use std::path::{Path, PathBuf};

use oncue_base::text::fingerprint;
use serde_json::Value;

use crate::reverse_lines::ReverseLines;
use crate::{Agent, json};

/// Every text that a hook adds has these letters in its heading.
const REPLY_MARK: &str = "oncue)";
/// No more earlier files than this are read, so that a ring of them ends.
const MAX_BASES: usize = 8;

/// The lines of a transcript that are still in the conversation, from the last to the first.
pub(crate) struct CurrentBranch {
    lines: ReverseLines,
    path: PathBuf,
    branching: Option<&'static Branching>,
    /// A rewind removed these bytes, which the reader has yet to reach.
    removed: Option<Range<u64>>,
    bases_left: usize,
    /// The rewinds that have been found so far.
    rewinds: Vec<Rewind>,
}

/// The part of an agent's description that says how its transcripts show rewinds and forks.
pub(crate) struct Branching {
    /// Returns the bytes that a rewind removed, if a line tells of one. It also gets the reader,
    /// which has just returned that line.
    pub find_rewind: fn(&[u8], &ReverseLines) -> Option<Range<u64>>,
    /// Returns the earlier file that a transcript continues, if the agent keeps such files.
    pub find_base: Option<fn(&Path) -> Option<Base>>,
    /// Returns the texts that hooks have added in a line.
    pub replies_in: ReplyReader,
    /// Returns a line's further texts, which the agent leaves out when it resumes a conversation.
    pub lost_on_resume: Option<ReplyReader>,
    pub is_compaction: fn(&[u8]) -> bool,
}

type ReplyReader = fn(&Value) -> Vec<String>;

/// A conversation goes on from the point at which this file had this length.
pub(crate) struct Base {
    pub path: PathBuf,
    pub length: u64,
}

/// The part of a transcript that a rewind took out of the conversation.
#[derive(Debug)]
pub struct Rewind {
    /// Tells the rewind from the conversation's others.
    pub id: u64,
    pub path: PathBuf,
    pub bytes: Range<u64>,
}

/// A transcript in which each record names the one that it follows. A rewind shows only in that
/// the next record names an older one, and so passes over a prompt.
pub(crate) struct Tree {
    pub id_key: &'static str,
    pub parent_key: &'static str,
    /// This quick test must pass for each prompt, and for whatever else may follow a rewind.
    pub may_begin_branch: fn(&[u8]) -> bool,
    pub is_prompt: fn(&Value) -> bool,
    /// Returns whether a record is a message of the agent's.
    pub is_agents: fn(&Value) -> bool,
    pub is_compaction: fn(&[u8]) -> bool,
}

impl Agent {
    /// Returns the texts that hooks have added since the last compaction and that no rewind has
    /// removed, as of when the transcript had this length.
    pub fn replies(self, transcript: &Path, length: u64) -> Vec<String> {
        let branch = CurrentBranch::before(self, transcript, length);
        branch.map(CurrentBranch::kept_replies).unwrap_or_default()
    }

    /// Returns the texts that hooks had added in the part that a rewind removed.
    pub fn removed_replies(self, rewind: &Rewind) -> Vec<String> {
        let branch = CurrentBranch::within(self, &rewind.path, rewind.bytes.clone());
        branch.map(CurrentBranch::kept_replies).unwrap_or_default()
    }

    /// Returns the texts that hooks have added since the last compaction, and that the agent leaves
    /// out when it resumes the conversation.
    pub fn replies_lost_on_resume(self, transcript: &Path, length: u64) -> Vec<String> {
        if let Some(branching) = &self.0.transcript.branching
            && let Some(read) = branching.lost_on_resume
            && let Some(branch) = CurrentBranch::before(self, transcript, length)
        {
            return branch.replies(branching, read);
        }
        Vec::new()
    }

    /// Returns the rewinds since the last compaction that this many of the last lines tell of.
    pub fn rewinds(self, transcript: &Path, length: u64, most_lines: usize) -> Vec<Rewind> {
        let Some(branching) = &self.0.transcript.branching else {
            return Vec::new();
        };
        let Some(mut branch) = CurrentBranch::before(self, transcript, length) else {
            return Vec::new();
        };

        for line in branch.by_ref().take(most_lines) {
            if (branching.is_compaction)(&line) {
                break;
            }
        }
        branch.rewinds
    }
}

impl CurrentBranch {
    /// Reads from where the transcript ended when it had this length, and on into earlier files.
    pub fn before(agent: Agent, transcript: &Path, length: u64) -> Option<Self> {
        let lines = ReverseLines::before(transcript, length)?;
        Some(Self {
            bases_left: MAX_BASES,
            ..Self::new(agent, transcript, lines)
        })
    }

    /// Reads only these bytes of the transcript.
    pub fn within(agent: Agent, transcript: &Path, bytes: Range<u64>) -> Option<Self> {
        let lines = ReverseLines::within(transcript, bytes)?;
        Some(Self::new(agent, transcript, lines))
    }

    fn new(agent: Agent, transcript: &Path, lines: ReverseLines) -> Self {
        Self {
            lines,
            path: transcript.to_owned(),
            branching: agent.0.transcript.branching.as_ref(),
            removed: None,
            bases_left: 0,
            rewinds: Vec::new(),
        }
    }

    fn kept_replies(self) -> Vec<String> {
        match self.branching {
            Some(branching) => self.replies(branching, branching.replies_in),
            None => Vec::new(),
        }
    }

    fn replies(self, branching: &Branching, read: ReplyReader) -> Vec<String> {
        self.take_while(|line| !(branching.is_compaction)(line))
            .filter(|line| json::mentions(line, REPLY_MARK))
            .filter_map(|line| json::parse(&line).ok())
            .flat_map(|record| read(&record))
            .collect()
    }

    /// Whatever the earlier file has beyond the point that is continued counts as rewound.
    fn move_to_base(&mut self) -> Option<()> {
        if self.bases_left == 0 || self.lines.position() > 0 {
            return None;
        }
        let base = self.branching?.find_base?(&self.path)?;

        self.lines = ReverseLines::before(&base.path, base.length)?;
        self.add_rewind(base.path.clone(), base.length..u64::MAX);
        self.path = base.path;
        self.bases_left -= 1;
        Some(())
    }

    fn add_rewind(&mut self, path: PathBuf, bytes: Range<u64>) {
        let id = fingerprint(&[&self.path.to_string_lossy(), &bytes.end.to_string()]);
        self.rewinds.push(Rewind { id, path, bytes });
    }
}

impl Iterator for CurrentBranch {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let position = self.lines.position();
        if let Some(removed) = self.removed.take_if(|removed| position <= removed.end) {
            self.lines.skip_to(removed.start);
        }

        let line = loop {
            match self.lines.next() {
                Some(line) => break line,
                None => self.move_to_base()?,
            }
        };

        if self.removed.is_none()
            && let Some(branching) = self.branching
            && let Some(removed) = (branching.find_rewind)(&line, &self.lines)
        {
            self.add_rewind(self.path.clone(), removed.clone());
            self.removed = Some(removed);
        }
        Some(line)
    }
}

impl Tree {
    /// Follows the line's ancestors back to the agent's last words. Calls that ran side by side
    /// branch too, but they pass over no prompt. A parent that is not found proves nothing.
    pub fn find_rewind(&self, line: &[u8], reader: &ReverseLines) -> Option<Range<u64>> {
        if !(self.may_begin_branch)(line) {
            return None;
        }
        let first = self.node(line)?;
        let mut parent = first[self.parent_key].as_str().map(str::to_owned);

        let mut earlier = reader.clone();
        let mut end = earlier.position();
        let mut start = None;
        while let Some(line) = earlier.next() {
            if (self.is_compaction)(&line) {
                return None;
            }
            let names_parent = parent.as_ref().is_some_and(|id| json::mentions(&line, id));
            if !names_parent && !(self.may_begin_branch)(&line) {
                continue;
            }
            let Some(record) = self.node(&line) else {
                continue;
            };

            if record[self.id_key].as_str() != parent.as_deref() {
                if (self.is_prompt)(&record) {
                    start = Some(earlier.position());
                }
            } else if start.is_some() || (self.is_agents)(&record) {
                return Some(start?..end);
            } else {
                parent = Some(record[self.parent_key].as_str()?.to_owned());
                end = earlier.position();
            }
        }

        // A rewind to the first prompt leaves the next one with no parent.
        parent.is_none().then_some(start?..end)
    }

    /// Returns the line's record, if that is one of the main conversation's tree.
    fn node(&self, line: &[u8]) -> Option<Value> {
        let record = json::parse(line).ok()?;
        let is_linked = record[self.id_key].is_string() && record.get(self.parent_key).is_some();
        (is_linked && record["isSidechain"] != true).then_some(record)
    }
}

/// Returns every text in the value that holds a hook's reply.
pub(crate) fn replies_within(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if text.contains(REPLY_MARK) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(replies_within).collect(),
        Value::Object(fields) => fields.values().flat_map(replies_within).collect(),
        _ => Vec::new(),
    }
}

/// Does the same for an agent that writes a reply's angle brackets as entities.
pub(crate) fn escaped_replies_within(value: &Value) -> Vec<String> {
    let unescape = |text: String| text.replace("&lt;", "<").replace("&gt;", ">");
    replies_within(value).into_iter().map(unescape).collect()
}

#[cfg(test)]
mod tests {
    use oncue_conversation::event::Turn;
    use serde_json::json;

    use super::*;
    use crate::tests::transcript_of;

    /// Makes a record of Claude Code's from its id and its parent's. The id says what it is: a
    /// prompt, the agent's words, a tool's result or a hook's text.
    fn record(id: &str, parent: &str) -> Value {
        let result = json!([{ "type": "tool_result", "tool_use_id": "1" }]);
        let hint =
            json!({ "type": "hook_additional_context", "content": [format!("(oncue) {id}")] });
        let mut record = match &id[..1] {
            "p" => json!({ "type": "user", "message": { "content": id } }),
            "a" => json!({ "type": "assistant", "message": { "content": id } }),
            "r" => json!({ "type": "user", "message": { "content": result } }),
            "h" => json!({ "type": "attachment", "attachment": hint }),
            _ => json!({ "type": "system", "subtype": "compact_boundary" }),
        };
        record["uuid"] = id.into();
        record["parentUuid"] = (!parent.is_empty()).then_some(parent).into();
        record
    }

    /// A record follows the one before it, unless it is written as `ID<PARENT`.
    fn records(outline: &str) -> Vec<Value> {
        let mut previous = "";
        let mut records = Vec::new();
        for word in outline.split(' ') {
            let (id, parent) = word.split_once('<').unwrap_or((word, previous));
            records.push(record(id, parent));
            previous = id;
        }
        records
    }

    #[test]
    fn only_a_branch_that_passes_over_a_prompt_removes_turns() {
        let cases = [
            ("p1 a1 p2 a2 p3<a1 a3", "p1 a1 p3 a3"),
            ("p1 a1 p2 a2 h1<a1 p3 a3", "p1 a1 p3 a3"),
            ("p1 a1 p2 a2 p3<a1 a3 p4<a1", "p1 a1 p4"),
            ("p1 a1 p2 p3<a1 a3 p4 p5<a3", "p1 a1 p3 a3 p5"),
            ("p1 a1 p2< a2", "p2 a2"),
            ("p1 a1 a2 r1<a1 p2", "p1 a1 a2 p2"),
            ("p1 a1 p2 a2 p3<missing", "p1 a1 p2 a2 p3"),
            ("p1 a1 compaction< p2", "p1 a1 p2"),
        ];
        for (outline, expected) in cases {
            let file = transcript_of(&records(outline));
            let mut words = Vec::new();
            for turn in Agent::default().history(file.path(), u64::MAX) {
                if let Turn::User(text) | Turn::Agent(text) = turn {
                    words.push(text);
                }
            }
            assert_eq!(words.join(" "), expected, "{outline}");
        }
    }

    #[test]
    fn a_rewind_parts_the_replies_that_stay_from_those_that_went() {
        let agent = Agent::default();
        let file = transcript_of(&records("p1 a1 h1<a1 r1<a1 a2 p2 h2 a3 p3<a2"));
        assert_eq!(agent.replies(file.path(), u64::MAX), ["(oncue) h1"]);

        let [rewind] = &agent.rewinds(file.path(), u64::MAX, usize::MAX)[..] else {
            panic!("expected one rewind");
        };
        assert_eq!(agent.removed_replies(rewind), ["(oncue) h2"]);
    }

    #[test]
    fn a_rewind_before_a_compaction_no_longer_matters() {
        let file = transcript_of(&records("p1 a1 p2 h1 p3<a1 compaction< p4"));
        let rewinds = Agent::default().rewinds(file.path(), u64::MAX, usize::MAX);
        assert!(rewinds.is_empty());
    }
}
