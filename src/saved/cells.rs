//! Dates and numbers in a table's cells, in any locale.
//!
//! A column is read in each way that a locale might mean it. It gets a type only if every reading
//! that fits all of its cells agrees, so `01/02/2026` and `1,234` alone stay text.

use jiff::civil::Date;

use crate::domain::snapshot::Value;

const UNAMBIGUOUS: &[&str] = &[
    "%b %d, %Y",
    "%Y-%m-%d",
    "%B %d, %Y",
    "%b %d %Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%Y/%m/%d",
    "%d.%m.%Y",
];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"];

/// The column's cells as dates or as numbers, if they all are.
pub fn retype(cells: &[&str], separator: u8) -> Option<Vec<Value>> {
    let dates = |order| cells.iter().map(|cell| date(cell, order)).collect();
    let numbers = |point, group| cells.iter().map(|cell| number(cell, point, group)).collect();
    // Spreadsheets separate with `;` where the decimal mark is a comma. Elsewhere, as in GitHub's
    // own export, `1.125` can mean only one thing.
    let comma_possible = separator == b';' || cells.iter().any(|cell| cell.contains(','));
    agreed(dates(MONTH_FIRST), dates(DAY_FIRST))
        .or_else(|| agreed(numbers('.', ','), comma_possible.then(|| numbers(',', '.')).flatten()))
}

fn agreed(one: Option<Vec<Value>>, other: Option<Vec<Value>>) -> Option<Vec<Value>> {
    match (one, other) {
        (Some(one), Some(other)) => (one == other).then_some(one),
        (one, other) => one.or(other),
    }
}

fn date(cell: &str, order: &[&str]) -> Option<Value> {
    let midnight = [" 00:00:00", "T00:00:00", " 00:00", " 0:00"];
    let day = midnight.iter().find_map(|time| cell.strip_suffix(time)).unwrap_or(cell);
    // `%Y` takes a short year literally, which would make a date of the version `1.2.10`.
    let parse = |format: &&str| Date::strptime(format, day).ok().filter(|date| date.year() >= 1900);
    UNAMBIGUOUS.iter().chain(order).find_map(parse).map(Value::Date)
}

fn number(cell: &str, point: char, group: char) -> Option<Value> {
    let (sign, digits) = cell.strip_prefix(['-', '−']).map_or(("", cell), |rest| ("-", rest));
    // Only a signed exponent is a spreadsheet's: `1e5` is as likely a hash.
    let scientific =
        digits.split_once(['e', 'E']).filter(|(_, power)| power.starts_with(['+', '-']));
    let (digits, power) = scientific.unwrap_or((digits, "0"));
    let (whole, fraction) = digits.split_once(point).unwrap_or((digits, "0"));
    let groups: Vec<&str> = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    let (first, thousands) = groups.split_first()?;
    let is_digits = |text: &&str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let well_formed = groups.iter().chain([&fraction]).all(is_digits)
        && thousands.iter().all(|group| group.len() == 3 && first.len() <= 3)
        // A leading zero, or more digits than a number keeps, marks a code.
        && (whole == "0" || !whole.starts_with('0'))
        && groups.concat().len() <= f64::DIGITS as usize;
    let amount = format!("{sign}{}.{fraction}e{power}", groups.concat()).parse::<f64>().ok();
    amount.filter(|amount| well_formed && amount.is_finite()).map(Value::Number)
}
