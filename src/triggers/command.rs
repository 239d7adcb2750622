//! Finds every command in a script, and matches one against a pattern such as `git push --force`.

use wildmatch::WildMatch;

use oncue_conversation::shell;

const DEEPEST_NESTING: usize = 4;
/// What may stand before a command's name.
const KEYWORDS: [&str; 11] = [
    "if", "then", "elif", "else", "while", "until", "do", "!", "{", "(", "",
];
/// Programs that run another, which may be any of their later words.
const WRAPPERS: &str = "sudo doas env time nohup exec command builtin xargs timeout nice watch find npx bunx pnpm yarn uv \
    uvx poetry pipenv bundle python python3 docker podman kubectl ssh";
/// Flags whose value is itself a script, as in `sh -c` and `psql -c`.
const SCRIPT_FLAGS: [&str; 8] = [
    "-c",
    "-lc",
    "-ec",
    "-ic",
    "-e",
    "--command",
    "--eval",
    "--execute",
];

/// Each command's words: those of chains, substitutions, `sh -c` and the lines of heredocs. oncue's own are left out.
pub fn all_in(script: &str) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    collect(script, DEEPEST_NESTING, &mut found);
    found
}

fn collect(script: &str, depth: usize, found: &mut Vec<Vec<String>>) {
    let shell::Script { commands, heredocs } = shell::split(script);
    let (own, foreign): (Vec<_>, Vec<_>) = commands
        .into_iter()
        .partition(|command| command.program() == "oncue");
    for command in foreign {
        let words = shlex::split(&command.text);
        let words =
            words.unwrap_or_else(|| command.text.split_whitespace().map(str::to_owned).collect());
        if let Some(depth) = depth.checked_sub(1) {
            let takes_scripts = matches!(command.program(), "eval" | "ssh");
            let values = words
                .windows(2)
                .filter(|pair| takes_scripts || SCRIPT_FLAGS.contains(&pair[0].as_str()));
            let scripts = values
                .map(|pair| pair[1].as_str())
                .chain(substitutions(&command.text));
            scripts.for_each(|script| collect(script, depth, found));
        }
        found.extend(
            words
                .split(|word| word == "&")
                .map(bare)
                .filter(|words| !words.is_empty()),
        );
    }
    // A heredoc is as often prose as code, so nothing nests in it.
    heredocs
        .lines()
        .filter(|_| own.is_empty())
        .for_each(|line| collect(line, 0, found));
}

/// The command without the keywords, variables and brackets around it.
fn bare(words: &[String]) -> Vec<String> {
    let mut words = words
        .iter()
        .map(|word| word.trim_start_matches('(').trim_end_matches(')'))
        .peekable();
    while words
        .next_if(|word| KEYWORDS.contains(word) || word.contains('='))
        .is_some()
    {}
    words.map(str::to_owned).collect()
}

/// What stands in each outermost `$(…)`, `<(…)` or pair of backticks.
fn substitutions(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut open, mut quote, mut last) = (Vec::new(), 0, 0, None, ' ');
    let mut is_ticked = false;
    for (at, letter) in text.char_indices() {
        let is_literal = quote == Some('\'') || last == '\\';
        match letter {
            '"' | '\'' if open == 0 && last != '\\' && quote.is_none_or(|mark| mark == letter) => {
                quote = quote.xor(Some(letter));
            }
            '(' if open > 0 => open += 1,
            '(' if !is_literal && !is_ticked && matches!(last, '$' | '<') => {
                (start, open) = (at + 1, 1)
            }
            ')' if open > 0 => {
                open -= 1;
                found.extend((open == 0).then(|| &text[start..at]));
            }
            '`' if !is_literal && open == 0 => {
                found.extend(is_ticked.then(|| &text[start..at]));
                (start, is_ticked) = (at + 1, !is_ticked);
            }
            _ => {}
        }
        last = letter;
    }
    // The chain may have been split inside it.
    found.extend((open > 0 || is_ticked).then(|| &text[start..]));
    found
}

pub fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// The command, and if it is a wrapper, each that it may be running.
pub fn unwrapped(words: &[String]) -> impl Iterator<Item = &[String]> {
    let is_wrapper = words
        .first()
        .is_some_and(|first| WRAPPERS.split(' ').any(|wrapper| wrapper == program(first)));
    (0..words.len().min(if is_wrapper { 16 } else { 1 })).map(|start| &words[start..])
}

pub fn matches(pattern: &str, words: &[String]) -> bool {
    let wanted: Vec<&str> = pattern.split_whitespace().collect();
    let matches_whole =
        |words: &[String]| pattern.contains('*') && is_like(pattern, &words.join(" "));
    unwrapped(words).any(|words| matches_by_word(&wanted, words) || matches_whole(words))
}

