//! A system that refuses things: sockets, and room on the disk.

use std::fs;
use std::io::Write;
use std::process::Command;

use crate::support::*;

const NO_SOCKETS: &str = "#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int socket(int family, int type, int protocol) {
  if (family != AF_UNIX) _exit(97);
  return syscall(SYS_socket, family, type, protocol);
}
int connect(int fd, const struct sockaddr *address, socklen_t length) { errno = EPERM; return -1; }
";

#[test]
fn where_sockets_are_denied_notes_still_work_and_the_daemon_is_left_alone() {
    let home = Home::with_commit_note();
    home.file("deny.c", NO_SOCKETS);
    succeeded(
        home.shell("cc -shared -fPIC deny.c -o deny.so")
            .output()
            .unwrap(),
    );
    let confined = |arguments: &[&str]| {
        let mut command = home.command(arguments);
        command.env("LD_PRELOAD", home.scratch.path().join("deny.so"));
        command
    };
    let event = commit_event("s");
    for is_running in [false, true] {
        let pid = is_running
            .then(|| home.run(&["daemon", "start", "--wait"]))
            .and_then(|_| home.pid());
        succeeded(
            confined(&[
                "write",
                "Sign each commit",
                "--when",
                "committing",
                "--id",
                "sign",
            ])
            .output()
            .unwrap(),
        );
        assert!(
            succeeded(confined(&["search", "sign"]).output().unwrap()).contains("Sign each commit")
        );
        assert!(succeeded(confined(&["list"]).output().unwrap()).contains("Sign each commit"));
        succeeded(confined(&["forget", "sign"]).output().unwrap());
        assert_eq!(
            hints_of(feed(&mut confined(&["hook"]), event.to_string()), &event),
            NONE
        );
        let status = succeeded(confined(&["status"]).output().unwrap());
        assert!(
            !is_running || (status.contains("sandbox") && !status.contains("daemon stop")),
            "{status}"
        );
        assert_eq!(home.pid(), pid);
    }
    assert_eq!(home.hints(&event), ["commit"]);
}

/// Runs itself again in a mount namespace, where it may have a small disk of its own.
#[test]
fn a_full_or_read_only_disk_loses_nothing_and_fails_no_hook() {
    const INSIDE: &str = "ONCUE_TEST_IN_NAMESPACE";
    if std::env::var_os(INSIDE).is_none() {
        let trial = Command::new("unshare")
            .args(["-rm", "mount", "-t", "tmpfs", "none", "/tmp"])
            .output();
        if !trial.is_ok_and(|trial| trial.status.success()) {
            return writeln!(
                std::io::stderr(),
                "the full disk is not tried: `unshare -rm` cannot mount here"
            )
            .unwrap();
        }
        let mut again = Command::new("unshare");
        again
            .arg("-rm")
            .arg(std::env::current_exe().unwrap())
            .args(["--nocapture", "a_full_or_read_only_disk"]);
        assert!(succeeded(again.env(INSIDE, "1").output().unwrap()).contains("1 passed"));
        return;
    }
    let home = Home::new();
    let shell = |script: &str| succeeded(home.shell(script).output().unwrap());
    shell("mkdir home && mount -t tmpfs -o size=1m,mode=700 none home");
    home.write("commit", COMMIT_NOTE, "about to commit");
    let long = "word ".repeat(3000) + "end";
    let import = home.file(
        "a.jsonl",
        serde_json::json!({ "content": long, "when": "baking" }).to_string(),
    );
    // The disk ends before the note, inside it, and inside each cache.
    for free in [0, 4, 8, 12] {
        shell(&format!(
            "head -c {free}K /dev/zero >home/spare; cat /dev/zero >home/fill; rm home/spare"
        ));
        let before = home.texts();
        home.fails(&["write", &long, "--when", "baking"], "No space left");
        home.fails(&["edit", "commit", "--text", &long], "No space left");
        home.fails(&["import", &import], "No space left");
        home.command(&["config", "set", "judge", "true"])
            .output()
            .unwrap();
        let session = free.to_string();
        let given =
            home.hints(&commit_event(&session)).len() + home.hints(&commit_event(&session)).len();
        home.run(&["daemon", "stop"]);
        assert_eq!(home.texts(), before);
        fs::remove_file(home.path.join("fill")).unwrap();
        assert_eq!(
            given + home.hints(&commit_event(&session)).len(),
            1,
            "{free} KiB free"
        );
    }
    home.run(&["daemon", "stop"]);
    shell("mount -o remount,ro home");
    assert_eq!(
        (
            home.hints(&commit_event("read-only")).len(),
            home.texts().len()
        ),
        (0, 1)
    );
    home.fails(&["write", "More", "--always"], "Read-only");
    shell("umount home");
}
