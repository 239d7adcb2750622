//! The agents that load a plugin: setting them up, and the conversations that were recorded from
//! the real clients. `tests/plugins` runs the plugins themselves.

use std::fs;
use std::path::{Path, PathBuf};

use oncue_agents::{Agent, Playback};
use oncue_conversation::event::{EventKind, ToolStatus, Turn};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::*;

const PLUGINS: [(&str, &str); 4] = [
    ("opencode", ".config/opencode/plugins/oncue.js"),
    ("kilo", ".config/kilo/plugins/oncue.js"),
    ("pi", ".pi/agent/extensions/oncue.js"),
    ("cline", ".cline/plugins/oncue.js"),
];
const INIT_ALL: &str = "init --offline --agent opencode,kilo,pi,cline";

#[test]
fn uninstall_leaves_the_users_files_as_they_were() {
    let home = Home::new();
    home.file(".config/opencode/opencode.jsonc", "{ // mine\n}");
    home.file(".config/opencode/.npmrc", "fund=false");
    home.file(".config/kilo/package.json", "{}");
    home.file(".opencode/bin/opencode", "");
    home.file(".pi/agent/APPEND_SYSTEM.md", "Be brief");
    home.file(
        ".pi/agent/mcp.json",
        "{\n  \"mcpServers\": {\n    \"x\": {}\n  }\n}\n",
    );
    home.file(".cline/data/other", "");
    let before = agents_files(&home);

    home.run("init --offline");
    for (_, plugin) in PLUGINS {
        assert!(home.at(plugin).exists(), "{plugin}");
    }
    assert_lacks(home.run("init --offline"), "changed");

    home.run("uninstall");
    assert_eq!(agents_files(&home), before);
}

#[test]
fn a_users_own_file_at_the_plugins_path_stays() {
    for (agent, plugin) in PLUGINS {
        let home = Home::new();
        let path = home.file(plugin, "export default () => {};\n");
        let before = agents_files(&home);

        home.fails(format!("init --offline --agent {agent}"), &path);
        home.run("uninstall");
        assert_eq!(agents_files(&home), before);
    }
}

#[test]
fn settings_that_cannot_be_parsed_keep_the_whole_agent_as_it_is() {
    let home = Home::new();
    let path = home.file(".pi/agent/mcp.json", "{ \"mcpServers\": ");
    let before = agents_files(&home);

    home.fails("init --offline --agent pi", &path);
    assert_eq!(agents_files(&home), before);
}

#[test]
fn a_plugin_is_removed_even_if_the_record_of_it_is_lost() {
    let home = Home::new();
    home.run(INIT_ALL);
    fs::remove_dir_all(&home.path).unwrap();

    home.run("uninstall");
    for (_, plugin) in PLUGINS {
        assert!(!home.at(plugin).exists(), "{plugin}");
    }
}

#[test]
fn npm_is_told_not_to_retry_unless_the_user_has_chosen() {
    let home = Home::new();
    home.file(".opencode/bin/opencode", "");
    home.file(".config/kilo/.npmrc", "fetch-retries=5\n");
    home.run(INIT_ALL);

    assert_contains(home.read(".config/opencode/.npmrc"), "\nfetch-retries=0\n");
    assert_contains(home.read(".opencode/.npmrc"), "\nfetch-retries=0\n");
    assert_eq!(home.read(".config/kilo/.npmrc"), "fetch-retries=5\n");
}

#[test]
fn doctor_tries_each_plugins_hooks_and_finds_one_that_was_changed() {
    let home = Home::new();
    home.run(INIT_ALL);
    let plugin = ".cline/plugins/oncue.js";
    home.file(
        plugin,
        home.read(plugin).replace("beforeRun:", "beforeWalk:"),
    );

    let report = stdout_of(&home.attempt("doctor"));
    assert_eq!(report.matches("answered an event").count(), 3, "{report}");
    assert_contains(&report, "oncue.js has been changed");
}

#[test]
fn one_store_gives_each_recorded_conversation_its_notes_once() {
    let home = Home::new();
    home.run("write 'Answer in English' --always");
    home.run("write 'Ask Finance' --keywords walrus");
    home.run("write 'Amounts are cents' --paths '**/billing/*.py'");
    home.run("write 'Mind the night shift' --guard --command 'touch guarded'");

    for (agent, _) in PLUGINS {
        restore_conversation(&home, agent);
        let replies = recorded_replies(&home, agent);
        let copies = |field: &str, text: &str| {
            let texts = replies.iter().filter_map(|reply| reply[field].as_str());
            texts.filter(|whole| whole.contains(text)).count()
        };

        for text in ["(oncue) Project", "in English", "Ask Finance", "are cents"] {
            assert_eq!(copies("context", text), 1, "{agent}: {text}");
        }
        assert_eq!(copies("refusal", "night shift"), 1, "{agent}");
    }
}

