//! OpenCode.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use oncue_base::text::without_elements;
use oncue_conversation::action::Action;
use oncue_conversation::event::{Event, EventKind, ToolStatus};
use rusqlite::{Connection, params};
use serde_json::Value;

use crate::autoload::{Autoload, NestedFiles};
use crate::collector::{Output, TurnCollector};
use crate::description::{Description, HookEvent};
use crate::folder::{self, FolderVariable, UserFolder};
use crate::install::{Advice, Hooks, Plugin, Server, Setup};
use crate::json::{self, field, field_of_each, items, text_of};
use crate::transcript::{self, CwdRecord, Listing, PlaybackMethod, TranscriptFormat, TurnReader};
use crate::{Agent, Transcript, database, patch, plugin, reply, tools, wire};

pub static DESCRIPTION: Description = TEMPLATE;

/// A fork of OpenCode starts from this description.
pub const TEMPLATE: Description = Description {
    name: "opencode",
    title: "OpenCode",
    events: &[
        HookEvent::submit("session.start", read_start),
        HookEvent::wait("chat.message", read_prompt),
        HookEvent::submit("tool.execute.before", read_call),
        HookEvent::wait("tool.execute.after", read_result),
        HookEvent::submit("tool.error", read_error),
        HookEvent::wait("session.idle", read_turn_end),
        HookEvent::submit("session.compacted", wire::read_silent_compaction),
    ],
    read_every_event: Some(|wire, event| STORAGE.find_history(wire, event)),
    action,
    transcript: TranscriptFormat {
        listing: Listing::Own(|agent| STORAGE.list(agent)),
        cwd: CwdRecord::Own(first_cwd),
        collect_turns: TurnReader::Timed(collect_turns),
        branching: None,
        playback: PlaybackMethod::FromTurns,
    },
    reply_format: plugin::REPLY_FORMAT,
    reply_limit: plugin::REPLY_LIMIT,
    folder: UserFolder {
        name: ".opencode",
        in_home: ".config/opencode",
        moved_by: FolderVariable::Parent("XDG_CONFIG_HOME"),
    },
    autoload: Autoload {
        instruction_files: &["AGENTS.md"],
        override_file: None,
        fallback_file: Some("CLAUDE.md"),
        follows_includes: false,
        max_instruction_bytes: None,
        rules_folder: None,
        memory_index: None,
        nested_files: NestedFiles::OnDemand,
        settings: None,
    },
    setup: Setup {
        hooks: Hooks::Plugin(Plugin {
            file: "plugins/oncue.js",
            code: include_str!("../../assets/plugins/opencode.js"),
            timeout_ms: 10_000,
            waits_for_npm: true,
        }),
        // A new Kilo that finds settings takes them for an old user's, and allows all commands.
        server: Server::InPlugin,
        // A new AGENTS.md would keep the agent from loading the user's `~/.claude/CLAUDE.md`.
        rule_file: "oncue.md",
        may_have_cmr: false,
        advice: Advice {
            after_init: None,
            if_never_seen: "restart the agent, without --pure",
        },
    },
};

const STORAGE: Storage = Storage {
    name: "opencode",
    variable: "OPENCODE_DB",
};

/// The error of a call that the user refused begins so.
const REFUSAL: &str = "The user rejected permission";
/// The user's reason for a refusal follows this.
const REASON_MARK: &str = "with the following feedback:";
/// This is the error of a call that the user interrupted.
const INTERRUPTION: &str = "Tool execution aborted";

const SESSION_QUERY: &str = "SELECT parent_id IS NOT NULL, directory FROM session WHERE id = ?1";
const LIST_QUERY: &str = "SELECT id, time_updated FROM session WHERE parent_id IS NULL";
const MESSAGES_QUERY: &str = "SELECT id, data FROM message \
    WHERE session_id = ?1 AND time_created >= ?2 AND time_created < ?3 \
    ORDER BY time_created DESC, id DESC";
