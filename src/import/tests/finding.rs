//! Which files and texts count as rules, where they apply, and who loads them.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::Scratch;

fn imported(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::repository(files);
    scratch.import();
    scratch
}

/// Returns those of Claude Code, Codex and Gemini that load the note by themselves.
fn readers(scratch: &Scratch, text: &str) -> Vec<String> {
    let mut names = all_readers(scratch, text);
    names.retain(|name| ["claude", "codex", "gemini"].contains(&name.as_str()));
    names
}

fn all_readers(scratch: &Scratch, text: &str) -> Vec<String> {
    let Some(loaded) = scratch.note_with(text).metadata.loaded else {
        return Vec::new();
    };
    let others = loaded.also.into_iter().map(|other| other.by);
    let names = [loaded.by].into_iter().chain(others);
    names.map(|name| name.as_str().to_owned()).collect()
}

#[test]
fn ignored_folders_and_worktrees_are_skipped_but_a_users_own_rules_are_not() {
    let scratch = imported(&[
        (".gitignore", "dist\nCLAUDE.local.md\n.cursor\n"),
        ("dist/CLAUDE.md", "Built"),
        (".git/worktrees/old/commondir", "../.."),
        ("old/.git", "gitdir: ../.git/worktrees/old"),
        ("old/CLAUDE.md", "Branched"),
        ("CLAUDE.local.md", "Local"),
        (".cursor/rules/a.mdc", "Cursor"),
        (".clinerules", "Cline"),
    ]);
    assert_eq!(scratch.texts(), ["Cline", "Cursor", "Local"]);
}

#[test]
fn no_link_leads_out_of_the_repository() {
    let scratch = Scratch::repository(&[("CLAUDE.md", "Inside"), ("../away/CLAUDE.md", "Away")]);
    symlink("../away/CLAUDE.md", scratch.file.join("GEMINI.md")).unwrap();
    symlink("../away", scratch.file.join("rules")).unwrap();

    scratch.import();
    assert_eq!(scratch.texts(), ["Inside"]);
}

#[test]
fn only_an_enabled_plugin_gives_skills() {
    let scratch = Scratch::repository(&[]);
    let plugins = scratch.file.join(".claude/plugins");
    for plugin in ["cache/on", "cache/off", "marketplaces/listed"] {
        let path = format!(".claude/plugins/{plugin}/skills/a/SKILL.md");
        scratch.write(&path, &format!("---\ndescription: {plugin}\n---\nBody"));
    }
    let install = |name| json!([{"scope": "user", "installPath": plugins.join(name)}]);
    let installed = json!({"plugins": {"on": install("cache/on"), "off": install("cache/off")}});
    let settings = json!({"enabledPlugins": {"on": true, "off": false}});
    let list = ".claude/plugins/installed_plugins.json";
    scratch.write(list, &installed.to_string());
    scratch.write(".claude/settings.json", &settings.to_string());

    let notes = scratch.import().notes;
    let conditions: Vec<_> = notes.iter().map(|note| &note.when).collect();
    assert_eq!(conditions, ["cache/on"]);
}

#[test]
fn an_include_counts_in_a_sentence_and_not_in_code() {
    let scratch = imported(&[
        ("CLAUDE.md", "Tag as @a.md says\n```\n@b.md\n```"),
        ("a.md", "Included"),
        ("b.md", "Quoted"),
    ]);
    let expected = ["Included", "Tag as @a.md says\n\n```\n@b.md\n```"];
    assert_eq!(scratch.texts(), expected);
}

#[test]
fn a_packages_globs_start_from_that_package() {
    let rule = "---\nglobs: *.py, db/**, !db/old/**, api/x/*\n---\nTyped";
    let scratch = imported(&[("api/.cursor/rules/a.mdc", rule)]);

    let expected = ["api/**/*.py", "api/db/**", "!api/db/old/**", "api/x/*"];
    assert_eq!(scratch.note_with("Typed").triggers.paths, expected);
}

#[test]
fn geminis_private_memory_belongs_to_its_project() {
    let scratch = imported(&[
        (".gemini/tmp/kiln/.project_root", "/absent/kiln\n"),
        (".gemini/tmp/kiln/memory/MEMORY.md", "Private"),
    ]);
    let project = scratch.note_with("Private").project;
    assert_eq!(project, Some("/absent/kiln".into()));
}

#[test]
fn a_memory_folder_that_fits_two_projects_is_not_imported() {
    let scratch = Scratch::repository(&[("a-b/x", ""), ("a/b/x", "")]);
    let project = scratch.file.join("a-b").display().to_string();
    let slug = project.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    scratch.write(&format!("projects/{slug}/memory/MEMORY.md"), "Whose");

    let error = format!("{:#}", scratch.import().errors[0]);
    assert!(error.contains("a/b and"), "{error}");
}

#[test]
fn a_file_is_loaded_by_each_agent_whose_own_file_links_to_it_or_includes_it() {
    let scratch = Scratch::repository(&[
        ("AGENTS.md", "Shared\n\n@docs/a.md"),
        ("docs/a.md", "Deep"),
        ("CLAUDE.md", "@AGENTS.md"),
    ]);
    symlink("AGENTS.md", scratch.file.join("GEMINI.md")).unwrap();
    scratch.import();

    assert_eq!(readers(&scratch, "Shared"), ["codex", "claude", "gemini"]);
    assert_eq!(readers(&scratch, "Deep"), ["claude", "gemini"]);
}

#[test]
fn codex_loads_only_the_start_of_a_file_and_prefers_an_override() {
    let text = format!("# A\nEarly{}# B\nLate", "\n".repeat(33_000));
    let scratch = imported(&[("AGENTS.md", &text)]);
    assert_eq!(readers(&scratch, "Early"), ["codex", "claude"]);
    assert_eq!(readers(&scratch, "Late"), ["claude"]);

    fs::write(scratch.file.join("AGENTS.override.md"), "Instead").unwrap();
    scratch.import();
    assert_eq!(readers(&scratch, "Early"), ["claude"]);
    assert_eq!(readers(&scratch, "Instead"), ["codex"]);
}

#[test]
fn qwen_and_copilot_load_their_own_files() {
    let scratch = imported(&[
        ("QWEN.md", "Tabs"),
        (".qwen/rules/style.md", "Spaces"),
        (".github/copilot-instructions.md", "Commas"),
    ]);
    assert_eq!(all_readers(&scratch, "Tabs"), ["qwen"]);
    assert_eq!(all_readers(&scratch, "Spaces"), ["qwen"]);
    assert_eq!(all_readers(&scratch, "Commas"), ["copilot"]);
}
