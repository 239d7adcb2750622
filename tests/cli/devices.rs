use std::fs;

use serde_json::Value;

use crate::support::*;

/// No build has both.
const ABSENT: &str = if cfg!(target_os = "macos") {
    "cuda"
} else {
    "metal"
};

#[test]
fn a_device_asked_for_by_name_fails_clearly_and_the_hook_stays_silent() {
    let home = Home::with_commit_note();
    let cause = format!("built without the `{ABSENT}` feature");
    for command in [
        &["daemon", "start"][..],
        &["daemon", "run"],
        &["bench"],
        &["retrieve", "commit it"],
    ] {
        home.fails(&[command, &["--device", ABSENT]].concat(), &cause);
    }
    home.fails(&["config", "set", "device", ABSENT], &cause);
    home.fails(
        &["config", "set", "device", "tpu"],
        "auto, cpu, cuda or metal",
    );
    home.file(
        "home/config.toml",
        format!("Device = '{}'\r\n", ABSENT.to_uppercase()),
    );
    assert!(home.hints(&commit_event("a")).is_empty());
    let status = home.json(&["status"]);
    assert!(
        status["routing"] == "off" && status["routing_reason"].as_str().unwrap().contains(&cause),
        "{status}"
    );
    home.run(&["config", "set", "device", "cpu"]);
    assert_eq!(home.hints(&commit_event("a")), ["commit"]);
}

#[test]
fn auto_says_why_it_runs_on_the_cpu_and_a_change_of_device_keeps_the_notes() {
    let home = Home::with_commit_note();
    home.run(&["daemon", "start", "--wait"]);
    let status = home.json(&["status"]);
    assert_eq!(
        status["device"] == "cpu",
        status["device_reason"].is_string(),
        "{status}"
    );
    home.run(&["config", "set", "device", "cpu"]);
    assert_eq!(home.hints(&commit_event("a")), ["commit"]);
    assert!(home.run(&["status"]).contains("Device:   cpu\n"));
}

#[test]
fn bench_reports_compares_and_draws() {
    let mut home = Home::new();
    // Without the base files there is no slow f32 judge to time.
    home.models = home.scratch.path().join("models");
    fs::create_dir(&home.models).unwrap();
    std::os::unix::fs::symlink(MODELS.join("prepared"), home.models.join("prepared")).unwrap();
    let mut report: Value = home.json(&["bench", "--threads", "2"]);
    let cpu = &report["devices"][0];
    assert!(
        cpu["device"] == "cpu" && cpu["events"].as_u64().unwrap() > 50 && report["threads"] == 2,
        "{report}"
    );
    assert!(report["tokens_per_second"][cpu["kernel"].as_str().unwrap()].is_u64());
    assert!(
        report["devices"]
            .as_array()
            .unwrap()
            .iter()
            .all(|device| device["agreement"].as_f64().unwrap() > 0.95)
    );
    let ours = home.file("a.json", report.to_string());
    report["devices"][0]["hardware"] = "R&D <laptop>".into();
    let theirs = home.file("b.json", format!("\u{feff}{report}\r\n"));
    let table = home.run(&["bench", "--compare", &ours, &theirs, "--chart", "chart.svg"]);
    assert!(
        table.contains("R&D <laptop>") && table.contains("judge, median / 95th"),
        "{table}"
    );
    assert!(
        fs::read_to_string(home.scratch.path().join("chart.svg"))
            .unwrap()
            .contains("R&amp;D &lt;laptop&gt;")
    );
    home.fails(
        &["bench", "--compare", &ours, &home.file("c.json", "{}")],
        "c.json is not a result",
    );
}
