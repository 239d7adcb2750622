//! An episode: labelled events that share one ledger.

use std::collections::{BTreeMap, BTreeSet};

use oncue_agents::Agent;
use oncue_conversation::event::Event;
use serde::{Deserialize, Serialize};

/// A whole conversation, or a single moment.
#[derive(Default)]
pub struct Episode {
    pub name: String,
    pub agent: Agent,
    pub is_conversation: bool,
    pub events: Vec<LabelledEvent>,
    /// How many of the events are prompts and tool calls.
    pub numbered_events: usize,
    /// By note id.
    pub due: BTreeMap<String, Due>,
    /// The ids of the notes that are defensible either way, and are not scored.
    pub may: BTreeSet<String>,
    /// If present, the only notes whose label is known.
    pub judged: Option<Vec<String>>,
    /// In training data, the conditions that the labels name, by key.
    pub conditions: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Due {
    /// The number of the first event at which the note's condition holds.
    pub event: usize,
    /// What the figures group it under.
    pub kind: String,
}

pub struct LabelledEvent {
    /// Prompts and tool calls are numbered from 0. Any other event has the number of the next one.
    pub number: usize,
    pub event: Event,
    pub labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(alias = "must")]
    pub holds: Vec<String>,
    pub may: Vec<String>,
    pub judged: Option<Vec<String>>,
    pub kind: String,
    /// For training: further conditions that hold, written out.
    pub also: Vec<String>,
    /// For training: conditions that do not hold, written out.
    pub fails: Vec<String>,
    /// For training: other moments' conditions that the embedder ranks high here, and whether each
    /// holds.
    pub sent: BTreeMap<String, bool>,
}

impl Episode {
    /// Adds a prompt or a tool call, and takes its labels into the episode's.
    pub fn push(&mut self, event: Event, labels: Labels) {
        let number = self.numbered_events;
        for id in &labels.holds {
            self.due.entry(id.clone()).or_insert_with(|| Due {
                event: number,
                kind: labels.kind.clone(),
            });
        }
        self.may.extend(labels.may.iter().cloned());
        if let Some(judged) = &labels.judged {
            self.judged
                .get_or_insert_default()
                .extend(judged.iter().cloned());
        }
        self.events.push(LabelledEvent {
            number,
            event,
            labels,
        });
        self.numbered_events += 1;
    }
}
