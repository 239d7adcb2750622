//! Labelled moments and conversations as JSONL: the format of suites and of the training data.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use oncue_agents::tools;
use oncue_base::files;
use oncue_conversation::moment::{Cue, Moment, Turn};

/// Events that share a ledger: a whole conversation, or a single moment.
pub struct Episode {
    pub name: String,
    /// In training data, the conditions that the labels name, by key.
    pub conditions: BTreeMap<String, String>,
    pub events: Vec<Labelled>,
    pub is_conversation: bool,
}

pub struct Labelled {
    /// None where the hook would have nothing to route.
    pub moment: Option<Moment>,
    pub labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(alias = "must")]
    pub holds: Vec<String>,
    /// Defensible either way, and not scored.
    pub may: Vec<String>,
    /// If present, the only notes whose label is known.
    pub judged: Option<Vec<String>>,
    pub kind: String,
    /// For training: further conditions that hold, and that don't, written out.
    pub also: Vec<String>,
    pub fails: Vec<String>,
    /// For training: other moments' conditions that the embedder ranks high here, and whether each holds.
    pub sent: BTreeMap<String, bool>,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum WireTurn {
    User {
        text: String,
    },
    Assistant {
        text: String,
    },
    Tool {
        say: Option<String>,
        name: String,
        input: Value,
        result: Option<String>,
    },
}

impl WireTurn {
    /// Adds the turn to the history. Returns its event, if it has one, and the history before that.
    fn play(self, history: &mut Vec<Turn>) -> Option<(Cue, usize)> {
        let (cue, turn) = match self {
            Self::User { text } => (Some(Cue::Prompt(text.clone())), Turn::User(text)),
            Self::Assistant { text } => (None, Turn::Agent(text)),
            Self::Tool {
                say,
                name,
                input,
                result,
            } => {
                history.extend(say.map(Turn::Agent));
                let action = tools::action(&name, &input);
                (
                    Some(Cue::Call(action.clone())),
                    Turn::Tool {
                        action,
                        output: result.unwrap_or_default(),
                    },
                )
            }
        };
        history.push(turn);
        cue.map(|cue| (cue, history.len() - 1))
    }
}

pub fn read(path: &Path) -> Result<Vec<Episode>> {
    parse(&files::read_text(path)?, &path.display().to_string())
}

/// `source` names the text in errors.
pub fn parse(text: &str, source: &str) -> Result<Vec<Episode>> {
    let mut reader = Reader::default();
    for (number, line) in files::numbered_lines(text) {
        reader
            .take(number, line)
            .with_context(|| format!("{source}, line {number}"))?;
    }
    Ok(reader.episodes)
}

#[derive(Default)]
struct Reader {
    episodes: Vec<Episode>,
    history: Vec<Turn>,
    cwd: PathBuf,
}

impl Reader {
    fn take(&mut self, number: usize, line: &str) -> Result<()> {
        let fields: Map<String, Value> = serde_json::from_str(line)?;
        let record: Value = fields
            .into_iter()
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        let has_any = |keys: [&str; 2]| keys.iter().any(|key| record.get(key).is_some());
        ensure!(
            !has_any(["moment", "event"]) || has_any(["must", "holds"]),
            "the moment has no `must`; write `[]` if no note is due"
        );
        if let Some(name) = record["conversation"].as_str() {
            let conditions = Option::deserialize(&record["conditions"])?.unwrap_or_default();
            self.begin(name, conditions, true, record["cwd"].as_str());
        } else if let Some(moment) = record.get("moment") {
            self.begin(
                record["id"].as_str().unwrap_or(&format!("line {number}")),
                BTreeMap::new(),
                false,
                None,
            );
            let labelled = Labelled {
                moment: Some(Moment::deserialize(moment)?),
                labels: Labels::deserialize(&record)?,
            };
            self.episodes
                .last_mut()
                .expect("it has just begun")
                .events
                .push(labelled);
        } else if let Some(event) = record.get("event") {
            let name = record["id"]
                .as_str()
                .map_or_else(|| format!("line {number}"), str::to_owned);
            self.begin(
                &name,
                BTreeMap::new(),
                false,
                event["cwd"].as_str().or(project_named_in(line)),
            );
            for turn in Option::<Vec<WireTurn>>::deserialize(&record["turns"])?.unwrap_or_default()
            {
                turn.play(&mut self.history);
            }
            let cue = match (event["prompt"].as_str(), event["tool_name"].as_str()) {
                (Some(prompt), _) => Cue::Prompt(prompt.to_owned()),
                (_, Some(name)) => Cue::Call(tools::action(name, &event["tool_input"])),
                _ => bail!("the event has neither a `prompt` nor a `tool_name`"),
            };
            self.label(&cue, self.history.len(), &record)?;
        } else if !self
            .episodes
            .last()
            .is_some_and(|episode| episode.is_conversation)
        {
            bail!("expected a moment, with an `event`, or a header, with a `conversation`");
        } else if let Some((cue, before)) = WireTurn::deserialize(&record)?.play(&mut self.history)
        {
            self.label(&cue, before, &record)?;
        }
        Ok(())
    }

    fn begin(
        &mut self,
        name: &str,
        conditions: BTreeMap<String, String>,
        is_conversation: bool,
        cwd: Option<&str>,
    ) {
        self.episodes.push(Episode {
            name: name.to_owned(),
            conditions,
            events: Vec::new(),
            is_conversation,
        });
        self.history.clear();
        self.cwd = cwd.unwrap_or("/home/dev/project").into();
    }

    fn label(&mut self, cue: &Cue, before: usize, record: &Value) -> Result<()> {
        let project = self.cwd.file_name().unwrap_or_default().to_string_lossy();
        let moment = Moment::new(cue, &self.history[..before], &self.cwd, &project);
        let episode = self
            .episodes
            .last_mut()
            .expect("an episode begins before its events");
        episode.events.push(Labelled {
            moment,
            labels: Labels::deserialize(record).context("a label is a list of ids")?,
        });
        Ok(())
    }
}

/// A moment without a `cwd` takes place in the first /home/dev/PROJECT that it mentions.
fn project_named_in(line: &str) -> Option<&str> {
    const HOME: &str = "/home/dev/";
    let path = &line[line.find(HOME)?..];
    let name = path[HOME.len()..]
        .split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c))
        .next()?;
    Some(&path[..HOME.len() + name.len()])
}
