use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::support::*;

fn started() -> (Home, u64) {
    let home = Home::with_commit_note();
    home.run(&["daemon", "start", "--wait"]);
    let pid = home.pid().unwrap();
    (home, pid)
}

fn signal(name: &str, pid: u64) {
    succeeded(Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).output().unwrap());
}

fn is_stopped(home: &Home) -> bool {
    home.json(&["status"])["daemon"] == "stopped"
}

#[test]
fn only_the_owner_can_reach_it_and_it_leaves_when_idle() {
    let (home, _) = started();
    let mode = |name: &str| fs::metadata(home.path.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(""), mode("run"), mode("run/daemon.sock")], [0o700, 0o700, 0o600]);
    home.run(&["config", "set", "idle_seconds", "1"]);
    home.hints(&bash("s", "ls"));
    eventually(|| is_stopped(&home));
}

#[test]
fn the_next_hook_recovers_from_a_kill_or_a_lost_socket() {
    let (home, pid) = started();
    signal("KILL", pid);
    assert_eq!(home.hints(&commit_event("a")), ["commit"]);
    fs::remove_file(home.path.join("run/daemon.sock")).unwrap();
    assert_eq!(home.hints(&commit_event("b")), ["commit"]);
}

#[test]
fn a_frozen_daemon_holds_up_no_hook_and_can_be_stopped() {
    let (home, pid) = started();
    signal("STOP", pid);
    let event = commit_event("s");
    assert!(
        hints_of(feed(home.command(&["hook"]).env("ONCUE_DEADLINE_MS", "100"), event.to_string()), &event).is_empty()
    );
    assert_eq!(home.json(&["status"])["daemon"], "stuck");
    home.run(&["daemon", "stop"]);
    assert!(is_stopped(&home));
}

#[test]
fn a_home_too_deep_for_a_socket_address_works() {
    let mut home = Home::new();
    home.path = home.path.join("it's a 語 $HOME ".repeat(12));
    home.write("commit", COMMIT_NOTE, "about to commit");
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let (home, _) = started();
    home.run(&["daemon", "stop"]);
    let cache = home.path.join("cache/vectors");
    let sound = fs::read(&cache).unwrap();
    let flipped: Vec<u8> =
        sound.iter().enumerate().map(|(n, byte)| if n > 200 && n % 7 == 0 { !byte } else { *byte }).collect();
    for (session, bytes) in [("sound", &sound[..]), ("cut", &sound[..sound.len() / 2]), ("flipped", &flipped)] {
        fs::write(&cache, bytes).unwrap();
        assert_eq!(home.hints(&commit_event(session)), ["commit"], "{session}");
        home.run(&["daemon", "stop"]);
        assert_eq!(fs::read(&cache).unwrap().len(), sound.len(), "{session}");
    }
}

#[test]
fn a_newer_binary_replaces_the_daemon_once_and_an_older_never() {
    let (home, first) = started();
    let newer = home.scratch.path().join("newer");
    succeeded(Command::new("cp").arg(BINARY).arg(&newer).output().unwrap());
    File::open(&newer).unwrap().set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    let mut pids = Vec::new();
    for _ in 0..3 {
        succeeded(home.command_of(&newer, &["daemon", "start", "--wait"]).output().unwrap());
        home.run(&["daemon", "start", "--wait"]);
        pids.push(home.pid().unwrap());
    }
    assert!(pids.iter().all(|&pid| pid == pids[0] && pid != first), "{first}, then {pids:?}");
}

#[test]
fn a_daemon_that_cannot_start_is_not_started_at_every_hook() {
    let home = Home::with_commit_note();
    home.file("home/run/daemon.sock/in the way", "");
    (0..30).for_each(|_| assert!(home.hints(&commit_event("s")).is_empty()));
    let starts = fs::read_to_string(home.path.join("run/daemon.log")).unwrap().matches("cannot listen").count();
    assert!((1..=8).contains(&starts), "{starts}");
    home.fails(&["daemon", "start"], "daemon.log");
}
