//! Where oncue keeps things.

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Paths {
    /// Notes, settings and state.
    pub home: PathBuf,
    pub models: PathBuf,
}

impl Paths {
    pub fn notes(&self) -> PathBuf {
        self.home.join("notes")
    }

    pub fn forgotten(&self) -> PathBuf {
        self.home.join("forgotten")
    }

    /// Whoever changes notes or settings holds this file's lock. It is outside the cache, which
    /// the user may remove at any time.
    pub fn write_lock(&self) -> PathBuf {
        self.home.join(".write-lock")
    }

    pub fn config(&self) -> PathBuf {
        self.home.join("config.toml")
    }

    /// Which repository each project is, and where its clones were last seen.
    pub fn repositories(&self) -> PathBuf {
        self.home.join("repositories.json")
    }

    pub fn repositories_lock(&self) -> PathBuf {
        self.home.join(".repositories-lock")
    }

    /// The folders of a team's notes that apply in every project.
    pub fn team_folders(&self) -> PathBuf {
        self.home.join("team-folders.json")
    }

    /// Everything in it can be made again from the notes.
    pub fn cache(&self) -> PathBuf {
        self.home.join("cache")
    }

    pub fn vectors(&self) -> PathBuf {
        self.cache().join("vectors")
    }

    /// The daemon's index of a large store, from which the next daemon starts.
    pub fn saved_index(&self) -> PathBuf {
        self.cache().join("index")
    }

    /// The notes that `review` has compared, and the conflicts that it found.
    pub fn compared(&self) -> PathBuf {
        self.cache().join("compared")
    }

    /// The triggers and topics that a hook reads.
    pub fn trigger_cache(&self) -> PathBuf {
        self.cache().join("compiled")
    }

    /// Says that no note has a pattern for a tool's output.
    pub fn no_outputs(&self) -> PathBuf {
        self.cache().join("no-outputs")
    }

    /// A summary of each note's file, from which the trigger cache is made.
    pub fn catalog(&self) -> PathBuf {
        self.cache().join("catalog")
    }

    /// This folder tells how the files of each import stood when it was last followed.
    pub fn followed(&self) -> PathBuf {
        self.cache().join("followed")
    }

    /// The names of the guards' files, by which guards hold while the cache is made again.
    pub fn guards(&self) -> PathBuf {
        self.home.join("state/guards")
    }

    /// The scores that `learn` has given to what was said in each transcript.
    pub fn learn_cache(&self) -> PathBuf {
        self.cache().join("learn")
    }

    /// The hashes of the proposals that `learn` is not to make again.
    pub fn rejections(&self) -> PathBuf {
        self.home.join("rejected")
    }

    pub fn journals(&self) -> PathBuf {
        self.home.join("state/journal")
    }

    /// For each note, when it was changed and when it fired.
    pub fn histories(&self) -> PathBuf {
        self.home.join("state/history")
    }

    pub fn feedback(&self) -> PathBuf {
        self.home.join("feedback")
    }

    /// The records of what each import gave.
    pub fn sources(&self) -> PathBuf {
        self.home.join("sources")
    }

    /// Copies of imported files, less what became notes.
    pub fn slimmed(&self) -> PathBuf {
        self.home.join("slimmed")
    }

    pub fn activity(&self) -> PathBuf {
        self.home.join("state/activity")
    }

    /// The agents' files that did not exist before `init`.
    pub fn files_made(&self) -> PathBuf {
        self.home.join("state/files-made")
    }

    pub fn ledgers(&self) -> PathBuf {
        self.home.join("state/ledger")
    }

    /// Why a hook last gave up. Agents hide a hook's errors, so `status` shows this.
    pub fn last_hook_error(&self) -> PathBuf {
        self.home.join("state/last-fault")
    }

    /// The daemon's socket, locks and log.
    pub fn run(&self) -> PathBuf {
        self.home.join("run")
    }
}
