//! Fits text into a terminal's columns. `format!` cannot: it counts characters, and panics on a width over 65,535.

use std::io::{self, Write};

use terminal_size::{Width, terminal_size_of};
use unicode_truncate::{Alignment, UnicodeTruncateStr};

use super::style::BOLD;

/// The width of output that goes to no terminal.
const DEFAULT_WIDTH: usize = 200;

/// No column of names or ids grows wider than this.
const WIDEST: usize = 64;

/// A table's last column keeps this much even where the others fill the terminal.
const NARROWEST_LAST: usize = 16;

/// The width of the terminal on stdout, or else `COLUMNS`.
pub fn available() -> usize {
    match terminal_size_of(std::io::stdout()) {
        Some((Width(width), _)) => width.into(),
        None => std::env::var("COLUMNS").ok().and_then(|width| width.parse().ok()).unwrap_or(DEFAULT_WIDTH),
    }
}

/// The width of a column that holds `cells`.
pub fn width_for<'a>(cells: impl IntoIterator<Item = &'a String>) -> usize {
    cells.into_iter().map(|cell| cell.unicode_truncate(WIDEST).1).max().unwrap_or(0)
}

/// `text` in at most `width` columns, ending in `…` if it is cut.
pub fn cut(text: &str, width: usize) -> String {
    if text.unicode_truncate(width).0 == text {
        return text.to_owned();
    }
    format!("{}…", text.unicode_truncate(width.saturating_sub(1)).0)
}

/// `text` in exactly `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    cut(text, width).unicode_pad(width, Alignment::Left, false).into_owned()
}

/// `text` in at most `width` columns, beginning with `…` if it is cut.
pub fn cut_start(text: &str, width: usize) -> String {
    if text.unicode_truncate(width).0 == text {
        return text.to_owned();
    }
    format!("…{}", text.unicode_truncate_start(width.saturating_sub(1)).0)
}

/// Prints rows of sanitized cells under their headings. The last column gets the room that the others leave.
pub fn print_table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = vec![Vec::from_iter(headings.iter().map(|heading| heading.to_string()))];
    table.extend(rows);
    let last = headings.len() - 1;
    let widths = Vec::from_iter((0..last).map(|at| width_for(table.iter().map(|row| &row[at]))));
    let taken: usize = widths.iter().map(|width| width + 2).sum();
    let last_width = available().saturating_sub(taken).max(NARROWEST_LAST);
    let mut style = BOLD;
    for row in &table {
        let mut line: String = row.iter().zip(&widths).map(|(cell, width)| fit(cell, *width) + "  ").collect();
        line += &cut(&row[last], last_width);
        writeln!(anstream::stdout(), "{style}{}{style:#}", line.trim_end())?;
        style = anstyle::Style::new();
    }
    Ok(())
}