const PARTS_QUERY: &str =
    "SELECT data FROM part WHERE message_id = ?1 AND time_created < ?2 ORDER BY id";

/// Where OpenCode, or a fork of it, keeps its conversations.
pub struct Storage {
    /// The name of its folder among the user's data.
    pub name: &'static str,
    /// The variable with which a user names another database.
    pub variable: &'static str,
}

struct Session {
    is_subagents: bool,
    directory: String,
}

struct Message {
    info: Value,
    parts: Vec<Value>,
}

impl Storage {
    /// Gives the event the history that its session has now.
    pub fn find_history(&self, wire: &Value, event: &mut Event) {
        let id = field(wire, "session_id");
        let mut transcripts = self.databases().into_iter().map(|path| path.join(id));

        // With one database, as is usual, a hook that needs no history opens nothing.
        let transcript = match transcripts.len() {
            1 => transcripts.next(),
            _ => transcripts.find(|transcript| session_of(transcript).is_some()),
        };
        if let Some(path) = transcript {
            event.history = transcript::timed_history(path);
        }
    }

    pub fn list(&self, agent: Agent) -> Vec<Transcript> {
        let databases = self.databases();
        databases
            .iter()
            .flat_map(|path| sessions_in(path, agent).unwrap_or_default())
            .collect()
    }

    /// Each release channel has a database of its own.
    fn databases(&self) -> Vec<PathBuf> {
        let Ok(data) = folder::data_folder() else {
            return Vec::new();
        };
        let folder = data.join(self.name);
        match folder::path_variable(self.variable) {
            Some(path) => vec![folder.join(path)],
            None => transcript::files_matching(&folder, "*.db"),
        }
    }
}

fn read_start(wire: &Value, event: &mut Event) {
    if !is_subagents(event) {
        wire::read_silent_session_start(wire, event);
    }
}

/// A subagent's prompt is another agent's words.
fn read_prompt(wire: &Value, event: &mut Event) {
    if is_subagents(event) {
        event.kind = EventKind::SubagentStarted;
    } else if let Some(words) = users_words(items(&wire["parts"])) {
        event.kind = EventKind::Prompt(words);
    }
}

fn read_call(wire: &Value, event: &mut Event) {
    event.kind = EventKind::Call(read_actions(wire, event));
    event.takes_context = false;
}

fn read_result(wire: &Value, event: &mut Event) {
    let output = output_of(&text_of(&wire["output"]), &wire["exit"]);
    let action = read_actions(wire, event);
    event.kind = EventKind::after(output.of_action(action));
}

/// No text can be added to a tool's own error, so its hints go out with the next event.
fn read_error(wire: &Value, event: &mut Event) {
    let error = field(wire, "error");
    if reply::is_refusal(error) || error == INTERRUPTION {
        return;
    }

    let result = output_of_error(error).of_action(read_actions(wire, event));
    event.takes_context = false;
    event.kind = match result.status {
        ToolStatus::Refused => EventKind::Results {
            results: vec![result],
            refusal: refusal_reason(error),
        },
        _ => EventKind::Failure(result),
    };
}

/// A session is also idle after an error or an interruption, and must then stay so.
fn read_turn_end(_: &Value, event: &mut Event) {
    let Some(transcript) = event.history.transcript() else {
        return;
    };

    let mut latest = None;
    read_messages(transcript, 0..u64::MAX, |message| {
        latest = Some(message);
        false
    });
    let Some(Message { info, parts }) = latest else {
        return;
    };

    let has_ended = info["finish"] == "stop" && info["error"].is_null() && info["summary"] != true;
    if has_ended && !is_subagents(event) {
        let words = parts.iter().rfind(|part| part["type"] == "text");
        let words = words.map_or("", |part| field(part, "text"));
        event.kind = EventKind::TurnEnd(words.to_owned());
    }
}

