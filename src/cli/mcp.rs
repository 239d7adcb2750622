//! The MCP server, through which an agent searches, reads and saves notes. Its stdout carries the protocol alone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde::Deserialize;

use oncue_base::environment::Environment;
use oncue_base::text::excerpt;
use oncue_notes::eligibility::{Audience, Corrections, Eligibility};
use oncue_notes::note::{Metadata, Note, Triggers};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use oncue_notes::topics;
use oncue_operations::saving;
use oncue_operations::search;

const MOST_NOTES: usize = 50;
/// In a list, a longer text is cut; `read_memory` gives it whole.
const LISTED_CHARACTERS: usize = 600;

#[derive(Clone)]
struct Server {
    environment: Environment,
    folder: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// What you want to know, in plain words
    query: String,
    /// The most notes to return
    // Gemini warns at every call about the schema of an unsigned number.
    #[serde(default = "usual_limit")]
    limit: i64,
}

fn usual_limit() -> i64 {
    5
}

#[derive(Deserialize, JsonSchema)]
struct Write {
    /// One fact or rule that stands alone
    content: String,
    /// When it matters, in plain English: "about to commit", "working on auth"
    #[serde(default)]
    when: String,
    /// Globs: give the note when a matching file is read or changed. Beside `when`, both must hold
    #[serde(default)]
    paths: Vec<String>,
    /// Whole words: give the note when a prompt or call has one. Beside `when`, both must hold
    #[serde(default)]
    keywords: Vec<String>,
    /// The id of a note that this one corrects. It takes that note's condition, unless it has one
    #[serde(default)]
    replaces: String,
    /// Apply in every project, not only the current one
    #[serde(default)]
    global: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// The id that a hint or a search showed
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Topics {
    /// List this topic's notes, instead of the topics
    #[serde(default)]
    topic: String,
}

/// Serves on stdin and stdout until the client leaves.
pub fn serve(environment: Environment) -> Result<()> {
    let folder = std::env::var_os("CLAUDE_PROJECT_DIR")
        .map_or_else(std::env::current_dir, |folder| Ok(folder.into()));
    let server = Server {
        environment,
        folder: folder.context("cannot find the current folder")?,
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        anyhow::Ok(
            server
                .serve(rmcp::transport::stdio())
                .await?
                .waiting()
                .await?,
        )
    });
    // A read of stdin cannot be cancelled, and would hold up an orderly shutdown.
    runtime.shutdown_background();
    served.map(drop)
}

