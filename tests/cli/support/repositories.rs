//! Git repositories in a scratch home, and the notes that reach them.

use serde_json::json;

use super::{Home, Run, bash, prompt, start, with};

/// `r DIR` makes a repository with a commit of its own, `c DIR` adds a commit, `clone` clones, and
/// `url DIR NAME` sets a repository's origin. `o DIR ...` runs oncue in a folder, and `note DIR`
/// saves a note for that project, whose id is the folder's name and whose keyword is "kiln".
const FUNCTIONS: &str = r#"
    set -e
    c() { git -C "$1" commit -qm "$1" --allow-empty; }
    r() { git init -qb main "$1" && c "$1"; }
    clone() { git clone -q "$@"; }
    url() { git -C "$1" config remote.origin.url "git@example.com:$2.git"; }
    o() { (cd "$1" && shift && "$0" "$@"); }
    note() { o "$1" write "About $1" --keywords kiln --id "${1##*/}" --project; }
"#;

impl Home {
    /// Makes a home in which the script has run.
    #[track_caller]
    pub fn after(script: &str) -> Self {
        let home = Self::new();
        home.script(script);
        home
    }

    /// Runs a script that may use the functions above, and returns what it printed.
    #[track_caller]
    pub fn script(&self, script: &str) -> String {
        self.shell(&format!("{FUNCTIONS}\n{script}")).succeeds()
    }

    /// The sorted ids of the notes that a new conversation in the folder gets for the word "kiln".
    #[track_caller]
    pub fn hints_in(&self, folder: &str) -> Vec<String> {
        let event = prompt(&new_session(), "kiln");
        let mut ids = self.hints(&with(event, json!({ "cwd": self.at(folder) })));
        ids.sort();
        ids
    }

    /// Starts a session in the folder, and returns what the user is told.
    #[track_caller]
    pub fn start_in(&self, folder: &str) -> String {
        let event = start(&new_session(), "startup");
        let reply = self.reply("claude", &with(event, json!({ "cwd": self.at(folder) })));
        reply["systemMessage"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    #[track_caller]
    pub fn refuses_in(&self, folder: &str, command: &str) -> bool {
        let event = bash(&new_session(), command);
        let reply = self.reply("claude", &with(event, json!({ "cwd": self.at(folder) })));
        reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    }

    /// The sorted texts of all the notes.
    #[track_caller]
    pub fn sorted_texts(&self) -> Vec<String> {
        let mut texts: Vec<String> = self.texts().into_values().collect();
        texts.sort();
        texts
    }
}

fn new_session() -> String {
    fastrand::u64(..).to_string()
}
