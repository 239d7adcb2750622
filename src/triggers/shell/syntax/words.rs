//! Reads a word's nodes into its parts, with the quotes and escapes taken off.

use tree_sitter::Node;

use super::tree::{Reader, named_children};
use super::{Part, Quoting, Statement, Word};
use crate::shell::escapes;

pub fn read(reader: Reader, node: Node) -> Word {
    parts(reader, node, Quoting::Bare)
}

fn parts(reader: Reader, node: Node, quoting: Quoting) -> Word {
    let text = reader.text(node);
    let Some(inner) = reader.deeper() else {
        return vec![Part::Substitution(
            Statement::Unparsed(text.to_owned()),
            quoting,
        )];
    };

    let part = match node.kind() {
        "raw_string" => Part::Text(inside(text, 1).to_owned(), Quoting::Quoted),
        "ansi_c_string" => Part::Text(escapes::in_c_string(inside(text, 2)), Quoting::Quoted),
        "string" => return quoted_parts(inner, node),
        "simple_expansion" | "expansion" => return variable(inner, node, quoting),
        "command_substitution" => substitution(inner, node, quoting),
        "process_substitution" | "subshell" | "arithmetic_expansion" | "subscript" => {
            Part::Substitution(inner.sequence(node), Quoting::Quoted)
        }
        "array" => return joined(inner, &named_children(node), " "),
        "concatenation" | "translated_string" => return joined(inner, &named_children(node), ""),
        _ => Part::Text(escapes::in_bare_word(text), quoting),
    };
    vec![part]
}

fn joined(reader: Reader, nodes: &[Node], separator: &str) -> Word {
    let mut word = Vec::new();
    for (index, &node) in nodes.iter().enumerate() {
        if index > 0 && !separator.is_empty() {
            word.push(Part::Text(separator.to_owned(), Quoting::Quoted));
        }
        word.extend(read(reader, node));
    }
    word
}

/// Reads a text in double quotes. Its nodes leave out some white space, so all that is no expansion
/// is taken from the code.
fn quoted_parts(reader: Reader, string: Node) -> Word {
    let text_between = |start, end| {
        let text = escapes::in_double_quotes(reader.code(start, end));
        Part::Text(text, Quoting::Quoted)
    };

    let mut word = Vec::new();
    let mut read_up_to = string.start_byte() + 1;
    for child in named_children(string) {
        if child.kind() != "string_content" {
            let text = reader.text(child);
            let start = child.start_byte() + text.len() - text.trim_start().len();
            word.push(text_between(read_up_to, start));
            word.extend(parts(reader, child, Quoting::Quoted));
            read_up_to = child.end_byte();
        }
    }
    word.push(text_between(read_up_to, string.end_byte() - 1));
    word
}

fn variable(reader: Reader, node: Node, quoting: Quoting) -> Word {
    let nodes = named_children(node);
    let Some((name, operands)) = nodes.split_first() else {
        return vec![Part::Text(reader.text(node).to_owned(), quoting)];
    };

    // The whole of an array, as in `${words[@]}`, is taken for a plain variable.
    let name = reader.text(*name);
    let name = name.split('[').next().unwrap_or(name);
    vec![Part::Variable {
        name: name.to_owned(),
        default: joined(reader, operands, ""),
        quoting,
    }]
}

pub fn substitution(reader: Reader, node: Node, quoting: Quoting) -> Part {
    let text = reader.text(node).trim_start();
    if text.starts_with("$(") {
        return Part::Substitution(reader.sequence(node), quoting);
    }

    // The grammar takes neighbouring pairs of backticks for one, and misses the nested ones.
    let marked = text.replace("\\`", "\0");
    let scripts: Vec<&str> = marked.split('`').skip(1).step_by(2).collect();
    Part::Script(scripts.join("\n").replace('\0', "`"), quoting)
}

/// Reads a heredoc's body. If its delimiter had no quotes, its substitutions run.
pub fn heredoc(body: &str, quoting: Quoting) -> Word {
    let mut word = Vec::new();
    let mut rest = body;
    while quoting == Quoting::Bare
        && let Some((text, script, after)) = split_at_substitution(rest)
    {
        word.push(Part::Text(escapes::in_double_quotes(text), Quoting::Quoted));
        word.push(Part::Script(script.to_owned(), Quoting::Quoted));
        rest = after;
    }

    let text = match quoting {
        Quoting::Bare => escapes::in_double_quotes(rest),
        Quoting::Quoted => rest.to_owned(),
    };
    word.push(Part::Text(text, Quoting::Quoted));
    word
}

/// Returns the text before the first substitution, its script, and the text after it.
fn split_at_substitution(text: &str) -> Option<(&str, &str, &str)> {
    let mut letters = text.char_indices();
    while let Some((index, letter)) = letters.next() {
        let (before, rest) = text.split_at(index);
        if letter == '\\' {
            letters.next();
        } else if let Some(inner) = rest.strip_prefix('`') {
            let (script, after) = inner.split_once('`')?;
            return Some((before, script, after));
        } else if let Some(inner) = rest.strip_prefix("$(") {
            let end = closing_parenthesis(inner)?;
            return Some((before, &inner[..end], &inner[end + 1..]));
        }
    }
    None
}

fn closing_parenthesis(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (index, parenthesis) in text.match_indices(['(', ')']) {
        if parenthesis == "(" {
            depth += 1;
        } else if depth == 0 {
            return Some(index);
        } else {
            depth -= 1;
        }
    }
    None
}

/// Returns a quoted text without its opening, of the given length, and its closing quote.
fn inside(text: &str, opening: usize) -> &str {
    text.get(opening..text.len().saturating_sub(1))
        .unwrap_or_default()
}
