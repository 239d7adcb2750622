use oncue_base::testing::awkward;
use oncue_notes::note::Triggers;

use super::*;
use crate::testing::{SHOP, matches_script};

fn effects(script: &str) -> Effects {
    Effects::of(script, SHOP.as_ref())
}

#[test]
fn the_text_that_goes_to_a_file_is_known() {
    let matches = |pattern: &str| Replaced::Matches(pattern.to_owned());
    for (script, text, replaced) in [
        ("echo a 'b c' >f", "a b c\n", Replaced::WholeFile),
        ("echo -e 'a\\nb' >>f", "a\nb\n", Replaced::Nothing),
        (
            "printf '%s=%d\\n' a 1 b 2 >f",
            "a=1\nb=2\n",
            Replaced::WholeFile,
        ),
        ("cat >f <<'E'\n$a `b`\nE", "$a `b`\n", Replaced::WholeFile),
        ("cat <<-E >>f\n\t\\$a\n\tE", "$a\n", Replaced::Nothing),
        (
            "cat <<E | sudo tee -a f >/dev/null\na\nE",
            "a\n",
            Replaced::Nothing,
        ),
        ("tee f <<<a", "a\n", Replaced::WholeFile),
        ("{ echo a; echo b; } >f", "a\nb\n", Replaced::WholeFile),
        ("cd d && bash -c 'echo a >../f'", "a\n", Replaced::WholeFile),
        ("sed -i 's/a\\.b/c\\/d/g' f", "c/d", matches("a.b")),
        ("sed -i '' -e '/x/s|a|b|' f", "b", matches("a")),
        ("sed -i '/pass/a\\  b(1);' f", "  b(1);", Replaced::Nothing),
        ("perl -pi -e 's/a/b/' f", "b", matches("a")),
    ] {
        let expected = Write {
            path: Path::new(SHOP).join("f"),
            text: text.to_owned(),
            replaced,
        };
        assert!(Outline::of(script).may_write(), "{script}");
        assert_eq!(effects(script).writes, [expected], "{script}");
    }
}

#[test]
fn text_that_goes_to_no_file_is_not_written() {
    for script in [
        "echo a",
        "echo a >&2",
        "echo a 2>f",
        "echo a >/dev/null",
        "grep a b >f",
        "sed s/a/b/ f",
        "sed -i /a/d f",
        "git commit -F - <<E\na\nE",
        "echo a | grep b >f",
    ] {
        assert_eq!(effects(script).writes, [], "{script}");
    }
}

#[test]
fn no_depth_or_length_hides_a_command_or_a_file() {
    const TIMES: usize = 3000;
    let on_command = Triggers {
        commands: vec!["rm -f".to_owned()],
        ..Triggers::default()
    };
    let on_path = Triggers {
        paths: vec![".env".to_owned()],
        ..Triggers::default()
    };

    for (opening, closing) in [
        ("( ", " )"),
        ("(", ""),
        ("$(", ")"),
        ("echo \"$(", ")\""),
        ("{ ", "; }"),
        ("if a; then ", "; fi"),
        ("a && ", ""),
        ("a | ", ""),
        ("a >b\n", ""),
        ("sudo ", ""),
        ("eval ", ""),
        ("cd a; ", ""),
        ("x=$x$x.; ", ""),
        ("f() { f; f; }; f; ", ""),
        ("for a in b c; do ", "; done"),
        ("a <<b\n", ""),
    ] {
        for times in [1, 40, TIMES] {
            let script = format!(
                "{}rm -f /.env{}",
                opening.repeat(times),
                closing.repeat(times)
            );
            for triggers in [&on_command, &on_path] {
                assert!(
                    matches_script(triggers, &script, SHOP.as_ref()),
                    "{times} of {opening:?}"
                );
            }
        }
    }
}

fn odd_text(random: &mut fastrand::Rng) -> String {
    let syntax = [
        "$(", ")", "`", " -c ", "<<E", "\nE\n", "${", "{a,", ">", "sh ", "sed -i ", " -",
    ];
    (0..6)
        .map(|_| awkward(random, 5) + syntax[random.usize(..syntax.len())])
        .collect()
}

#[test]
fn no_script_is_too_odd() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..1000 {
        let script = odd_text(&mut random);
        let found = effects(&script);
        assert!(
            found
                .commands
                .iter()
                .all(|command| !command.words.is_empty()),
            "{script:?}"
        );
        assert!(
            found.files.iter().all(|file| file.path.is_absolute()),
            "{script:?}"
        );
    }
}

#[test]
fn an_odd_argument_hides_no_later_command() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..1000 {
        let argument = odd_text(&mut random).replace('\'', "");
        let script = format!("echo '{argument}' && make all");

        let commands = effects(&script).commands;
        assert_eq!(commands.len(), 2, "{script:?}");
        assert_eq!(commands[1].words, ["make", "all"], "{script:?}");
    }
}
