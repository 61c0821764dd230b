//! Says what a file is when it is not a readable board, and what to run instead.

use std::collections::HashMap;

use serde_json::error::Category;
use serde_json::value::RawValue;

use super::{Refusal, SAVE_AGAIN};
use crate::domain::text::clip;

/// What a JSON file is that is not gh's list of items.
pub enum Json {
    Snapshot { version: u64 },
    Known(Refusal),
    Unknown,
}

/// Tells by the top-level keys.
pub fn json(text: &str) -> Json {
    let mut documents = serde_json::Deserializer::from_str(text).into_iter();
    let keys: HashMap<String, &RawValue> = match documents.next() {
        Some(Ok(keys)) => keys,
        Some(Err(error)) if !error.is_data() => return Json::Known(damaged(text, &error)),
        _ => return Json::Unknown,
    };
    let has = |key: &str| keys.contains_key(key);
    let parsed = |key: &str| serde_json::from_str::<serde_json::Value>(keys.get(key)?.get()).ok();
    let version = parsed("version").and_then(|version| version.as_u64());
    let complaint =
        parsed("errors").map(|errors| errors[0]["message"].clone()).or(parsed("message"));

    let what = match (version, complaint.as_ref().and_then(|message| message.as_str())) {
        (Some(version), _) if has("taken_at") || has("layout") || has("items") => {
            return Json::Snapshot { version };
        }
        (_, Some(message)) => return Json::Known(failure("GitHub", message)),
        _ if has("data") => "a raw GraphQL reply, which holds only what its query asked for",
        _ if has("fields") => "the output of `gh project field-list`, which lists no items",
        _ if has("projects") => "the output of `gh project list`, which lists no items",
        _ if has("action") && has("sender") => "a webhook payload, which describes one change",
        _ if has("items") && has("owner") => {
            "the output of `gh project view`, which lists no items"
        }
        _ if has("items") || has("content") => return Json::Unknown,
        _ => "JSON, but not a board: it has no \"items\"",
    };
    Json::Known(Refusal::foreign(format!("is {what}"), SAVE_AGAIN))
}

/// Text that is neither JSON nor a table with the export's header.
pub fn text(text: &str) -> Refusal {
    let Some(line) = text.lines().map(str::trim).find(|line| !line.is_empty()) else {
        return Refusal::foreign("is empty; the command that wrote it may have failed", SAVE_AGAIN);
    };
    let opens = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    if opens(&["GraphQL:", "error:", "gh:", "HTTP ", "unknown ", "To get started with GitHub CLI"])
    {
        return failure("gh", line);
    }
    let what = if opens(&["Issue\t", "PullRequest\t", "DraftIssue\t"]) {
        "is the table that `gh project item-list` prints without `--format json`, which has no fields"
            .to_owned()
    } else {
        format!(
            "is neither JSON nor a table with Title and URL columns; it starts with \"{}\"",
            clip(line, 60)
        )
    };
    Refusal::foreign(what, SAVE_AGAIN)
}

fn failure(source: &str, message: &str) -> Refusal {
    Refusal::foreign(
        format!("holds an error from {source}, not a board: {}", clip(message, 200)),
        format!("put that right, then {SAVE_AGAIN}"),
    )
}

/// JSON that does not parse, or does not have a board's shape.
pub fn damaged(text: &str, error: &serde_json::Error) -> Refusal {
    let place = format!("line {}, column {}", error.line(), error.column());
    let full = error.to_string();
    let cause = clip(full.rsplit_once(" at line ").map_or(&full, |(cause, _)| cause), 160);
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let end = line.floor_char_boundary(error.column());
    let before = &line[line.floor_char_boundary(end.saturating_sub(120))..end];
    let cut_off = || Refusal::broken(format!("is cut off at {place}"), SAVE_AGAIN);
    match error.classify() {
        Category::Eof => cut_off(),
        // A cut inside a number, as in `4.`, is reported as a bad number.
        Category::Syntax if !text.trim_end().ends_with(['}', ']']) && end == line.len() => {
            cut_off()
        }
        Category::Data => {
            Refusal::broken(format!("is not a board as saved, at {place}: {cause}"), SAVE_AGAIN)
        }
        // A double-byte code page takes the quote after a stray byte with it, and leaves a `?`.
        _ if !before.is_ascii() && before.contains("?,\"") => Refusal::broken(
            format!("is not valid JSON at {place}: garbled text has swallowed a closing quote"),
            format!(
                "PowerShell decoded gh's output with the wrong code page; run \
                 `[Console]::OutputEncoding = [Text.Encoding]::UTF8`, then {SAVE_AGAIN}"
            ),
        ),
        _ => Refusal::broken(format!("is not valid JSON at {place}: {cause}"), SAVE_AGAIN),
    }
}
