//! What a hook says: whole notes and remarks, within the agent's limit and the conversation's budget.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;

use oncue_agents::{Agent, CONTEXT_LIMIT, LONGEST_HINT};
use oncue_base::settings::Settings;
use oncue_base::text::{excerpt, printable};
use oncue_conversation::ledger::Reservation;
use oncue_notes::note::{Key, Note};
use oncue_notes::project::Location;

const HEADING: &str = "Saved notes that apply now (from oncue):";
/// Kept for a heading, or a guard's opening and closing lines.
const FRAME: usize = 250;

/// Words of oncue's own. One with a key is said once.
pub struct Remark {
    pub key: Option<Key>,
    pub text: String,
}

pub struct Reply {
    agent: Agent,
    place: Location,
    delivered: HashSet<Key>,
    /// What is left of the agent's limit, and of the conversation's budget.
    room: usize,
    budget: usize,
    lines: Vec<String>,
    remarks: Vec<String>,
    /// A line for the user on each note, if the setting wants them.
    shown: Option<Vec<String>>,
    /// Of all that it holds.
    pub keys: Vec<Key>,
    /// Of its notes.
    pub ids: Vec<String>,
    pub is_over_budget: bool,
}

impl Reply {
    pub fn new(agent: Agent, place: Location, config: &Settings) -> Self {
        let (delivered, lines, remarks, keys, ids) = Default::default();
        let (room, shown) = (CONTEXT_LIMIT - FRAME, config.show_hints.then(Vec::new));
        Self {
            agent,
            place,
            ids,
            delivered,
            room,
            budget: usize::MAX,
            lines,
            remarks,
            shown,
            keys,
            is_over_budget: false,
        }
    }

    /// Leaves out what the conversation holds already, and what would take it past the budget.
    pub fn continue_from(&mut self, ledger: &Reservation, budget: usize) {
        self.delivered.clone_from(&ledger.keys);
        self.budget = budget.saturating_sub(ledger.spent + HEADING.len());
    }

    pub fn add_note(&mut self, note: &Note) {
        let key = note.key();
        // Finding a doubt reads the note's anchor.
        if self.delivered.contains(&key) {
            return;
        }
        let correction = if note.metadata.is_correction() {
            "Correction of an earlier note: "
        } else {
            ""
        };
        let doubt = note
            .metadata
            .doubt(self.place.top_of(note.project.as_deref()))
            .map(|anchor| excerpt(&anchor.to_string_lossy(), 0, 50));
        let doubt = doubt
            .map(|anchor| format!(" (Doubtful: {anchor} has changed since.)"))
            .unwrap_or_default();
        let line = if self.agent.size(&note.content) <= LONGEST_HINT {
            format!("- [{}] {correction}{}{doubt}", note.label(), note.content)
        } else {
            format!(
                "- [{}] This note is too long to show here; `oncue show` with its id prints it.",
                note.label()
            )
        };
        if self.admit(Some(key), &line) {
            self.lines.push(line);
            self.ids.push(note.id.clone());
            let for_user = || {
                printable(&format!(
                    "oncue [{}] {}",
                    note.label(),
                    excerpt(&note.content, 90, 0)
                ))
            };
            self.shown
                .iter_mut()
                .for_each(|shown| shown.push(for_user()));
        }
    }

    pub fn add_remark(&mut self, Remark { key, text }: Remark) {
        if self.admit(key, &text) {
            self.remarks.push(text);
        }
    }

    fn admit(&mut self, key: Option<Key>, line: &str) -> bool {
        let size = self.agent.size(line) + 1;
        if key.is_some_and(|key| self.delivered.contains(&key)) || size > self.room {
            return false;
        }
        if size > self.budget {
            self.is_over_budget = true;
            return false;
        }
        (self.room, self.budget) = (self.room - size, self.budget - size);
        self.delivered.extend(key);
        self.keys.extend(key);
        true
    }

    pub fn notes(&self) -> usize {
        self.lines.len()
    }

    pub fn note_lines(&self) -> String {
        self.lines.join("\n")
    }

    /// For the model.
    pub fn text(&self) -> Option<String> {
        let notes = (!self.lines.is_empty()).then(|| format!("{HEADING}\n{}", self.note_lines()));
        notes
            .into_iter()
            .chain(self.remarks.iter().cloned())
            .reduce(|text, more| format!("{text}\n{more}"))
    }

    /// For the user.
    pub fn shown(&self) -> Option<String> {
        let all = self.shown.as_ref().filter(|shown| !shown.is_empty())?;
        let mut size = 0;
        let fitting = all.iter().take_while(|line| {
            size += line.len() + 1;
            size <= CONTEXT_LIMIT
        });
        Some(fitting.map(String::as_str).collect::<Vec<_>>().join("\n"))
    }

    pub fn agent(&self) -> Agent {
        self.agent
    }
}

pub fn print(line: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    Ok(writeln!(stdout, "{line}").and_then(|()| stdout.flush())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_cut_between_notes_in_each_agents_own_unit() {
        let note = |content: String| Note {
            content,
            ..Note::default()
        };
        let notes = [
            note("🙂".repeat(3000)),
            note("b".repeat(6000)),
            note("c".repeat(50_000)),
            note("short".into()),
        ];
        for (agent, whole, kept) in [
            (Agent::Claude, 0, &[0, 2, 3][..]),
            (Agent::Codex, 1, &[0, 1, 2, 3]),
        ] {
            let mut reply = Reply::new(agent, Location::default(), &Settings::default());
            notes.iter().for_each(|note| reply.add_note(note));
            let text = reply.text().unwrap();
            assert!(
                agent.size(&text) <= CONTEXT_LIMIT
                    && text.contains(&notes[whole].content)
                    && text.contains("too long")
            );
            assert_eq!(
                reply.keys,
                kept.iter().map(|&n| notes[n].key()).collect::<Vec<_>>()
            );
        }
    }
}
