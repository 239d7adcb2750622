//! Copies of the homes in `tests/fixtures`, which released versions wrote.

use std::fs;
use std::path::Path;

use oncue_base::text::fingerprint;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Home, ROOT, text_of};

impl Home {
    /// Opens `format-1`, whose top is both a repository and the folder that holds the home.
    pub fn holding_format_1(self) -> Self {
        self.copy_fixture("format-1", "/home/dev/shop");
        self.file(".git/HEAD", "");
        self
    }

    /// Opens `format-1-every-kind`. Commands run in its repository, `shop`.
    pub fn holding_every_kind(mut self) -> Self {
        self.copy_fixture("format-1-every-kind", "/home/dev");
        self.file("shop/.git/HEAD", "");
        self.file("other/.git/HEAD", "");
        self.cwd = self.at("shop");
        self
    }

    /// Copies a fixture that was written at `origin`, and makes its paths lead into the copy.
    fn copy_fixture(&self, name: &str, origin: &str) {
        let fixture = Path::new(ROOT).join("tests/fixtures").join(name);
        for entry in WalkDir::new(&fixture) {
            let path = entry.unwrap().into_path();
            if path.is_dir() {
                continue;
            }

            let original = fs::read_to_string(&path).unwrap();
            let moved = original.replace(origin, self.root.to_str().unwrap());
            let name = path.strip_prefix(&fixture).unwrap().to_str().unwrap();
            if name.starts_with("home/sources/") {
                assert_eq!(import_record_name(&original), name);
                self.file(&import_record_name(&moved), &moved);
            } else {
                self.file(name, moved);
            }
        }
    }
}

/// An import's record is named after its source's path.
fn import_record_name(record: &str) -> String {
    let record: Value = serde_json::from_str(record).unwrap();
    let hash = fingerprint(&[text_of(&record["path"])]);
    format!("home/sources/{hash:016x}.json")
}
