//! Which notes' conditions hold, and which of those notes go out.

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn the_auth_note_fires_on_meaning_among_one_three_or_hundreds_of_notes() {
    let home = home_with_models();
    let check = |session: &str| {
        home.run("daemon start --wait");
        let colours = ["--color-primary: #06f;", "--color-primary: #05d;"];
        let css = edit(session, "src/styles/tokens.css", colours[0], colours[1]);
        assert_lacks(home.context(&css), "[auth,");
        assert_eq!(home.hints(&bash(session, "ls")), NONE, "{session}");

        let verify = "const claims = jwt.verify(bearer, secret, { maxAge: '1h' });\nnext();";
        let jwt = edit(session, "src/middleware/jwt.ts", "next();", verify);
        assert_contains(home.context(&jwt), "[auth,");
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
        home.run(&[
            "import",
            &format!("{ROOT}/assets/suites/{suite}/notes.jsonl"),
        ]);
    }
    check("hundreds");
}

#[test]
fn plain_actions_statements_and_failures_fire_in_an_unrelated_conversation() {
    let home = home_with_commit_note();
    home.write("ignore", "Keep .gitignore sorted", "editing .gitignore");
    home.write("deploy", "Canary first", "deploying to production");
    home.write("port", "Run make stop", "a port is already in use");
    let request =
        "The invoice totals are off by a cent whenever a discount and a tax apply together. ";
    let transcript = home.file("t.jsonl", user_record(&request.repeat(20)).to_string());
    let hints = |event| home.hints(&with_transcript(event, &transcript));

    assert_eq!(hints(bash("s", "git diff --stat")), NONE);

    let message = "Round once, at the end. It's what the tax office expects.\n".repeat(60);
    let script =
        format!("cd api && git add -A && git commit -m \"$(cat <<'EOF'\n{message}EOF\n)\"");
    assert_eq!(hints(bash("s", &script)), ["commit"]);

    assert_eq!(
        hints(edit("s", ".gitignore", "dist", "dist\ncoverage")),
        ["ignore"]
    );

    let noise = "compiled a module\n".repeat(300);
    let error =
        format!("Exit code 1\n{noise}Error: listen EADDRINUSE: address already in use :::3000");
    assert_eq!(hints(failure("s", "npm start", &error)), ["port"]);

    assert_eq!(
        home.hints(&prompt("a", "Deploying to prod now.")),
        ["deploy"]
    );

    let log = "12:00:01 GET /health 200 3ms\n".repeat(30_000);
    let after_a_log = format!("{log}That all looks fine. Please deploy it to production.");
    assert_eq!(home.hints(&prompt("b", &after_a_log)), ["deploy"]);
}

#[test]
fn a_note_reaches_each_context_once() {
    let home = home_with_commit_note();
    let commit = commit_event("s");
    assert_eq!(home.hints(&commit), ["commit"]);
    home.run("daemon stop");
    assert_eq!(home.hints(&commit), NONE);
    assert_eq!(home.hints(&commit_event("../other")), ["commit"]);

    let subagents_commit = with(commit_event("s"), json!({ "agent_id": "a1" }));
    assert_eq!(home.hints(&subagents_commit), ["commit"]);
    assert_eq!(home.hints(&subagents_commit), NONE);

    home.hints(&start("s", "resume"));
    assert_eq!(home.hints(&commit), NONE);

    home.hints(&start("s", "compact"));
    assert_eq!(home.hints(&commit), ["commit"]);

    home.run("edit commit --text 'Sign each commit'");
    assert_eq!(home.hints(&commit), ["commit"]);
}

#[test]
fn a_note_that_the_agent_wrote_or_opened_is_not_hinted_back() {
    let home = home_with_commit_note();
    let hints_after = |command: &str| {
        assert_eq!(home.hints(&bash(command, command)), NONE);
        home.hints(&commit_event(command))
    };

    assert_eq!(
        hints_after(&format!(
            "oncue write '{COMMIT_NOTE}' --when 'about to commit'"
        )),
        NONE
    );
    assert_eq!(hints_after("oncue show commit"), NONE);
    assert_eq!(hints_after("oncue list"), ["commit"]);
}

