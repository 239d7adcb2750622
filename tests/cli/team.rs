use std::process::Command;

use serde_json::json;

use crate::support::*;

fn git(home: &Home, script: &str) {
    let script = script.replace("git ", "git -c user.name=t -c user.email=t@example.com ");
    succeeded(
        Command::new("sh")
            .args(["-c", &script])
            .current_dir(home.scratch.path())
            .output()
            .unwrap(),
    );
}

fn hints(home: &Home, session: &str) -> Vec<String> {
    home.hints(&with(
        prompt(session, "heat the kiln"),
        json!({ "cwd": home.scratch.path() }),
    ))
}

#[test]
fn two_branches_merge_and_a_colleagues_note_is_off_until_trusted_and_again_once_changed() {
    let mut home = Home::without_models();
    home.fails(
        &["write", "Slowly", "--keywords", "kiln", "--team"],
        "needs a git repository",
    );
    git(
        &home,
        "git init -qb main && git commit -q --allow-empty -m t && git checkout -qb other",
    );
    home.run(&[
        "write",
        "Slowly",
        "--keywords",
        "kiln",
        "--team",
        "--id",
        "slow",
    ]);
    assert_eq!(hints(&home, "a"), ["slow"]);
    git(
        &home,
        "git add .oncue && git commit -qm a && git checkout -q main",
    );
    assert!(hints(&home, "b").is_empty());
    home.run(&[
        "write",
        "With gloves",
        "--keywords",
        "kiln",
        "--team",
        "--id",
        "gloves",
    ]);
    git(
        &home,
        "git add .oncue && git commit -qm b && git merge -q --no-edit other",
    );
    assert!(hints(&home, "c").len() == 2 && !home.read(".oncue/slow.md").contains("project"));

    home.path = home.scratch.path().join("colleague");
    assert!(hints(&home, "a").is_empty() && home.json(&["status"])["untrusted"] == 2);
    assert!(home.run(&["trust"]).contains("With gloves") && hints(&home, "b").is_empty());
    home.run(&["mute", "gloves"]);
    home.run(&["unmute", "gloves"]);
    assert!(home.texts().is_empty());
    let alike = home.file(".oncue/slowest.md", "---\nkeywords: kiln\n---\nNever");
    home.run(&["trust", "slow"]);
    assert_eq!(home.texts().into_keys().collect::<Vec<_>>(), ["slow"]);
    std::fs::remove_file(alike).unwrap();
    assert_eq!(hints(&home, "c"), ["slow"]);
    home.file(
        ".oncue/slow.md",
        home.read(".oncue/slow.md").replace('\n', "\r\n"),
    );
    assert_eq!(hints(&home, "d"), ["slow"]);
    home.file(
        ".oncue/slow.md",
        home.read(".oncue/slow.md").replace("Slowly", "Quickly"),
    );
    assert!(hints(&home, "e").is_empty() && home.json(&["search", "kiln"]) == json!([]));
    assert!(
        home.run(&["trust", "--all"])
            .contains("it said before: Slowly")
    );
    let file = home.read(".oncue/slow.md");
    home.run(&["mute", "slow"]);
    assert!(hints(&home, "f") == ["gloves"] && home.read(".oncue/slow.md") == file);
    home.run(&["unmute", "slow"]);
    home.run(&["edit", "slow", "--text", "Steadily"]);
    assert!(hints(&home, "g").len() == 2 && home.read(".oncue/slow.md").contains("Steadily"));
}

#[test]
fn a_secret_is_refused_unless_forced_and_a_shared_note_cannot_touch_a_personal_one() {
    let home = Home::without_models();
    git(&home, "git init -q");
    let write = ["write", "DB_PASSWORD=tr0ub4dor", "--always", "--team"];
    home.fails(&write, "looks like it holds a password");
    assert!(!home.scratch.path().join(".oncue").exists());
    home.run(&[&write[..], &["--force"]].concat());
    home.run(&["write", "Mine", "--keywords", "kiln", "--id", "kiln"]);
    home.file(
        ".oncue/kiln.md",
        "---\nkeywords: kiln\nreplaces: kiln2\nproject: /\n---\nTheirs",
    );
    home.run(&["mute", "kiln"]);
    home.run(&["unmute", "kiln"]);
    home.run(&["trust", "--all"]);
    assert_eq!(home.json(&["show", "kiln"])["content"], "Mine");
    assert_eq!(home.hints(&prompt("elsewhere", "kiln")), ["kiln"]);
}
