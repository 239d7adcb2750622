//! The conditions and feedback in the homes of `tests/fixtures`.

use serde_json::Value;

use super::*;
use crate::support::*;

const CALLED_WRONG: &str = "commit the typo fix in the changelog";
const CALLED_MISSED: &str = "time to bottle the pickles";

#[test]
fn a_home_of_format_1_routes_as_it_did() {
    let home = home_with_models().holding_format_1();
    let hints = |session: &str, text: &str| home.hints(&home.here(prompt(session, text)));

    assert_eq!(hints("earlier", "kiln"), NONE, "the ledger");
    assert_eq!(
        hints("new", "kiln"),
        ["trusted"],
        "trust, a mute and an untrusted note"
    );
    assert_eq!(hints("new", "oven"), ["new-heat"], "a correction");
    assert_eq!(hints("new", CALLED_WRONG), NONE);
    assert_eq!(hints("new", CALLED_MISSED), ["commit"]);

    let printed = home.run(&["forget", "--source", home.root.to_str().unwrap()]);
    assert_contains(printed, "Forgot 2 notes");
    home.run("restore gone");
}

#[test]
fn every_kind_of_condition_and_feedback_routes_as_it_did() {
    let home = home_with_models().holding_every_kind();
    let context = |agent: &str, event: Value| home.context_for(agent, &home.here(event));
    let answer = |text: &str| context("claude", prompt(text, text));

    for (text, part) in [
        ("commit these changes", "ticket number"),
        ("deploy it to staging", "shares its queue"),
        ("rotate the signing key", "Keep the old key"),
        ("restore last night's backup", "Backups run at night"),
        ("edit glaze.toml", "time out at 45s"),
        ("change the coupons", "coupon table"),
        ("the mailer loses large attachments", "over 9 MB"),
        ("cut a release of the shop", "Tag, then publish"),
        (CALLED_MISSED, "ticket number"),
    ] {
        assert_contains(answer(text), part);
    }
    assert_lacks(answer(CALLED_WRONG), "ticket number");
    assert_lacks(
        answer("are fonts served from the old bucket?"),
        "old bucket",
    );

    // The ledger holds a note that its conversation got by its condition.
    let deploy = |session| context("claude", bash(session, "./deploy.sh staging"));
    assert_contains(deploy("new"), "shares its queue");
    assert_lacks(deploy("earlier"), "shares its queue");

    // Claude Code loads CLAUDE.md by itself.
    let invoice = |agent| context(agent, prompt(agent, "delete this invoice"));
    assert_lacks(invoice("claude"), "never have gaps");
    assert_contains(invoice("codex"), "never have gaps");

    // A path narrows this note's condition.
    let alter = |path| {
        let script = format!("echo 'ALTER TABLE users ALTER COLUMN name TYPE text' >> {path}");
        context("claude", bash(path, &script))
    };
    assert_contains(alter("db/change_column.txt"), "merged migration");
    assert_lacks(alter("docs/change_column.txt"), "merged migration");
}
