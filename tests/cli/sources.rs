//! Importing other tools' memory and rule files.

use serde_json::{Value, json};

use crate::support::*;

/// The note whose text has the word, or null.
fn note(home: &Home, word: &str) -> Value {
    let mut notes = home.items("list").into_iter();
    notes
        .find(|note| text_of(&note["content"]).contains(word))
        .unwrap_or_default()
}

fn id(home: &Home, word: &str) -> String {
    text_of(&note(home, word)["id"]).to_owned()
}

/// A home beside a repository, `app`, that has these files.
fn repository(files: &[(&str, &str)]) -> Home {
    let home = Home::new();
    home.file("app/.git/HEAD", "");
    home.file("app/README.md", "Not a rule");
    for (name, text) in files {
        home.file(&format!("app/{name}"), text);
    }
    home
}

/// Imports a repository with these files. Every note must belong to that project.
fn imported(files: &[(&str, &str)]) -> Home {
    let home = repository(files);
    home.run("import app");
    for project in home.column("list", "project") {
        assert_eq!(project, json!(home.at("app")));
    }
    home
}

#[test]
fn each_tools_rule_gets_its_trigger_or_condition() {
    let cursor = "\u{feff}---\r\ndescription: Types: strict\r\nglobs: *.ts,*.{js,jsx}\r\n\
        ---\r\nCursor glob";
    let copilot = "---\napplyTo: 'docs/**, *.rst'\n---\nCopilot glob";
    let openhands = "---\ntriggers:\n- docker\n---\nOpenHands keyword";
    let skill = "---\nname: pdf\ndescription: >\n  Fill in\n  PDF forms\n---\nSkill body";
    let home = imported(&[
        (".cursor/rules/a.mdc", cursor),
        (".github/instructions/a.instructions.md", copilot),
        (".openhands/microagents/a.md", openhands),
        (".claude/skills/pdf/SKILL.md", skill),
    ]);

    assert_eq!(home.texts().len(), 4);
    assert_eq!(
        note(&home, "Cursor glob")["paths"],
        json!(["*.ts", "*.{js,jsx}"])
    );
    assert_eq!(
        note(&home, "Copilot glob")["paths"],
        json!(["docs/**", "*.rst"])
    );
    assert_eq!(note(&home, "OpenHands")["keywords"], json!(["docker"]));
    assert_eq!(note(&home, "Skill body")["when"], "Fill in PDF forms");
}

#[test]
fn a_long_rule_is_split_into_notes_that_keep_its_paths() {
    let mut rule = "---\nglobs: *.cpp\n---\n".to_owned();
    for heading in ["Naming", "Threads", "Macros"] {
        rule += &format!(
            "## {heading}\n{}",
            "- A rule that is long enough\n".repeat(25)
        );
    }
    let home = imported(&[(".cursor/rules/c.mdc", &rule)]);
    assert_eq!(home.texts().len(), 3);

    let part = note(&home, "Threads");
    assert_eq!(part["paths"], json!(["*.cpp"]));
    assert_eq!(part["derived"], true);
    assert_contains(&part["when"], "threads");
}

#[test]
fn an_index_lends_its_description_to_the_file_that_it_links() {
    let index = "- [Ops](ops/run.md) — when paging someone\n- [Gone](gone.md) — x";
    let linked = "---\nlast_updated: 2026-05-01\n---\n## Pager\n- [NON-NEGOTIABLE] Wake the owner";
    let home = imported(&[("kb/SPINE.md", index), ("kb/ops/run.md", linked)]);
    assert_eq!(home.texts().len(), 1);

    let pager = note(&home, "Wake the owner");
    assert_eq!(pager["priority"], 1);
    assert_contains(&pager["when"], "when paging someone");
}

#[test]
fn an_imported_always_on_rule_is_off_until_confirmed_and_then_stays_on() {
    let rule = "---\nglobs:\nalwaysApply: true\n---\nCursor always";
    let home = imported(&[(".cursor/rules/b.mdc", rule)]);
    let opening = |session| {
        let event = with(start(session, "startup"), json!({ "cwd": home.at("app") }));
        home.context(&event)
    };
    assert_lacks(opening("a"), "Cursor always");

    home.run(&["review", "--confirm", &id(&home, "Cursor always")]);
    home.run("import app");
    assert_contains(opening("b"), "Cursor always");
}

#[test]
fn a_broken_rule_is_named_and_the_rest_are_imported_unless_it_is_a_dry_run() {
    let home = repository(&[
        (".cursor/rules/a.mdc", "---\nglobs: *.ts\n---\nWhole"),
        (".cursor/rules/d.mdc", "---\nglobs: *.go\nunclosed"),
    ]);

    home.fails("import app --dry-run", "d.mdc, line 1");
    assert_eq!(home.texts().len(), 0);

    home.fails("import app", "1 record left out");
    assert_eq!(home.texts().len(), 1);
}

