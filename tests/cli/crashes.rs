//! Writers and importers that are killed at seeded points.

use serde_json::json;

use crate::support::*;

const WRITERS_TO_KILL: usize = 100;
const IMPORTS_TO_KILL: usize = 60;
const NOTES_IN_A_SOURCE: usize = 12;

#[test]
fn a_killed_writer_leaves_a_whole_note_or_none() {
    let home = Home::new();
    let write = |id: &str| home.command(&["write", &long_text(id), "--keywords", id, "--id", id]);
    let mut killer = Killer::new(1, write("first"));
    let mut acknowledged = vec!["first".to_owned()];

    let mut round = 0;
    while killer.killed < WRITERS_TO_KILL {
        round += 1;
        let id = format!("n{round}");
        if round % 3 == 0 {
            let edit = home.command(&["edit", "first", "--text", &long_text(&id)]);
            if killer.run(edit).contains("Saved") {
                assert_eq!(home.texts()["first"], long_text(&id));
            }
        } else if killer.run(write(&id)).contains("Saved") {
            acknowledged.push(id.clone());
        }

        let texts = home.texts();
        for text in texts.values() {
            let (name, _) = text.split_once(' ').unwrap();
            assert!(*text == long_text(name), "the text of {name} is not whole");
        }
        for id in &acknowledged {
            assert!(texts.contains_key(id), "{id} is lost");
        }
        let hints = home.hints(&prompt(&id, &id));
        assert_eq!(hints.len(), usize::from(texts.contains_key(&id)), "{id}");
    }
}

#[test]
fn a_killed_import_leaves_whole_notes_and_the_next_one_finishes_it() {
    let names: Vec<String> = (0..NOTES_IN_A_SOURCE).map(|n| format!("n{n}")).collect();
    let sample = Home::new();
    let source = rules_source(&sample, &names);
    let mut killer = Killer::new(2, sample.command(&["import", source, "--global"]));

    let mut round = 0;
    while killer.killed < IMPORTS_TO_KILL {
        round += 1;
        let home = Home::new();
        let make_source = if round % 2 == 0 {
            jsonl_source
        } else {
            rules_source
        };
        let source = make_source(&home, &names);
        let import = ["import", source, "--global"];

        let printed = killer.run(home.command(&import));
        let texts = home.texts();
        assert!(texts.values().all(|text| names.contains(text)), "{texts:?}");
        if printed.contains("Imported") {
            assert_eq!(texts.len(), NOTES_IN_A_SOURCE);
        }
        let copies = texts.values().filter(|text| *text == "n7").count();
        assert_eq!(
            home.hints(&prompt("a", "n7")).len(),
            copies,
            "round {round}"
        );

        home.run(&import);
        assert_eq!(home.texts().len(), NOTES_IN_A_SOURCE, "round {round}");
        home.run(&["forget", "--source", source]);
        assert_eq!(home.texts().len(), 0, "round {round}");
    }
}

/// The text takes several writes to the disk, and starts with `name`.
fn long_text(name: &str) -> String {
    format!("{name} {}end", "word ".repeat(1500))
}

fn jsonl_source(home: &Home, names: &[String]) -> &'static str {
    let records = names
        .iter()
        .map(|name| json!({ "content": name, "keywords": name }));
    home.file("a.jsonl", jsonl(records));
    "a.jsonl"
}

fn rules_source(home: &Home, names: &[String]) -> &'static str {
    for name in names {
        home.file(
            &format!("a/rules/{name}.md"),
            format!("---\ntriggers: {name}\n---\n{name}"),
        );
    }
    "a"
}
