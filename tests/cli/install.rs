//! `init` and `uninstall`, which edit files that belong to the user and the agents.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::*;

/// This has a byte order mark, tabs, Windows line ends, and keys out of order.
const CLAUDE_SETTINGS: &str = "\u{feff}{\r\n\t\"z\": 1.50,\r\n\t\"hooks\": {\r\n\
    \t\t\"PreToolUse\": [\r\n\t\t\t{ \"hooks\": [{ \"command\": \"lint\" }] }\r\n\t\t]\r\n\
    \t},\r\n\t\"a\": 2\r\n}";

const USERS_FILES: [(&str, &str); 5] = [
    ("dotfiles/claude.json", CLAUDE_SETTINGS),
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

fn user_of_every_agent() -> Home {
    let home = Home::new();
    for (name, text) in USERS_FILES {
        home.file(name, text);
    }
    symlink("../dotfiles/claude.json", home.at(".claude/settings.json")).unwrap();
    home
}

fn users_files(home: &Home) -> [String; 5] {
    USERS_FILES.map(|(name, _)| home.read(name))
}

#[test]
fn init_says_so_if_there_is_no_agent() {
    assert_contains(Home::new().run("init --offline"), "No agent was found");
}

#[test]
fn a_dry_run_shows_the_hooks_and_changes_nothing() {
    let home = user_of_every_agent();
    let before = users_files(&home);
    assert_contains(
        home.run("init --offline --dry-run"),
        "hook --offline --submit",
    );
    assert_eq!(users_files(&home), before);
}

#[test]
fn init_sets_up_every_agent_in_its_own_terms() {
    let home = user_of_every_agent();
    home.run("init --offline");

    for text in users_files(&home) {
        assert_contains(text, "oncue");
    }
    assert_contains(home.read(".gemini/settings.json"), "\"timeout\": 10000");
    assert_contains(home.read(".codex/hooks.json"), "--agent codex");
}

#[test]
fn init_keeps_a_link_the_order_of_keys_and_other_hooks() {
    let home = user_of_every_agent();
    home.run("init --offline");
    assert!(home.at(".claude/settings.json").is_symlink());

    let text = home.read(".claude/settings.json");
    let settings: Value = serde_json::from_str(text.strip_prefix('\u{feff}').unwrap()).unwrap();
    let keys: Vec<_> = settings.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["z", "hooks", "a"]);

    let groups = &settings["hooks"]["PreToolUse"];
    assert_eq!(groups[0]["hooks"][0]["command"], "lint");
    assert_eq!(groups[1]["hooks"][0]["timeout"], 10);
}

#[test]
fn a_second_init_changes_nothing() {
    let home = user_of_every_agent();
    home.run("init --offline");
    let installed = users_files(&home);

    let printed = home.run("init --offline");
    assert_eq!(printed.matches("already set up").count(), 3, "{printed}");
    assert_eq!(users_files(&home), installed);
}

#[test]
fn uninstall_restores_every_byte_and_keeps_the_notes() {
    let home = user_of_every_agent();
    let before = users_files(&home);
    home.run("init --offline");
    home.run("write Kept --always");

    home.run("uninstall");
    assert_eq!(users_files(&home), before);
    assert!(!home.at(".codex/hooks.json").exists());
    assert_contains(home.run("list"), "Kept");
}

#[test]
fn settings_that_cannot_be_understood_are_left_alone() {
    let home = Home::new();
    for text in [
        r#"{"a": 1,}"#,
        "[]",
        r#"{"hooks": []}"#,
        r#"{"hooks": {"PreToolUse": 1}}"#,
    ] {
        let path = home.file(".claude/settings.json", text);
        home.fails("init --offline", &path);

        assert_eq!(home.read(".claude/settings.json"), text);
        assert!(!home.at(".claude.json").exists(), "{text}");
    }
}

#[test]
fn read_only_settings_are_left_alone() {
    let home = Home::new();
    let path = home.file(".claude/settings.json", "{}");
    fs::set_permissions(path, Permissions::from_mode(0o444)).unwrap();

    home.fails("init --offline", "read-only");
    assert_eq!(home.read(".claude/settings.json"), "{}");
}

#[test]
fn init_follows_an_agents_folder_that_has_been_moved() {
    let home = Home::new();
    let mut init = home.command("init --offline --agent claude");
    init.env("CLAUDE_CONFIG_DIR", home.at("moved")).succeeds();

    assert_contains(home.read("moved/.claude.json"), "mcp");
    assert_contains(home.read("moved/settings.json"), "hook");
}

#[test]
fn init_without_a_moved_home_takes_it_from_the_servers_too() {
    let home = user_of_every_agent();
    home.run("init --offline");
    home.command("init --offline")
        .env_remove("ONCUE_HOME")
        .succeeds();

    for text in users_files(&home) {
        assert_lacks(text, "ONCUE_HOME");
    }
    assert_contains(home.read(".codex/config.toml"), "ONCUE_MODELS");
}

#[test]
fn init_tells_the_server_of_a_moved_data_folder() {
    let home = user_of_every_agent();
    let mut init = home.command("init --offline --agent codex");
    init.env_remove("ONCUE_HOME")
        .env("XDG_DATA_HOME", home.at("data"))
        .succeeds();
    assert_contains(home.read(".codex/config.toml"), "ONCUE_HOME");
}

#[test]
fn init_and_doctor_name_a_setting_that_switches_hooks_off() {
    for (file, text, key) in [
        (
            ".claude/settings.json",
            r#"{"disableAllHooks": true}"#,
            "`disableAllHooks`",
        ),
        (
            ".codex/config.toml",
            "[features]\nhooks = false\n",
            "`features.hooks`",
        ),
        (
            ".gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
            "`hooksConfig.enabled`",
        ),
    ] {
        let home = Home::new();
        home.file(file, text);
        assert_contains(home.warnings("init --offline"), key);
        assert_contains(stdout_of(&home.attempt("doctor")), key);
    }
}

fn user_of_the_plugin() -> Home {
    let home = Home::new();
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/claude");
    let installed = json!({ "plugins": { "oncue@oncue": [{ "installPath": plugin }] } });
    home.file(
        ".claude/plugins/installed_plugins.json",
        installed.to_string(),
    );
    home.file(
        ".claude/settings.json",
        r#"{"enabledPlugins": {"oncue@oncue": true}}"#,
    );
    home
}

#[test]
fn doctor_names_a_marketplace_that_is_gone() {
    let home = user_of_the_plugin();
    let known = json!({ "oncue": { "installLocation": home.at("stick") } });
    home.file(".claude/plugins/known_marketplaces.json", known.to_string());
    assert_contains(stdout_of(&home.attempt("doctor")), "stick, is gone");
}

#[test]
fn doctor_names_an_extension_that_is_disabled() {
    let home = Home::new();
    let switches = json!({ "oncue": { "overrides": ["!/*", "/elsewhere/*"] } });
    home.file(".gemini/extensions/oncue/gemini-extension.json", "{}");
    home.file(
        ".gemini/extensions/extension-enablement.json",
        switches.to_string(),
    );
    assert_contains(stdout_of(&home.attempt("doctor")), "it is disabled");
}

#[test]
fn doctor_and_uninstall_know_an_install_that_is_by_plugin_only() {
    let home = user_of_the_plugin();
    let report = stdout_of(&home.attempt("doctor"));
    assert_contains(&report, "Claude Code plugin");
    assert_lacks(&report, "no agent has oncue's hooks");
    assert_contains(home.run("uninstall"), "claude plugin uninstall oncue");
}
