//! A value kept as the message of a commit: a subject line, then JSON with a version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::snapshot::Record;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

pub fn message(value: &impl Serialize, subject: &str, version: u32) -> String {
    format!("{subject}\n\n{}", serde_json::json!(Versioned { version, value }))
}

/// `None` for a ref that holds something else, which may be written over. What a newer version
/// wrote may not, and is an error.
pub fn parse<T: DeserializeOwned>(
    record: &Record,
    subject: &str,
    newest: u32,
) -> Result<Option<T>> {
    let json = record.message.strip_prefix(subject).unwrap_or_default();
    match serde_json::from_str::<Versioned<serde_json::Value>>(json) {
        Ok(Versioned { version, .. }) if version > newest => Err(Error::failed(
            "newer_format",
            format!("{} has version {version}, and this build reads {newest}", record.name),
            "upgrade board on this machine",
        )),
        read => Ok(read.ok().and_then(|it| T::deserialize(it.value).ok())),
    }
}
