use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// Packs with the real models, and unpacks in the other home's `stick` folder.
fn carry(to: &Home, arguments: &[&str]) -> PathBuf {
    let (from, stick) = (Home::new(), to.scratch.path().join("stick"));
    from.run(&[&["bundle", "b.tar"], arguments].concat());
    fs::create_dir(&stick).unwrap();
    succeeded(
        Command::new("tar")
            .arg("xf")
            .arg(from.scratch.path().join("b.tar"))
            .current_dir(&stick)
            .output()
            .unwrap(),
    );
    stick
}

#[test]
fn a_bundle_is_checked_whole_installs_over_a_running_daemon_and_is_then_not_needed() {
    let home = Home::without_models();
    let (stick, installed) = (
        carry(&home, &[]),
        home.scratch.path().join(".local/bin/oncue"),
    );
    let init = || {
        home.command_of(
            &stick.join("oncue"),
            &["init", "--offline", "--agent", "claude"],
        )
        .output()
        .unwrap()
    };
    let judge = fs::read_dir(stick.join("oncue-bundle/models/prepared"))
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .max()
        .unwrap();
    let others = ["bin/oncue", "NOTICE", "CRATES", "SHA256SUMS"]
        .map(|name| stick.join("oncue-bundle").join(name));
    for path in others.into_iter().chain([judge.join("tokenizer.json")]) {
        let (name, aside) = (
            path.strip_prefix(&stick).unwrap().to_str().unwrap(),
            stick.join("aside"),
        );
        fs::rename(&path, &aside).unwrap();
        failed(init(), name);
        fs::write(&path, &fs::read(&aside).unwrap()[..100]).unwrap();
        failed(init(), name);
        fs::rename(&aside, &path).unwrap();
    }
    assert_eq!(fs::read_dir(home.scratch.path()).unwrap().count(), 1);

    succeeded(init());
    let run =
        |arguments: &[&str]| succeeded(home.command_of(&installed, arguments).output().unwrap());
    run(&[
        "write",
        COMMIT_NOTE,
        "--when",
        "about to commit",
        "--id",
        "commit",
    ]);
    run(&["daemon", "start", "--wait"]);
    succeeded(init());
    assert_eq!(home.pid(), None);
    fs::remove_dir_all(&stick).unwrap();
    let settings: serde_json::Value =
        serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
    let command = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let event = prompt("s", "commit these changes");
    assert_eq!(
        hints_of(
            feed(
                &mut home.command_of(Path::new("/bin/sh"), &["-c", command]),
                event.to_string()
            ),
            &event
        ),
        ["commit"]
    );
    assert!(run(&["doctor"]).contains("judge: OK"));
}

#[test]
fn a_bundle_for_another_platform_says_so() {
    let home = Home::without_models();
    let intel_mac = home.file("other", [0xcf, 0xfa, 0xed, 0xfe, 7, 0, 0, 1]);
    let arm_linux = home.file(
        "another",
        [b"\x7fELF".as_slice(), &[0; 14], &[0xb7, 0]].concat(),
    );
    let stick = carry(
        &home,
        &[
            "--binary",
            if cfg!(target_os = "macos") {
                &arm_linux
            } else {
                &intel_mac
            },
        ],
    );
    failed(
        home.command_of(&stick.join("oncue"), &["init", "--offline"])
            .output()
            .unwrap(),
        "for another platform",
    );
    home.fails(
        &["bundle", "--binary", &home.file("script", "#!/bin/sh")],
        "is not a program",
    );
}
