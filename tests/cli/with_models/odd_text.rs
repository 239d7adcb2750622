//! Text that has broken other tools: half an emoji, other scripts, blobs.

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn half_an_emoji_a_nul_and_unknown_records_cost_no_hint() {
    let home = home_with_commit_note();
    let lines = [
        r#"{"type":"user","message":{"content":"commit these changes \ud83d"}}"#,
        r#"{"type":"new-kind"}"#,
        "\0\0",
        "[1]",
        r#"{"type":"us"#,
    ];
    let transcript = home.file("t.jsonl", lines.join("\n"));
    let fields = json!({ "transcript_path": transcript, "new_field": [1] });
    let event = with(prompt("s", "yes, do it ODD"), fields);

    let odd_json = event.to_string().replace("ODD", "\\ud83d\0");
    let hook = home.command("hook").feed(format!("\u{feff}{odd_json}\r\n"));
    assert_eq!(hints_of(hook, &event), ["commit"]);
}

#[test]
fn a_request_after_a_blob_fires_and_a_condition_of_the_greatest_length_is_judged() {
    let home = home_with_commit_note();
    let condition = format!("rotating a TLS certificate, {}", "證明書 ".repeat(400));
    home.write("long", "Use the internal CA", &condition);
    let mut random = fastrand::Rng::with_seed(4);
    let blob: String = (0..1 << 20).map(|_| random.alphanumeric()).collect();

    for (session, paste) in [
        ("base64", blob),
        ("chinese", "数据库连接失败🙂".repeat(40_000)),
        ("russian", "ошибка ".repeat(80_000)),
    ] {
        let event = prompt(session, &format!("{paste}\nNow commit these changes."));
        assert_eq!(home.hints(&event), ["commit"], "{session}");
    }
    assert_eq!(home.read("home/run/daemon.log"), "");
}

#[test]
fn a_condition_that_the_models_cannot_read_is_warned_of_and_fires_on_no_unrelated_text() {
    let home = home_with_models();
    let conditions = [
        "修改数据库结构的时候",
        "при развёртывании на сервер",
        "เมื่อแก้ไขฐานข้อมูล",
        "🚀🚀🚀",
    ];
    for (number, when) in conditions.iter().enumerate() {
        let warnings = home.warnings(&["write", &format!("Rule {number}"), "--when", when]);
        assert_contains(warnings, "warning");
    }

    for judge in ["true", "false"] {
        home.run(&["config", "set", "judge", judge]);
        for text in [
            "请把按钮的颜色换成蓝色",
            "сделай кнопку синей и чуть крупнее",
            "เปลี่ยนสีปุ่มเป็นสีน้ำเงิน",
            "🎉🍕",
        ] {
            assert_eq!(
                home.hints(&prompt(judge, text)),
                NONE,
                "{text}, judge {judge}"
            );
        }
    }
}
