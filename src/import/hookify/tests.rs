use super::parse;

fn file(frontmatter: &str) -> String {
    format!("---\nname: kiln\n{frontmatter}\n---\n\nMind the kiln.\n")
}

fn rule_of(frontmatter: &str) -> String {
    parse(&file(frontmatter)).unwrap().note.firing_rule()
}

fn reason(frontmatter: &str) -> String {
    format!("{:#}", parse(&file(frontmatter)).err().unwrap())
}

#[test]
fn a_rule_that_blocks_is_a_guard_and_one_that_warns_repeats() {
    assert_eq!(
        rule_of("event: bash\npattern: kilnctl\\s+fire\naction: block"),
        r"guards command matches (?i)kilnctl\s+fire"
    );
    assert_eq!(
        rule_of("event: file\npattern: \"<!-- draft: # -->\""),
        "new text matches (?i)<!-- draft: # --> (repeats)"
    );
}

#[test]
fn conditions_and_the_tool_must_all_hold() {
    let frontmatter = "event: file\naction: block\ntool_matcher: Edit|Write\npattern: unused\n\
        conditions:\n  - field: file_path\n    operator: ends_with\n    pattern: .sql\n  \
        - field: new_text, operator: not_contains, pattern: WHERE";
    assert_eq!(
        rule_of(frontmatter),
        r"guards file matches \.sql\z and new text lacks WHERE and tool matches Edit|Write"
    );
}

#[test]
fn a_rule_that_blocks_a_prompt_only_hints() {
    let frontmatter =
        "event: prompt\naction: block\nconditions:\n  - field: user_prompt\n    pattern: glaze";
    assert_eq!(rule_of(frontmatter), "prompt matches (?i)glaze (repeats)");
}

#[test]
fn a_rule_that_no_note_can_stand_for_is_named_with_the_reason() {
    let condition = |fields: &str| format!("event: bash\nconditions:\n  - {fields}");
    for (frontmatter, cause) in [
        ("event: stop\npattern: .*".to_owned(), "end of a turn"),
        ("enabled: false\npattern: a".to_owned(), "not enabled"),
        ("event: bash".to_owned(), "no pattern"),
        ("event: bash\npattern: rm(?! -i)".to_owned(), "look-around"),
        (condition("field: timeout, pattern: 9"), "field `timeout`"),
        (condition("field: new_text, pattern: a"), "its event has no"),
        (condition("field: command, pattern: a{1,2}b"), "no pattern"),
        (
            condition("field: command, operator: like, pattern: a"),
            "`like`",
        ),
    ] {
        let reason = reason(&frontmatter);
        assert!(
            reason.starts_with("the rule `kiln` is left out"),
            "{reason}"
        );
        assert!(reason.contains(cause), "{reason}");
    }
}
