//! Writers, importers and the daemon, killed at 200 seeded points in all.

use std::fs::{self, File};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;
use serde_json::json;

use crate::support::*;

/// Long enough to take several writes to the disk, and different for each `name`.
fn text(name: &str) -> String {
    format!("{name} {}end", "word ".repeat(1500))
}

fn is_whole(content: &str) -> bool {
    content
        .split(' ')
        .next()
        .is_some_and(|name| content == text(name))
}

/// Kills each command at some point of the time that the last whole one took.
struct Killer {
    random: Rng,
    usual: Duration,
    killed: usize,
}

impl Killer {
    fn new(seed: u64, mut sample: Command) -> Self {
        let started = Instant::now();
        succeeded(sample.output().unwrap());
        Self {
            random: Rng::with_seed(seed),
            usual: started.elapsed(),
            killed: 0,
        }
    }

    /// What it had printed.
    fn run(&mut self, mut command: Command) -> String {
        let (started, mut child) = (Instant::now(), command.spawn().unwrap());
        let until = started + self.usual.mul_f32(self.random.f32());
        while Instant::now() < until && child.try_wait().unwrap().is_none() {
            sleep(Duration::from_micros(100));
        }
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        if output.status.success() {
            self.usual = started.elapsed();
        } else {
            (self.killed, self.usual) = (self.killed + 1, self.usual.mul_f32(1.1));
        }
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn a_killed_writer_leaves_a_whole_note_or_none() {
    let home = Home::without_models();
    let write = |id: &str| home.command(&["write", &text(id), "--keywords", id, "--id", id]);
    let (mut killer, mut acknowledged, mut round) =
        (Killer::new(1, write("first")), vec!["first".to_owned()], 0);
    while killer.killed < 100 {
        round += 1;
        let id = format!("n{round}");
        if round % 3 == 0 {
            let printed = killer.run(home.command(&["edit", "first", "--text", &text(&id)]));
            assert!(!printed.contains("Saved") || home.texts()["first"] == text(&id));
        } else if killer.run(write(&id)).contains("Saved") {
            acknowledged.push(id.clone());
        }
        let texts = home.texts();
        assert!(
            texts.values().all(|text| is_whole(text))
                && acknowledged.iter().all(|id| texts.contains_key(id))
        );
        assert_eq!(
            home.hints(&prompt(&id, &id)).len(),
            usize::from(texts.contains_key(&id)),
            "{id}"
        );
    }
}

#[test]
fn a_killed_import_leaves_whole_notes_and_the_next_one_finishes_it() {
    let (mut killer, mut round) = (None::<Killer>, 0);
    while killer.as_ref().is_none_or(|killer| killer.killed < 60) {
        round += 1;
        let (home, names) = (Home::without_models(), (0..12).map(|n| format!("n{n}")));
        let source = if round % 2 == 0 {
            home.file(
                "a.jsonl",
                names
                    .map(|id| format!("{}\n", json!({ "content": id, "keywords": id })))
                    .collect::<String>(),
            )
        } else {
            names.for_each(|id| {
                drop(home.file(
                    &format!("a/rules/{id}.md"),
                    format!("---\ntriggers: {id}\n---\n{id}"),
                ))
            });
            "a".to_owned()
        };
        let import = || home.command(&["import", &source, "--global"]);
        let printed = killer
            .get_or_insert_with(|| Killer::new(2, import()))
            .run(import());
        let texts = home.texts();
        assert!(
            texts.values().all(|text| text[1..].parse::<u8>().is_ok()),
            "{texts:?}"
        );
        assert!(!printed.contains("Imported") || texts.len() == 12);
        assert_eq!(
            home.hints(&prompt("a", "n7")).len(),
            texts.values().filter(|text| *text == "n7").count()
        );
        succeeded(import().output().unwrap());
        assert_eq!(home.texts().len(), 12);
        home.run(&["forget", "--source", &source]);
        assert_eq!(home.texts().len(), 0, "round {round}");
    }
}

#[test]
fn the_next_hook_recovers_from_a_daemon_killed_while_it_loads_indexes_or_saves() {
    let (home, mut random) = (Home::with_commit_note(), Rng::with_seed(3));
    home.run(&["config", "set", "judge", "false"]);
    let started = Instant::now();
    home.run(&["daemon", "start", "--wait"]);
    let loading = started.elapsed();
    for round in 0..40 {
        home.file(
            &format!("home/notes/n{round}.md"),
            format!("---\nwhen: tuning oven {round}\n---\nRule {round}"),
        );
        if round % 2 == 0 {
            home.run(&["daemon", "stop"]);
            home.run(&["daemon", "start"]);
        }
        let pid = home.read("home/run/daemon.lock");
        let stop = (round % 4 == 1).then(|| home.command(&["daemon", "stop"]).spawn().unwrap());
        sleep(
            if stop.is_some() {
                Duration::from_millis(4)
            } else {
                loading
            }
            .mul_f32(random.f32()),
        );
        home.shell(&format!("kill -s KILL {pid}")).output().unwrap();
        stop.map(|stop| succeeded(stop.wait_with_output().unwrap()));
        assert_eq!(
            home.hints(&prompt(&round.to_string(), "commit these changes")),
            ["commit"],
            "round {round}"
        );
    }
    assert_eq!(home.texts().len(), 41);
}

#[test]
fn old_drafts_of_killed_writers_are_cleared_away() {
    let home = Home::with_commit_note();
    let drafts = ["notes/.draft-old", "cache/.draft-old", "notes/.draft-new"]
        .map(|name| home.file(&format!("home/{name}"), ""));
    for old in &drafts[..2] {
        File::open(old)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(7 * 24 * 3600))
            .unwrap();
    }
    home.run(&["daemon", "start", "--wait"]);
    eventually(|| {
        drafts.each_ref().map(|draft| fs::exists(draft).unwrap()) == [false, false, true]
    });
}
