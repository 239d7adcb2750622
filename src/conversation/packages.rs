//! Knows the usual package managers. The models are too small to be sure which language `pnpm` or
//! `uv` serves, so a moment says it in words.

use crate::shell::Command;

/// For each kind of package, the programs that manage it.
const MANAGERS: [(&str, &[&str]); 8] = [
    ("JavaScript", &["npm", "pnpm", "yarn", "bun", "deno"]),
    (
        "Python",
        &[
            "pip", "pip3", "pipx", "pipenv", "poetry", "pdm", "uv", "conda",
        ],
    ),
    ("Rust", &["cargo"]),
    ("Go", &["go"]),
    ("Ruby", &["gem", "bundle"]),
    ("PHP", &["composer"]),
    (".NET", &["nuget"]),
    ("system", &["apt", "apt-get", "apk", "brew", "dnf", "yum"]),
];
const INSTALLING: [&str; 6] = ["install", "i", "ci", "add", "get", "require"];

/// Says which kind of packages the command installs, if it installs any.
pub fn installation(command: &Command) -> Option<String> {
    let program = command.program();
    let (kind, _) = MANAGERS
        .iter()
        .find(|(_, programs)| programs.contains(&program))?;

    // As in `uv pip install`, one manager's name may follow another's.
    let subcommand = command
        .arguments()
        .find(|word| !word.starts_with('-') && *word != "pip")?;
    INSTALLING
        .contains(&subcommand)
        .then(|| format!("installing {kind} packages"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::split;

    #[test]
    fn only_a_package_managers_own_subcommand_installs() {
        for (script, kind) in [
            ("CI=1 yarn add left-pad", Some("JavaScript")),
            ("uv pip install -r requirements.txt", Some("Python")),
            ("sudo apt-get -y install jq", Some("system")),
            ("npm run install", None),
            ("git add -A", None),
        ] {
            let expected = kind.map(|kind| format!("installing {kind} packages"));
            assert_eq!(
                installation(&split(script).commands[0]),
                expected,
                "{script}"
            );
        }
    }
}