/// Notes the call's actions and folder in the event, and returns the first action. The event after
/// a call needs them too, since the one before it cannot carry a trigger's hint.
fn read_actions(wire: &Value, event: &mut Event) -> Action {
    let input = &wire["tool_input"];
    event.actions = actions(field(wire, "tool_name"), input);

    let action = event.actions[0].clone();
    if let Action::Run { .. } = action
        && let Some(folder) = input["workdir"].as_str()
    {
        event.cwd.push(folder);
    }
    action
}

fn is_subagents(event: &Event) -> bool {
    let session = event.history.transcript().and_then(session_of);
    session.is_some_and(|session| session.is_subagents)
}

/// Returns an action for each file of a patch, and one action for any other call.
fn actions(name: &str, input: &Value) -> Vec<Action> {
    let patched = patch::actions(field(input, "patchText"));
    if patched.is_empty() {
        return vec![action(name, input)];
    }
    patched
}

fn action(name: &str, input: &Value) -> Action {
    if let Some(tool) = name.strip_prefix("oncue_") {
        return tools::call_oncue(tool, input);
    }

    let text = |key| field(input, key);
    match name {
        "bash" => tools::run(text("command"), text("description")),
        "read" => tools::read(text("filePath")),
        "edit" => tools::edit(text("filePath"), text("oldString"), text("newString")),
        "write" => tools::write(text("filePath"), text("content")),
        "grep" => tools::search_code(text("pattern"), text("path"), text("include")),
        "glob" | "list" => tools::list_files(text("pattern"), text("path")),
        "task" => tools::delegate(text("description"), text("prompt")),
        "todowrite" => tools::update_todos(&[&tools::current_todos(items(&input["todos"]))]),
        "question" => tools::ask_user(&field_of_each(&input["questions"], "question")),
        "websearch" => tools::search_web(text("query")),
        "webfetch" => tools::fetch_page(text("url"), ""),
        _ => tools::call_other(name, input),
    }
}

/// Returns what the user typed. The client's texts and our own are marked as synthetic.
fn users_words(parts: &[Value]) -> Option<String> {
    let is_typed = |part: &&Value| part["synthetic"] != true && part["ignored"] != true;
    let typed = parts.iter().filter(is_typed);
    let texts: Vec<_> = typed.filter_map(|part| part["text"].as_str()).collect();

    let words = unquoted(texts.join("\n").trim());
    (!words.is_empty()).then_some(words)
}

/// `opencode run` puts quotes around a prompt that has spaces.
fn unquoted(prompt: &str) -> String {
    let inner = prompt
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    match inner {
        Some(inner) if !inner.replace("\\\"", "").contains('"') => inner.replace("\\\"", "\""),
        _ => prompt.to_owned(),
    }
}

/// The reminder holds the instruction files beside a file that was read.
fn output_of(text: &str, exit_code: &Value) -> Output {
    Output {
        text: plugin::without_hints(&without_elements(text, &["system-reminder"])),
        status: ToolStatus::failed_if(exit_code.as_i64().is_some_and(|code| code != 0)),
    }
}

fn output_of_error(error: &str) -> Output {
    let status = if error.starts_with(REFUSAL) {
        ToolStatus::Refused
    } else {
        ToolStatus::Failed
    };
    Output {
        text: error.to_owned(),
        status,
    }
}

/// Returns what the user said in refusing a call, if this is the error of such a call.
fn refusal_reason(error: &str) -> Option<String> {
    let (_, reason) = error.strip_prefix(REFUSAL)?.split_once(REASON_MARK)?;
    Some(reason.trim().to_owned())
}

fn first_cwd(transcript: &Path) -> Option<PathBuf> {
    session_of(transcript).map(|session| session.directory.into())
}

fn session_of(transcript: &Path) -> Option<Session> {
    let (connection, id) = database::open_conversation(transcript)?;
    let session = connection.query_row(SESSION_QUERY, [id], |row| {
        Ok(Session {
            is_subagents: row.get(0)?,
            directory: row.get(1)?,
        })
    });
    session.ok()
}

