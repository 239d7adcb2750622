//! Downloads that resume, and those that are not needed. They use the first file that is fetched.

use super::*;
use crate::support::hub::{Hub, Request, Response};

const TOKENIZER: &str = "tokenizer.json";
const INSTALLED: &str = "base/embedder/tokenizer.json";
const PART: &str = "models/embedder-tokenizer.json.part";
const CACHED: &str = ".cache/huggingface/hub/models--sentence-transformers--all-MiniLM-L6-v2/\
                      snapshots/any-revision/tokenizer.json";

fn tokenizer() -> Vec<u8> {
    fs::read(MODELS.join(INSTALLED)).unwrap()
}

/// The hub has only the tokenizer, so that each pull ends after it.
fn hub_with_tokenizer(respond: fn(&[u8], &Request) -> Response) -> Hub {
    let file = tokenizer();
    Hub::start(move |request| {
        if request.0.contains(TOKENIZER) {
            respond(&file, request)
        } else {
            Response::whole("403 Forbidden", "")
        }
    })
}

/// Checks that a pull installs the tokenizer, and returns the offsets that the hub was asked for.
fn offsets_of_pull(home: &Home, hub: &Hub) -> Vec<usize> {
    hub.pull(home).fails("cannot get model.safetensors");
    assert!(fs::read(home.models.join(INSTALLED)).unwrap() == tokenizer());
    assert!(!home.at(PART).exists());
    hub.offsets(TOKENIZER)
}

#[test]
fn a_download_goes_on_after_each_dropped_connection() {
    let hub =
        hub_with_tokenizer(|file, request| Response::rest_of(file, request).dropped_after(100_000));
    assert_eq!(
        offsets_of_pull(&Home::new(), &hub),
        [0, 100_000, 200_000, 300_000, 400_000]
    );
}

#[test]
fn the_next_pull_goes_on_from_where_the_last_gave_up() {
    let home = Home::new();
    let failing = hub_with_tokenizer(|file, request| match request.offset() {
        0 => Response::rest_of(file, request).dropped_after(1000),
        _ => Response::whole("503 Service Unavailable", ""),
    });
    failing.pull(&home).fails("stopped at 1000 of");

    let hub = hub_with_tokenizer(Response::rest_of);
    assert_eq!(offsets_of_pull(&home, &hub), [1000]);
}

#[test]
fn a_server_that_knows_no_ranges_sends_the_whole_file() {
    let home = Home::new();
    home.file(PART, &tokenizer()[..1000]);
    let hub = hub_with_tokenizer(|file, _| Response::whole("200 OK", file));
    assert_eq!(offsets_of_pull(&home, &hub), [1000]);
}

#[test]
fn a_damaged_part_is_downloaded_again() {
    let home = Home::new();
    home.file(PART, "damage");
    let hub = hub_with_tokenizer(Response::rest_of);
    assert_eq!(offsets_of_pull(&home, &hub), [6, 0]);
}

#[test]
fn a_file_in_hugging_faces_cache_is_not_downloaded() {
    let home = Home::new();
    home.file(CACHED, tokenizer());
    let hub = hub_with_tokenizer(Response::rest_of);
    assert!(offsets_of_pull(&home, &hub).is_empty());
}

#[test]
fn that_cache_serves_offline_too() {
    let home = Home::new();
    home.file(CACHED, tokenizer());
    home.fails("models pull --offline", "cannot get model.safetensors");
}

#[test]
fn a_damaged_file_in_that_cache_is_passed_over() {
    let home = Home::new();
    home.file(CACHED, vec![b'x'; tokenizer().len()]);
    let hub = hub_with_tokenizer(Response::rest_of);
    assert_eq!(offsets_of_pull(&home, &hub), [0]);
}
