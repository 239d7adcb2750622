//! Checking and repairing the models' files.

use std::fs::File;
use std::os::unix::fs::FileExt;

use serde_json::Value;

use super::*;
use crate::support::*;

/// The steps share one copy of the models, since preparing one takes long.
#[test]
fn models_come_from_a_folder_and_are_checked_and_repaired_offline() {
    let home = Home::new();
    home.command("models pull --offline --from")
        .arg(MODELS.join("base"))
        .succeeds();
    home.run("models verify");
    home.write("commit", COMMIT_NOTE, "about to commit");
    let [embedder, judge, _] = <[Value; 3]>::try_from(home.items("models list")).unwrap();

    let file = damage_weights(&embedder["prepared"]);
    home.fails("models verify", &file);
    assert_contains(stdout_of(&home.attempt("doctor")), &file);
    home.fails("daemon start --wait", &file);
    assert_eq!(home.hints(&commit_event("s")), NONE);
    assert_contains(home.run("status"), "Routing:  off");

    home.run("models pull --offline");
    assert_contains(home.run("retrieve 'commit these changes'"), COMMIT_NOTE);
    home.run("daemon stop");

    // What another version's adapter left is replaced from the base files when the daemon starts.
    let old = home.models.join("prepared/embedder-old");
    fs::rename(text_of(&embedder["prepared"]), &old).unwrap();
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    assert!(!old.exists());

    let file = damage_weights(&judge["base"]);
    home.fails("models verify", &file);
}

/// Overwrites a few bytes of the weights in a model's folder, and returns their path.
fn damage_weights(folder: &Value) -> String {
    let path = format!("{}/model.safetensors", text_of(folder));
    let file = File::options().write(true).open(&path).unwrap();
    file.write_all_at(b"damage", 1 << 20).unwrap();
    path
}