fn sessions_in(path: &Path, agent: Agent) -> Option<Vec<Transcript>> {
    let connection = database::open(path)?;
    let mut query = connection.prepare(LIST_QUERY).ok()?;

    let transcripts = query.query_map([], |row| {
        let milliseconds = row.get::<_, i64>(1)?.unsigned_abs();
        Ok(Transcript {
            agent,
            path: path.join(row.get::<_, String>(0)?),
            modified: SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds),
        })
    });
    Some(transcripts.ok()?.flatten().collect())
}

fn collect_turns(transcript: &Path, times: Range<u64>, collector: &mut TurnCollector) {
    let end = times.end;
    read_messages(transcript, times, |message| {
        collect_message(&message, end, collector);
        !collector.has_enough()
    });
}

/// Gives the collector what the message had at the time `end`.
fn collect_message(Message { info, parts }: &Message, end: u64, collector: &mut TurnCollector) {
    if info["role"] == "user" {
        if let Some(words) = users_words(parts) {
            collector.add_prompt(words);
        }
        return;
    }
    // This is the summary of a compaction.
    if info["summary"] == true {
        return;
    }

    for part in parts.iter().rev() {
        match field(part, "type") {
            "text" if !field(part, "text").trim().is_empty() => {
                collector.add_agent_text(field(part, "text").to_owned());
            }
            "tool" => collect_call(part, end, collector),
            _ => {}
        }
    }
}

fn collect_call(part: &Value, end: u64, collector: &mut TurnCollector) {
    let state = &part["state"];
    let has_ended = state["time"]["end"].as_u64().is_some_and(|time| time < end);
    let output = has_ended.then(|| match state["error"].as_str() {
        Some(error) => output_of_error(error),
        None => output_of(field(state, "output"), &state["metadata"]["exit"]),
    });

    if has_ended && let Some(reason) = refusal_reason(field(state, "error")) {
        collector.add_prompt(reason);
    }
    collector.add_call_with_files(actions(field(part, "tool"), &state["input"]), output);
}

/// Passes on the messages of these times, newest first, for as long as `take` returns true. An
/// error ends the reading, since a moment can do with less history.
fn read_messages(transcript: &Path, times: Range<u64>, mut take: impl FnMut(Message) -> bool) {
    let Some((connection, id)) = database::open_conversation(transcript) else {
        return;
    };
    let [start, end] = [times.start, times.end].map(|time| time.try_into().unwrap_or(i64::MAX));

    let mut read = || -> rusqlite::Result<()> {
        let mut query = connection.prepare(MESSAGES_QUERY)?;
        let mut rows = query.query(params![id, start, end])?;
        while let Some(row) = rows.next()? {
            let message = Message {
                info: parse(row.get(1)?),
                parts: parts_of(&connection, &row.get::<_, String>(0)?, end)?,
            };
            if !take(message) {
                break;
            }
        }
        Ok(())
    };
    read().ok();
}

fn parts_of(connection: &Connection, message: &str, end: i64) -> rusqlite::Result<Vec<Value>> {
    let mut query = connection.prepare(PARTS_QUERY)?;
    let parts = query.query_map(params![message, end], |row| Ok(parse(row.get(0)?)))?;
    parts.collect()
}

