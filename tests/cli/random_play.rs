//! Plays random changes, moves and kills over three repositories, against a model of the store.
//! No acknowledged change may be lost, and no note may apply in the wrong repository.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use fastrand::Rng;
use oncue_base::paths::Paths;
use oncue_notes::eligibility::{Audience, Corrections};
use oncue_notes::project::Location;
use oncue_notes::store::Store;
use serde_json::json;

use crate::support::*;

const SEEDS: u64 = 3;
const STEPS: usize = 60;
/// There are few paths, so that repositories often take each other's.
const FOLDERS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
/// The first two repositories come from one template, and the third has no remote.
const REMOTES: [Option<&str>; 3] = [Some("acme/shop"), Some("acme/blog"), None];

/// A note as the model has it. No two have the same text.
#[derive(Clone)]
struct Expected {
    id: String,
    text: String,
    keyword: String,
    /// This is an index into `REMOTES`, or None for a global note.
    repository: Option<usize>,
    replaces: Option<String>,
    is_imported: bool,
}

#[derive(Clone)]
struct Checkout {
    folder: &'static str,
    repository: usize,
    /// The keyword and file name of the rule that was imported in this checkout.
    rule: Option<String>,
}

struct Play {
    home: Home,
    random: Rng,
    killer: Killer,
    notes: Vec<Expected>,
    checkouts: Vec<Checkout>,
    /// What has been played so far, for the message of a failure.
    history: Vec<String>,
}

#[test]
fn no_acknowledged_change_is_lost_and_no_note_is_in_the_wrong_project() {
    for seed in 0..SEEDS {
        let mut play = Play::new(seed);
        for _ in 0..STEPS {
            play.step();
            play.check_texts();
            // Looking teaches oncue where the repositories are, so it must not always happen.
            if play.random.u8(..3) == 0 {
                play.check_scopes();
            }
        }
        play.check_scopes();
    }
}

impl Play {
    fn new(seed: u64) -> Self {
        let home = Home::after("r a; clone a b; url a acme/shop; url b acme/blog; r c");
        let first = home.command("write first --keywords first --id first");
        let checkouts = (0..REMOTES.len()).map(|repository| Checkout {
            folder: FOLDERS[repository],
            repository,
            rule: None,
        });
        Self {
            random: Rng::with_seed(seed),
            killer: Killer::new(seed, first),
            notes: vec![Expected::new("first", None)],
            checkouts: checkouts.collect(),
            history: vec![format!("seed {seed}")],
            home,
        }
    }

    fn step(&mut self) {
        let at = self.random.usize(..self.checkouts.len());
        let word = format!("w{}", self.history.len());
        match self.random.u8(..14) {
            0..3 => self.write(at, &word),
            3..5 => self.edit(at, &word),
            5 => self.correct(at, &word),
            6 => self.merge(at),
            7..9 => self.import(at, &word),
            9..12 => self.move_folder(at),
            12 => self.add_clone(at),
            _ => self.remove_clone(at),
        }
    }

    fn write(&mut self, at: usize, word: &str) {
        let is_global = self.random.u8(..5) == 0;
        let repository = (!is_global).then_some(self.checkouts[at].repository);
        let scope = if is_global { "--global" } else { "--project" };

        let mut after = self.notes.clone();
        after.push(Expected::new(word, repository));
        let line = format!("write {word} --keywords {word} --id {word} {scope}");
        self.attempt(at, &line, after);
    }

    fn edit(&mut self, at: usize, word: &str) {
        let Some(note) = self.random.choice(self.written_notes()) else {
            return;
        };
        let mut after = self.notes.clone();
        for changed in after.iter_mut().filter(|one| one.id == note.id) {
            changed.text = word.to_owned();
        }
        self.attempt(at, &format!("edit {} --text {word}", note.id), after);
    }

    /// The correction takes the old note's project, wherever it is written.
    fn correct(&mut self, at: usize, word: &str) {
        let Some(old) = self.random.choice(self.written_notes()) else {
            return;
        };
        let mut after = self.notes.clone();
        after.push(Expected {
            keyword: old.keyword.clone(),
            replaces: Some(old.id.clone()),
            ..Expected::new(word, old.repository)
        });
        let line = format!("write {word} --id {word} --replaces {}", old.id);
        self.attempt(at, &line, after);
    }

    fn merge(&mut self, at: usize) {
        let repository = Some(self.checkouts[at].repository);
        let mut notes = self.written_notes();
        notes.retain(|note| note.repository == repository && note.replaces.is_none());
        self.random.shuffle(&mut notes);
        let [keep, other, ..] = notes.as_slice() else {
            return;
        };

        let mut after = self.notes.clone();
        after.retain(|note| note.id != other.id);
        let line = format!("review --merge {} {}", keep.id, other.id);
        self.attempt(at, &line, after);
    }

    /// Imports a new rule, or changes the checkout's rule and lets a session's start follow it.
    fn import(&mut self, at: usize, word: &str) {
        let checkout = self.checkouts[at].clone();
        let name = checkout.rule.clone().unwrap_or_else(|| word.to_owned());
        let file = format!("rules/{name}.md");
        let rule = format!("---\ntriggers: {name}\n---\n{word}");
        self.home.file(&format!("{}/{file}", checkout.folder), rule);

        self.history
            .push(format!("in {}: {file} says {word}", checkout.folder));
        if checkout.rule.is_some() {
            self.home.start_in(checkout.folder);
        } else {
            // An import that is killed is finished by the next one.
            let import = format!("import {file}");
            self.killer.run(self.command(at, &import));
            self.command(at, &import).succeeds();
        }

        self.notes.retain(|note| note.id != name);
        self.notes.push(Expected {
            id: name.clone(),
            keyword: name.clone(),
            is_imported: true,
            ..Expected::new(word, Some(checkout.repository))
        });
        self.checkouts[at].rule = Some(name);
    }

