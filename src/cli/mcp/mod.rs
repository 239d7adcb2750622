//! The MCP server, through which an agent searches, reads and saves notes.
//!
//! Its stdout carries the protocol alone.

mod arguments;
mod input;
mod learn;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use oncue_base::environment::Environment;
use oncue_base::text::{counted, excerpt};
use oncue_notes::eligibility::Audience;
use oncue_notes::note::{Note, Triggers};
use oncue_notes::project::Location;
use oncue_notes::secrets::SecretPolicy;
use oncue_notes::store::Store;
use oncue_notes::topics;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_notes::writer::Writer;
use oncue_operations::saving::{self, Destination};
use oncue_operations::{cues, search};
use rmcp::handler::server::tool::{IntoCallToolResult, ToolCallContext, ToolRouter};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::RequestContext;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt, prompt_handler, tool, tool_handler,
    tool_router,
};
use serde::Deserialize;

const MOST_NOTES: usize = 50;
/// In a list, a longer text is cut; `read_memory` gives it whole.
const LISTED_TEXT: usize = 600;
const LISTED_RULE: usize = 200;
const SEARCH_FOR_MORE: &str = "search_memories finds them";

/// A tool's text for the agent, or else its error.
type Reply = Result<String, String>;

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
    /// Five short concrete situations that imply `when`, in English whatever the note's language.
    /// Describe what would be seen: "running biome check --write", "output shows a failed
    /// pre-commit hook", "the user asks to ship a release"
    #[serde(default)]
    cues: Vec<String>,
    /// Judge `when` on your last words in a turn, as for "about to say that the work is done"
    #[serde(default)]
    at_end: bool,
    /// Globs: give the note when a matching file is read or changed
    #[serde(default)]
    paths: Vec<String>,
    /// Whole words: give the note when a prompt or call has one
    #[serde(default)]
    keywords: Vec<String>,
    /// Give the note when a shell runs a command like one of these: "git push --force"
    #[serde(default)]
    commands: Vec<String>,
    /// Regular expressions: give the note when an edit adds matching text
    #[serde(default)]
    adds: Vec<String>,
    /// Globs: look for `adds` only in these files
    #[serde(default)]
    adds_in: Vec<String>,
    /// Regular expressions: give the note when a tool's output or error matches
    #[serde(default)]
    outputs: Vec<String>,
    /// Regular expressions for a tool's whole name: "WebFetch", "mcp__github__.*"
    #[serde(default)]
    tools: Vec<String>,
    /// Let `when` or a trigger do alone. Without this, a note that has both needs both
    #[serde(default)]
    either: bool,
    /// Refuse a matching call once, with the note as the reason. A hint comes only with the call's
    /// result, so set this when the note forbids something that is hard to undo. Name the act
    /// itself in `commands`, `paths`, `adds`, `tools` or `when`
    #[serde(default)]
    guard: bool,
    /// Give the note again each time that it newly applies, as at each commit, and not only once
    #[serde(default)]
    repeat: bool,
    /// The id of a note that this one corrects. It takes that note's condition, unless it has one.
    /// A guard goes on guarding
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

#[derive(Deserialize, JsonSchema)]
struct AddCues {
    notes: Vec<NewCues>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct NewCues {
    /// The note's id
    id: String,
    /// Five short concrete situations that imply its condition, in English
    cues: Vec<String>,
}

/// Serves on stdin and stdout until the client leaves.
pub fn serve(environment: Environment) -> Result<()> {
    let folder = match std::env::var_os("CLAUDE_PROJECT_DIR") {
        Some(folder) => folder.into(),
        None => std::env::current_dir().context("cannot find the current folder")?,
    };
    let server = Server {
        environment,
        folder,
    };

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        let service = server
            .serve((input::repaired_stdin(), tokio::io::stdout()))
            .await?;
        service.waiting().await?;
        Ok(())
    });
    // A read of stdin cannot be cancelled, and would hold up an orderly shutdown.
    runtime.shutdown_background();
    served
}

