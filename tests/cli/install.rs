use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const THEIRS: [(&str, &str); 5] = [
    (
        "dotfiles/claude.json",
        "\u{feff}{\r\n\t\"z\": 1.50,\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{ \"hooks\": [{ \"command\": \"lint\" }] }\r\n\t\t]\r\n\t},\r\n\t\"a\": 2\r\n}",
    ),
    (".claude/CLAUDE.md", "My rules"),
    (
        ".claude.json",
        "{\n  \"mcpServers\": {\n    \"other\": { \"command\": \"x\" }\n  }\n}\n",
    ),
    (
        ".codex/config.toml",
        "model = \"m\" # mine\n\n[mcp_servers.other]\ncommand = \"x\"\n",
    ),
    (
        ".gemini/settings.json",
        "{\n  // mine\n  \"theme\": \"dark\"\n}\n",
    ),
];

#[test]
fn init_keeps_others_settings_twice_is_once_and_uninstall_restores_every_byte() {
    let home = Home::without_models();
    assert!(
        home.run(&["init", "--offline"])
            .contains("No agent was found")
    );
    THEIRS
        .iter()
        .for_each(|(name, text)| drop(home.file(name, text)));
    let settings = home.scratch.path().join(".claude/settings.json");
    symlink("../dotfiles/claude.json", &settings).unwrap();
    let all = || THEIRS.map(|(name, _)| home.read(name));
    assert!(
        home.run(&["init", "--offline", "--dry-run"])
            .contains("hook --offline --submit")
    );
    assert_eq!(all(), THEIRS.map(|(_, text)| text));

    home.run(&["init", "--offline"]);
    let installed = all();
    assert!(
        installed.iter().all(|text| text.contains("oncue")) && settings.is_symlink(),
        "{installed:#?}"
    );
    let parsed: Value = serde_json::from_str(&installed[0][3..]).unwrap();
    assert_eq!(
        parsed.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["z", "hooks", "a"]
    );
    assert_eq!(parsed["hooks"]["PreToolUse"][1]["hooks"][0]["timeout"], 10);
    assert!(
        installed[4].contains("\"timeout\": 10000")
            && home.read(".codex/hooks.json").contains("--agent codex")
    );
    assert_eq!(
        home.run(&["init", "--offline"])
            .matches("already set up")
            .count(),
        3
    );
    assert_eq!(all(), installed);

    home.run(&["write", "Kept", "--always"]);
    home.run(&["uninstall"]);
    assert_eq!(all(), THEIRS.map(|(_, text)| text));
    assert!(
        !home.scratch.path().join(".codex/hooks.json").exists()
            && home.run(&["list"]).contains("Kept")
    );
}

#[test]
fn settings_that_cannot_be_understood_or_written_are_left_alone() {
    let home = Home::without_models();
    for text in [
        "{\"a\": 1,}",
        "[]",
        "{\"hooks\": []}",
        "{\"hooks\": {\"PreToolUse\": 1}}",
    ] {
        let path = home.file(".claude/settings.json", text);
        home.fails(&["init", "--offline"], &path);
        assert!(
            home.read(".claude/settings.json") == text
                && !home.scratch.path().join(".claude.json").exists()
        );
    }
    fs::set_permissions(
        home.file(".claude/settings.json", "{}"),
        fs::Permissions::from_mode(0o444),
    )
    .unwrap();
    home.fails(&["init", "--offline"], "read-only");
    let moved = home.scratch.path().join("moved");
    succeeded(
        home.command(&["init", "--offline", "--agent", "claude"])
            .env("CLAUDE_CONFIG_DIR", &moved)
            .output()
            .unwrap(),
    );
    assert!(
        home.read("moved/.claude.json").contains("mcp")
            && home.read("moved/settings.json").contains("hook")
    );
}

#[test]
fn doctor_runs_each_hook_through_a_shell_counts_what_hooks_did_and_names_remedies() {
    let mut home = Home::new();
    home.path = home.path.join("it's $HOME");
    home.write("commit", COMMIT_NOTE, "about to commit");
    home.fails(&["doctor"], "1 check failed");
    let binary = home.file("it's a 語 $HOME/oncue", "");
    succeeded(
        Command::new("cp")
            .args(["-p", BINARY, &binary])
            .output()
            .unwrap(),
    );
    fs::set_permissions(&binary, fs::Permissions::from_mode(0o755)).unwrap();
    succeeded(
        home.command_of(
            binary.as_ref(),
            &["init", "--offline", "--agent", "claude,codex,gemini"],
        )
        .output()
        .unwrap(),
    );
    assert_eq!(
        home.run(&["doctor"])
            .matches("no hook has been seen yet")
            .count(),
        3
    );

    home.hints(&commit_event("s"));
    feed(&mut home.command(&["hook"]), "{").wait().unwrap();
    feed(
        home.command(&["hook"]).env("ONCUE_DEADLINE_MS", "0"),
        commit_event("t").to_string(),
    )
    .wait()
    .unwrap();
    let activity = &home.json(&["doctor"])["activity"]["claude"];
    assert!(
        activity["hooks"] == 3 && activity["hints"] == 1 && activity["late"] == 1,
        "{activity}"
    );
    assert!(
        activity["skipped"]["the event is not JSON"] == 1 && activity["last_seen"].is_string(),
        "{activity}"
    );

    fs::remove_file(binary).unwrap();
    home.file("home/it's $HOME/notes/broken.md", "");
    let output = home.command(&["doctor"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        !output.status.success() && text.matches("FAIL").count() == 7,
        "{text}"
    );
    assert!(
        text.contains("remedy: run `oncue init`") && text.contains("broken.md"),
        "{text}"
    );
}

#[test]
fn completions_and_the_manual_know_every_flag() {
    let home = Home::without_models();
    for arguments in [
        &["completions", "bash"][..],
        &["completions", "zsh"],
        &["completions", "fish"],
        &["man"],
    ] {
        assert!(home.run(arguments).contains("keywords"), "{arguments:?}");
    }
}