#[test]
fn doubtful_frontmatter_is_imported_with_a_warning_that_names_the_file() {
    let home = Home::new();
    home.file(
        "a.mdc",
        "---\ndescription: Types\n globs: *.ts\n---\nBe strict",
    );

    assert_contains(home.warnings("import a.mdc"), "a.mdc: `globs` is indented");
    assert_eq!(home.texts().len(), 1);
}

fn imported_memory() -> Home {
    let home = Home::new();
    home.file("app/MEMORY.md", MEMORY);
    home.run("import app/MEMORY.md --global");
    home
}

#[test]
fn an_entry_marked_as_changed_replaces_the_earlier_one() {
    let home = imported_memory();
    assert_eq!(
        note(&home, "hourly")["replaces"],
        json!([id(&home, "nightly")])
    );
}

#[test]
fn a_second_import_of_the_same_text_changes_nothing() {
    let printed = imported_memory().run("import app/MEMORY.md --global");
    assert_contains(printed, "0 new, 0 updated, 7 unchanged");
}

#[test]
fn a_second_import_takes_the_sources_changes() {
    let home = imported_memory();
    let fonts = id(&home, "Fonts");
    let changed = MEMORY
        .replace("on Safari", "on Safari 17")
        .replace("- Restores need a ticket\n", "");
    let source = home.file(
        "app/MEMORY.md",
        changed + "- Time zones are stored as names\n",
    );
    assert_contains(home.run("status"), &format!("Changed:  {source}"));

    assert_contains(home.run("import app/MEMORY.md"), "1 new, 1 updated");
    assert_eq!(id(&home, "Safari 17"), fonts);
    assert_eq!(note(&home, "Restores"), Value::Null);
    assert_eq!(note(&home, "Time zones")["project"], Value::Null);
    assert_lacks(home.run("status"), "Changed:");
}

#[test]
fn a_second_import_keeps_the_users_changes() {
    let home = imported_memory();
    home.run(&["edit", &id(&home, "mailer"), "--text", "My mailer wording"]);
    home.run(&["forget", &id(&home, "slug")]);
    let before = home.texts();

    let changed = MEMORY
        .replace("9 MB", "12 MB")
        .replace("published slug", "published page slug");
    home.file("app/MEMORY.md", changed);
    home.run("import app/MEMORY.md");
    assert_eq!(home.texts(), before);
}

#[test]
fn an_import_is_taken_back_once_with_its_edited_notes() {
    let home = imported_memory();
    home.run(&["edit", &id(&home, "mailer"), "--text", "My mailer wording"]);

    home.run("forget --source app");
    assert_eq!(home.texts().len(), 0);
    home.fails("forget --source app", "nothing was imported");
}

#[test]
fn claude_codes_memory_folder_belongs_to_the_project_that_its_name_stands_for() {
    const LINES_THAT_CLAUDE_CODE_LOADS: usize = 200;
    let home = Home::new();
    home.file("my.app/x", "");
    let project = home.at("my.app");
    let is_replaced = |letter: char| !letter.is_ascii_alphanumeric();
    let slug = project.to_str().unwrap().replace(is_replaced, "-");

    let folder = format!(".claude/projects/{slug}/memory");
    let topic = "---\ndescription: writing tests\nmetadata:\n  type: feedback\n---\nUse fakes";
    let gap = "\n".repeat(LINES_THAT_CLAUDE_CODE_LOADS);
    let index = format!("- [a](a.md) — tests\n- Early fact here\n{gap}- Late fact here");
    home.file(&format!("{folder}/a.md"), topic);
    home.file(&format!("{folder}/MEMORY.md"), index);
    home.run(&["import", &folder]);

    assert_eq!(home.texts().len(), 3);
    assert_eq!(note(&home, "fakes")["when"], "writing tests");
    assert_eq!(note(&home, "fakes")["project"], json!(project));
    assert_eq!(note(&home, "Early")["loaded"]["by"], "claude");
    assert_eq!(note(&home, "Late")["loaded"], Value::Null);
}

#[test]
fn what_a_source_marks_as_outdated_is_off_wherever_the_mark_stands() {
    let rule = "---\nglobs: *.go\n---\n- Wrap errors\n- [DEPRECATED] Panic on errors";
    let memory =
        "@CONTRIBUTING.md\n## [DEPRECATED] Old deploy\n- Copy by hand\n## Icons\n- Vendor them";
    let home = imported(&[
        (".cursor/rules/a.mdc", rule),
        ("GEMINI.md", memory),
        ("CONTRIBUTING.md", "## Reviews\n- Two approvals"),
    ]);

    // A mark that comes later counts too, even for a note that the user has edited.
    home.run(&["edit", &id(&home, "Vendor"), "--when", "adding an icon"]);
    home.file(
        "app/GEMINI.md",
        memory.replace("- Vendor", "- [DEPRECATED] Vendor"),
    );
    home.run("import app");

    let is_off = |word| note(&home, word).as_object().unwrap().contains_key("off");
    assert_eq!(["Wrap", "approvals"].map(is_off), [false; 2]);
    assert_eq!(["Panic", "Copy", "Vendor"].map(is_off), [true; 3]);
}

