//! Text that has broken other tools: half an emoji, other scripts, blobs.

use serde_json::json;

use crate::support::*;

#[test]
fn half_an_emoji_a_nul_and_unknown_records_cost_no_hint() {
    let home = Home::with_commit_note();
    let request = r#"{"type":"user","message":{"content":"commit these changes \ud83d"}}"#;
    let transcript = home.file(
        "t.jsonl",
        format!("{request}\n{{\"type\":\"new-kind\"}}\n\0\0\n[1]\n{{\"type\":\"us"),
    );
    let event = with(
        prompt("s", "yes, do it ODD"),
        json!({ "transcript_path": transcript, "new_field": [1] }),
    );
    let input = format!(
        "\u{feff}{}\r\n",
        event.to_string().replace("ODD", "\\ud83d\0")
    );
    assert_eq!(
        hints_of(feed(&mut home.command(&["hook"]), input), &event),
        ["commit"]
    );
}

#[test]
fn a_request_after_a_blob_fires_and_a_condition_of_the_greatest_length_is_judged() {
    let home = Home::with_commit_note();
    home.write(
        "long",
        "Use the internal CA",
        &format!("rotating a TLS certificate, {}", "證明書 ".repeat(400)),
    );
    let mut random = fastrand::Rng::with_seed(4);
    let blob: String = (0..1 << 20).map(|_| random.alphanumeric()).collect();
    for (session, paste) in [
        ("base64", blob),
        ("chinese", "数据库连接失败🙂".repeat(40_000)),
        ("russian", "ошибка ".repeat(80_000)),
    ] {
        assert_eq!(
            home.hints(&prompt(
                session,
                &format!("{paste}\nNow commit these changes.")
            )),
            ["commit"],
            "{session}"
        );
    }
    assert_eq!(home.read("home/run/daemon.log"), "");
}

#[test]
fn a_condition_that_the_models_cannot_read_is_warned_of_and_fires_on_no_unrelated_text() {
    let home = Home::new();
    let conditions = [
        "修改数据库结构的时候",
        "при развёртывании на сервер",
        "เมื่อแก้ไขฐานข้อมูล",
        "🚀🚀🚀",
    ];
    for (number, when) in conditions.iter().enumerate() {
        let written = home
            .command(&["write", &format!("Rule {number}"), "--when", when])
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&written.stderr).contains("warning"),
            "{when}"
        );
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

#[test]
fn a_note_of_marks_and_escapes_reaches_the_agent_as_it_was_written() {
    let home = Home::without_models();
    let text = "a: \"b\" 'c' \\n $(d) <e> &f *g\n---\nformat: 9\n\u{1b}[2J\u{202e}語";
    home.run(&["write", text, "--keywords", "kiln", "--id", "odd"]);
    let reply = home.reply("claude", &prompt("s", "kiln"));
    assert!(
        reply["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap()
            .contains(text)
    );
    assert_eq!(home.texts()["odd"], text);
    let shown = reply["systemMessage"].as_str().unwrap().to_owned();
    for printed in [
        shown,
        home.run(&["show", "odd"]),
        home.run(&["list"]),
        home.run(&["search", "kiln"]),
        home.run(&["topics", "kiln"]),
    ] {
        assert!(!printed.contains(['\u{1b}', '\u{202e}']), "{printed:?}");
    }
}
