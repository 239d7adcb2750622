//! The daemon looks after itself, whatever happens to it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::*;
use crate::support::*;

fn home_with_daemon() -> Home {
    let home = home_with_commit_note();
    home.run("daemon start --wait");
    home
}

fn is_stopped(home: &Home) -> bool {
    home.json("status")["daemon"] == "stopped"
}

fn signal(home: &Home, name: &str, pid: u64) {
    home.shell(&format!("kill -s {name} {pid}")).succeeds();
}

#[test]
fn only_the_owner_can_reach_it_and_it_leaves_when_idle() {
    let home = home_with_daemon();
    let mode = |name: &str| home.at(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode("home"), 0o700);
    assert_eq!(mode("home/run"), 0o700);
    assert_eq!(mode("home/run/daemon.sock"), 0o600);

    home.run("config set idle_seconds 1");
    home.hints(&bash("s", "ls"));
    eventually(|| is_stopped(&home));
}

#[test]
fn the_next_hook_recovers_from_a_kill_or_a_lost_socket() {
    let home = home_with_daemon();
    signal(&home, "KILL", home.pid().unwrap());
    assert_eq!(home.hints(&commit_event("a")), ["commit"]);

    fs::remove_file(home.at("home/run/daemon.sock")).unwrap();
    assert_eq!(home.hints(&commit_event("b")), ["commit"]);
}

#[test]
fn the_next_hook_recovers_from_a_daemon_killed_while_it_loads_indexes_or_saves() {
    const ROUNDS: usize = 40;
    const TIME_TO_SAVE: Duration = Duration::from_millis(4);
    let mut random = fastrand::Rng::with_seed(3);
    let home = home_with_commit_note();
    home.run("config set judge false");

    let started = Instant::now();
    home.run("daemon start --wait");
    let time_to_load = started.elapsed();

    for round in 0..ROUNDS {
        let note = format!("---\nwhen: tuning oven {round}\n---\nRule {round}");
        home.file(&format!("home/notes/n{round}.md"), note);
        if round % 2 == 0 {
            home.run("daemon stop");
            home.run("daemon start");
        }

        let owner: Value = serde_json::from_str(&home.read("home/run/daemon.lock")).unwrap();
        let pid = &owner["pid"];
        // The daemon may be gone already, so the kill may fail.
        let mut kill_within = |time: Duration| {
            sleep(time.mul_f32(random.f32()));
            home.shell(&format!("kill -s KILL {pid}")).output().unwrap();
        };
        if round % 4 == 1 {
            let stop = home.command("daemon stop").spawn().unwrap();
            kill_within(TIME_TO_SAVE);
            finished(stop);
        } else {
            kill_within(time_to_load);
        }

        let event = prompt(&round.to_string(), "commit these changes");
        assert_eq!(home.hints(&event), ["commit"], "round {round}");
    }
    assert_eq!(home.texts().len(), ROUNDS + 1);
}

#[test]
fn it_saves_its_index_under_a_load_that_leaves_no_pause() {
    let home = home_with_commit_note();
    home.run("config set judge false");
    home.run("daemon start --wait");

    eventually(|| {
        home.hints(&prompt("s", "which oven is free?"));
        home.at("home/cache/vectors").exists()
    });
}

#[test]
fn another_machines_daemon_is_named_and_neither_waited_for_nor_killed() {
    let home = home_with_commit_note();
    home.run("daemon stop");
    let mut bystander = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let owner = json!({"pid": bystander.id(), "host": "far-away", "start_time": 0});
    let lock = File::open(home.file("home/run/daemon.lock", owner.to_string())).unwrap();
    lock.lock().unwrap();

    home.fails("daemon start", "runs on far-away");
    home.fails("daemon stop", "is not known to run here");

    assert!(bystander.wait().unwrap().success());
}

#[test]
fn old_drafts_of_killed_writers_are_cleared_away() {
    let home = home_with_commit_note();
    let old = ["home/notes/.draft-old", "home/cache/.draft-old"];
    for name in old {
        backdate(home.file(name, ""), 7);
    }
    home.file("home/notes/.draft-new", "");

    home.run("daemon start --wait");
    eventually(|| old.iter().all(|name| !home.at(name).exists()));
    assert!(home.at("home/notes/.draft-new").exists());
}

#[test]
fn a_frozen_daemon_holds_up_no_hook_and_can_be_stopped() {
    let home = home_with_daemon();
    let pid = home.pid().unwrap();

    signal(&home, "STOP", pid);
    let mut hook = home.command("hook");
    hook.env("ONCUE_DEADLINE_MS", "100");
    for _ in 0..10 {
        assert_eq!(hook.hints(&commit_event("s")), NONE);
    }
    assert_eq!(home.json("status")["daemon"], "stuck");

    signal(&home, "CONT", pid);
    assert_eq!(home.hints(&commit_event("t")), ["commit"]);
    assert_eq!(home.pid(), Some(pid));

    signal(&home, "STOP", pid);
    home.run("daemon stop");
    assert!(is_stopped(&home));
}

