use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::support::*;

#[test]
fn models_come_from_a_folder_and_are_checked_and_repaired_offline() {
    let home = Home::without_models();
    home.fails(&["models", "pull", "--offline"], "--from DIR");
    failed(
        home.command(&["models", "pull"])
            .env("HF_HUB_OFFLINE", "1")
            .output()
            .unwrap(),
        "--from DIR",
    );
    home.file("stick/tokenizer.json", "<html>");
    home.fails(
        &["models", "pull", "--from", "stick"],
        "stick/tokenizer.json has 6 bytes",
    );
    home.run(&[
        "models",
        "pull",
        "--offline",
        "--from",
        MODELS.join("base").to_str().unwrap(),
    ]);
    home.run(&["models", "verify"]);
    home.write("commit", COMMIT_NOTE, "about to commit");

    let listed = home.json(&["models", "list"]);
    let damage = |model: usize, folder: &str| {
        let path = Path::new(listed[model][folder].as_str().unwrap()).join("model.safetensors");
        File::options()
            .write(true)
            .open(&path)
            .unwrap()
            .write_all_at(b"damage", 1 << 20)
            .unwrap();
        path.to_str().unwrap().to_owned()
    };
    let file = damage(0, "prepared");
    home.fails(&["models", "verify"], &file);
    assert!(
        String::from_utf8(home.command(&["doctor"]).output().unwrap().stdout)
            .unwrap()
            .contains(&file)
    );
    home.fails(&["daemon", "start", "--wait"], &file);
    assert!(home.hints(&commit_event("s")).is_empty());
    assert!(home.run(&["status"]).contains("Routing:  off"));
    home.run(&["models", "pull", "--offline"]);
    assert!(
        home.run(&["retrieve", "commit these changes"])
            .contains(COMMIT_NOTE)
    );
    home.run(&["daemon", "stop"]);

    // What another version's adapter left is replaced from the base files when the daemon starts.
    let old = home.models.join("prepared/embedder-old");
    fs::rename(listed[0]["prepared"].as_str().unwrap(), &old).unwrap();
    assert_eq!(home.hints(&commit_event("s")), ["commit"]);
    assert!(!old.exists());
    let file = damage(1, "base");
    home.fails(&["models", "verify"], &file);
}

/// A hub on loopback that answers HEAD well, and GET with `reply`. With `stall` it then hangs.
fn hub(reply: Vec<u8>, stall: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut stream in listener.incoming().flatten().take(20) {
            let request: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let head = b"HTTP/1.1 200 OK\r\nContent-Length: 466247\r\nConnection: close\r\n\r\n";
            stream
                .write_all(if request[0].starts_with("HEAD") {
                    head
                } else {
                    &reply
                })
                .ok();
            stalled.extend(stall.then_some(stream));
        }
    });
    address
}

#[test]
fn a_bad_download_is_not_kept() {
    let home = Home::without_models();
    let reply = |status: &str, length: usize, body: &str| {
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}")
    };
    for (reply, stall) in [
        (reply("200 OK", 6, "<html>"), false),
        (reply("200 OK", 466_247, &"x".repeat(466_247)), false),
        (reply("403 Forbidden", 0, ""), false),
        (reply("200 OK", 466_247, "short"), false),
        (reply("200 OK", 466_247, "short"), true),
    ] {
        let mut pull = home.command(&["models", "pull"]);
        pull.env("HF_ENDPOINT", hub(reply.into(), stall))
            .env("HF_HUB_DOWNLOAD_TIMEOUT", "1")
            .env("NO_PROXY", "127.0.0.1");
        failed(
            pull.env_remove("HF_HUB_OFFLINE").output().unwrap(),
            "cannot get tokenizer.json",
        );
        assert_eq!(
            fs::read_dir(&home.models)
                .unwrap()
                .map(|entry| entry.unwrap().file_name())
                .collect::<Vec<_>>(),
            ["lock"]
        );
    }
}
