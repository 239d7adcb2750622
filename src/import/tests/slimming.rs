//! What a slimmed copy keeps, and what importing it does.

use std::fs;

use oncue_notes::eligibility::SLIMMED_MARK;
use oncue_notes::note::Off;

use super::Scratch;

const INSTRUCTIONS: &str = "# Kiln\n\n\
    ## Glazes\n- Stir the glaze\n- Never fire wet pots\n\n\
    ## Shelves\n### Wash\n- Coat the shelves\n\n\
    ## Cones\n- Read the cone\n<!-- Ask the owner -->\n\n\
    ## Clay\n- The recipe is in @clay.toml\n\n\
    ## Wear gloves\n";

/// Imports a file, and puts its slimmed copy in its place.
fn slim(scratch: &Scratch) -> String {
    let source = scratch.import().sources.remove(0);
    fs::copy(
        source.write_slimmed_copy(&scratch.paths).unwrap(),
        &source.path,
    )
    .unwrap();
    fs::read_to_string(source.path).unwrap()
}

#[test]
fn the_copy_keeps_absolute_rules_includes_and_all_that_is_no_note() {
    let expected = format!(
        "{SLIMMED_MARK}\n# Kiln\n\n\
        ## Glazes\n- Stir the glaze\n- Never fire wet pots\n\n\
        ## Cones\n<!-- Ask the owner -->\n\n\
        ## Clay\n- The recipe is in @clay.toml\n\n\
        ## Wear gloves\n"
    );
    assert_eq!(slim(&Scratch::new("CLAUDE.md", INSTRUCTIONS)), expected);
}

#[test]
fn importing_the_copy_changes_no_note() {
    let filler = format!("- {}\n", "Sieve the slip. ".repeat(74));
    let regrouped = format!("{INSTRUCTIONS}## Slip\n- Always label jars\n{filler}- Never pour\n");
    let scratch = Scratch::new("CLAUDE.md", &regrouped);
    assert!(!slim(&scratch).contains("Coat"));
    let before = scratch.notes();

    scratch.import();
    assert_eq!(scratch.notes(), before);
}

#[test]
fn a_rule_that_is_muted_or_was_left_out_stays_in_the_copy() {
    let scratch = Scratch::new("CLAUDE.md", INSTRUCTIONS);
    scratch.import();
    scratch.edit("Coat", |note| note.metadata.off = Some(Off::Muted));
    assert!(slim(&scratch).contains("Coat"));

    let broken = "---\npaths: ['a/[']\n---\nWeigh it";
    let scratch = Scratch::repository(&[(".claude/rules/a.md", broken)]);
    assert!(slim(&scratch).contains("Weigh it"));
}

#[test]
fn a_rule_with_globs_leaves_its_frontmatter_first() {
    let rule = "---\npaths: ['*.py']\n---\nNever use floats";
    let scratch = Scratch::repository(&[(".claude/rules/a.md", rule)]);

    let expected = format!("---\npaths: ['*.py']\n---\n{SLIMMED_MARK}\n");
    assert_eq!(slim(&scratch), expected);
}

#[test]
fn a_rule_that_stayed_in_the_copy_is_still_followed() {
    let scratch = Scratch::new("CLAUDE.md", INSTRUCTIONS);
    slim(&scratch);
    let count = scratch.notes().len();

    scratch.change_file("wet pots", "damp pots");
    scratch.follow();
    assert_eq!(scratch.notes().len(), count);
    assert!(scratch.note_with("Stir").content.contains("damp"));
}

#[test]
fn a_note_that_was_moved_out_outlives_the_mark() {
    let scratch = Scratch::new("CLAUDE.md", INSTRUCTIONS);
    slim(&scratch);
    scratch.follow();

    scratch.change_file(SLIMMED_MARK, "");
    scratch.follow();
    assert_eq!(scratch.note_with("Coat").metadata.loaded, None);
}
