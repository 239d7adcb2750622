//! Splits a shell script into its commands, well enough to show each of them to a model.
//!
//! Real scripts are often unfinished or in another dialect, so nothing here can fail.

const QUOTES: [char; 2] = ['"', '\''];

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
    /// The bodies of its heredocs, one after another.
    pub heredocs: String,
}

/// One command of a script.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// The operator before it: `&&`, `||`, `|` or `;`.
    pub operator: &'static str,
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

    /// The words after the program's name.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        let program = self.program();
        let words = self.text.split_whitespace();
        words
            .skip_while(move |word| !word.ends_with(program))
            .skip(1)
    }

    /// The file that the command changes, if it is one of the usual ways to edit from a shell.
    pub fn edited_file(&self) -> Option<&str> {
        let file = match self.program() {
            "echo" | "printf" | "cat" => self.redirected_file()?,
            "sed" if self.text.contains(" -i") => self.text.split_whitespace().last()?,
            "tee" => {
                let words = self.text.split_whitespace();
                let last = words
                    .take_while(|word| !word.starts_with(['<', '>']))
                    .last();
                last.filter(|&word| word != "tee")?
            }
            _ => return None,
        };
        let file = file.trim_matches(QUOTES);
        let is_plain_file = !file.starts_with(['&', '-']) && !file.starts_with("/dev/");
        is_plain_file.then_some(file)
    }

    /// The word after the last `>`, unless that is inside quotes or redirects errors.
    fn redirected_file(&self) -> Option<&str> {
        let (before, after) = self.text.rsplit_once('>')?;
        let is_quoted = QUOTES
            .iter()
            .any(|&quote| after.matches(quote).count() % 2 == 1);
        if is_quoted || before.ends_with(" 2") {
            return None;
        }
        after.split_whitespace().next()
    }
}

pub fn split(script: &str) -> Script {
    let (code, heredocs) = separate_heredocs(script);
    let mut commands = Vec::new();
    let mut text = String::new();
    let mut operator = ";";
    let mut open_quote = None;

    let mut letters = code.chars().peekable();
    while let Some(letter) = letters.next() {
        let next_operator = match (letter, open_quote) {
            ('\\', None | Some('"')) => {
                match letters.next() {
                    Some('\n') | None => text.push(' '),
                    Some(escaped) => text.extend([letter, escaped]),
                }
                continue;
            }
            ('#', None) if text.is_empty() || text.ends_with(' ') => {
                // A comment runs to the end of its line.
                while letters.next_if(|&next| next != '\n').is_some() {}
                continue;
            }
            ('&', None) if letters.next_if_eq(&'&').is_some() => "&&",
            ('|', None) if letters.next_if_eq(&'|').is_some() => "||",
            ('|', None) => "|",
            (';' | '\n', None) => ";",
            _ => {
                if open_quote == Some(letter) {
                    open_quote = None;
                } else if open_quote.is_none() && QUOTES.contains(&letter) {
                    open_quote = Some(letter);
                }
                text.push(letter);
                continue;
            }
        };
        if !text.trim().is_empty() {
            commands.push(Command {
                operator,
                text: text.trim().to_owned(),
            });
            operator = next_operator;
        }
        text.clear();
    }

    // An unclosed quote takes in the last line break.
    if !text.trim().is_empty() {
        commands.push(Command {
            operator,
            text: text.trim().to_owned(),
        });
    }
    Script { commands, heredocs }
}

/// Returns the code, and the heredocs' bodies. These go first, since their quotes need not pair.
fn separate_heredocs(script: &str) -> (String, String) {
    let mut code = String::new();
    let mut bodies = String::new();
    let mut end_marker = None;
    for line in script.lines() {
        match end_marker {
            Some(marker) if line.trim() == marker => end_marker = None,
            Some(_) => bodies.extend([line, "\n"]),
            None => {
                code.extend([line, "\n"]);
                end_marker = heredoc_word(line);
            }
        }
    }
    (code, bodies)
}

/// The word that will end the heredoc that this line opens.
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
            .commands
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
                .commands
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
        assert_eq!(split(script).heredocs, "it's \"done; rm x\n");
    }
}