#[tool_router(router = note_tools)]
impl Server {
    #[tool(
        description = "Search the saved notes by meaning and by words. \
                       Best first; the last may be unrelated.",
        annotations(read_only_hint = true)
    )]
    async fn search_memories(&self, Parameters(request): Parameters<Search>) -> Reply {
        self.answer(request, Search::run).await
    }

    #[tool(
        description = "Save a note for later sessions, with the condition under which it should \
                       come back, and five `cues`: concrete situations, in English, that imply \
                       the condition. Set `guard` if it forbids something that is hard to undo. \
                       It belongs to the current project unless `global` is true. Never save a secret.",
        annotations(
            destructive_hint = false,
            idempotent_hint = true,
            open_world_hint = false
        )
    )]
    async fn write_memory(&self, Parameters(request): Parameters<Write>) -> Reply {
        self.answer(request, Write::run).await
    }

    #[tool(
        description = "Read one saved note whole, by its id.",
        annotations(read_only_hint = true)
    )]
    async fn read_memory(&self, Parameters(request): Parameters<Read>) -> Reply {
        self.answer(request, Read::run).await
    }

    #[tool(
        description = "List the topics of the notes that apply in this project, \
                       or one topic's notes.",
        annotations(read_only_hint = true)
    )]
    async fn list_topics(&self, Parameters(request): Parameters<Topics>) -> Reply {
        self.answer(request, Topics::run).await
    }

    #[tool(
        description = "List the notes of this project that have a condition and no cues. Give \
                       each five with add_cues, and list again until none is left.",
        annotations(read_only_hint = true)
    )]
    async fn list_memories_without_cues(&self) -> Reply {
        self.answer((), |(), environment, location| {
            Ok(listed(
                &cues::notes_without(&environment.paths, location)?,
                "list again for them",
            ))
        })
        .await
    }

    #[tool(
        description = "Add cues to saved notes, which then come back more reliably. A cue is a \
                       short concrete situation that implies the note's condition. Write five \
                       varied ones for each note, in English whatever its language. Describe \
                       what would be seen, and give no bare sample: \"running biome check \
                       --write\", \"output shows a failed pre-commit hook\".",
        annotations(
            destructive_hint = false,
            idempotent_hint = true,
            open_world_hint = false
        )
    )]
    async fn add_cues(&self, Parameters(request): Parameters<AddCues>) -> Reply {
        self.answer(request, AddCues::run).await
    }
}

#[tool_handler(
    name = "oncue",
    instructions = "oncue keeps notes from earlier sessions. Those whose condition holds arrive by \
                    themselves. Use search_memories to look for others, and write_memory to save \
                    a correction or a hard-won fact, with a plain-English condition for when it \
                    matters."
)]
#[prompt_handler]
impl ServerHandler for Server {
    /// Brings the arguments into the form of the tool's schema, before the tool reads them.
    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tools = Self::tool_router();
        if let Some(tool) = tools.get(&request.name) {
            let given = request.arguments.take().unwrap_or_default();
            match arguments::conform(given, &tool.input_schema) {
                Ok(conformed) => request.arguments = Some(conformed),
                Err(error) => {
                    let refusal: Reply = Err(format!("nothing was done: {error:#}"));
                    return refusal.into_call_tool_result();
                }
            }
        }
        tools
            .call(ToolCallContext::new(self, request, context))
            .await
    }
}

impl Server {
    fn tool_router() -> ToolRouter<Self> {
        Self::note_tools() + Self::learning_tools()
    }

    /// Runs a tool off the protocol's thread, since it may wait for the daemon or the writer.
    async fn answer<Request: Send + 'static>(
        &self,
        request: Request,
        run: fn(Request, &Environment, &Location) -> Result<String>,
    ) -> Reply {
        let Self {
            environment,
            folder,
        } = self.clone();
        let work = move || {
            // Notes apply in their repositories even if they cannot be rewritten.
            oncue_import::follow_moves(&environment.paths, &Location::of(&folder)).ok();
            run(
                request,
                &environment,
                &Location::find(&environment.paths, &folder),
            )
        };
        match tokio::task::spawn_blocking(work).await {
            Ok(result) => result.map_err(|error| format!("{error:#}")),
            Err(panic) => Err(panic.to_string()),
        }
    }
}

impl Search {
    fn run(self, environment: &Environment, location: &Location) -> Result<String> {
        let most = self.limit.clamp(1, MOST_NOTES as i64) as usize;
        let found = search::search(environment, location, &self.query, most)?;

        let mut warnings = Vec::new();
        if let Some(error) = found.model_error {
            warnings.push(format!("{error:#}"));
        }
        // A broken file may be another project's, so its error is not quoted.
        if !found.broken.is_empty() {
            let files = counted(found.broken.len(), "broken note");
            warnings.push(format!("{files} could not be searched: see `oncue status`"));
        }

        let notes: Vec<Note> = found.notes.into_iter().map(|scored| scored.note).collect();
        Ok(with_warnings(listed(&notes, SEARCH_FOR_MORE), &warnings))
    }
}

