use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const MEMORY: &str = "# Memory\n\n## Backups\n- Backup schedule: nightly at 2, to the office disk\n- Restores need a ticket\n\n\
    ## Learnings\n- Fonts load late on Safari\n- The mailer drops attachments over 9 MB\n- Never rename a published slug\n\
    - Backup schedule CHANGED: hourly, to the vault\n- [DEPRECATED] Vendor the icon set by hand\n";

fn notes(home: &Home) -> Vec<Value> {
    home.json(&["list"]).as_array().unwrap().clone()
}

fn note(home: &Home, word: &str) -> Value {
    notes(home)
        .into_iter()
        .find(|note| note["content"].as_str().unwrap().contains(word))
        .unwrap_or_default()
}

fn id(home: &Home, word: &str) -> String {
    note(home, word)["id"].as_str().unwrap().to_owned()
}

#[test]
fn each_format_in_a_repository_gets_its_layers_and_its_project() {
    let home = Home::without_models();
    let sections: String = ["Naming", "Threads", "Macros"]
        .map(|name| format!("## {name}\n{}", "- A rule that is long enough\n".repeat(25)))
        .concat();
    for (name, text) in [
        (".git/HEAD", ""),
        ("README.md", "Not a rule"),
        (
            ".cursor/rules/a.mdc",
            "\u{feff}---\r\ndescription: Types: strict\r\nglobs: *.ts,*.{js,jsx}\r\n---\r\nCursor glob",
        ),
        (
            ".cursor/rules/b.mdc",
            "---\nglobs:\nalwaysApply: true\n---\nCursor always",
        ),
        (
            ".cursor/rules/c.mdc",
            &format!("---\nglobs: *.cpp\n---\n{sections}"),
        ),
        (".cursor/rules/d.mdc", "---\nglobs: *.go\nunclosed"),
        (
            ".github/instructions/a.instructions.md",
            "---\napplyTo: 'docs/**, *.rst'\n---\nCopilot glob",
        ),
        (
            ".openhands/microagents/a.md",
            "---\ntriggers:\n- docker\n---\nOpenHands keyword",
        ),
        (
            ".claude/skills/pdf/SKILL.md",
            "---\nname: pdf\ndescription: >\n  Fill in\n  PDF forms\n---\nSkill body",
        ),
        (
            "kb/SPINE.md",
            "- [Ops](ops/run.md) — when paging someone\n- [Gone](gone.md) — x",
        ),
        (
            "kb/ops/run.md",
            "---\nlast_updated: 2026-05-01\n---\n## Pager\n- [NON-NEGOTIABLE] Wake the owner",
        ),
    ] {
        home.file(&format!("app/{name}"), text);
    }
    home.fails(&["import", "app", "--dry-run"], "d.mdc, line 1");
    assert!(notes(&home).is_empty());
    home.fails(&["import", "app"], "1 record left out");
    assert_eq!(notes(&home).len(), 9);
    assert!(
        notes(&home)
            .iter()
            .all(|note| note["project"].as_str().unwrap().ends_with("/app"))
    );
    assert_eq!(
        note(&home, "Cursor glob")["paths"],
        json!(["*.ts", "*.{js,jsx}"])
    );
    assert_eq!(
        note(&home, "Copilot glob")["paths"],
        json!(["docs/**", "*.rst"])
    );
    assert_eq!(
        (
            &note(&home, "OpenHands")["keywords"],
            &note(&home, "Skill body")["when"]
        ),
        (&json!(["docker"]), &json!("Fill in PDF forms"))
    );
    let (part, pager) = (note(&home, "Threads"), note(&home, "Wake the owner"));
    assert!(
        part["paths"] == json!(["*.cpp"])
            && part["derived"] == true
            && part["when"].as_str().unwrap().contains("threads")
    );
    assert!(
        pager["priority"] == 1
            && pager["when"]
                .as_str()
                .unwrap()
                .ends_with("when paging someone"),
        "{pager}"
    );

    let start = |session| {
        home.context(&event(
            session,
            "SessionStart",
            json!({ "cwd": home.scratch.path().join("app") }),
        ))
    };
    assert!(!start("a").contains("Cursor always"));
    home.run(&["review", "--confirm", &id(&home, "Cursor always")]);
    home.fails(&["import", "app"], "1 record left out");
    assert!(start("b").contains("Cursor always"));
}

#[test]
fn doubtful_frontmatter_is_imported_with_a_warning_that_names_the_file() {
    let home = Home::without_models();
    let source = home.file(
        "a.mdc",
        "---\ndescription: Types\n globs: *.ts\n---\nBe strict",
    );
    let output = home.command(&["import", &source]).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("a.mdc: `globs` is indented"),
        "{output:?}"
    );
    assert!(succeeded(output).contains("1 new"));
}

