//! Labelled moments and conversations as JSONL: the format of suites and of the training data.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oncue_agents::tools;
use oncue_base::files;
use oncue_conversation::event::{Event, EventKind, History, ToolResult, ToolStatus, Turn};
use oncue_conversation::moment::Moment;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::episode::{Episode, Labels};

/// The folder above each project in these records.
const HOME: &str = "/home/dev/";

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
        /// The agent's words before the call.
        say: Option<String>,
        name: String,
        input: Value,
        result: Option<String>,
        #[serde(default)]
        failed: bool,
    },
}

#[derive(Default)]
struct Reader {
    episodes: Vec<Episode>,
    /// The turns of the last episode so far, and its folder.
    history: Vec<Turn>,
    cwd: PathBuf,
}

pub fn read(path: &Path) -> Result<Vec<Episode>> {
    parse(&files::read_text(path)?, &path.display().to_string())
}

/// `source` names the text in errors.
pub fn parse(text: &str, source: &str) -> Result<Vec<Episode>> {
    let mut reader = Reader::default();
    for (number, line) in files::numbered_lines(text) {
        reader
            .read_line(number, line)
            .with_context(|| format!("{source}, line {number}"))?;
    }
    Ok(reader.episodes)
}

impl Reader {
    fn read_line(&mut self, number: usize, line: &str) -> Result<()> {
        let fields: Map<String, Value> = serde_json::from_str(line)?;
        let record: Value = fields
            .into_iter()
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        let has = |key: &str| record.get(key).is_some();

        if let Some(name) = record["conversation"].as_str() {
            let episode = self.begin(name.to_owned(), record["cwd"].as_str());
            episode.is_conversation = true;
            episode.conditions = Option::deserialize(&record["conditions"])?.unwrap_or_default();
            return Ok(());
        }
        if has("moment") || has("event") {
            ensure!(
                has("must") || has("holds"),
                "the moment has no `must`; write `[]` if no note is due"
            );
            let name = record["id"]
                .as_str()
                .map_or_else(|| format!("line {number}"), str::to_owned);
            self.begin(
                name,
                record["event"]["cwd"].as_str().or(project_named_in(line)),
            );
            let event = self.single_event(&record)?;
            return self.push(event, &record);
        }
        ensure!(
            self.episodes
                .last()
                .is_some_and(|episode| episode.is_conversation),
            "expected a moment, with an `event`, or a header, with a `conversation`"
        );
        match self.add_turn(WireTurn::deserialize(&record)?) {
            Some(event) => self.push(event, &record),
            None => Ok(()),
        }
    }

    fn begin(&mut self, name: String, cwd: Option<&str>) -> &mut Episode {
        self.history.clear();
        self.cwd = cwd.map_or_else(|| format!("{HOME}project").into(), PathBuf::from);
        self.episodes.push_mut(Episode {
            name,
            ..Episode::default()
        })
    }

    fn push(&mut self, event: Event, record: &Value) -> Result<()> {
        let labels = Labels::deserialize(record).context("a label is a list of ids")?;
        self.episodes
            .last_mut()
            .expect("an episode begins before its events")
            .push(event, labels);
        Ok(())
    }

    /// The event of a record that is a whole episode.
    fn single_event(&mut self, record: &Value) -> Result<Event> {
        if let Some(moment) = record.get("moment") {
            let moment = Moment::deserialize(moment)?;
            let event = self.event(EventKind::Prompt(moment.headline().to_owned()));
            return Ok(Event {
                history: History::Moment(moment.into()),
                ..event
            });
        }
        for turn in Option::<Vec<WireTurn>>::deserialize(&record["turns"])?.unwrap_or_default() {
            self.add_turn(turn);
        }
        let wire = &record["event"];
        let text = |key: &str| wire[key].as_str().map(str::to_owned);
        let action = wire["tool_name"]
            .as_str()
            .map(|name| tools::action(name, &wire["tool_input"]));
        let kind = match (action, text("error")) {
            (Some(action), Some(output)) => EventKind::Failure(ToolResult {
                action,
                other_files: Vec::new(),
                output,
                status: ToolStatus::Failed,
            }),
            (Some(action), None) => EventKind::Call(action),
            (None, _) => text("prompt")
                .map(EventKind::Prompt)
                .or(text("last_assistant_message").map(EventKind::TurnEnd))
                .context("the event has no `prompt`, `tool_name` or `last_assistant_message`")?,
        };
        Ok(self.event(kind))
    }

    /// Adds the turn to the history, and returns the event that began it, if there was one.
    fn add_turn(&mut self, turn: WireTurn) -> Option<Event> {
        let (event, turn) = match turn {
            WireTurn::User { text } => (
                Some(self.event(EventKind::Prompt(text.clone()))),
                Turn::User(text),
            ),
            WireTurn::Assistant { text } => (None, Turn::Agent(text)),
            WireTurn::Tool {
                say,
                name,
                input,
                result,
                failed,
            } => {
                self.history.extend(say.map(Turn::Agent));
                let action = tools::action(&name, &input);
                let event = self.event(EventKind::Call(action.clone()));
                let status = ToolStatus::failed_if(failed);
                (
                    Some(event),
                    Turn::Tool(ToolResult {
                        action,
                        other_files: Vec::new(),
                        output: result.unwrap_or_default(),
                        status,
                    }),
                )
            }
        };
        self.history.push(turn);
        event
    }

    /// An event after the turns so far.
    fn event(&self, kind: EventKind) -> Event {
        let history = History::Turns {
            all: self.history.as_slice().into(),
            before: self.history.len(),
        };
        Event {
            history,
            ..Event::new(kind, self.cwd.clone())
        }
    }
}

/// A moment without a `cwd` takes place in the first project that it mentions.
fn project_named_in(line: &str) -> Option<&str> {
    let path = &line[line.find(HOME)?..];
    let ends_name = |letter: char| !letter.is_alphanumeric() && !"_.-".contains(letter);
    let name = path[HOME.len()..].split(ends_name).next()?;
    Some(&path[..HOME.len() + name.len()])
}
