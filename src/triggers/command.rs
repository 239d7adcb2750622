//! Matches one command against a pattern such as `git push --force`.

use wildmatch::WildMatch;

/// These programs run another, which may start at any of their later words.
const WRAPPERS: &str = "sudo doas env time nohup exec command builtin xargs timeout nice watch \
    find npx bunx pnpm yarn uv uvx poetry pipenv bundle python python3 docker podman kubectl ssh";
/// A wrapped command must start within this many words.
const MAX_WRAPPER_WORDS: usize = 16;
/// A word with more letters after its dash is one long flag, and not a cluster such as `-rf`.
const MAX_CLUSTER_LETTERS: usize = 5;

pub fn matches(pattern: &str, words: &[String]) -> bool {
    let pattern_words: Vec<&str> = pattern.split_whitespace().collect();
    let has_wildcard = pattern.contains('*');

    with_wrapped(words).any(|command| {
        matches_by_word(&pattern_words, command)
            || (has_wildcard && matches_text(pattern, &command.join(" ")))
    })
}

/// Returns the command and, if it is a wrapper such as `sudo`, each command that it may be running.
pub fn with_wrapped(words: &[String]) -> impl Iterator<Item = &[String]> {
    let is_wrapper = words.first().is_some_and(|first| {
        let name = program_name(first);
        WRAPPERS.split(' ').any(|wrapper| wrapper == name)
    });
    let starts = if is_wrapper { MAX_WRAPPER_WORDS } else { 1 };

    (0..words.len().min(starts)).map(|start| &words[start..])
}

/// Returns a command's first word without its folder.
pub fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// The command must have the pattern's program, its operands in order, and its flags anywhere.
fn matches_by_word(pattern: &[&str], command: &[String]) -> bool {
    let Some((wanted_program, wanted)) = pattern.split_first() else {
        return false;
    };
    let Some((program, arguments)) = command.split_first() else {
        return false;
    };

    let has_program = matches_text(wanted_program, program_name(program))
        || matches_text(wanted_program, program);
    if !has_program {
        return false;
    }

    let (flags, operands): (Vec<&str>, Vec<&str>) = wanted.iter().partition(|word| is_flag(word));
    has_operands(&operands, arguments) && flags.iter().all(|flag| has_flag(flag, arguments))
}

/// The first operand is the subcommand, and only flags may come before it. So `git push` matches
/// `git -C app push`, and not `git stash push`.
fn has_operands(operands: &[&str], arguments: &[String]) -> bool {
    let last_for_subcommand = first_sure_operand(arguments);
    let mut unsearched = 0..arguments.len();

    for (number, &operand) in operands.iter().enumerate() {
        if operand == "*" {
            continue;
        }
        let Some(index) = unsearched.find(|&index| matches_text(operand, &arguments[index])) else {
            return false;
        };
        if number == 0 && index > last_for_subcommand {
            return false;
        }
    }
    true
}

/// Returns the index of the first argument that can be neither a flag nor a flag's value, or the
/// number of arguments if none is.
fn first_sure_operand(arguments: &[String]) -> usize {
    let mut follows_flag = false;
    for (index, argument) in arguments.iter().enumerate() {
        if !is_flag(argument) && !follows_flag {
            return index;
        }
        follows_flag = is_flag(argument);
    }
    arguments.len()
}

/// `--env` also matches `--env=prod`, and `-rf` also matches `-fr` and `-r -f`.
fn has_flag(flag: &str, arguments: &[String]) -> bool {
    let pattern = WildMatch::new(flag);
    for argument in arguments {
        let name = argument.split_once('=').map(|(name, _)| name);
        if pattern.matches(argument) || name == Some(flag) {
            return true;
        }
    }

    let Some(wanted) = short_flags(flag) else {
        return false;
    };
    let given: String = arguments
        .iter()
        .filter_map(|argument| short_flags(argument))
        .filter(|letters| letters.len() <= MAX_CLUSTER_LETTERS)
        .collect();
    wanted.chars().all(|letter| given.contains(letter))
}

/// Returns the letters of a word such as `-rf`.
fn short_flags(word: &str) -> Option<&str> {
    let letters = word.strip_prefix('-')?;
    let is_cluster = !letters.is_empty() && letters.chars().all(char::is_alphabetic);
    is_cluster.then_some(letters)
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-')
}

/// The pattern may have wildcards, and case does not matter.
fn matches_text(pattern: &str, text: &str) -> bool {
    if pattern.contains(['*', '?']) {
        return WildMatch::new_case_insensitive(pattern).matches(text);
    }
    pattern.eq_ignore_ascii_case(text)
}

#[cfg(test)]
mod tests {
    use super::matches;
    use crate::script::commands;

    #[track_caller]
    fn check(pattern: &str, hits: &[&str], misses: &[&str]) {
        let is_hit = |script| commands(script).iter().any(|words| matches(pattern, words));
        for script in hits {
            assert!(is_hit(script), "{script}");
        }
        for script in misses {
            assert!(!is_hit(script), "{script}");
        }
    }

    #[test]
    fn a_pattern_matches_the_command_wherever_it_runs_and_not_a_mention() {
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
}
