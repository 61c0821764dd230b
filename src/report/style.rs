//! Colour, padding and bars. Colour is stripped again wherever the output does not take it.

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::domain::text::plain;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTE: Style = AnsiColor::Yellow.on_default();
pub const PLAIN: Style = Style::new();

/// One inert line of `text` in a style.
pub fn paint(style: Style, text: impl AsRef<str>) -> String {
    format!("{style}{}{style:#}", plain(text.as_ref()))
}

/// How many columns of a terminal `text` takes.
pub fn width(text: &str) -> usize {
    plain(text).width()
}

/// `text` in exactly `columns` columns: padded, or cut with an ellipsis.
pub fn fit(text: &str, columns: usize) -> String {
    let mut text = plain(text);
    if text.width() > columns {
        let mut used = 0;
        let fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used < columns
        };
        text = text.chars().take_while(fits).chain(['…']).collect();
    }
    let padding = " ".repeat(columns.saturating_sub(text.width()));
    text + &padding
}

/// How many of `cells` stand for `part` of `whole`. Anything but nothing gets at least one.
pub fn share(part: usize, whole: usize, cells: usize) -> usize {
    (part * cells).div_ceil(whole.max(1))
}