impl Write {
    fn run(self, environment: &Environment, location: &Location) -> Result<String> {
        let mut note = Note {
            content: self.content,
            when: self.when,
            cues: self.cues,
            at_end: self.at_end,
            repeat: self.repeat,
            triggers: Triggers {
                always: false,
                paths: self.paths,
                keywords: self.keywords,
                commands: self.commands,
                adds: self.adds,
                adds_in: self.adds_in,
                outputs: self.outputs,
                tools: self.tools,
                all_of: Vec::new(),
                either: self.either,
                guard: self.guard,
            },
            ..Note::default()
        };

        if !self.replaces.is_empty() {
            // A correction belongs where the note that it replaces does.
            let old = Store::new(&environment.paths).get(&self.replaces)?;
            ensure!(
                location.admits(&old),
                "{} belongs to another project",
                old.id
            );
            ensure!(
                !self.global || old.project.is_none(),
                "a correction stays in its note's project: leave out `global`"
            );
            note.metadata.replaces.push(old.id);
        } else if !self.global {
            let project = location.project_for_notes().context(
                "nothing was saved: set `global` if the note holds in every project, \
                 or else run `oncue write --project` in the project's folder",
            )?;
            note.project = Some(project);
        }

        let saved = saving::save(
            environment,
            note,
            Destination::Own,
            SecretPolicy::Refuse,
            location,
        )?;
        Ok(with_warnings(saved.to_string(), &saved.warnings))
    }
}

impl Read {
    fn run(self, environment: &Environment, location: &Location) -> Result<String> {
        let paths = &environment.paths;
        let note = Store::new(paths).get(&self.id)?;
        let id = note.id.clone();

        let audience = Audience::at(location.clone(), None);
        match TriggerCache::refresh(paths, None).resolve(paths, note, &audience) {
            Ok(note) if note.id == id => Ok(note.to_string()),
            Ok(latest) => Ok(format!("That note was corrected by this one:\n{latest}")),
            Err(reason) => bail!("the note is not in force here: {reason}"),
        }
    }
}

impl Topics {
    fn run(self, environment: &Environment, location: &Location) -> Result<String> {
        let mut notes = search::notes_in(&environment.paths, location)?.notes;
        if !self.topic.trim().is_empty() {
            notes.retain(|note| topics::is_about(note, &self.topic));
            return Ok(listed(&notes, SEARCH_FOR_MORE));
        }

        let topics = topics::of_notes(&notes, topics::MANY);
        if topics.is_empty() {
            return Ok("No topics yet.".to_owned());
        }
        Ok(topics::in_a_line(&topics))
    }
}

impl AddCues {
    /// One note's error does not keep the others from getting their cues.
    fn run(self, environment: &Environment, location: &Location) -> Result<String> {
        let mut writer = Writer::lock(&environment.paths)?;
        let mut lines = Vec::new();
        let mut has_failed = false;
        for NewCues { id, cues } in self.notes {
            let added = cues::add(&mut writer, location, &id, cues);
            has_failed |= added.is_err();
            lines.push(match added {
                Ok(note) => format!("{id} has {}", counted(note.cues.len(), "cue")),
                Err(error) => format!("{id} is unchanged: {error:#}"),
            });
        }
        ensure!(!has_failed, "{}", lines.join("\n"));
        Ok(lines.join("\n"))
    }
}

/// `for_more` says how to get the notes that do not fit.
fn listed(notes: &[Note], for_more: &str) -> String {
    if notes.is_empty() {
        return "No notes.".to_owned();
    }

    let mut lines = Vec::new();
    for note in notes.iter().take(MOST_NOTES) {
        let text = excerpt(&note.content, LISTED_TEXT, 0);
        let rule = excerpt(&note.firing_rule(), LISTED_RULE, 0);
        lines.push(format!("- [{}] {text} (when: {rule})", note.label()));
    }
    if notes.len() > MOST_NOTES {
        lines.push(format!("{} more; {for_more}.", notes.len() - MOST_NOTES));
    }
    lines.join("\n")
}

fn with_warnings(mut text: String, warnings: &[String]) -> String {
    for warning in warnings {
        text += &format!("\nWarning: {warning}");
    }
    text
}
