//! What a backslash means in each kind of text.

pub fn in_bare_word(text: &str) -> String {
    unescape(text, |escaped, out| {
        out.extend((escaped != '\n').then_some(escaped));
    })
}

pub fn in_double_quotes(text: &str) -> String {
    unescape(text, |escaped, out| match escaped {
        '\n' => {}
        '$' | '`' | '"' | '\\' => out.push(escaped),
        _ => out.extend(['\\', escaped]),
    })
}

/// Reads the common escapes of `$'…'`, `printf` and `echo -e`.
pub fn in_c_string(text: &str) -> String {
    unescape(text, |escaped, out| match escaped {
        'n' => out.push('\n'),
        't' => out.push('\t'),
        'r' => out.push('\r'),
        '\'' | '"' | '\\' => out.push(escaped),
        _ => out.extend(['\\', escaped]),
    })
}

/// Reads the new text of a `sed` command, where a backslash makes most characters plain.
pub fn in_replacement(text: &str) -> String {
    unescape(text, |escaped, out| match escaped {
        'n' => out.push('\n'),
        't' => out.push('\t'),
        _ => out.push(escaped),
    })
}

/// Has `write` add what each character after a backslash stands for.
fn unescape(text: &str, write: impl Fn(char, &mut String)) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        out += before;
        let mut letters = after.chars();
        write(letters.next().unwrap_or('\\'), &mut out);
        rest = letters.as_str();
    }
    out + rest
}