#[test]
fn an_event_gets_at_most_three_hints_and_no_duplicate() {
    let home = home_with_commit_note();
    home.write("twin", &format!("{COMMIT_NOTE}."), "about to commit");
    assert_eq!(home.hints(&commit_event("a")).len(), 1);
    assert_eq!(home.hints(&commit_event("a")), NONE);

    home.run("forget twin");
    for n in 0..5 {
        home.write(
            &n.to_string(),
            &format!("Commit rule {n}"),
            "about to commit",
        );
    }
    assert_eq!(home.hints(&commit_event("b")).len(), 3);

    home.run("config set max_hints 5");
    assert_eq!(home.hints(&commit_event("c")).len(), 5);
}

#[test]
fn beside_a_condition_a_trigger_narrows_it_and_the_daemon_sees_one_added_in_place() {
    let home = home_with_commit_note();
    home.run("edit commit --keywords footer");
    assert_eq!(
        home.hints(&bash("s", "git commit -m 'Fix the header'")),
        NONE
    );
    assert_eq!(home.hints(&bash("s", "grep -r footer .")), NONE);
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);

    home.write("later", "Slowly", "choosing a font");
    home.file("home/notes/later.md", "---\nkeywords: kiln\n---\nSlowly");
    eventually(|| home.hints(&prompt("t", "kiln")) == ["later"]);
}

#[test]
fn files_changed_by_hand_take_effect_without_a_restart() {
    const DUE: &str = "---\nwhen: about to commit\nprobability: mine\n---\nSign it";
    const NOT_DUE: &str = "---\nwhen: choosing a font\n---\nSign it";
    let home = home_with_models();
    home.run("daemon start --wait");
    let pid = home.pid();
    let check_changes_to = |file: &str, id: &str| {
        home.file(file, DUE);
        assert_hints_soon(&home, &[id]);
        home.file(file, NOT_DUE);
        assert_hints_soon(&home, &[]);
    };

    home.file("home/notes/broken.md", "no frontmatter");
    check_changes_to("home/notes/mine.md", "mine");

    fs::remove_dir_all(home.at("home/notes")).unwrap();
    check_changes_to("home/notes/again.md", "again");

    let target = home.file("dotfiles/linked.md", NOT_DUE);
    symlink(target, home.at("home/notes/linked.md")).unwrap();
    assert_hints_soon(&home, &[]);
    check_changes_to("dotfiles/linked.md", "linked");

    assert_eq!(home.pid(), pid);
}

/// Linux tells the daemon of a change before the next event. macOS may take a moment.
#[track_caller]
fn assert_hints_soon(home: &Home, expected: &[&str]) {
    let hints = || home.hints(&commit_event(&fastrand::u64(..).to_string()));
    if cfg!(target_os = "linux") {
        assert_eq!(hints(), expected);
    } else {
        eventually(|| hints() == expected);
    }
}

#[test]
fn a_projects_note_fires_in_its_folders_and_worktrees_only() {
    let home = home_with_models();
    let script = "set -e
        git init -q a/app
        git init -q b/app
        mkdir a/app/src
        ln -s a/app link
        git -C a/app commit -q --allow-empty -m start
        git -C a/app worktree add -q ../../tree";
    home.shell(script).succeeds();
    home.run("write 'Sign it' --when 'about to commit' --project a/app/src --id sign");
    let hints_in = |cwd: &str| home.hints(&with(commit_event(cwd), json!({ "cwd": home.at(cwd) })));

    for inside in ["a/app", "a/app/gone", "link/src", "tree"] {
        assert_eq!(hints_in(inside), ["sign"], "{inside}");
    }
    for outside in ["b/app", "a"] {
        assert_eq!(hints_in(outside), NONE, "{outside}");
    }

    fs::remove_dir_all(home.at("tree")).unwrap();
    assert_eq!(hints_in("a/app/src"), ["sign"]);
}

#[track_caller]
fn assert_routes_with(home: &Home, models: &str) {
    assert_contains(home.run("retrieve 'commit these changes'"), COMMIT_NOTE);
    assert_eq!(
        home.run("retrieve 'make the logo a bit larger'"),
        "No matches.\n"
    );
    assert_contains(home.run("status"), models);
}

#[test]
fn the_embedder_routes_alone_when_the_judge_is_off() {
    let home = home_with_commit_note();
    assert_routes_with(&home, "embedder and judge");

    home.run("config set judge false");
    assert_routes_with(&home, "embedder alone, since judge = false");
}

#[test]
fn the_embedder_routes_alone_when_the_judge_is_missing() {
    let home = home_with_part_of_models("base/embedder");
    home.write("commit", COMMIT_NOTE, "about to commit");
    assert_routes_with(&home, "embedder alone, since the judge's files are missing");
}