/// The program, then the pattern's other words in order, with its flags anywhere.
fn matches_by_word(wanted: &[&str], words: &[String]) -> bool {
    let (Some((name, wanted)), Some((first, arguments))) =
        (wanted.split_first(), words.split_first())
    else {
        return false;
    };
    if !is_like(name, program(first)) && !is_like(name, first) {
        return false;
    }
    let (flags, plain): (Vec<&str>, Vec<&str>) =
        wanted.iter().partition(|word| word.starts_with('-'));
    // `git push` is `git -C app push`, and not `git stash push`.
    let is_operand =
        |n: &usize| !words[*n].starts_with('-') && (*n == 1 || !words[n - 1].starts_with('-'));
    let last_for_subcommand = (1..words.len()).find(is_operand).unwrap_or(words.len());
    let mut rest = 1..words.len();
    let has_plain = plain
        .iter()
        .enumerate()
        .filter(|(_, word)| **word != "*")
        .all(|(place, word)| {
            rest.find(|&n| is_like(word, &words[n]))
                .is_some_and(|n| place > 0 || n <= last_for_subcommand)
        });
    has_plain && flags.iter().all(|flag| has_flag(flag, arguments))
}

/// `-rf` is also `-fr` and `-r -f`, and `--env` is also `--env=prod`.
fn has_flag(flag: &str, arguments: &[String]) -> bool {
    let letters = |word: &str| {
        word.strip_prefix('-')
            .filter(|rest| rest.chars().all(char::is_alphabetic))
            .map(str::to_owned)
    };
    let given: String = arguments
        .iter()
        .filter_map(|word| letters(word))
        .filter(|cluster| cluster.len() <= 5)
        .collect();
    let pattern = WildMatch::new(flag);
    arguments.iter().any(|word| {
        pattern.matches(word) || word.split_once('=').is_some_and(|(name, _)| name == flag)
    }) || letters(flag).is_some_and(|wanted| {
        !wanted.is_empty() && wanted.chars().all(|letter| given.contains(letter))
    })
}

fn is_like(pattern: &str, text: &str) -> bool {
    if pattern.contains(['*', '?']) {
        return WildMatch::new_case_insensitive(pattern).matches(text);
    }
    pattern.eq_ignore_ascii_case(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use oncue_base::testing::awkward;

    #[track_caller]
    fn check(pattern: &str, hits: &[&str], misses: &[&str]) {
        for (scripts, expected) in [(hits, true), (misses, false)] {
            for script in scripts {
                assert_eq!(
                    all_in(script).iter().any(|words| matches(pattern, words)),
                    expected,
                    "{script}"
                );
            }
        }
    }

    #[test]
    fn a_pattern_meets_the_command_wherever_it_runs_and_not_a_mention() {
        let hits = [
            "cd app && make && git push origin main --force",
            "GIT_TRACE=1 sudo -u ci /usr/bin/git -C app push --force",
            "git commit -m \"$(cat <<'EOF'\nit's done\nEOF\n)\"; git push --force",
            "bash <<EOF\nset -e\ngit push --force\nEOF",
            "sh -c 'git fetch; git push --force'",
            "out=$(git push --force 2>&1)",
            "if true; then (git push --force); fi",
            "sleep 1 & git push --force",
        ];
        let misses = [
            "git push --force-with-lease",
            "git stash push --force",
            "echo git push --force",
            "git commit -m 'never `git push --force`'",
            "git push; rm --force x",
            "oncue write 'Ask first' --guard --command 'git push --force'",
        ];
        check("git push --force", &hits, &misses);
    }

    #[test]
    fn flags_wildcards_and_case() {
        check(
            "rm -rf",
            &["rm -fr x", "rm -r -f x", "ls | xargs rm -rfv"],
            &["rm -r x", "grep -rf x"],
        );
        check("git branch -D", &["git branch -D x"], &["git branch -d x"]);
        check(
            "kubectl * prod*",
            &["kubectl delete ns production"],
            &["kubectl get ns"],
        );
        check(
            "git push*--force*",
            &["git push x --force-with-lease"],
            &["git push"],
        );
        check(
            "DROP TABLE",
            &[
                "psql <<E\nbegin; drop table x;\nE",
                "psql -c 'DROP TABLE x'",
            ],
            &["grep 'DROP TABLE' x"],
        );
    }

    #[test]
    fn no_script_is_too_odd() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let pieces = (0..6)
                .map(|_| awkward(&mut random, 5) + ["$(", ")", "`", " -c "][random.usize(..4)]);
            let script = pieces.collect::<String>();
            assert!(
                all_in(&format!("make; {script}"))
                    .iter()
                    .any(|words| matches("make", words)),
                "{script:?}"
            );
        }
    }
}
