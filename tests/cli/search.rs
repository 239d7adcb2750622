use crate::support::*;

fn best(home: &Home, query: &str) -> String {
    home.json(&["search", query])[0]["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn fill(home: &Home) {
    home.write("auth", "Sessions last 900 seconds", "working on login");
    home.write(
        "long",
        &format!("{} Zephyrine is the code name.", "Background. ".repeat(60)),
        "about to commit",
    );
    home.run(&[
        "write",
        "Invoices round half up",
        "--paths",
        "billing/",
        "--id",
        "money",
    ]);
    home.run(&[
        "write",
        "Zephyrine elsewhere",
        "--when",
        "Zephyrine",
        "--project",
        "/usr",
    ]);
}

#[test]
fn search_ranks_by_meaning_and_by_text_and_never_abstains() {
    let home = Home::new();
    fill(&home);
    let queries = [
        "how soon are people signed out?",
        "zephyrine",
        "what happens to fractions of a cent on a bill",
    ];
    assert_eq!(
        queries.map(|query| best(&home, query)),
        ["auth", "long", "money"]
    );
    assert_eq!(
        home.json(&["search", "the weather on Mars"])
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn without_models_it_goes_by_words_and_says_so() {
    let home = Home::without_models();
    fill(&home);
    assert_eq!(best(&home, "invoice rounding"), "money");
    assert!(
        String::from_utf8(home.command(&["search", "x"]).output().unwrap().stderr)
            .unwrap()
            .contains("words alone")
    );
    home.fails(&["search", " "], "the query is empty");
}
