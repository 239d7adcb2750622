//! Ways in which getting the models goes wrong.

use std::fs;

use crate::support::hub::{Hub, Response};
use crate::support::*;

/// The size of the first file that is fetched.
const TOKENIZER_BYTES: usize = 466_247;

#[test]
fn an_offline_pull_says_where_else_models_can_come_from() {
    let home = Home::new();
    home.command("models pull")
        .env("HF_HUB_OFFLINE", "1")
        .fails("--from DIR");

    // If the flag were ignored, the download would go to this mock.
    let hub = Hub::start(|_| Response::whole("403 Forbidden", ""));
    hub.pull(&home).arg("--offline").fails("--from DIR");
}

#[test]
fn a_wrong_file_in_a_folder_is_named() {
    let home = Home::new();
    home.file("stick/tokenizer.json", "<html>");
    home.fails(
        "models pull --from stick",
        "stick/tokenizer.json has 6 bytes",
    );
}

#[test]
fn a_bad_download_is_not_kept() {
    for (status, body) in [
        ("200 OK", "<html>".to_owned()),
        ("200 OK", "x".repeat(TOKENIZER_BYTES)),
        ("403 Forbidden", String::new()),
    ] {
        let home = Home::new();
        let hub = Hub::start(move |_| Response::whole(status, &body));

        hub.pull(&home).fails("cannot get tokenizer.json");

        let entries = fs::read_dir(&home.models).unwrap();
        let names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(names, ["lock"]);
    }
}

#[test]
fn a_download_that_gets_no_further_is_given_up() {
    for stalls in [false, true] {
        let hub = Hub::start(move |_| Response {
            stalls,
            ..Response::whole("200 OK", vec![0; TOKENIZER_BYTES]).dropped_after(5)
        });

        hub.pull(&Home::new()).fails("stopped at 5 of");

        assert_eq!(hub.offsets("tokenizer.json"), [0, 5, 5, 5]);
    }
}

#[test]
fn a_download_sends_no_token() {
    let home = Home::new();
    home.file(".cache/huggingface/token", "saved-token");
    let hub = Hub::start(|_| Response::whole("403 Forbidden", ""));

    hub.pull(&home).fails("cannot get");
    let mut pull = hub.pull(&home);
    pull.env("HF_TOKEN", "given-token")
        .env("HF_HUB_DISABLE_TELEMETRY", "1")
        .fails("cannot get");

    assert_eq!(hub.offsets("tokenizer.json"), [0, 0]);
    for request in hub.requests() {
        assert!(!request.0.contains("authorization"), "{}", request.0);
    }
}
