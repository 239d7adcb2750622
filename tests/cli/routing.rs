use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const SUITES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/suites");

fn jwt_edit(session: &str) -> Value {
    edit(
        session,
        "src/middleware/jwt.ts",
        "next();",
        "const claims = jwt.verify(bearer, secret, { maxAge: '1h' });\nnext();",
    )
}

#[test]
fn the_auth_note_fires_on_meaning_among_one_three_or_hundreds_of_notes() {
    let home = Home::new();
    let check = |session: &str| {
        home.run(&["daemon", "start", "--wait"]);
        let fires = |event: Value| home.hints(&event).contains(&"auth".to_owned());
        assert!(
            !fires(edit(
                session,
                "src/styles/tokens.css",
                "--color-primary: #06f;",
                "--color-primary: #05d;"
            )),
            "{session}"
        );
        assert_eq!(home.hints(&bash(session, "ls")), NONE, "{session}");
        assert!(fires(jwt_edit(session)), "{session}");
    };
    home.write(
        "auth",
        "auth token expiry is 900s not 3600s",
        "working on auth, tokens, config.ts",
    );
    check("one");
    home.write("commit", COMMIT_NOTE, "about to commit");
    home.write("deploy", "Canary first", "deploying to production");
    check("three");
    for suite in ["games", "robotics", "publishing"] {
        home.run(&["import", &format!("{SUITES}/{suite}/notes.jsonl")]);
    }
    check("hundreds");
}

#[test]
fn plain_actions_statements_and_failures_fire_in_an_unrelated_conversation() {
    let home = Home::with_commit_note();
    home.write("ignore", "Keep .gitignore sorted", "editing .gitignore");
    home.write("deploy", "Canary first", "deploying to production");
    home.write("port", "Run make stop", "a port is already in use");
    let request =
        "The invoice totals are off by a cent whenever a discount and a tax apply together. "
            .repeat(20);
    let transcript = home.file(
        "t.jsonl",
        json!({ "type": "user", "message": { "content": request } }).to_string(),
    );
    let hints = |event| home.hints(&with(event, json!({ "transcript_path": transcript })));
    let message = "Round once, at the end. It's what the tax office expects.\n".repeat(60);
    assert_eq!(hints(bash("s", "git diff --stat")), NONE);
    assert_eq!(
        hints(bash(
            "s",
            &format!("cd api && git add -A && git commit -m \"$(cat <<'EOF'\n{message}EOF\n)\"")
        )),
        ["commit"]
    );
    assert_eq!(
        hints(edit("s", ".gitignore", "dist", "dist\ncoverage")),
        ["ignore"]
    );
    let error = format!(
        "Exit code 1\n{}Error: listen EADDRINUSE: address already in use :::3000",
        "compiled a module\n".repeat(300)
    );
    assert_eq!(
        hints(with(
            bash("s", "npm start"),
            json!({ "hook_event_name": "PostToolUseFailure", "error": error })
        )),
        ["port"]
    );
    assert_eq!(
        home.hints(&prompt("a", "Deploying to prod now.")),
        ["deploy"]
    );
    let log = "12:00:01 GET /health 200 3ms\n".repeat(30_000);
    assert_eq!(
        home.hints(&prompt(
            "b",
            &format!("{log}That all looks fine. Please deploy it to production.")
        )),
        ["deploy"]
    );
}

#[test]
fn a_note_reaches_each_context_once() {
    let home = Home::with_commit_note();
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    home.run(&["daemon", "stop"]);
    assert_eq!(home.hints(&commit_event("s")), NONE);
    assert_eq!(home.hints(&commit_event("../other")), ["commit"]);
    let subagent = with(commit_event("s"), json!({ "agent_id": "a1" }));
    assert_eq!(
        (home.hints(&subagent).len(), home.hints(&subagent).len()),
        (1, 0)
    );
    home.hints(&event("s", "SessionStart", json!({ "source": "resume" })));
    assert_eq!(home.hints(&commit_event("s")), NONE);
    home.hints(&event("s", "SessionStart", json!({ "source": "compact" })));
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    home.run(&["edit", "commit", "--text", "Sign each commit"]);
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
}

#[test]
fn a_note_that_the_agent_wrote_or_opened_is_not_hinted_back() {
    let home = Home::with_commit_note();
    assert_eq!(
        home.hints(&bash(
            "wrote",
            &format!("oncue write '{COMMIT_NOTE}' --when 'about to commit'")
        )),
        NONE
    );
    assert_eq!(home.hints(&bash("opened", "oncue show commit")), NONE);
    assert_eq!(home.hints(&bash("listed", "oncue list")), NONE);
    assert_eq!(
        ["wrote", "opened", "listed"].map(|session| home.hints(&commit_event(session)).len()),
        [0, 0, 1]
    );
}

#[test]
fn an_event_gets_at_most_three_hints_and_no_duplicate() {
    let home = Home::with_commit_note();
    home.write("twin", &format!("{COMMIT_NOTE}."), "about to commit");
    assert_eq!(
        (
            home.hints(&commit_event("a")).len(),
            home.hints(&commit_event("a")).len()
        ),
        (1, 0)
    );
    home.run(&["forget", "twin"]);
    (0..5).for_each(|n| {
        home.write(
            &n.to_string(),
            &format!("Commit rule {n}"),
            "about to commit",
        )
    });
    assert_eq!(home.hints(&commit_event("b")).len(), 3);
    home.run(&["config", "set", "max_hints", "5"]);
    assert_eq!(home.hints(&commit_event("c")).len(), 5);
}

