//! Sorts a command's words into flags, their values, subcommands and operands.

use super::{is_among, name_of, options, without_version};

/// In an unknown program, a word with more letters after one dash is a long flag and no cluster.
const MAX_CLUSTER_LETTERS: usize = 5;

pub struct Arguments<'a> {
    pub words: &'a [String],
    /// The program and the subcommands that it is known to have, as in `docker compose down`.
    pub command: String,
    pub flags: Vec<Flag<'a>>,
    /// The subcommands are the first of these.
    pub operands: Vec<Operand<'a>>,
    pub subcommands: usize,
}

pub struct Flag<'a> {
    /// One spelling stands for all, so `-f` is `--force` where the program says so.
    pub name: String,
    pub value: Option<&'a str>,
    /// The index of the word that holds the flag.
    pub index: usize,
}

pub struct Operand<'a> {
    pub text: &'a str,
    pub index: usize,
    /// Whether the word follows a flag that may take it as its value.
    pub may_be_value: bool,
}

impl<'a> Arguments<'a> {
    /// The first word is the program.
    pub fn of(words: &'a [String]) -> Self {
        let program = words.first().map(|word| name_of(word)).unwrap_or_default();
        let mut arguments = Self {
            words,
            command: without_version(&program).to_owned(),
            flags: Vec::new(),
            operands: Vec::new(),
            subcommands: 0,
        };

        let mut takes_flags = true;
        let mut may_be_value = false;
        let mut index = 1;
        while let Some(word) = words.get(index) {
            let is_flag = takes_flags && word.len() > 1 && word.starts_with('-');
            let follows_flag = std::mem::take(&mut may_be_value);
            if is_flag && word == "--" {
                takes_flags = false;
            } else if is_flag {
                may_be_value = arguments.add_flags(&mut index);
            } else if !(arguments.command == "cargo" && word.starts_with('+')) {
                arguments.add_operand(index, follows_flag);
            }
            index += 1;
        }
        arguments
    }

    /// Adds the flags of one word, and moves the index on if the next word is a value. Returns
    /// whether the next word may be one, though that is not known.
    fn add_flags(&mut self, index: &mut usize) -> bool {
        let own_index = *index;
        let word = self.words[own_index].as_str();
        let (names, mut value) = self.split_flags(word);

        let last = names.last().map_or("", String::as_str);
        if value.is_none() && self.takes_value(last) {
            *index += 1;
            value = self.words.get(*index).map(String::as_str);
        }
        let may_take_value = value.is_none() && options::may_take_value(&self.command, word);

        for (number, name) in names.iter().enumerate() {
            let value = value.filter(|_| number + 1 == names.len());
            for name in options::usual_spelling(&self.command, name).split('+') {
                self.flags.push(Flag {
                    name: name.to_owned(),
                    value,
                    index: own_index,
                });
            }
        }
        may_take_value
    }

    /// Returns the flags in a word, and the value that is attached to the last of them.
    fn split_flags(&self, word: &'a str) -> (Vec<String>, Option<&'a str>) {
        let has_long_flags = options::has_one_dash_flags(self.program());
        let is_known = options::valued_flags(&self.command).is_some();
        let is_cluster = !word.starts_with("--")
            && !has_long_flags
            && !self.takes_value(word)
            && (is_known || word.len() <= MAX_CLUSTER_LETTERS + 1);

        if !is_cluster {
            let (name, value) = word
                .split_once('=')
                .map_or((word, None), |(name, value)| (name, Some(value)));
            let has_spare_dash = has_long_flags && name.starts_with("--");
            return (vec![name[usize::from(has_spare_dash)..].to_owned()], value);
        }

        let mut names = Vec::new();
        for (offset, letter) in word.char_indices().skip(1) {
            if !letter.is_ascii_alphanumeric() && !names.is_empty() {
                return (names, Some(word[offset..].trim_start_matches('=')));
            }

            let name = format!("-{letter}");
            let rest = word[offset + letter.len_utf8()..].trim_start_matches('=');
            let ends_cluster =
                self.takes_value(&name) || options::takes_suffix(&self.command, &name);
            if !names.contains(&name) || ends_cluster {
                names.push(name);
            }
            if ends_cluster {
                return (names, Some(rest).filter(|rest| !rest.is_empty()));
            }
        }
        (names, None)
    }

    /// After a wrapper's first operand, the flags are those of the command that it runs.
    fn takes_value(&self, flag: &str) -> bool {
        let is_own =
            self.operands.len() == self.subcommands || !options::stops_at_operand(&self.command);
        is_own && options::valued_flags(&self.command).is_some_and(|flags| is_among(flag, flags))
    }

    fn add_operand(&mut self, index: usize, may_be_value: bool) {
        let mut text = self.words[index].as_str();
        if self.operands.len() == self.subcommands && options::has_subcommands(&self.command) {
            text = options::usual_subcommand(&self.command, text);
            self.command = format!("{} {text}", self.command);
            self.subcommands += 1;
        }

        // Git forces the push of a branch that is named as `+main`.
        if self.command == "git push"
            && let Some(branch) = text.strip_prefix('+')
        {
            text = branch;
            self.flags.push(Flag {
                name: "--force".to_owned(),
                value: None,
                index,
            });
        }
        self.operands.push(Operand {
            text,
            index,
            may_be_value,
        });
    }

    pub fn program(&self) -> &str {
        self.command.split(' ').next().unwrap_or_default()
    }

    /// How many of the first operands must stand exactly in their places in a matching command.
    pub fn fixed_operands(&self) -> usize {
        if options::takes_plain_operands(self.program()) {
            0
        } else {
            self.subcommands.max(1)
        }
    }

    /// The operands after the subcommands.
    pub fn plain_operands(&self) -> Vec<&'a str> {
        let plain = &self.operands[self.subcommands..];
        plain.iter().map(|operand| operand.text).collect()
    }

    /// Whether any of the flags is given, which are parted by spaces.
    pub fn has(&self, flags: &str) -> bool {
        self.flags.iter().any(|flag| is_among(&flag.name, flags))
    }

    /// The values of the flags, which are parted by spaces.
    pub fn values(&self, flags: &str) -> Vec<&'a str> {
        let given = self.flags.iter().filter(|flag| is_among(&flag.name, flags));
        given.filter_map(|flag| flag.value).collect()
    }

    /// The words from an operand on, which is counted after the subcommands.
    pub fn words_from_operand(&self, number: usize) -> &'a [String] {
        let operand = self.operands.get(self.subcommands + number);
        operand.map_or(&[], |operand| &self.words[operand.index..])
    }

    /// The words after the first of these, which are parted by spaces.
    pub fn words_after(&self, marks: &str) -> &'a [String] {
        let mark = self.words.iter().position(|word| is_among(word, marks));
        mark.map_or(&[], |index| &self.words[index + 1..])
    }
}
