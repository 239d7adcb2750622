//! A system that refuses things: sockets, and room on the disk.

use std::io::Write;
use std::process::Command;

use serde_json::json;

use super::*;
use crate::support::*;

/// A library that denies every connection, and ends a program that opens a network socket.
const NO_SOCKETS: &str = "#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int socket(int family, int type, int protocol) {
  if (family != AF_UNIX) _exit(97);
  return syscall(SYS_socket, family, type, protocol);
}
int connect(int fd, const struct sockaddr *address, socklen_t length) {
  errno = EPERM;
  return -1;
}
";

#[test]
fn where_sockets_are_denied_notes_still_work_and_the_daemon_is_left_alone() {
    let home = home_with_commit_note();
    home.file("deny.c", NO_SOCKETS);
    home.shell("cc -shared -fPIC deny.c -o deny.so").succeeds();

    assert_notes_work_when_confined(&home);
    assert_eq!(home.pid(), None);

    home.run("daemon start --wait");
    let pid = home.pid();
    assert_notes_work_when_confined(&home);
    let status = confined(&home, "status").succeeds();
    assert_contains(&status, "sandbox");
    assert_lacks(&status, "daemon stop");

    assert_eq!(home.pid(), pid);
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
}

fn confined(home: &Home, line: &str) -> Command {
    let mut command = home.command(line);
    command.env("LD_PRELOAD", home.at("deny.so"));
    command
}

fn assert_notes_work_when_confined(home: &Home) {
    let run = |line| confined(home, line).succeeds();
    run("write 'Sign each commit' --when committing --id sign");
    assert_contains(run("search sign"), "Sign each commit");
    assert_contains(run("list"), "Sign each commit");
    run("forget sign");
    run("status");
    assert_eq!(confined(home, "hook").hints(&commit_event("s")), NONE);
}

/// This is set once the test runs in a mount namespace, where it may have a small disk of its own.
const IN_NAMESPACE: &str = "ONCUE_TEST_IN_NAMESPACE";

#[test]
fn a_full_or_read_only_disk_loses_nothing_and_fails_no_hook() {
    if std::env::var_os(IN_NAMESPACE).is_none() {
        return run_again_in_a_namespace("a_full_or_read_only_disk");
    }
    let home = home_with_models();
    let shell = |script: &str| home.shell(script).succeeds();
    shell("mkdir home && mount -t tmpfs -o size=1m,mode=700 none home");
    home.write("commit", COMMIT_NOTE, "about to commit");
    let before = home.texts();
    let long = "word ".repeat(3000) + "end";
    home.file(
        "a.jsonl",
        json!({ "content": long, "when": "baking" }).to_string(),
    );

    // The disk ends before the note, inside it, and inside each cache.
    for free_kib in [0, 4, 8, 12] {
        shell(&format!("head -c {free_kib}K /dev/zero >home/spare"));
        shell("cat /dev/zero >home/fill; rm home/spare");

        home.fails(&["write", &long, "--when", "baking"], "No space left");
        home.fails(&["edit", "commit", "--text", &long], "No space left");
        home.fails("import a.jsonl", "No space left");
        home.attempt("config set judge true");

        let event = commit_event(&free_kib.to_string());
        let mut given = home.hints(&event);
        given.extend(home.hints(&event));
        home.run("daemon stop");
        assert_eq!(home.texts(), before);

        shell("rm home/fill");
        given.extend(home.hints(&event));
        assert_eq!(given, ["commit"], "{free_kib} KiB free");
    }

    home.run("daemon stop");
    shell("mount -o remount,ro home");
    assert_eq!(home.hints(&commit_event("read-only")), NONE);
    assert_eq!(home.texts(), before);
    home.fails("write More --always", "Read-only");
    shell("umount home");
}

fn run_again_in_a_namespace(test: &str) {
    let home = Home::new();
    let trial = home
        .shell("unshare -rm mount -t tmpfs none .")
        .output()
        .unwrap();
    if !trial.status.success() {
        // The test harness would hide what `eprintln!` prints.
        let notice = "the full disk is not tried: `unshare -rm` cannot mount here";
        writeln!(std::io::stderr(), "{notice}").ok();
        return;
    }

    let mut again = Command::new("unshare");
    again.arg("-rm").arg(std::env::current_exe().unwrap());
    again.args(["--nocapture", test]).env(IN_NAMESPACE, "1");
    assert_contains(again.succeeds(), "1 passed");
}
