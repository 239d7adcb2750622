//! The programs that run other commands, such as `sudo`, `xargs` and `sh -c`.

use super::arguments::Arguments;
use super::{files, is_among, name_of};

/// A placeholder such as `{}` is filled in only in so many words, and with so long a text.
const MOST_FILLED_WORDS: usize = 16;
const LONGEST_FILLING: usize = 4096;
/// pnpm, Yarn and Bun run an installed program by its name, unless that is one of these.
const PACKAGE_SUBCOMMANDS: &str = "add audit bin build cache config create env i import info init \
    install link list ls node npm outdated pack patch prune publish rebuild remove set start store \
    test unlink up update upgrade version why workspaces";

/// What a wrapper runs.
pub enum Inner {
    Command(Vec<String>),
    /// A command that runs in the same shell, so that a `cd` lasts.
    Builtin(Vec<String>),
    /// A script that runs in the same shell.
    Evaluated(String),
    Script {
        text: String,
        arguments: Vec<String>,
    },
    /// The script on the standard input.
    Input,
    /// The script in this file.
    File(String),
    /// Statements in another language, such as SQL.
    Statements(String),
}

pub fn run_by(arguments: &Arguments, input: Option<&str>) -> Vec<Inner> {
    let from_first_operand = arguments.words_from_operand(0);
    let scripts_of = |flags| {
        arguments
            .values(flags)
            .into_iter()
            .map(script)
            .collect::<Vec<_>>()
    };

    match arguments.command.as_str() {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" => run_by_shell(arguments),
        "fish" | "su" | "script" | "sg" | "nix-shell" if arguments.has("-c --command --run") => {
            scripts_of("-c --command --run")
        }
        "su" | "fish" | "at" | "batch" => vec![Inner::Input],
        "pwsh" | "powershell" | "cmd" => {
            joined_script(arguments.words_after("-c -Command -command /c /C"))
        }
        "source" | "." => from_first_operand
            .iter()
            .take(1)
            .map(|name| file(name))
            .collect(),
        "eval" => vec![Inner::Evaluated(arguments.words[1..].join(" "))],
        "trap" => from_first_operand
            .iter()
            .take(1)
            .map(|text| script(text))
            .collect(),
        "command" if has_own_flag(arguments, "-v -V") => Vec::new(),
        "command" | "builtin" | "time" => {
            vec![Inner::Builtin(without_assignments(from_first_operand))]
        }
        "sudo" | "doas" if from_first_operand.is_empty() => vec![Inner::Input],
        "env" if has_own_flag(arguments, "-S --split-string") => scripts_of("-S --split-string"),
        "npx" | "npm exec" | "runuser" if has_own_flag(arguments, "-c --call") => {
            scripts_of("-c --call")
        }
        "flock"
            if arguments
                .words_from_operand(0)
                .get(1)
                .is_some_and(|word| word == "-c") =>
        {
            joined_script(arguments.words_after("-c"))
        }
        "ssh" => run_remotely(arguments),
        "watch" | "watchexec" => joined_script(from_first_operand),
        "tmux new" | "tmux new-session" | "tmux new-window" | "tmux split-window"
        | "tmux send-keys" | "hyperfine" | "concurrently" => {
            let mut scripts: Vec<Inner> =
                arguments.plain_operands().into_iter().map(script).collect();
            scripts.extend(command(from_first_operand));
            scripts
        }
        "git submodule foreach" => joined_script(from_first_operand),
        "git rebase" => scripts_of("--exec"),
        "xargs" | "parallel" => run_for_items(arguments, input),
        "find" => run_by_find(arguments),
        "fd" | "fdfind" => command(arguments.words_after("-x -X --exec --exec-batch")),
        "python" | "pypy" => run_module(arguments),
        "kubectl exec" | "kubectl run" | "oc exec" | "mise exec" | "aws-vault" | "doppler"
        | "op" | "infisical" | "dotenvx" | "devbox" | "chamber" => {
            command(arguments.words_after("--"))
        }
        "nix develop" | "nix shell" => command(arguments.words_after("-c --command")),
        "psql" | "mysql" | "mariadb" | "sqlite3" | "duckdb" | "redis-cli" | "mongosh" | "cqlsh"
        | "sqlcmd" | "clickhouse-client" | "pgcli" => statements_of(arguments, input),
        _ if arguments.program() == "docker-compose" => {
            let compose = ["docker".to_owned(), "compose".to_owned()];
            command(&[&compose, &arguments.words[1..]].concat())
        }
        name => match operands_before_command(name) {
            Some(count) => run_after_operands(arguments, count),
            None => run_by_other(arguments),
        },
    }
}