    fn move_folder(&mut self, at: usize) {
        let Some(folder) = self.free_folder() else {
            return;
        };
        let old = self.checkouts[at].folder;
        self.history.push(format!("mv {old} {folder}"));
        fs::rename(self.home.at(old), self.home.at(folder)).unwrap();
        self.checkouts[at].folder = folder;
    }

    fn add_clone(&mut self, at: usize) {
        let Some(folder) = self.free_folder() else {
            return;
        };
        let original = self.checkouts[at].clone();
        let script = match REMOTES[original.repository] {
            Some(remote) => format!("clone {} {folder}; url {folder} {remote}", original.folder),
            // Only its origin's path tells whose clone this is, and that path may soon change.
            None => format!("clone {} {folder}; o {folder} list", original.folder),
        };
        self.home.script(&script);
        self.history.push(script);
        self.checkouts.push(Checkout {
            folder,
            repository: original.repository,
            rule: None,
        });
    }

    fn remove_clone(&mut self, at: usize) {
        let Checkout {
            folder, repository, ..
        } = self.checkouts[at];
        let clones = self
            .checkouts
            .iter()
            .filter(|one| one.repository == repository);
        if clones.count() > 1 {
            self.history.push(format!("rm -r {folder}"));
            fs::remove_dir_all(self.home.at(folder)).unwrap();
            self.checkouts.remove(at);
        }
    }

    /// Runs a command, and may kill it. One that printed nothing may have had no effect.
    fn attempt(&mut self, at: usize, line: &str, after: Vec<Expected>) {
        let is_killed = self.random.u8(..3) == 0;
        let folder = self.checkouts[at].folder;
        self.history
            .push(format!("in {folder}: {line} (killed: {is_killed})"));

        let printed = if is_killed {
            self.killer.run(self.command(at, line))
        } else {
            self.command(at, line).succeeds()
        };
        let is_acknowledged = !is_killed || !printed.is_empty();
        if is_acknowledged || self.stored_texts() == texts(&after) {
            self.notes = after;
        }
    }

    fn check_texts(&self) {
        let history = &self.history;
        assert_eq!(self.stored_texts(), texts(&self.notes), "{history:#?}");
    }

    /// Asks the hook about one note in each checkout, and the rule of eligibility about them all.
    fn check_scopes(&mut self) {
        let history = &self.history;
        for checkout in &self.checkouts {
            let folder = self.home.at(checkout.folder);
            let mut expected = self.notes.clone();
            expected.retain(|note| note.applies_in(checkout) && !self.is_replaced(note));

            if let Some(note) = self.random.choice(&self.notes) {
                let session = self.random.u64(..).to_string();
                let event = with(prompt(&session, &note.keyword), json!({ "cwd": folder }));
                let is_hinted = !self.home.hints(&event).is_empty();
                assert_eq!(is_hinted, note.applies_in(checkout), "{history:#?}");
            }

            let notes = Store::new(&self.paths()).list().unwrap().notes;
            let corrections = Corrections::among(&notes);
            let audience = Audience::at(Location::find(&self.paths(), &folder), None);
            let in_force = notes
                .iter()
                .filter(|note| audience.is_in_force(note, &corrections));
            let in_force: BTreeSet<String> = in_force.map(|note| note.content.clone()).collect();

            let expected = BTreeSet::from_iter(texts(&expected));
            assert_eq!(in_force, expected, "in {}: {history:#?}", checkout.folder);
        }
    }

    /// The store is read without running oncue, which would follow the moves.
    fn stored_texts(&self) -> Vec<String> {
        let listing = Store::new(&self.paths()).list().unwrap();
        assert!(listing.errors.is_empty(), "{:?}", listing.errors);

        let mut texts: Vec<String> = listing.notes.into_iter().map(|note| note.content).collect();
        texts.sort();
        texts
    }

    /// The notes that were not imported, and that nothing replaces.
    fn written_notes(&self) -> Vec<Expected> {
        let mut notes = self.notes.clone();
        notes.retain(|note| !note.is_imported && !self.is_replaced(note));
        notes
    }

    fn is_replaced(&self, note: &Expected) -> bool {
        let mut notes = self.notes.iter();
        notes.any(|newer| newer.replaces.as_ref() == Some(&note.id))
    }

    fn free_folder(&mut self) -> Option<&'static str> {
        let mut free = FOLDERS.to_vec();
        free.retain(|folder| !self.home.at(folder).exists());
        self.random.choice(free)
    }

    fn command(&self, at: usize, line: &str) -> Command {
        let mut command = self.home.command(line);
        command.current_dir(self.home.at(self.checkouts[at].folder));
        command
    }

    fn paths(&self) -> Paths {
        Paths {
            home: self.home.path.clone(),
            models: self.home.models.clone(),
        }
    }
}

impl Expected {
    /// The word is the note's id, its text and its keyword.
    fn new(word: &str, repository: Option<usize>) -> Self {
        Self {
            id: word.to_owned(),
            text: word.to_owned(),
            keyword: word.to_owned(),
            repository,
            replaces: None,
            is_imported: false,
        }
    }

    fn applies_in(&self, checkout: &Checkout) -> bool {
        self.repository.is_none_or(|own| own == checkout.repository)
    }
}

fn texts(notes: &[Expected]) -> Vec<String> {
    let mut texts: Vec<String> = notes.iter().map(|note| note.text.clone()).collect();
    texts.sort();
    texts
}
