//! The large judge. Its download is 3.4 GB, so the tests that need it run only with `--ignored`.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

/// A folder of its own, since the other tests must not find the large judge.
static LARGE_MODELS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = MODELS.join("with-large-judge");
    fs::create_dir_all(folder.join("base")).unwrap();
    for name in ["base/embedder", "base/judge"] {
        if !folder.join(name).exists() {
            symlink(MODELS.join(name), folder.join(name)).unwrap();
        }
    }
    pull_into(folder, "models pull --large")
});

fn home_with_large_judge() -> Home {
    let mut home = Home::new();
    home.models = LARGE_MODELS.clone();
    home.write("commit", COMMIT_NOTE, "about to commit");
    home
}

/// The scores of the commit note at the last event of the session.
fn scores(home: &Home, session: &str) -> Value {
    home.json(&["why", "commit", "--session", session])["notes"][0]["scores"].clone()
}

/// Sets the threshold just under the small judge's verdict on `doubtful_event`.
fn make_unsure(home: &Home) {
    let log_odds = |chance: &Value| {
        let chance = chance.as_f64().unwrap();
        (chance / (1.0 - chance)).ln()
    };
    home.run("config set large_judge false");
    home.hints(&doubtful_event("first"));
    let verdict = log_odds(&scores(home, "first")["probability"]);
    let threshold = log_odds(&home.json("why --session first")["threshold"]);

    home.run(format!(
        "config set strictness {:.2}",
        verdict - threshold - 1.0
    ));
    home.run("config set large_judge true");
    home.run("daemon start --wait");
}

fn doubtful_event(session: &str) -> Value {
    prompt(session, "is it ready to be committed?")
}

#[test]
#[ignore = "needs the large judge"]
fn the_large_judge_decides_only_where_the_small_one_is_unsure() {
    let home = home_with_large_judge();
    home.run("daemon start --wait");
    assert_contains(home.run("status"), "with the large judge");
    assert_eq!(home.hints(&commit_event("sure")), ["commit"]);
    assert_eq!(scores(&home, "sure")["large_judge_logit"], Value::Null);

    make_unsure(&home);
    home.hints(&doubtful_event("unsure"));
    assert!(scores(&home, "unsure")["large_judge_logit"].is_number());

    home.run("config set large_judge false");
    assert_eq!(home.hints(&doubtful_event("off")), ["commit"]);
    assert_eq!(scores(&home, "off")["large_judge_logit"], Value::Null);
    assert_eq!(home.json("status")["large_judge"], false);
}

#[test]
#[ignore = "needs the large judge"]
fn the_large_judge_makes_way_for_other_conversations_and_finishes_later() {
    let home = home_with_large_judge();
    make_unsure(&home);
    home.command("hook --submit").hints(&doubtful_event("slow"));
    for session in ["a", "b", "c"] {
        assert_eq!(home.hints(&commit_event(session)), ["commit"]);
    }

    home.hints(&after_bash("slow", "true"));
    assert!(scores(&home, "slow")["large_judge_logit"].is_number());
}

#[test]
fn status_names_a_damaged_large_judge_and_the_small_one_carries_on() {
    let home = home_with_part_of_models("base");
    home.write("commit", COMMIT_NOTE, "about to commit");
    let listed = home.items("models list");
    assert_eq!(listed[2]["state"], json!("missing"));

    let prepared = |model: &Value| PathBuf::from(text_of(&model["prepared"]));
    fs::create_dir_all(prepared(&listed[2])).unwrap();
    fs::write(prepared(&listed[2]).join("model.safetensors"), "damage").unwrap();
    for model in &listed[..2] {
        let name = prepared(model)
            .strip_prefix(&home.models)
            .unwrap()
            .to_owned();
        symlink(MODELS.join(name), prepared(model)).unwrap();
    }
    assert_contains(home.run("status"), "the large-judge is damaged");

    home.run("daemon start --wait");
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    assert_contains(home.run("status"), "the large-judge is damaged");
    assert_contains(home.run("retrieve 'commit these changes'"), COMMIT_NOTE);
}

#[test]
#[ignore = "needs the large judge"]
fn the_large_judge_decides_on_a_guard_that_the_small_one_is_unsure_of() {
    let home = home_with_large_judge();
    judged_guards::add_guard(&home);

    let call = bash("s", "rm -rf ~/.npm/_cacache");
    assert!(judged_guards::refusal(&home, &call).is_some());
    let why = home.json("why cache --session s");
    assert!(why["notes"][0]["scores"]["large_judge_logit"].is_number());
}

#[test]
#[ignore = "needs the large judge"]
fn bench_times_the_large_judge_too() {
    let report = home_with_large_judge().json("bench --device cpu");

    let cpu = &report["devices"][0];
    let speed = &report["large_tokens_per_second"][text_of(&cpu["kernel"])];
    assert!(speed.is_u64(), "{report}");
    assert!(cpu["stages"]["large_judge"].is_object(), "{report}");
}