/// For a wrapper whose last words are a command, returns how many operands of its own come first.
pub fn operands_before_command(wrapper: &str) -> Option<usize> {
    match wrapper {
        "sudo" | "doas" | "env" | "time" | "command" | "builtin" | "exec" | "nohup" | "nice"
        | "ionice" | "stdbuf" | "setsid" | "coproc" | "noglob" | "busybox" | "runuser"
        | "pkexec" | "unshare" | "fakeroot" | "caffeinate" | "chronic" | "unbuffer" | "strace"
        | "ltrace" | "valgrind" | "xvfb-run" | "proxychains" | "proxychains4" | "torsocks"
        | "sshpass" | "screen" | "entr" | "rtk" | "winpty" | "wsl" | "xcrun" | "arch"
        | "dotenv" | "cross-env" | "corepack" | "npx" | "bunx" | "pnpx" | "uvx" | "npm exec"
        | "pnpm exec" | "pnpm dlx" | "yarn exec" | "yarn dlx" | "yarn run" | "bun x"
        | "bun run" | "uv run" | "uv tool run" | "pipx run" | "poetry run" | "pdm run"
        | "pipenv run" | "hatch run" | "rye run" | "pixi run" | "conda run" | "mamba run"
        | "micromamba run" | "bundle exec" | "asdf exec" | "rbenv exec" | "pyenv exec"
        | "git bisect run" => Some(0),
        "timeout"
        | "gtimeout"
        | "flock"
        | "chroot"
        | "taskset"
        | "chrt"
        | "gosu"
        | "faketime"
        | "ssh"
        | "direnv exec"
        | "rustup run"
        | "yarn workspace"
        | "docker run"
        | "docker exec"
        | "podman run"
        | "podman exec"
        | "docker container run"
        | "docker container exec"
        | "docker compose run"
        | "docker compose exec"
        | "podman compose run"
        | "podman compose exec" => Some(1),
        _ => None,
    }
}

/// Returns the words from the first that is neither a wrapper nor a flag. This is a rough reading,
/// for wrappers that nest too deep to be followed one by one.
pub fn unwrapped(words: &[String]) -> &[String] {
    let is_wrapping = |word: &&String| {
        let name = name_of(word);
        word.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit())
            || is_assignment(word)
            || operands_before_command(&name).is_some()
            || is_among(&name, "eval sh bash xargs watch")
    };
    &words[words.iter().take_while(is_wrapping).count()..]
}

pub fn is_assignment(word: &str) -> bool {
    let is_name_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let after_name = word.trim_start_matches(is_name_letter);
    after_name.len() < word.len() && (after_name.starts_with('=') || after_name.starts_with("+="))
}

/// An unknown flag may have taken what seems to be the first operand, so both readings are tried.
fn run_after_operands(arguments: &Arguments, count: usize) -> Vec<Inner> {
    let mut words = arguments.words_from_operand(count);
    if arguments.command == "rtk"
        && words
            .first()
            .is_some_and(|word| is_among(word, "proxy err test"))
    {
        words = &words[1..];
    }

    let mut commands = command(words);
    let first = arguments.operands.get(arguments.subcommands);
    if first.is_some_and(|operand| operand.may_be_value) {
        commands.extend(command(unwrapped(arguments.words_from_operand(count + 1))));
    }
    commands
}

fn run_by_shell(arguments: &Arguments) -> Vec<Inner> {
    let Some((first, rest)) = arguments.words_from_operand(0).split_first() else {
        return vec![Inner::Input];
    };
    if has_own_flag(arguments, "-c") {
        // The word after the script is its `$0`.
        return vec![Inner::Script {
            text: first.clone(),
            arguments: rest.iter().skip(1).cloned().collect(),
        }];
    }
    if has_own_flag(arguments, "-s") || first == "-" {
        return vec![Inner::Input];
    }
    // A trigger that names a script is meant for `bash script` too.
    vec![
        file(first),
        Inner::Command(arguments.words_from_operand(0).to_vec()),
    ]
}

/// `ssh` takes flags after the host too, and a shell there reads the rest.
fn run_remotely(arguments: &Arguments) -> Vec<Inner> {
    let from_host = arguments.words_from_operand(0);
    let after_host = [
        &arguments.words[..1],
        from_host.get(1..).unwrap_or_default(),
    ]
    .concat();

    match Arguments::of(&after_host).words_from_operand(0) {
        [] => vec![Inner::Input],
        words => joined_script(words),
    }
}

fn run_for_items(arguments: &Arguments, input: Option<&str>) -> Vec<Inner> {
    let words = arguments.words_from_operand(0);
    let mut groups = words.splitn(2, |word| word == ":::");
    let template = groups.next().unwrap_or_default();
    let mut items: Vec<String> = groups.next().unwrap_or_default().to_vec();
    items.extend(
        input
            .unwrap_or_default()
            .split_whitespace()
            .map(str::to_owned),
    );

    let placeholder = arguments.values("-I -J -i").pop().unwrap_or("{}");
    let mut words = filled(template, placeholder, &items);
    if !template.iter().any(|word| word.contains(placeholder)) {
        words.extend(items);
    }
    match (arguments.program(), template) {
        ("parallel", _) => joined_script(&words),
        (_, []) => Vec::new(),
        _ => command(&words),
    }
}