#[test]
fn a_home_too_deep_for_a_socket_address_works() {
    let mut home = home_with_models();
    home.path = home.path.join("it's a 語 $HOME ".repeat(12));
    home.write("commit", COMMIT_NOTE, "about to commit");

    for session in ["a", "b"] {
        let mut hook = home.command("hook");
        for name in ["HOME", "TMPDIR", "XDG_RUNTIME_DIR"] {
            hook.env(name, home.path.join(session));
        }
        assert_eq!(hook.hints(&commit_event(session)), ["commit"]);
    }
}

#[test]
fn it_outlives_the_process_group_and_the_folder_of_the_hook_that_started_it() {
    let home = home_with_commit_note();
    let script = "mkdir gone && cd gone && \"$0\" hook && rmdir ../gone && kill -s KILL 0";
    let shell = home
        .shell(script)
        .process_group(0)
        .feed(commit_event("a").to_string());
    shell.wait_with_output().unwrap();

    let pid = home.pid().unwrap();
    assert_eq!(home.hints(&commit_event("b")), ["commit"]);
    assert_eq!(home.pid(), Some(pid));
}

#[test]
fn it_keeps_none_of_the_agents_pipes() {
    let home = home_with_commit_note();

    // This reads both pipes to their end, which a copy in the daemon would put off until it exits.
    let hints = home
        .shell("\"$0\" hook 3>&1 4>&2")
        .hints(&commit_event("s"));
    assert_eq!(hints, ["commit"]);
    assert!(home.pid().is_some());
}

#[cfg(target_os = "linux")]
#[test]
fn fifty_hooks_from_cold_leave_one_process_and_then_none() {
    let home = home_with_commit_note();
    let event = commit_event("s");
    let mut hooks = Vec::new();
    for _ in 0..50 {
        hooks.push(home.command("hook").feed(event.to_string()));
    }

    let given: Vec<_> = hooks
        .into_iter()
        .flat_map(|hook| hints_of(hook, &event))
        .collect();
    assert_eq!(given, ["commit"]);
    assert_eq!(processes_of(&home), 1);
    assert_eq!(home.read("home/run/daemon.log"), "");

    home.run("config set idle_seconds 1");
    home.hints(&bash("s", "ls"));
    eventually(|| processes_of(&home) == 0);
}

#[cfg(target_os = "linux")]
fn processes_of(home: &Home) -> usize {
    let variable = format!("ONCUE_HOME={}\0", home.path.display());
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let environments = entries.flat_map(|entry| fs::read(entry.path().join("environ")));
    environments
        .filter(|bytes| String::from_utf8_lossy(bytes).contains(&variable))
        .count()
}

#[test]
fn a_damaged_cache_of_vectors_is_rebuilt() {
    const HEADER_BYTES: usize = 200;
    let home = home_with_daemon();
    home.run("daemon stop");
    let cache = home.at("home/cache/vectors");

    let whole = fs::read(&cache).unwrap();
    let cut = whole[..whole.len() / 2].to_vec();
    let mut flipped = whole.clone();
    for byte in flipped.iter_mut().skip(HEADER_BYTES).step_by(7) {
        *byte = !*byte;
    }

    for (session, bytes) in [("whole", &whole), ("cut", &cut), ("flipped", &flipped)] {
        fs::write(&cache, bytes).unwrap();
        assert_eq!(home.hints(&commit_event(session)), ["commit"], "{session}");

        home.run("daemon stop");
        assert_eq!(fs::read(&cache).unwrap().len(), whole.len(), "{session}");
    }
}

#[test]
fn a_newer_binary_replaces_the_daemon_once_and_an_older_never() {
    let home = home_with_daemon();
    let first = home.pid();
    home.command_of("cp", &[BINARY, "newer"]).succeeds();
    let newer = home.at("newer");
    let later = SystemTime::now() + Duration::from_secs(60);
    File::open(&newer).unwrap().set_modified(later).unwrap();

    home.command_of(&newer, "daemon start --wait").succeeds();
    let second = home.pid();
    assert_ne!(second, first);

    for _ in 0..100 {
        home.run("daemon start --wait");
        home.command_of(&newer, "daemon start --wait").succeeds();
        assert_eq!(home.pid(), second);
    }
}

#[test]
fn a_daemon_that_cannot_start_is_not_started_at_every_hook() {
    let home = home_with_commit_note();
    home.file("home/run/daemon.sock/in the way", "");
    for _ in 0..30 {
        assert_eq!(home.hints(&commit_event("s")), NONE);
    }

    let starts = home
        .read("home/run/daemon.log")
        .matches("cannot listen")
        .count();
    assert!((1..=8).contains(&starts), "{starts}");
    home.fails("daemon start", "daemon.log");
}

#[test]
fn it_refuses_a_message_that_is_too_long_or_no_request_and_goes_on() {
    let home = home_with_daemon();
    let pid = home.pid();
    let too_long = "x".repeat(9 << 20);
    let no_request = "[".repeat(100_000) + "\n";

    for (message, cause) in [(too_long, "limit"), (no_request, "request")] {
        let mut stream = UnixStream::connect(home.at("home/run/daemon.sock")).unwrap();
        // The daemon may answer before it has read everything.
        stream.write_all(message.as_bytes()).ok();
        let response = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert_contains(response, cause);
    }
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    assert_eq!(home.pid(), pid);
}