#[tool_router]
impl Server {
    #[tool(
        description = "Search the saved notes by meaning and by words. Best first; the last may be unrelated.",
        annotations(read_only_hint = true)
    )]
    async fn search_memories(
        &self,
        Parameters(Search { query, limit }): Parameters<Search>,
    ) -> Result<String, String> {
        self.answer(move |environment, place| {
            let found = search::search(
                environment,
                place,
                &query,
                limit.clamp(1, MOST_NOTES as i64) as usize,
            )?;
            Ok(listed(
                &found
                    .notes
                    .into_iter()
                    .map(|scored| scored.note)
                    .collect::<Vec<_>>(),
            ))
        })
        .await
    }

    #[tool(
        description = "Save a note for later sessions, with the condition under which it should come back. It belongs to the current project unless `global` is true. Never save a secret.",
        annotations(
            destructive_hint = false,
            idempotent_hint = true,
            open_world_hint = false
        )
    )]
    async fn write_memory(&self, Parameters(write): Parameters<Write>) -> Result<String, String> {
        self.answer(move |environment, place| {
            if !write.replaces.is_empty() {
                let old = Store::new(&environment.paths).get(&write.replaces)?;
                ensure!(place.admits(&old), "{} belongs to another project", old.id);
                ensure!(
                    !write.global || old.project.is_none(),
                    "a correction stays in its note's project: leave out `global`"
                );
            }
            // A correction belongs where the note that it replaces does.
            let project =
                (!write.global && write.replaces.is_empty()).then(|| place.project.clone());
            ensure!(
                project.as_deref() != Some(Path::new("/")),
                "this server runs in no project: set `global`"
            );
            let metadata = Metadata {
                replaces: Vec::from_iter(Some(write.replaces).filter(|id| !id.is_empty())),
                ..Metadata::default()
            };
            let triggers = Triggers {
                paths: write.paths,
                keywords: write.keywords,
                ..Triggers::default()
            };
            let note = Note {
                content: write.content,
                when: write.when,
                project,
                triggers,
                metadata,
                ..Note::default()
            };
            let (saved, warnings) =
                saving::save(environment, note, saving::Destination::Own, place)?;
            Ok(warnings
                .iter()
                .fold(saved, |text, warning| format!("{text}\nWarning: {warning}")))
        })
        .await
    }

    #[tool(
        description = "Read one saved note whole, by its id.",
        annotations(read_only_hint = true)
    )]
    async fn read_memory(
        &self,
        Parameters(Read { id }): Parameters<Read>,
    ) -> Result<String, String> {
        self.answer(move |environment, place| {
            let store = Store::new(&environment.paths);
            let (note, corrections) = (store.get(&id)?, Corrections::among(&store.list()?.notes));
            match Audience::at(place.clone(), None).eligibility(&note, &corrections) {
                Eligibility::ReplacedBy(latest) => {
                    Ok(format!("That note was corrected by this one:\n{latest}"))
                }
                Eligibility::InForce => Ok(note.to_string()),
                Eligibility::NotInForce(reason) => bail!("the note is not in force here: {reason}"),
            }
        })
        .await
    }

    #[tool(
        description = "List the topics of the notes that apply in this project, or one topic's notes.",
        annotations(read_only_hint = true)
    )]
    async fn list_topics(
        &self,
        Parameters(Topics { topic }): Parameters<Topics>,
    ) -> Result<String, String> {
        self.answer(move |environment, place| {
            let mut notes = search::notes_in(&environment.paths, place)?.notes;
            if topic.trim().is_empty() {
                let line = topics::in_a_line(&topics::of_notes(&notes, topics::MANY));
                return Ok(if line.is_empty() {
                    "No topics yet.".to_owned()
                } else {
                    line
                });
            }
            notes.retain(|note| topics::is_about(note, &topic));
            Ok(listed(&notes))
        })
        .await
    }
}

#[tool_handler(
    name = "oncue",
    instructions = "oncue keeps notes from earlier sessions. Those whose condition holds arrive by themselves. Use search_memories to look for others, and write_memory to save a correction or a hard-won fact, with a plain-English condition for when it matters."
)]
impl ServerHandler for Server {}

impl Server {
    /// Off the protocol's thread, since a search may wait for the daemon to start.
    async fn answer(
        &self,
        work: impl FnOnce(&Environment, &Location) -> Result<String> + Send + 'static,
    ) -> Result<String, String> {
        let Self {
            environment,
            folder,
        } = self.clone();
        let done =
            tokio::task::spawn_blocking(move || work(&environment, &Location::of(&folder))).await;
        done.map_err(anyhow::Error::from)
            .flatten()
            .map_err(|error| format!("{error:#}"))
    }
}

fn listed(notes: &[Note]) -> String {
    let line = |note: &Note| {
        let (text, cue) = (
            excerpt(&note.content, LISTED_CHARACTERS, 0),
            excerpt(&note.firing_rule(), 200, 0),
        );
        format!("- [{}] {text} (when: {cue})", note.label())
    };
    let mut lines: Vec<String> = notes.iter().take(MOST_NOTES).map(line).collect();
    lines.extend((notes.len() > MOST_NOTES).then(|| {
        format!(
            "{} more; search_memories finds them.",
            notes.len() - MOST_NOTES
        )
    }));
    if lines.is_empty() {
        "No notes.".to_owned()
    } else {
        lines.join("\n")
    }
}
