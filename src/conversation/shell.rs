//! Splits a shell script into its commands, well enough to show each of them to a model.
//! Real scripts are often unfinished or in another dialect, so nothing here can fail.

/// One command of a script.
#[derive(Debug, PartialEq)]
pub struct Command {
    /// The operator before it: `&&`, `||`, `|` or `;`.
    pub joint: &'static str,
    pub text: String,
}

impl Command {
    /// The program's name, without its folder, or the variables and wrappers before it.
    pub fn program(&self) -> &str {
        let mut words = self
            .text
            .split_whitespace()
            .map(|word| word.trim_matches(['"', '\'', '(']));
        let program =
            words.find(|word| !word.contains('=') && !matches!(*word, "env" | "sudo" | "time"));
        program
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or_default()
    }

    /// The file that it changes, if it is one of the usual ways to edit from a shell.
    pub fn edited_file(&self) -> Option<&str> {
        let last_word = self
            .text
            .split_whitespace()
            .take_while(|word| !word.starts_with(['<', '>']))
            .last();
        let file = match self.program() {
            "echo" | "printf" | "cat" => {
                let (before, after) = self.text.rsplit_once('>')?;
                let is_quoted = ['"', '\'']
                    .iter()
                    .any(|&quote| after.matches(quote).count() % 2 == 1);
                after
                    .split_whitespace()
                    .next()
                    .filter(|_| !is_quoted && !before.ends_with(" 2"))
            }
            "sed" if self.text.contains(" -i") => self.text.split_whitespace().last(),
            "tee" => last_word.filter(|&word| word != "tee"),
            _ => None,
        };
        file.map(|file| file.trim_matches(['"', '\'']))
            .filter(|file| !file.starts_with(['&', '-']) && !file.starts_with("/dev/"))
    }
}

/// The script's commands, and the bodies of its heredocs.
pub fn split(script: &str) -> (Vec<Command>, String) {
    let (code, bodies) = lift_heredocs(script);
    let mut commands = Vec::new();
    let (mut text, mut joint, mut quote) = (String::new(), ";", None);
    let mut letters = code.chars().peekable();
    while let Some(letter) = letters.next() {
        let next_joint = match (letter, quote) {
            ('\\', None | Some('"')) => {
                match letters.next() {
                    Some('\n') | None => text.push(' '),
                    Some(escaped) => text.extend([letter, escaped]),
                }
                continue;
            }
            ('#', None) if text.is_empty() || text.ends_with(' ') => {
                while letters.next_if(|&next| next != '\n').is_some() {}
                continue;
            }
            ('&', None) if letters.next_if_eq(&'&').is_some() => "&&",
            ('|', None) if letters.next_if_eq(&'|').is_some() => "||",
            ('|', None) => "|",
            (';' | '\n', None) => ";",
            _ => {
                if quote == Some(letter) {
                    quote = None;
                } else if quote.is_none() && matches!(letter, '"' | '\'') {
                    quote = Some(letter);
                }
                text.push(letter);
                continue;
            }
        };
        if !text.trim().is_empty() {
            commands.push(Command {
                joint,
                text: text.trim().to_owned(),
            });
            joint = next_joint;
        }
        text.clear();
    }
    if !text.trim().is_empty() {
        commands.push(Command {
            joint,
            text: text.trim().to_owned(),
        });
    }
    (commands, bodies)
}

/// Takes heredoc bodies out first, since the quotes in them need not pair.
fn lift_heredocs(script: &str) -> (String, String) {
    let (mut code, mut bodies) = (String::new(), String::new());
    let mut awaited = None;
    for line in script.lines() {
        match awaited {
            Some(word) if line.trim() == word => awaited = None,
            Some(_) => bodies.extend([line, "\n"]),
            None => {
                code.extend([line, "\n"]);
                awaited = heredoc_word(line);
            }
        }
    }
    (code, bodies)
}

fn heredoc_word(line: &str) -> Option<&str> {
    let rest = line
        .split_once("<<")?
        .1
        .trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let word = rest
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()?;
    word.starts_with(char::is_alphabetic).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs(script: &str) -> Vec<String> {
        split(script)
            .0
            .iter()
            .map(|command| command.program().to_owned())
            .collect()
    }

    #[test]
    fn finds_each_command_of_a_chain() {
        assert_eq!(
            programs("cd a && X=1 /usr/bin/make 2>&1 | tail; echo 'a; b'"),
            ["cd", "make", "tail", "echo"]
        );
        assert_eq!(programs("# don't\nls \\\n -l\nsudo rm x"), ["ls", "rm"]);
    }

    #[test]
    fn knows_the_usual_ways_to_edit_a_file() {
        let edited = |script: &str| {
            split(script)
                .0
                .last()
                .unwrap()
                .edited_file()
                .map(str::to_owned)
        };
        for script in [
            "echo 'a' >> x",
            "cat >\"x\" <<'E'\nb\nE",
            "sed -i 's/a/b/' x",
            "make | sudo tee -a x > /dev/null",
        ] {
            assert_eq!(edited(script).as_deref(), Some("x"), "{script}");
        }
        for script in [
            "echo 'a > b'",
            "cat x 2>err",
            "echo a >&2",
            "make > log",
            "sed -n 1p x",
        ] {
            assert_eq!(edited(script), None, "{script}");
        }
    }

    #[test]
    fn a_heredoc_hides_no_later_command() {
        let script = "git commit -m \"$(cat <<'EOF'\nit's \"done; rm x\nEOF\n)\" && git push";
        assert_eq!(programs(script), ["git", "git"]);
        assert_eq!(split(script).1, "it's \"done; rm x\n");
    }
}
