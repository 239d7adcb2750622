//! A scratch folder that stands in for everything of the user's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Arguments, BINARY, Run, stderr_of, succeeded, text_of, with};

/// Variables that start like these could lead a command to the files of whoever runs the tests.
const USERS_VARIABLES: [&str; 13] = [
    "CLAUDE_",
    "CLINE_",
    "CODEX_",
    "GEMINI_",
    "GIT_",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HUGGINGFACE_",
    "KILO_",
    "ONCUE_",
    "OPENCODE_",
    "PI_CODING_",
    "XDG_",
];

pub struct Home {
    /// The user's folder, `HOME`.
    pub root: PathBuf,
    /// oncue's own folder, `ONCUE_HOME`.
    pub path: PathBuf,
    /// `ONCUE_MODELS`. It is empty, except in the tests of `with_models`.
    pub models: PathBuf,
    /// Where commands run.
    pub cwd: PathBuf,
    _folder: TempDir,
}

impl Home {
    /// A home with no notes and no models.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = fs::canonicalize(folder.path()).unwrap();
        Self {
            path: root.join("home"),
            models: root.join("models"),
            cwd: root.clone(),
            root,
            _folder: folder,
        }
    }

    /// A home with one note, `slow`, whose keyword is "kiln".
    pub fn with_kiln_note() -> Self {
        let home = Self::new();
        home.run("write Slowly --keywords kiln --id slow");
        home
    }

    pub fn command(&self, arguments: impl Arguments) -> Command {
        self.command_of(BINARY, arguments)
    }

    /// The command can download nothing, and finds none of the user's files.
    pub fn command_of(&self, program: impl AsRef<Path>, arguments: impl Arguments) -> Command {
        let thread = std::thread::current();
        let may_have_models = thread
            .name()
            .is_some_and(|test| test.starts_with("with_models::"));
        if !may_have_models {
            assert!(
                self.models.starts_with(&self.root),
                "this test belongs in `with_models`"
            );
        }

        let mut command = Command::new(program.as_ref());
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if USERS_VARIABLES.iter().any(|start| text.starts_with(start)) {
                command.env_remove(&name);
            }
        }
        command
            .args(arguments.words())
            .current_dir(&self.cwd)
            .env("HOME", &self.root)
            .env("PATH", "/usr/bin:/bin")
            .env("HF_HUB_OFFLINE", "1")
            .env("ONCUE_HOME", &self.path)
            .env("ONCUE_MODELS", &self.models)
            .env("ONCUE_DEADLINE_MS", "120000")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// A shell script in which `$0` is the binary, and git knows its user.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command_of("sh", &["-c", script, BINARY]);
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Dev");
            command.env(format!("GIT_{role}_EMAIL"), "dev@example.com");
        }
        command
    }

    /// Runs a command that must succeed at a terminal of 80 columns, at which `typed` is typed.
    /// Returns what the terminal showed.
    #[track_caller]
    pub fn at_terminal(&self, arguments: impl Arguments, typed: &str) -> String {
        let words = arguments.words();
        let words = std::iter::once(BINARY).chain(words.iter().map(String::as_str));
        let line = format!("stty cols 80 rows 24; {}", shlex::try_join(words).unwrap());

        let mut command = if cfg!(target_os = "linux") {
            self.command_of("script", &["-qec", &line, "/dev/null"])
        } else {
            self.command_of("script", &["-q", "/dev/null", "sh", "-c", &line])
        };
        command
            .env("SHELL", "/bin/sh")
            .pipe(typed)
            .replace('\r', "")
    }

    /// Runs a command, and then pastes the last line that it printed into a shell.
    #[track_caller]
    pub fn run_remedy(&self, arguments: impl Arguments) {
        let printed = self.run(arguments);
        let (_, remedy) = printed.rsplit_once(":\n  oncue ").expect(&printed);
        let script = format!("oncue() {{ \"$0\" \"$@\"; }}; oncue {remedy}");
        self.shell(&script).succeeds();
    }

    /// Runs a command that may succeed or fail.
    pub fn attempt(&self, arguments: impl Arguments) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn run(&self, arguments: impl Arguments) -> String {
        self.command(arguments).succeeds()
    }

    /// Runs a command that must succeed, and returns what it printed on stderr.
    #[track_caller]
    pub fn warnings(&self, arguments: impl Arguments) -> String {
        let output = self.attempt(arguments);
        let warnings = stderr_of(&output);
        succeeded(output);
        warnings
    }

    #[track_caller]
    pub fn fails(&self, arguments: impl Arguments, cause: &str) {
        self.command(arguments).fails(cause);
    }

    /// Runs a command with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: impl Arguments) -> Value {
        let printed = self.command(arguments).arg("--json").succeeds();
        serde_json::from_str(&printed).unwrap()
    }

    /// The items of the JSON array that a command prints.
    #[track_caller]
    pub fn items(&self, arguments: impl Arguments) -> Vec<Value> {
        serde_json::from_value(self.json(arguments)).unwrap()
    }

    /// One field of each item of the JSON array that a command prints.
    #[track_caller]
    pub fn column(&self, arguments: impl Arguments, field: &str) -> Vec<Value> {
        let items = self.items(arguments);
        items.iter().map(|item| item[field].clone()).collect()
    }

    /// Saves a note with a condition.
    #[track_caller]
    pub fn write(&self, id: &str, text: &str, when: &str) {
        self.run(&["write", text, "--when", when, "--id", id]);
    }

    /// The text of each note, by id. No file in the store may be broken.
    #[track_caller]
    pub fn texts(&self) -> BTreeMap<String, String> {
        let output = self.attempt("list --json");
        assert_eq!(stderr_of(&output), "");

        let notes: Vec<Value> = serde_json::from_str(&succeeded(output)).unwrap();
        let mut texts = BTreeMap::new();
        for note in notes {
            texts.insert(
                text_of(&note["id"]).to_owned(),
                text_of(&note["content"]).to_owned(),
            );
        }
        texts
    }

    /// The daemon's process id, if it runs.
    pub fn pid(&self) -> Option<u64> {
        self.json("status")["process"]["pid"].as_u64()
    }

    /// The ids of the notes that the hook gives for the event.
    #[track_caller]
    pub fn hints(&self, event: &Value) -> Vec<String> {
        self.command("hook --offline").hints(event)
    }

    /// The hook's whole reply, or null.
    #[track_caller]
    pub fn reply(&self, agent: &str, event: &Value) -> Value {
        let printed = self
            .command(&["hook", "--agent", agent])
            .pipe(event.to_string());
        serde_json::from_str(&printed).unwrap_or_default()
    }

    /// The text that the hook gives to Claude Code's model.
    #[track_caller]
    pub fn context(&self, event: &Value) -> String {
        self.context_for("claude", event)
    }

    #[track_caller]
    pub fn context_for(&self, agent: &str, event: &Value) -> String {
        let reply = self.reply(agent, event);
        let context = reply["hookSpecificOutput"]["additionalContext"].as_str();
        context.unwrap_or_default().to_owned()
    }

    /// Moves the event to the folder in which commands run.
    pub fn here(&self, event: Value) -> Value {
        with(event, json!({ "cwd": self.cwd }))
    }

    /// A path under the user's folder.
    pub fn at(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Writes a file under the user's folder, and returns its path.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.at(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap()
    }

    /// oncue's own folder, and every file and folder in it.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        let entries = WalkDir::new(&self.path).into_iter();
        entries.map(|entry| entry.unwrap().into_path()).collect()
    }

    #[track_caller]
    pub fn assert_stores_nowhere(&self, text: &str) {
        for path in self.own_paths() {
            // A folder or a socket cannot be read.
            let bytes = fs::read(&path).unwrap_or_default();
            let is_stored = String::from_utf8_lossy(&bytes).contains(text);
            assert!(!is_stored, "{text:?} is in {}", path.display());
        }
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if self.path.join("run").exists() {
            self.command("daemon stop").output().ok();
        }
    }
}