fn run_by_find(arguments: &Arguments) -> Vec<Inner> {
    let found = files::found_by(arguments);
    let mut commands = Vec::new();
    for clause in arguments.words.split(|word| word == ";" || word == "+") {
        let is_action = |word: &String| is_among(word, "-exec -execdir -ok -okdir");
        if let Some(index) = clause.iter().position(is_action) {
            // Only the first action gets the files, which keeps the work linear.
            let items = if commands.is_empty() { &found[..] } else { &[] };
            commands.extend(command(&filled(&clause[index + 1..], "{}", items)));
        }
    }
    commands
}

fn run_module(arguments: &Arguments) -> Vec<Inner> {
    let first_operand = arguments
        .operands
        .first()
        .map_or(usize::MAX, |operand| operand.index);
    let module = arguments
        .flags
        .iter()
        .find(|flag| flag.name == "-m" && flag.index < first_operand);
    let Some(flag) = module else {
        return command(arguments.words_from_operand(0));
    };

    let is_attached = !arguments.words[flag.index].ends_with('m') || flag.value.is_none();
    let rest = arguments
        .words
        .iter()
        .skip(flag.index + if is_attached { 1 } else { 2 });
    let words = flag
        .value
        .map(str::to_owned)
        .into_iter()
        .chain(rest.cloned());
    vec![Inner::Command(words.collect())]
}

fn statements_of(arguments: &Arguments, input: Option<&str>) -> Vec<Inner> {
    let mut texts = arguments.values("-c -e -Q --command --execute --eval --query");
    let operands = arguments.plain_operands();
    let in_a_line = operands.join(" ");
    texts.extend(operands);
    texts.push(&in_a_line);
    texts.extend(input);
    vec![Inner::Statements(texts.join("\n"))]
}

fn run_by_other(arguments: &Arguments) -> Vec<Inner> {
    if let ("pnpm" | "yarn" | "bun", Some(first)) =
        (arguments.program(), arguments.operands.first())
        && !is_among(first.text, PACKAGE_SUBCOMMANDS)
        && first.text != "run"
    {
        return command(&arguments.words[first.index..]);
    }

    // A block of PowerShell, as in `try { … }`, reads as further arguments.
    let block = arguments.words_after("{");
    if !block.is_empty() && arguments.program() != "echo" {
        return command(block);
    }

    // Many database tools take their statements so.
    let marks = arguments
        .flags
        .iter()
        .filter(|flag| is_among(&flag.name, "--command --execute --eval --sql"));
    let texts = marks.filter_map(|flag| {
        flag.value
            .or(arguments.words.get(flag.index + 1).map(String::as_str))
    });
    texts
        .map(|text| Inner::Statements(text.to_owned()))
        .collect()
}

/// Whether one of the flags comes before the first operand, and so belongs to the wrapper.
fn has_own_flag(arguments: &Arguments, flags: &str) -> bool {
    let own_words = arguments.words.len() - arguments.words_from_operand(0).len();
    let mut own = arguments.flags.iter().filter(|flag| flag.index < own_words);
    own.any(|flag| is_among(&flag.name, flags))
}

/// Returns the words with the items in place of the placeholder.
fn filled(words: &[String], placeholder: &str, items: &[String]) -> Vec<String> {
    let in_a_line = items.join(" ");
    if items.is_empty() || placeholder.is_empty() || in_a_line.len() > LONGEST_FILLING {
        return words.to_vec();
    }

    let mut result = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if index >= MOST_FILLED_WORDS {
            result.push(word.clone());
        } else if word == placeholder {
            result.extend_from_slice(items);
        } else {
            result.push(word.replacen(placeholder, &in_a_line, 1));
        }
    }
    result
}

fn without_assignments(words: &[String]) -> Vec<String> {
    words
        .iter()
        .skip_while(|word| is_assignment(word) || *word == "-")
        .cloned()
        .collect()
}

fn command(words: &[String]) -> Vec<Inner> {
    if words.is_empty() {
        return Vec::new();
    }
    vec![Inner::Command(without_assignments(words))]
}

fn script(text: &str) -> Inner {
    Inner::Script {
        text: text.to_owned(),
        arguments: Vec::new(),
    }
}

fn joined_script(words: &[String]) -> Vec<Inner> {
    vec![script(&words.join(" "))]
}

fn file(name: &str) -> Inner {
    match name {
        "/dev/stdin" => Inner::Input,
        // A process substitution, as in `bash <(…)`, has become the text that it prints.
        _ if name.contains(char::is_whitespace) => script(name),
        _ => Inner::File(name.to_owned()),
    }
}
