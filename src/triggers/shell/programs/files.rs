//! The files that a program reads or changes, by its arguments.

use std::path::Path;
use std::rc::Rc;

use super::arguments::Arguments;
use super::{is_among, without_version};
use crate::path::joined;
use crate::shell::{NamedFile, Reach};

/// So many of `find`'s folders and names are combined.
const MOST_FIND_CHOICES: usize = 16;

/// What a program's operands are.
#[derive(Clone, Copy)]
enum Operands {
    Files,
    /// The first is a pattern, a script or a mode, unless one of these flags gives that.
    FilesAfterFirst(&'static str),
    Removed,
    /// The last is where the others go.
    Copied,
    Moved,
    /// Only flags name files, or the program is read in a way of its own.
    Other,
}

fn operands_of(command: &str) -> Option<Operands> {
    Some(match without_version(command) {
        "cat" | "bat" | "tac" | "head" | "tail" | "less" | "more" | "nl" | "wc" | "sort"
        | "uniq" | "cut" | "paste" | "od" | "xxd" | "hexdump" | "strings" | "base64" | "md5sum"
        | "shasum" | "sha256sum" | "diff" | "cmp" | "comm" | "tee" | "sponge" | "touch"
        | "truncate" | "patch" | "source" | "." | "vi" | "vim" | "nvim" | "nano" | "ed"
        | "code" | "gzip" | "gunzip" | "zcat" | "zip" | "unzip" | "tar" | "dos2unix"
        | "sqlite3" | "get-content" | "set-content" | "add-content" | "out-file" | "git add"
        | "git diff" | "git blame" => Operands::Files,
        "grep" | "egrep" | "fgrep" | "zgrep" | "rg" | "ag" | "ack" | "git grep" => {
            Operands::FilesAfterFirst("-e -f --regexp --file --files")
        }
        "sed" | "gsed" => Operands::FilesAfterFirst("-e -f --expression --file"),
        "awk" | "gawk" | "jq" | "yq" => Operands::FilesAfterFirst("-f --from-file"),
        "perl" | "ruby" => Operands::FilesAfterFirst("-e -E"),
        "chmod" | "chown" | "chgrp" => Operands::FilesAfterFirst("--reference"),
        "rm" | "rmdir" | "unlink" | "shred" | "trash" | "rimraf" | "remove-item" | "git rm" => {
            Operands::Removed
        }
        "cp" | "ln" | "install" | "rsync" | "scp" | "copy-item" => Operands::Copied,
        "mv" | "git mv" | "move-item" => Operands::Moved,
        "git checkout" | "git restore" | "git clean" | "git show" | "git" | "find" | "dd"
        | "curl" | "wget" | "psql" => Operands::Other,
        _ => return None,
    })
}

pub fn takes_files(program: &str) -> bool {
    operands_of(program).is_some()
}

/// Returns the folder that the command works in, which a flag may change.
pub fn folder_of(arguments: &Arguments, shells_folder: &Rc<Path>) -> Rc<Path> {
    let flags = match arguments.program() {
        "git" | "env" | "pnpm" | "poetry" => "-C --chdir --dir",
        "sudo" => "-D --chdir",
        "uv" | "make" => "--directory",
        _ => return shells_folder.clone(),
    };

    // Git's subcommands have a `-C` of their own.
    let end = match arguments.operands.first() {
        Some(subcommand) if arguments.program() == "git" => subcommand.index,
        _ => usize::MAX,
    };
    let given = arguments
        .flags
        .iter()
        .rfind(|flag| flag.index < end && is_among(&flag.name, flags));
    match given.and_then(|flag| flag.value) {
        Some(name) => joined(name, shells_folder).into(),
        None => shells_folder.clone(),
    }
}

pub fn touched_by(arguments: &Arguments, folder: &Path) -> Vec<NamedFile> {
    let Some(kind) = operands_of(&arguments.command) else {
        return Vec::new();
    };
    let operands = file_operands(arguments);
    let named = |name: &str, reach| NamedFile {
        path: joined(name, folder),
        reach,
    };

    let reach = match kind {
        Operands::Removed if !arguments.has("--cached") => Reach::AllWithin,
        _ => Reach::Itself,
    };
    let mut files: Vec<NamedFile> = match kind {
        Operands::Copied => transferred(arguments, operands, Reach::Itself, folder),
        Operands::Moved => transferred(arguments, operands, Reach::AllWithin, folder),
        Operands::Other if arguments.program() == "find" && arguments.has("-delete") => {
            found_by(arguments)
                .iter()
                .map(|name| named(name, Reach::AllWithin))
                .collect()
        }
        _ => operands
            .into_iter()
            .map(|name| named(name, reach))
            .collect(),
    };

    let mut names = arguments.values(file_flags(arguments.program()));
    if arguments.program() == "curl" {
        let sent = arguments.values("--data --data-binary -F --form");
        names.extend(
            sent.into_iter()
                .filter_map(|data| Some(data.split_once('@')?.1)),
        );
    }
    files.extend(names.into_iter().map(|name| named(name, Reach::Itself)));
    files
}

/// Returns the operands that name files.
pub fn file_operands<'a>(arguments: &Arguments<'a>) -> Vec<&'a str> {
    let mut operands = arguments.plain_operands();
    // The `sed` of macOS takes an empty word after `-i`.
    operands.retain(|operand| !operand.is_empty());

    match (operands_of(&arguments.command), arguments.command.as_str()) {
        (_, "jq" | "yq") => jq_files(arguments),
        (Some(Operands::FilesAfterFirst(flags)), _) => {
            let is_mode_a_flag = arguments.command == "chmod" && arguments.has("-x -w -r");
            let skipped = usize::from(!arguments.has(flags) && !is_mode_a_flag);
            operands.into_iter().skip(skipped).collect()
        }
        (_, "dd") => {
            let file_of =
                |operand: &'a str| operand.strip_prefix("if=").or(operand.strip_prefix("of="));
            operands.into_iter().filter_map(file_of).collect()
        }
        (_, "git show") => {
            let file_of = |operand: &'a str| operand.split_once(':').map(|(_, file)| file);
            operands.into_iter().filter_map(file_of).collect()
        }
        (_, "git checkout" | "git restore" | "git clean") => operands,
        (Some(Operands::Other) | None, _) => Vec::new(),
        _ => operands,
    }
}

