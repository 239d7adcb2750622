//! Tables that fit a terminal, with a line for each row.

use std::io::{self, IsTerminal};

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use oncue_base::text::{printable, squeeze};

/// This stands for the width of a terminal that does not tell its own.
const USUAL_WIDTH: usize = 100;
/// No column but the last takes more than this share of the width.
const WIDEST_SHARE: usize = 5;
/// Columns up to this width are never cut, since they hold ids and numbers.
const NEVER_CUT: usize = 10;
const GAP: &str = "  ";
const ELLIPSIS: &str = "…";

/// Prints the rows under the headings. The last column gets the width that the others leave. Into a
/// pipe, nothing is cut.
pub fn print<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> io::Result<()> {
    for line in lines(headings, rows, terminal_width()) {
        crate::output::line(&line)?;
    }
    Ok(())
}

/// Whether a person, and no program, reads what is printed.
pub fn is_for_person() -> bool {
    io::stdout().is_terminal()
}

fn terminal_width() -> usize {
    if !is_for_person() {
        return usize::MAX;
    }
    let size = Term::stdout().size_checked();
    size.map_or(USUAL_WIDTH, |(_, columns)| columns.into())
}

fn lines<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>, width: usize) -> Vec<String> {
    let rows = std::iter::once(headings.map(str::to_owned)).chain(rows);
    let rows: Vec<_> = rows
        .map(|row| row.map(|cell| printable(&squeeze(&cell))))
        .collect();

    let widest = (width / WIDEST_SHARE).max(NEVER_CUT);
    let mut widths = [0; N];
    for row in &rows {
        for (column, cell) in widths.iter_mut().zip(row) {
            *column = measure_text_width(cell).clamp(*column, widest);
        }
    }

    let mut lines = Vec::new();
    for row in &rows {
        let mut line = String::new();
        for (cell, column) in row[..N - 1].iter().zip(widths) {
            line += &pad_str(&fitted(cell, column), column, Alignment::Left, None);
            line += GAP;
        }
        line += &row[N - 1];
        lines.push(fitted(line.trim_end(), width));
    }
    lines
}

fn fitted(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        text.to_owned()
    } else {
        truncate_str(text, width, ELLIPSIS).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_wider_than_the_terminal_whatever_its_letters() {
        let cells = ["窯".repeat(70), "two\nlines \u{1b}[2J".repeat(20)];
        for width in 1..120 {
            for line in lines(["ID", "TEXT"], vec![cells.clone()], width) {
                assert!(measure_text_width(&line) <= width, "{width}: {line}");
            }
        }
    }

    #[test]
    fn columns_line_up() {
        let rows = vec![["窯窯".into(), "a".into()], ["b".into(), "c\nd".into()]];
        let expected = ["ID    TEXT", "窯窯  a", "b     c d"];
        assert_eq!(lines(["ID", "TEXT"], rows, 80), expected);
    }
}
