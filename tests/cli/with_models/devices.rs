//! Choosing where the models run, and timing them.

use super::*;
use crate::support::*;

/// A device that this platform's builds never have.
const ABSENT: &str = if cfg!(target_os = "macos") {
    "cuda"
} else {
    "metal"
};

fn absence() -> String {
    format!("built without the `{ABSENT}` feature")
}

#[test]
fn an_absent_device_that_is_asked_for_by_name_fails_clearly() {
    let home = home_with_commit_note();
    for command in [
        "daemon start",
        "daemon run",
        "bench",
        "retrieve 'commit it'",
    ] {
        home.fails(format!("{command} --device {ABSENT}"), &absence());
    }
    home.fails(format!("config set device {ABSENT}"), &absence());
}

#[test]
fn an_absent_device_in_the_settings_silences_the_hook_and_shows_in_status() {
    let home = home_with_commit_note();
    home.file(
        "home/config.toml",
        format!("Device = '{}'\r\n", ABSENT.to_uppercase()),
    );
    assert_eq!(home.hints(&commit_event("a")), NONE);

    let status = home.json("status");
    assert_eq!(status["routing"], "off");
    assert_contains(&status["routing_reason"], &absence());

    home.run("config set device cpu");
    assert_eq!(home.hints(&commit_event("a")), ["commit"]);
}

#[test]
fn auto_says_why_it_runs_on_the_cpu_and_a_change_of_device_keeps_the_notes() {
    let home = home_with_commit_note();
    home.run("daemon start --wait");
    let status = home.json("status");
    assert_eq!(
        status["device_reason"].is_string(),
        status["device"] == "cpu",
        "{status}"
    );

    home.run("config set device cpu");
    assert_eq!(home.hints(&commit_event("a")), ["commit"]);
    assert_contains(home.run("status"), "Device:   cpu\n");
}

#[test]
fn bench_reports_compares_and_draws() {
    // Without the base files there is no slow f32 judge to time.
    let home = home_with_part_of_models("prepared");
    let mut report = home.json("bench --threads 2");

    let cpu = &report["devices"][0];
    assert_eq!(report["threads"], 2);
    assert_eq!(cpu["device"], "cpu");
    assert!(cpu["stages"]["large_judge"].is_null(), "{report}");
    assert!(cpu["events"].as_u64().unwrap() > 50, "{report}");
    assert!(
        report["tokens_per_second"][text_of(&cpu["kernel"])].is_u64(),
        "{report}"
    );
    for device in report["devices"].as_array().unwrap() {
        assert!(device["agreement"].as_f64().unwrap() > 0.95, "{device}");
    }

    home.file("a.json", report.to_string());
    report["devices"][0]["hardware"] = "R&D <laptop>".into();
    home.file("b.json", format!("\u{feff}{report}\r\n"));
    let table = home.run("bench --compare a.json b.json --chart chart.svg");
    assert_contains(&table, "R&D <laptop>");
    assert_contains(&table, "judge, median / 95th");
    assert_contains(home.read("chart.svg"), "R&amp;D &lt;laptop&gt;");

    home.file("c.json", "{}");
    home.fails("bench --compare a.json c.json", "c.json is not a result");
}