/// Each of `--arg` and its like takes two words, and the first other operand is the filter.
fn jq_files<'a>(arguments: &Arguments<'a>) -> Vec<&'a str> {
    let is_binding = |index: Option<usize>| {
        index.is_some_and(|index| is_among(&arguments.words[index], "--arg --argjson"))
    };
    let operands = arguments.operands.iter().filter(|operand| {
        !is_binding(operand.index.checked_sub(1)) && !is_binding(operand.index.checked_sub(2))
    });
    let filters = usize::from(!arguments.has("-f --from-file"));
    operands.skip(filters).map(|operand| operand.text).collect()
}

/// Returns the flags whose values are files.
fn file_flags(program: &str) -> &'static str {
    match program {
        "grep" | "egrep" | "rg" | "sed" | "awk" | "jq" | "tar" | "psql" => "-f --file --from-file",
        "sort" | "patch" => "-o -i --output",
        "curl" => "--output -T --upload-file",
        "wget" => "-O --output-document",
        _ => "",
    }
}

/// Returns the sources and the target of a copy or a move, and what the sources become there.
fn transferred(
    arguments: &Arguments,
    mut sources: Vec<&str>,
    reach: Reach,
    folder: &Path,
) -> Vec<NamedFile> {
    let named_folder = arguments.values("--target-directory -t").pop();
    let Some(target) = named_folder.or_else(|| sources.pop()) else {
        return Vec::new();
    };
    let target_path = joined(target, folder);
    let is_folder = named_folder.is_some()
        || sources.len() > 1
        || target.ends_with(['/', '.'])
        || target_path.is_dir();

    let mut files = Vec::new();
    for source in sources {
        let path = joined(source, folder);
        if is_folder && let Some(name) = path.file_name() {
            files.push(NamedFile {
                path: target_path.join(name),
                reach: Reach::Itself,
            });
        }
        files.push(NamedFile { path, reach });
    }

    let is_mirrored = arguments.has("--delete");
    files.push(NamedFile {
        path: target_path,
        reach: if is_mirrored {
            Reach::AllWithin
        } else {
            Reach::Itself
        },
    });
    files
}

/// Returns what `find` finds, as its folders joined to the names that it looks for.
pub fn found_by(arguments: &Arguments) -> Vec<String> {
    let is_test = |word: &&String| word.starts_with(['-', '(', '!']);
    let words = arguments.words[1..]
        .iter()
        .skip_while(|word| is_among(word, "-L -H -P"));
    let mut folders: Vec<&str> = words
        .take_while(|word| !is_test(word))
        .map(String::as_str)
        .collect();
    if folders.is_empty() {
        folders.push(".");
    }
    folders.truncate(MOST_FIND_CHOICES);

    let mut names = Vec::new();
    for [before, flag, name] in arguments.words.array_windows() {
        if is_among(flag, "-name -iname") && !is_among(before, "! -not") {
            names.push(name.as_str());
        }
    }
    names.truncate(MOST_FIND_CHOICES);

    if names.is_empty() && !arguments.has("-empty -path -regex") {
        return folders.into_iter().map(str::to_owned).collect();
    }
    let in_folder = |folder| names.iter().map(move |name| format!("{folder}/{name}"));
    let mut found: Vec<String> = folders.into_iter().flat_map(in_folder).collect();
    if let [path, ..] = arguments.words_after("-path")
        && !arguments.has("-prune -not")
    {
        found.push(path.clone());
    }
    found
}