#[test]
fn files_changed_by_hand_take_effect_without_a_restart() {
    let home = Home::new();
    home.run(&["daemon", "start", "--wait"]);
    let pid = home.pid();
    home.file("home/notes/broken.md", "no frontmatter");
    let file = home.file(
        "home/notes/mine.md",
        "---\nwhen: about to commit\n---\nSign it",
    );
    assert_eq!(home.hints(&commit_event("a")), ["mine"]);
    fs::write(&file, "---\nwhen: choosing a font\n---\nSign it").unwrap();
    assert_eq!(home.hints(&commit_event("b")), NONE);
    fs::remove_dir_all(home.path.join("notes")).unwrap();
    home.file(
        "home/notes/again.md",
        "---\nwhen: about to commit\n---\nSign it",
    );
    assert_eq!(home.hints(&commit_event("c")), ["again"]);
    fs::write(
        home.path.join("notes/again.md"),
        "---\nwhen: choosing a font\n---\nSign it",
    )
    .unwrap();
    assert_eq!(home.hints(&commit_event("d")), NONE);
    let target = home.file(
        "dotfiles/linked.md",
        "---\nwhen: choosing a font\n---\nSign it",
    );
    std::os::unix::fs::symlink(&target, home.path.join("notes/linked.md")).unwrap();
    assert_eq!(home.hints(&commit_event("e")), NONE);
    fs::write(
        &target,
        "---\nwhen: about to commit\nprobability: mine\n---\nSign it",
    )
    .unwrap();
    assert_eq!(home.hints(&commit_event("f")), ["linked"]);
    assert_eq!(home.pid(), pid);
}

#[test]
fn a_projects_note_fires_in_its_folders_and_worktrees_only() {
    let home = Home::new();
    let folder = |name: &str| home.scratch.path().join(name);
    let script = "git init -q a/app && git init -q b/app && mkdir a/app/src && ln -s a/app link && cd a/app && \
        git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m t && git worktree add -q ../../tree";
    succeeded(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(folder(""))
            .output()
            .unwrap(),
    );
    home.run(&[
        "write",
        COMMIT_NOTE,
        "--when",
        "about to commit",
        "--project",
        "a/app/src",
    ]);
    let count = |cwd: &str| {
        home.hints(&with(commit_event(cwd), json!({ "cwd": folder(cwd) })))
            .len()
    };
    assert_eq!(
        ["a/app", "a/app/gone", "link/src", "tree", "b/app", "a"].map(count),
        [1, 1, 1, 1, 0, 0]
    );
    fs::remove_dir_all(folder("tree")).unwrap();
    assert_eq!(count("a/app/src"), 1);
}

#[test]
fn the_embedder_routes_alone_when_the_judge_is_off_or_missing() {
    let mut home = Home::with_commit_note();
    let check = |home: &Home, reason: &str| {
        assert!(
            home.run(&["retrieve", "commit these changes"])
                .contains(COMMIT_NOTE)
        );
        assert_eq!(
            home.run(&["retrieve", "make the logo a bit larger"]),
            "No matches.\n"
        );
        assert!(home.run(&["status"]).contains(reason));
    };
    check(&home, "embedder and judge");
    home.run(&["config", "set", "judge", "false"]);
    check(&home, "embedder alone, since judge = false");
    home.run(&["config", "unset", "judge"]);
    home.run(&["daemon", "stop"]);
    home.models = home.scratch.path().join("models");
    fs::create_dir_all(home.models.join("base")).unwrap();
    std::os::unix::fs::symlink(
        MODELS.join("base/embedder"),
        home.models.join("base/embedder"),
    )
    .unwrap();
    check(&home, "embedder alone, since the judge's files are missing");
}

#[test]
fn the_demo_shows_hints_and_leaves_the_users_home_alone() {
    let home = Home::new();
    let played = home.run(&["demo", "--offline"]);
    assert!(
        played.contains("token-expiry: auth token expiry is 900s") && played.contains("keywords"),
        "{played}"
    );
    assert!(
        home.run(&["demo", "ship it to the live site"])
            .contains("canary-first: Send 5%")
    );
    assert!(!home.path.exists());
}

/// The floors stand a little under the measured figures, so that worse models or routing fail here.
#[test]
fn quality_holds_on_a_whole_suite() {
    let figures = Home::new().json(&["eval", &format!("{SUITES}/video")]);
    let figure = |kind: &str, name: &str| figures[kind][name].as_f64().unwrap();
    assert!(figure("moments", "f05") >= 0.84, "{figures}");
    assert!(
        figure("conversations", "recall") >= 0.72
            && figure("conversations", "wrong_per_100") <= 2.5,
        "{figures}"
    );
}

#[test]
fn a_suite_with_a_misspelt_label_is_refused_instead_of_scored() {
    let home = Home::new();
    home.file(
        "suite/notes.jsonl",
        json!({ "id": "canary", "content": "Use a canary", "when": "deploying" }).to_string(),
    );
    for (labels, cause) in [
        (json!({ "musts": ["canary"] }), "the moment has no `must`"),
        (json!({ "must": ["canry"] }), "no note has the id canry"),
        (
            json!({ "must": [], "may": ["canry"] }),
            "no note has the id canry",
        ),
    ] {
        home.file(
            "suite/moments.jsonl",
            with(json!({ "event": { "prompt": "ship it" } }), labels).to_string(),
        );
        home.fails(&["eval", "suite"], cause);
    }
}
