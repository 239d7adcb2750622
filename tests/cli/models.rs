//! Ways in which getting the models goes wrong.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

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
    let mut pull = pull_from_mock(&home, response("403 Forbidden", 0, ""), Ending::Close);
    pull.arg("--offline").fails("--from DIR");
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
    let home = Home::new();
    let wrong_bytes = "x".repeat(TOKENIZER_BYTES);
    for (response, ending) in [
        (response("200 OK", 6, "<html>"), Ending::Close),
        (
            response("200 OK", TOKENIZER_BYTES, &wrong_bytes),
            Ending::Close,
        ),
        (response("403 Forbidden", 0, ""), Ending::Close),
        (response("200 OK", TOKENIZER_BYTES, "short"), Ending::Close),
        (response("200 OK", TOKENIZER_BYTES, "short"), Ending::Stall),
    ] {
        pull_from_mock(&home, response, ending).fails("cannot get tokenizer.json");

        let entries = fs::read_dir(&home.models).unwrap();
        let names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(names, ["lock"]);
    }
}

/// What the mock does with a connection after it has responded.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Close,
    Stall,
}

fn response(status: &str, length: usize, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}")
}

/// `models pull`, aimed at a hub on loopback that answers HEAD well, and GET with `to_get`.
fn pull_from_mock(home: &Home, to_get: String, ending: Ending) -> std::process::Command {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let to_head = response("200 OK", TOKENIZER_BYTES, "");

    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let is_head = read_request(&stream).starts_with("HEAD");
            let response = if is_head { &to_head } else { &to_get };
            stream.write_all(response.as_bytes()).ok();
            if ending == Ending::Stall {
                stalled.push(stream);
            }
        }
    });

    let mut pull = home.command("models pull");
    pull.env("HF_ENDPOINT", format!("http://{address}"))
        .env("HF_HUB_DOWNLOAD_TIMEOUT", "1")
        .env("NO_PROXY", "127.0.0.1")
        .env_remove("HF_HUB_OFFLINE");
    pull
}

fn read_request(stream: &TcpStream) -> String {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}
