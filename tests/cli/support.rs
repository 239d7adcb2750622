use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_oncue");
pub const NONE: [&str; 0] = [];
pub const COMMIT_NOTE: &str = "Start each commit subject with the ticket number";

/// The usual models folder, pulled on first use.
pub static MODELS: LazyLock<PathBuf> = LazyLock::new(|| {
    succeeded(
        Command::new(BINARY)
            .args(["models", "pull"])
            .output()
            .unwrap(),
    );
    let listed = succeeded(
        Command::new(BINARY)
            .args(["models", "list", "--json"])
            .output()
            .unwrap(),
    );
    let listed: Value = serde_json::from_str(&listed).unwrap();
    Path::new(listed[0]["base"].as_str().unwrap())
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned()
});

pub struct Home {
    pub scratch: TempDir,
    pub path: PathBuf,
    pub models: PathBuf,
}

impl Home {
    pub fn without_models() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self {
            path: scratch.path().join("home"),
            models: scratch.path().join("models"),
            scratch,
        }
    }

    pub fn new() -> Self {
        let mut home = Self::without_models();
        home.models = MODELS.clone();
        home
    }

    /// With one note, `commit`, which `commit_event` is due.
    pub fn with_commit_note() -> Self {
        let home = Self::new();
        home.write("commit", COMMIT_NOTE, "about to commit");
        home
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(Path::new(BINARY), arguments)
    }

    pub fn command_of(&self, binary: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary);
        command.args(arguments).current_dir(self.scratch.path());
        command
            .env("ONCUE_HOME", &self.path)
            .env("ONCUE_MODELS", &self.models)
            .env("ONCUE_DEADLINE_MS", "120000");
        // No test may reach the agents of whoever runs it.
        command
            .env("HOME", self.scratch.path())
            .env("PATH", "/usr/bin:/bin");
        for moved in [
            "CLAUDE_CONFIG_DIR",
            "CLAUDE_PROJECT_DIR",
            "CODEX_HOME",
            "GEMINI_CLI_HOME",
            "ONCUE_DEVICE",
        ] {
            command.env_remove(moved);
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        succeeded(self.command(arguments).output().unwrap())
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str], cause: &str) {
        failed(self.command(arguments).output().unwrap(), cause);
    }

    pub fn write(&self, id: &str, text: &str, when: &str) {
        self.run(&["write", text, "--when", when, "--id", id]);
    }

    /// Writes a file under the scratch folder, and returns its path.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// The ids of the notes that the hook gives for the event.
    pub fn hints(&self, event: &Value) -> Vec<String> {
        hints_of(
            feed(&mut self.command(&["hook", "--offline"]), event.to_string()),
            event,
        )
    }

    /// The hook's whole reply, or null.
    pub fn reply(&self, agent: &str, event: &Value) -> Value {
        let hook = feed(
            &mut self.command(&["hook", "--agent", agent]),
            event.to_string(),
        );
        serde_json::from_str(&succeeded(hook.wait_with_output().unwrap())).unwrap_or_default()
    }

    /// The text that the hook gives the model.
    pub fn context(&self, event: &Value) -> String {
        self.reply("claude", event)["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.path().join(name)).unwrap()
    }

    /// The text of each note, by id. No file in the store may be broken.
    #[track_caller]
    pub fn texts(&self) -> BTreeMap<String, String> {
        let output = self.command(&["list", "--json"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let notes: Vec<Value> = serde_json::from_str(&succeeded(output)).unwrap();
        notes
            .iter()
            .map(|note| {
                ["id", "content"]
                    .map(|key| note[key].as_str().unwrap().to_owned())
                    .into()
            })
            .collect()
    }

    /// Runs a shell script in which `$0` is the binary.
    pub fn shell(&self, script: &str) -> Command {
        self.command_of("sh".as_ref(), &["-c", script, BINARY])
    }

    pub fn pid(&self) -> Option<u64> {
        self.json(&["status"])["process"]["pid"].as_u64()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.command(&["daemon", "stop"]).output().ok();
    }
}

pub fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Child {
    let mut child = command.spawn().unwrap();
    // A hook that gives up early need not read its input.
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    child
}

/// Also checks that the hook succeeded, and printed nothing but the one reply that the agent takes.
pub fn hints_of(hook: Child, event: &Value) -> Vec<String> {
    let output = hook.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let stdout = succeeded(output);
    if stdout.is_empty() {
        return Vec::new();
    }
    let mut reply: Value = serde_json::from_str(&stdout).unwrap();
    reply.as_object_mut().unwrap().remove("systemMessage");
    let context = reply["hookSpecificOutput"]["additionalContext"]
        .as_str()
        .unwrap();
    assert_eq!(
        reply,
        json!({ "hookSpecificOutput": { "hookEventName": event["hook_event_name"], "additionalContext": context } })
    );
    context
        .lines()
        .filter_map(|line| Some(line.strip_prefix("- [")?.split_once(',')?.0.to_owned()))
        .collect()
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn failed(output: Output, cause: &str) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && stderr.contains(cause),
        "{}, without {cause:?}: {stderr}",
        output.status
    );
}

/// A negative `pid` is a process group.
pub fn signal(name: &str, pid: impl std::fmt::Display) {
    succeeded(
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} -- {pid}")])
            .output()
            .unwrap(),
    );
}

/// Waits for something that must happen, however loaded the machine is.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn event(session: &str, name: &str, fields: Value) -> Value {
    with(
        json!({ "session_id": session, "cwd": "/home/dev/shop", "hook_event_name": name }),
        fields,
    )
}

pub fn with(mut event: Value, fields: Value) -> Value {
    event
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    event
}

pub fn prompt(session: &str, prompt: &str) -> Value {
    event(session, "UserPromptSubmit", json!({ "prompt": prompt }))
}

pub fn bash(session: &str, command: &str) -> Value {
    event(
        session,
        "PreToolUse",
        json!({ "tool_name": "Bash", "tool_input": { "command": command } }),
    )
}

pub fn edit(session: &str, path: &str, old: &str, new: &str) -> Value {
    let input = json!({ "file_path": format!("/home/dev/shop/{path}"), "old_string": old, "new_string": new });
    event(
        session,
        "PreToolUse",
        json!({ "tool_name": "Edit", "tool_input": input }),
    )
}

pub fn commit_event(session: &str) -> Value {
    bash(session, "git commit -m 'Fix the footer'")
}

pub fn after_tool(session: &str) -> Value {
    event(
        session,
        "PostToolUse",
        json!({ "tool_name": "Bash", "tool_input": { "command": "true" } }),
    )
}