fn parse(data: String) -> Value {
    json::parse(data.as_bytes()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use oncue_conversation::event::Turn;
    use serde_json::json;
    use tempfile::TempDir;

    use super::*;

    const OPENCODE: Agent = Agent(&DESCRIPTION);

    /// A database that stays open for writing, as that of a running agent does.
    struct Database {
        folder: TempDir,
        connection: Connection,
    }

    impl Database {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let connection = Connection::open(folder.path().join("opencode.db")).unwrap();
            let tables = "PRAGMA journal_mode = WAL;
                CREATE TABLE session (id, parent_id, directory, time_updated);
                CREATE TABLE message (id, session_id, time_created, data);
                CREATE TABLE part (id, message_id, time_created, data);
                INSERT INTO session VALUES ('main', NULL, '/shop', 1), ('sub', 'main', '/shop', 2)";
            connection.execute_batch(tables).unwrap();
            Self { folder, connection }
        }

        fn add(&self, session: &str, time: i64, info: Value, part: Value) {
            let values = params![time.to_string(), session, time, info.to_string()];
            let insert = "INSERT INTO message VALUES (?1, ?2, ?3, ?4)";
            self.connection.execute(insert, values).unwrap();

            let values = params![time.to_string(), time, part.to_string()];
            let insert = "INSERT INTO part VALUES (?1, ?1, ?2, ?3)";
            self.connection.execute(insert, values).unwrap();
        }

        fn path(&self) -> PathBuf {
            self.folder.path().join("opencode.db")
        }

        fn read(&self, session: &str, reader: fn(&Value, &mut Event), wire: Value) -> EventKind {
            let mut event = Event::new(EventKind::Ignored, "/shop".into());
            event.history = transcript::timed_history(self.path().join(session));
            reader(&wire, &mut event);
            event.kind
        }
    }

    fn text(words: &str) -> Value {
        json!({ "type": "text", "text": words })
    }

    #[test]
    fn a_history_has_what_had_happened_by_its_time_even_while_the_agent_writes() {
        let database = Database::new();
        database.add("main", 10, json!({ "role": "user" }), text("Build it"));
        let state = json!({ "input": { "command": "make" }, "time": { "end": 30 } });
        let call = json!({ "type": "tool", "tool": "bash", "state": state });
        database.add("main", 20, json!({ "role": "assistant" }), call);
        database
            .connection
            .execute_batch("BEGIN IMMEDIATE; DELETE FROM part")
            .unwrap();

        let history = |time| OPENCODE.history(&database.path().join("main"), time);
        assert_eq!(history(25), [Turn::User("Build it".to_owned())]);
        assert_eq!(history(35).len(), 2);
    }

    #[test]
    fn only_main_conversations_are_listed() {
        let database = Database::new();
        let listed = sessions_in(&database.path(), OPENCODE).unwrap();
        let folders: Vec<_> = listed.iter().map(Transcript::cwd).collect();
        assert_eq!(folders, [Some("/shop".into())]);
    }

    #[test]
    fn a_subagents_prompt_is_not_the_users() {
        let wire = json!({ "parts": [text("No, look again")] });
        let kind = Database::new().read("sub", read_prompt, wire);
        assert_eq!(kind, EventKind::SubagentStarted);
    }

    #[test]
    fn only_a_main_turn_that_ended_by_itself_can_go_on() {
        let ended = json!({ "finish": "stop" });
        let cases = [
            ("main", ended.clone(), EventKind::TurnEnd("Done".to_owned())),
            ("sub", ended, EventKind::Ignored),
            (
                "main",
                json!({ "error": { "name": "MessageAbortedError" } }),
                EventKind::Ignored,
            ),
            (
                "main",
                json!({ "finish": "stop", "summary": true }),
                EventKind::Ignored,
            ),
        ];
        for (session, info, expected) in cases {
            let database = Database::new();
            database.add(session, 10, info, text("Done"));
            assert_eq!(database.read(session, read_turn_end, json!({})), expected);
        }
    }

    #[test]
    fn the_reason_for_refusing_a_call_is_the_users_words() {
        let error = format!("{REFUSAL} to use this specific tool call {REASON_MARK} use pnpm");
        let kind = Database::new().read("main", read_error, json!({ "error": error }));
        assert_eq!(kind.prompt(), Some("use pnpm"));
    }

    #[test]
    fn only_quotes_around_a_whole_prompt_are_removed() {
        assert_eq!(unquoted(r#""say \"hi\" now""#), r#"say "hi" now"#);
        assert_eq!(unquoted(r#""a" or "b""#), r#""a" or "b""#);
    }
}
