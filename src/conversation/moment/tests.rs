use std::sync::LazyLock;

use super::*;
use crate::event::ToolStatus;
use oncue_base::testing::awkward;

const REQUEST: &str = "please move the session store over to redis";

static SHOP: LazyLock<Workplace> = LazyLock::new(|| Workplace {
    cwd: Path::new("/home/dev/shop"),
    project: "shop",
    notes_folder: Some(Path::new("/data/notes")),
});

fn run(script: &str) -> Action {
    Action::Run {
        script: script.into(),
        purpose: String::new(),
    }
}

fn rendered(kind: EventKind, history: &[Turn]) -> Option<String> {
    let prefix = Moment::new(&kind, history, &SHOP)?.prefix(0);
    Some(prefix.request + &prefix.event)
}

/// The adapters were trained on this very form.
#[test]
fn a_call_is_rendered_as_short_lines() {
    let history = [
        Turn::User(REQUEST.into()),
        Turn::Tool(ToolResult {
            action: run("cd /home/dev/shop && npm test"),
            other_files: Vec::new(),
            output: "1 failed\n".into(),
            status: ToolStatus::Succeeded,
        }),
        Turn::Agent("I'll fix the key.".into()),
    ];
    let edit = Action::Edit {
        path: "/home/dev/shop/src/a.ts".into(),
        old: "{\n  x = 1\n}".into(),
        new: "{\n  x = 2\n}".into(),
    };
    let expected = format!(
        "Project: shop\nUser: {REQUEST}\nBefore: running npm test\nOutput: 1 failed\n\
         Agent: I'll fix the key.\n\
         Now editing src/a.ts: x = 2 (was: x = 1)\nDoes this apply now:"
    );
    assert_eq!(rendered(EventKind::Call(edit), &history).unwrap(), expected);
}

#[test]
fn only_a_prompt_that_cannot_stand_alone_keeps_the_topic() {
    let keeps_topic = |prompt: &str| {
        rendered(
            EventKind::Prompt(prompt.into()),
            &[Turn::User(REQUEST.into())],
        )
        .unwrap()
        .contains("redis")
    };
    assert!(keeps_topic("yes, do it"));
    assert!(!keeps_topic(
        "now make the footer links a little larger on phones"
    ));
}

#[test]
fn a_long_command_or_output_hides_nothing_that_matters() {
    let script = format!(
        "git commit -m \"$(cat <<'EOF'\n{}\nEOF\n)\" && echo {} && git push",
        "It's long. ".repeat(500),
        "x ".repeat(500)
    );
    let output = format!(
        "{}error: port 80 is taken\n{}exit 1",
        "fine\n".repeat(9000),
        "at frame\n".repeat(50)
    );
    let text = rendered(
        EventKind::Call(run(&script)),
        &[Turn::Tool(ToolResult {
            action: run("make"),
            other_files: Vec::new(),
            output,
            status: ToolStatus::Succeeded,
        })],
    )
    .unwrap();
    for part in ["git commit", "git push", "port 80 is taken", "exit 1"] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn the_middle_of_a_long_script_is_named() {
    let filler = "mkdir -p build/some/folder\n".repeat(40);
    assert!(
        rendered(
            EventKind::Call(run(&format!("{filler}git commit -m done\n{filler}"))),
            &[]
        )
        .unwrap()
        .contains("git commit")
    );
}

#[test]
fn our_own_commands_and_their_output_are_no_part_of_a_moment() {
    assert_eq!(
        rendered(
            EventKind::Call(run("cd x && ~/bin/oncue list | grep auth")),
            &[]
        ),
        None
    );
    let history = [Turn::Tool(ToolResult {
        action: run("oncue list"),
        other_files: Vec::new(),
        output: "auth note".into(),
        status: ToolStatus::Succeeded,
    })];
    let text = rendered(
        EventKind::Call(run("oncue write 'auth note' --when auth && make")),
        &history,
    )
    .unwrap();
    assert!(text.contains("running make"), "{text}");
    assert!(!text.contains("auth"), "{text}");
}

#[test]
fn a_note_that_the_agent_read_is_no_part_of_a_moment() {
    let after_reading = |path: &str| {
        let action = Action::Read { path: path.into() };
        let history = [Turn::Tool(ToolResult {
            action,
            other_files: Vec::new(),
            output: "about tokens".into(),
            status: ToolStatus::Succeeded,
        })];
        rendered(EventKind::Call(run("make")), &history).unwrap()
    };
    assert!(after_reading("/data/other/a.md").contains("about tokens"));
    assert!(!after_reading("/data/notes/a.md").contains("about tokens"));
}

#[test]
fn any_text_gives_a_bounded_moment() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let mut text = || awkward(&mut random, 1500);
        let edit = Action::Edit {
            path: text(),
            old: text(),
            new: text(),
        };
        let history = [
            Turn::User(text()),
            Turn::Tool(ToolResult {
                action: run(&text()),
                other_files: Vec::new(),
                output: text(),
                status: ToolStatus::Succeeded,
            }),
            Turn::Agent(text()),
        ];
        for kind in [
            EventKind::Prompt(text()),
            EventKind::Call(edit),
            EventKind::Call(run(&text())),
        ] {
            assert!(rendered(kind, &history).unwrap_or_default().chars().count() < 2500);
        }
    }
}

/// The moment of a patch that adds a line to each of the files.
fn moment_of_patch(files: &[&str]) -> Moment {
    let edit = |file: &&str| Action::Edit {
        path: format!("/home/dev/shop/{file}"),
        old: String::new(),
        new: "line".into(),
    };
    let actions: Vec<Action> = files.iter().map(edit).collect();

    let mut moment = Moment::new(&EventKind::Call(actions[0].clone()), &[], &SHOP).unwrap();
    moment.add_other_files(&actions[1..], SHOP.cwd);
    moment
}

#[test]
fn each_other_file_of_a_patch_is_summarised_and_named_once() {
    let moment = moment_of_patch(&["README.md", ".gitignore", "README.md", ".gitignore"]);

    assert_eq!(
        moment.summaries,
        ["editing README.md", "editing .gitignore"]
    );
    assert_eq!(
        moment.action,
        "editing README.md: adding line (editing .gitignore)"
    );
}

#[test]
fn a_patch_of_many_files_gives_a_moment_of_bounded_size() {
    let names: Vec<String> = (0..100).map(|n| format!("{n}.rs")).collect();
    let files: Vec<&str> = names.iter().map(String::as_str).collect();

    assert_eq!(
        moment_of_patch(&files).summaries.len(),
        1 + MOST_OTHER_FILES
    );
}