#[test]
fn after_a_reset_a_source_is_imported_afresh() {
    let home = imported_memory();
    home.run("reset --confirm");
    assert_contains(home.run("import app/MEMORY.md"), "7 new");
}

#[test]
fn a_sessions_start_follows_the_sources_and_another_event_does_not() {
    let mut home = imported(&[(".cursor/rules/a.mdc", "---\nglobs: *.go\n---\nUse tabs")]);
    home.cwd = home.at("app");
    home.run("config set deadline_ms 20000");
    home.file(
        "app/.cursor/rules/b.mdc",
        "---\nglobs: *.rs\n---\nUse spaces",
    );
    assert_eq!(home.hints(&home.here(bash("a", "cat a.rs"))), NONE);

    home.context(&home.here(start("b", "startup")));
    assert_contains(home.context(&home.here(bash("b", "cat a.rs"))), "spaces");
}

#[test]
fn a_rule_in_a_hidden_folder_of_the_users_home_applies_everywhere() {
    let home = Home::new();
    home.file(".some-tool/rules/a.md", "---\nglobs: *.go\n---\nUse tabs");
    home.run("import .some-tool");
    assert_eq!(home.column("list", "project"), [Value::Null]);
}

#[test]
fn a_rule_that_only_claude_code_loads_reaches_codex_when_it_reads_a_file() {
    let rule = "---\npaths: ['db/**']\n---\nIndex each key";
    let mut home = imported(&[("api/.claude/rules/db.md", rule)]);
    home.cwd = home.at("app");

    let input = json!({ "file_path": home.at("app/api/db/a.sql") });
    let event = home.here(tool_event("s", "PreToolUse", "Read", input));
    assert_contains(home.context_for("codex", &event), "Index each key");
}

#[test]
fn a_plain_folders_rule_file_reaches_the_repositories_below_it() {
    let home = Home::new();
    home.shell("git init -q work/app && git init -q elsewhere")
        .succeeds();
    home.file("work/CLAUDE.md", "# Pottery\n\n- Warm the kiln slowly.\n");
    home.run("import work/CLAUDE.md");
    let id = home.column("list", "id").remove(0);
    home.run(&["edit", text_of(&id), "--when", "", "--keywords", "kiln"]);

    // Claude Code loads the file by itself, so this asks as Codex.
    let context_in = |cwd: &str| {
        let event = with(prompt(cwd, "kiln"), json!({ "cwd": home.at(cwd) }));
        home.context_for("codex", &event)
    };
    assert_contains(context_in("work/app"), "Warm the kiln");
    assert_lacks(context_in("elsewhere"), "Warm the kiln");
}

/// Imports `shop`, and returns which of Codex and Gemini load the note with this text.
fn loaders_of(home: &Home, text: &str) -> Vec<String> {
    home.run("import shop");
    let notes = home.items("list");
    let note = notes
        .iter()
        .find(|note| text_of(&note["content"]).contains(text));

    let loaded = note.unwrap()["loaded"].to_string();
    let agents = ["codex", "gemini"].into_iter();
    agents
        .filter(|agent| loaded.contains(&format!("\"{agent}\"")))
        .map(str::to_owned)
        .collect()
}

#[test]
fn gemini_loads_the_files_that_its_settings_name() {
    let home = Home::after("r shop; echo Tabs >shop/AGENTS.md; echo Spaces >shop/CONTEXT.md");
    assert_eq!(loaders_of(&home, "Tabs"), ["codex"]);

    home.file(
        ".gemini/settings.json",
        "{\"context\": {\"fileName\": \"AGENTS.md\"}} // Mine",
    );
    assert_eq!(loaders_of(&home, "Tabs"), ["codex", "gemini"]);

    home.file(
        "shop/.gemini/settings.json",
        r#"{"context": {"fileName": ["CONTEXT.md"]}}"#,
    );
    assert_eq!(loaders_of(&home, "Tabs"), ["codex"]);
    assert_eq!(loaders_of(&home, "Spaces"), ["gemini"]);
}

#[test]
fn codex_loads_as_much_as_its_settings_say_and_their_fallback() {
    let home = Home::after("r shop; mkdir shop/api; echo Pages >shop/api/TEAM.md");
    home.file("shop/AGENTS.md", "## One\nTabs\n## Two\nSpaces\n");
    home.file(
        ".codex/config.toml",
        "project_doc_max_bytes = 15\nproject_doc_fallback_filenames = ['TEAM.md']",
    );

    assert_eq!(loaders_of(&home, "Tabs"), ["codex"]);
    assert_eq!(loaders_of(&home, "Spaces"), NONE);
    assert_eq!(loaders_of(&home, "Pages"), ["codex"]);
}
