//! Fits text into a terminal's columns. `format!` cannot: it counts characters, and panics on a width over 65,535.

use terminal_size::{Width, terminal_size_of};
use unicode_truncate::{Alignment, UnicodeTruncateStr};

/// The width of output that goes to no terminal.
const DEFAULT_WIDTH: usize = 200;

/// No column of names or ids grows wider than this.
const WIDEST: usize = 64;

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