#[test]
fn a_second_import_takes_the_sources_changes_and_keeps_the_users() {
    let home = Home::without_models();
    let source = home.file("app/MEMORY.md", MEMORY);
    home.run(&["import", &source, "--global"]);
    assert_eq!(
        note(&home, "hourly")["replaces"],
        json!([id(&home, "nightly")])
    );
    assert!(
        home.run(&["import", &source, "--global"])
            .contains("0 new, 0 updated, 7 unchanged")
    );
    let fonts = id(&home, "Fonts");
    home.run(&["edit", &id(&home, "mailer"), "--text", "My mailer wording"]);
    home.run(&["forget", &id(&home, "slug")]);
    let changed = MEMORY
        .replace("on Safari", "on Safari 17")
        .replace("9 MB", "12 MB")
        .replace("published slug", "published page slug");
    fs::write(
        &source,
        changed.replace("- Restores need a ticket\n", "") + "- Time zones are stored as names\n",
    )
    .unwrap();
    assert!(home.run(&["status"]).contains(&format!(
        "Changed:  {}",
        fs::canonicalize(&source).unwrap().display()
    )));
    assert!(
        home.run(&["import", &source]).contains("1 new, 1 updated")
            && note(&home, "Time zones")["project"].is_null()
    );
    assert_eq!(id(&home, "Safari 17"), fonts);
    assert!(
        ["slug", "12 MB", "Restores"]
            .iter()
            .all(|word| note(&home, word).is_null())
            && !note(&home, "My mailer").is_null()
    );
    assert!(!home.run(&["status"]).contains("Changed:"));
    home.run(&["forget", "--source", "app"]);
    assert!(notes(&home).is_empty());
    home.fails(&["forget", "--source", "app"], "nothing was imported");
}

#[test]
fn an_imported_correction_answers_the_old_wording_and_a_deprecated_note_nothing() {
    let home = Home::new();
    home.run(&["import", &home.file("MEMORY.md", MEMORY), "--global"]);
    let context = home.context(&prompt(
        "a",
        "Set up the nightly backup schedule to the office disk.",
    ));
    assert!(
        context.contains("Correction of an earlier note: Learnings: Backup schedule CHANGED")
            && !context.contains("nightly"),
        "{context}"
    );
    assert!(
        !home
            .context(&prompt("b", "Vendor the icon set by hand"))
            .contains("icon")
    );
}

#[test]
fn what_an_agent_loads_itself_is_not_hinted_until_the_slimmed_copy_is_in_place() {
    let home = Home::new();
    let text = "# App\n\n## Overview\nA shop.\n\n## Committing\n- Sign each commit\n- Start a commit message with the ticket\n";
    let source = home.file("app/CLAUDE.md", text);
    let printed = home.run(&["import", &source]);
    assert!(
        printed.contains("claude loads 2 notes") && home.read("app/CLAUDE.md") == text,
        "{printed}"
    );
    let event = |session| {
        with(
            commit_event(session),
            json!({ "cwd": home.scratch.path().join("app") }),
        )
    };
    assert!(
        home.hints(&event("a")).is_empty()
            && home
                .reply("codex", &event("b"))
                .to_string()
                .contains("Sign each commit")
    );
    let copy = printed
        .lines()
        .find_map(|line| line.trim().strip_prefix("cp "))
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    fs::copy(copy, &source).unwrap();
    assert!(home.read("app/CLAUDE.md").contains("A shop."));
    assert!(
        home.run(&["import", &source]).contains("0 new")
            && home.context(&event("c")).contains("Sign each commit")
    );
}

#[test]
fn claude_codes_memory_folder_belongs_to_the_project_that_its_name_stands_for() {
    let home = Home::without_models();
    let project = fs::canonicalize(home.file("my.app/x", ""))
        .unwrap()
        .with_file_name("");
    let slug = project
        .to_str()
        .unwrap()
        .trim_end_matches('/')
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let folder = format!(".claude/projects/{slug}/memory");
    home.file(
        &format!("{folder}/a.md"),
        "---\ndescription: writing tests\nmetadata:\n  type: feedback\n---\nUse fakes",
    );
    home.file(
        &format!("{folder}/MEMORY.md"),
        format!(
            "- [a](a.md) — tests\n- Early fact here\n{}- Late fact here",
            "\n".repeat(200)
        ),
    );
    home.run(&["import", &folder]);
    assert!(notes(&home).len() == 3 && note(&home, "fakes")["when"] == "writing tests");
    assert!(
        note(&home, "fakes")["project"]
            .as_str()
            .unwrap()
            .ends_with("/my.app")
    );
    assert!(
        note(&home, "Early")["loaded"]["by"] == "claude" && note(&home, "Late")["loaded"].is_null()
    );
}

#[test]
fn what_a_source_marks_as_outdated_is_off_wherever_the_mark_stands() {
    let home = Home::without_models();
    home.file(
        "app/.cursor/rules/a.mdc",
        "---\nglobs: *.go\n---\n- Wrap errors\n- [DEPRECATED] Panic on errors",
    );
    home.file(
        "app/GEMINI.md",
        "@CONTRIBUTING.md\n## [DEPRECATED] Old deploy\n- Copy by hand\n## Icons\n- Vendor them",
    );
    home.file("app/CONTRIBUTING.md", "## Reviews\n- Two approvals");
    home.run(&["import", "app"]);
    home.run(&["edit", &id(&home, "Vendor"), "--when", "adding an icon"]);
    home.file(
        "app/GEMINI.md",
        home.read("app/GEMINI.md")
            .replace("- Vendor", "- [DEPRECATED] Vendor"),
    );
    home.run(&["import", "app"]);
    let is_off = |word| note(&home, word).as_object().unwrap().contains_key("off");
    assert_eq!(
        ["Wrap", "approvals", "Panic", "Copy", "Vendor"].map(is_off),
        [false, false, true, true, true]
    );
    home.run(&["reset", "--confirm"]);
    assert!(home.run(&["import", "app"]).contains("5 new"));
}
