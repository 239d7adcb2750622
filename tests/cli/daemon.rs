use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::support::*;

fn started() -> (Home, u64) {
    let home = Home::with_commit_note();
    home.run(&["daemon", "start", "--wait"]);
    let pid = home.pid().unwrap();
    (home, pid)
}

fn is_stopped(home: &Home) -> bool {
    home.json(&["status"])["daemon"] == "stopped"
}

#[test]
fn only_the_owner_can_reach_it_and_it_leaves_when_idle() {
    let (home, _) = started();
    let mode = |name: &str| {
        fs::metadata(home.path.join(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        [mode(""), mode("run"), mode("run/daemon.sock")],
        [0o700, 0o700, 0o600]
    );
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
        hints_of(
            feed(
                home.command(&["hook"]).env("ONCUE_DEADLINE_MS", "100"),
                event.to_string()
            ),
            &event
        )
        .is_empty()
    );
    assert_eq!(home.json(&["status"])["daemon"], "stuck");
    (0..10).for_each(|_| {
        drop(
            feed(
                home.command(&["hook"]).env("ONCUE_DEADLINE_MS", "100"),
                event.to_string(),
            )
            .wait(),
        )
    });
    signal("CONT", pid);
    assert_eq!(
        (home.hints(&commit_event("t")), home.pid()),
        (vec!["commit".to_owned()], Some(pid))
    );
    signal("STOP", pid);
    home.run(&["daemon", "stop"]);
    assert!(is_stopped(&home));
}

#[test]
fn a_home_too_deep_for_a_socket_address_works() {
    let mut home = Home::new();
    home.path = home.path.join("it's a 語 $HOME ".repeat(12));
    home.write("commit", COMMIT_NOTE, "about to commit");
    for session in ["a", "b"] {
        let (long, event) = (home.path.join(session), commit_event(session));
        let mut hook = home.command(&["hook"]);
        hook.envs(["HOME", "TMPDIR", "XDG_RUNTIME_DIR"].map(|name| (name, &long)));
        assert_eq!(
            hints_of(feed(&mut hook, event.to_string()), &event),
            ["commit"]
        );
    }
}

#[test]
fn it_outlives_the_process_group_and_the_folder_of_the_hook_that_started_it() {
    let home = Home::with_commit_note();
    let script = "mkdir gone && cd gone && \"$0\" hook && rmdir ../gone && kill -s KILL 0";
    feed(
        home.shell(script).process_group(0),
        commit_event("a").to_string(),
    )
    .wait_with_output()
    .unwrap();
    let pid = home.pid();
    assert!(pid.is_some() && home.hints(&commit_event("b")) == ["commit"] && home.pid() == pid);
}

#[cfg(target_os = "linux")]
#[test]
fn fifty_hooks_from_cold_leave_one_process_and_then_none() {
    let home = Home::with_commit_note();
    let variable = format!("ONCUE_HOME={}\0", home.path.display());
    let processes = || {
        let environments = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .flat_map(|entry| fs::read(entry.path().join("environ")));
        environments
            .filter(|bytes| String::from_utf8_lossy(bytes).contains(&variable))
            .count()
    };
    let event = commit_event("s");
    let hooks: Vec<_> = (0..50)
        .map(|_| feed(&mut home.command(&["hook"]), event.to_string()))
        .collect();
    assert_eq!(
        hooks
            .into_iter()
            .flat_map(|hook| hints_of(hook, &event))
            .collect::<Vec<_>>(),
        ["commit"]
    );
    assert_eq!(
        (processes(), home.read("home/run/daemon.log").as_str()),
        (1, "")
    );
    home.run(&["config", "set", "idle_seconds", "1"]);
    home.hints(&bash("s", "ls"));
    eventually(|| processes() == 0);
}

#[test]
fn a_cache_with_one_letter_changed_is_not_believed() {
    let home = Home::without_models();
    home.run(&["write", "Slowly", "--keywords", "kiln", "--id", "slow"]);
    for name in ["home/cache/compiled", "home/cache/catalog"] {
        let mut bytes = fs::read(home.scratch.path().join(name)).unwrap();
        let at = bytes.windows(4).position(|word| word == b"kiln").unwrap();
        bytes[at] ^= 1;
        home.file(name, bytes);
    }
    assert_eq!(home.hints(&prompt("s", "heat the kiln")), ["slow"]);
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let (home, _) = started();
    home.run(&["daemon", "stop"]);
    let cache = home.path.join("cache/vectors");
    let sound = fs::read(&cache).unwrap();
    let flipped: Vec<u8> = sound
        .iter()
        .enumerate()
        .map(|(n, byte)| if n > 200 && n % 7 == 0 { !byte } else { *byte })
        .collect();
    for (session, bytes) in [
        ("sound", &sound[..]),
        ("cut", &sound[..sound.len() / 2]),
        ("flipped", &flipped),
    ] {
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
    File::open(&newer)
        .unwrap()
        .set_modified(SystemTime::now() + Duration::from_secs(60))
        .unwrap();
    let mut pids = Vec::new();
    for _ in 0..100 {
        succeeded(
            home.command_of(&newer, &["daemon", "start", "--wait"])
                .output()
                .unwrap(),
        );
        home.run(&["daemon", "start", "--wait"]);
        pids.push(home.pid().unwrap());
    }
    assert!(
        pids.iter().all(|&pid| pid == pids[0] && pid != first),
        "{first}, then {pids:?}"
    );
}

#[test]
fn a_daemon_that_cannot_start_is_not_started_at_every_hook() {
    let home = Home::with_commit_note();
    home.file("home/run/daemon.sock/in the way", "");
    (0..30).for_each(|_| assert!(home.hints(&commit_event("s")).is_empty()));
    let starts = fs::read_to_string(home.path.join("run/daemon.log"))
        .unwrap()
        .matches("cannot listen")
        .count();
    assert!((1..=8).contains(&starts), "{starts}");
    home.fails(&["daemon", "start"], "daemon.log");
}