#[test]
fn a_recorded_conversation_is_played_back_without_its_hints() {
    for (agent, _) in PLUGINS {
        let home = Home::new();
        let transcript = restore_conversation(&home, agent);
        let playback = Playback::read(&transcript).unwrap();
        assert_eq!(playback.agent.name(), agent);

        let (_, first) = &playback.events[0];
        let prompt = EventKind::Prompt("Raise the walrus limit to 20.".to_owned());
        assert_eq!(first.kind, prompt, "{agent}");
        assert!(first.cwd.ends_with("project"), "{agent}");

        let turns = playback.agent.turns(&transcript, 0..u64::MAX);
        assert!(turns.iter().any(is_failed_import), "{agent}");
        assert_lacks(format!("{turns:?}"), "Saved notes");
    }
}

#[test]
fn each_recorded_event_is_read_as_what_it_was() {
    for (name, _) in PLUGINS {
        let agent = Agent::with_id(&name.into()).unwrap();
        let mut failures = Vec::new();
        for record in recorded_events(name) {
            let wire = record["event"].to_string();
            let event = agent.parse_event(wire.as_bytes(), None).unwrap();
            if let EventKind::Failure(result) = event.kind {
                failures.push(is_failed_import(&Turn::Tool(result)));
            }
        }

        // The call that the guard refused is no failure.
        assert_eq!(failures, [true], "{name}");
    }
}

#[test]
fn a_compaction_lets_a_note_come_again() {
    let cases = [
        ("opencode", "session.compacted", "chat.message"),
        ("pi", "session_compact", "before_agent_start"),
    ];
    for (agent, compaction, prompt) in cases {
        let home = Home::new();
        home.run("write 'Answer in English' --always");
        let words = json!({ "prompt": "Hello", "parts": [{ "text": "Hello" }] });
        let prompt = event("one", prompt, words);

        home.reply(agent, &prompt);
        home.reply(agent, &event("one", compaction, json!({})));
        assert_contains(&home.reply(agent, &prompt)["context"], "in English");
    }
}

#[test]
fn clines_record_of_a_compaction_lets_a_note_come_again_once() {
    let home = Home::new();
    home.run("write 'Answer in English' --always");
    let message = json!({ "message": { "role": "user", "content": "Hello" } });
    let prompt = event("one", "beforeRun", message);
    home.reply("cline", &prompt);

    let record = json!({ "source_message_count": 40 }).to_string();
    home.file(".cline/data/sessions/one/one.compaction.json", record);
    assert_contains(&home.reply("cline", &prompt)["context"], "in English");
    assert_eq!(home.reply("cline", &prompt), Value::Null);
}

#[test]
fn a_note_from_one_agents_own_instructions_still_reaches_another() {
    let home = Home::new();
    let rules = home.file(".codex/AGENTS.md", "- Answer in English, always.\n");
    home.run(&["import", &rules]);

    let note = &home.items("list")[0];
    assert_lacks(note, "opencode");
}

fn is_failed_import(turn: &Turn) -> bool {
    matches!(turn, Turn::Tool(result)
        if result.status == ToolStatus::Failed && result.output.contains("ModuleNotFoundError"))
}

/// Returns the agents' files and folders, each with its text.
fn agents_files(home: &Home) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for folder in [".config", ".opencode", ".pi", ".cline"] {
        let entries = WalkDir::new(home.at(folder)).sort_by_file_name();
        for entry in entries.into_iter().flatten() {
            let text = fs::read_to_string(entry.path()).unwrap_or_default();
            files.push((entry.into_path(), text));
        }
    }
    files
}

fn recording(agent: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    tests.join("recorded").join(agent)
}

fn recorded_events(agent: &str) -> Vec<Value> {
    let text = fs::read_to_string(recording(agent).join("events.jsonl")).unwrap();
    let records = text.lines().map(|line| serde_json::from_str(line).unwrap());
    records.collect()
}

/// Runs each recorded hook with the arguments that the plugin gave it.
fn recorded_replies(home: &Home, agent: &str) -> Vec<Value> {
    let mut replies = Vec::new();
    for record in recorded_events(agent) {
        let arguments = record["arguments"].as_array().unwrap();
        let line = arguments.iter().map(text_of).collect::<Vec<_>>().join(" ");
        let printed = home.command(line).pipe(record["event"].to_string());
        replies.push(serde_json::from_str(&printed).unwrap_or_default());
    }
    replies
}

/// Puts the recorded conversation where the agent keeps it, and returns its path.
fn restore_conversation(home: &Home, agent: &str) -> PathBuf {
    let events = recorded_events(agent);
    let session = text_of(&events[0]["event"]["session_id"]);
    let mut transcript = recording(agent).join("transcript.jsonl");

    let recorded_home = recording(agent).join("home");
    let entries = WalkDir::new(&recorded_home).into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        let name = entry.path().strip_prefix(&recorded_home).unwrap();
        let name = name.to_str().unwrap();
        let text = fs::read_to_string(entry.path()).unwrap();

        if let Some(stem) = name.strip_suffix(".sql") {
            let database = home.file(&format!("{stem}.db"), "");
            let connection = rusqlite::Connection::open(&database).unwrap();
            connection
                .pragma_update(None, "foreign_keys", false)
                .unwrap();
            connection
                .execute_batch(&format!("BEGIN; {text} COMMIT;"))
                .unwrap();
            transcript = Path::new(&database).join(session);
        } else if name.ends_with(".messages.json") {
            transcript = home.file(name, text).into();
        } else {
            home.file(name, text);
        }
    }
    transcript
}
