//! Facts kept on an issue: a comment for people that ends in a hidden line for us.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::comment::Comment;
use super::error::{Error, ErrorKind, Result};
use super::policy::Team;
use super::stored::newer_format;
use super::text::{markdown, same};

const VERSION: u32 = 1;
const OPEN: &str = "<!-- trueboard ";
const CLOSE: &str = " -->";

/// GitHub refuses a longer comment.
const MOST_CHARS: usize = 65_536;

pub trait Marker: Serialize + DeserializeOwned + PartialEq {
    const KIND: &'static str;

    /// The comment as people read it, in Markdown, with users' text escaped.
    fn prose(&self) -> String;

    /// Whether posting this after `earlier` would only say the same again.
    fn repeats(&self, earlier: &Self) -> bool {
        self == earlier
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Found<M> {
    pub marker: M,
    pub at: Timestamp,
    pub url: String,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    kind: String,
    data: T,
}

/// The comment that records `marker`.
pub fn render<M: Marker>(marker: &M) -> Result<String> {
    let envelope = Envelope { version: VERSION, kind: M::KIND.to_owned(), data: marker };
    // JSON has these characters only inside strings, where an escape means the same.
    let json = serde_json::json!(envelope)
        .to_string()
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
        .replace('@', "\\u0040");
    let body = format!("{}\n\n{OPEN}{json}{CLOSE}", marker.prose());
    if body.chars().count() > MOST_CHARS {
        return Err(Error::invalid(
            "too_long",
            format!("this {} does not fit in a comment of {MOST_CHARS} characters", M::KIND),
            "keep the details in a file in the repository, and name the file",
        ));
    }
    Ok(body)
}

/// Only the last line counts, so a quoted marker or one inside users' text is not ours.
fn hidden_line(body: &str) -> Option<&str> {
    body.trim_end().lines().next_back()?.strip_prefix(OPEN)?.strip_suffix(CLOSE)
}

/// Whether this product wrote the comment, as opposed to an agent or a person.
pub fn is_ours(comment: &Comment) -> bool {
    hidden_line(&comment.body).is_some()
}

/// Anyone can comment on a public issue, so only the team's comments count.
pub fn is_trusted(comment: &Comment, team: &Team) -> bool {
    let listed = |author: &str| {
        team.trusted_logins.iter().chain(&team.agent_logins).any(|login| same(login, author))
    };
    comment.by_insider || comment.author.as_deref().is_some_and(listed)
}

/// Every trusted marker of one kind, oldest first.
pub fn all<M: Marker>(comments: &[Comment], team: &Team) -> Result<Vec<Found<M>>> {
    let mut found = Vec::new();
    for comment in comments.iter().filter(|comment| is_trusted(comment, team)) {
        let Some(json) = hidden_line(&comment.body) else { continue };
        let unreadable = |cause: String| {
            Error::failed(
                "unreadable_marker",
                format!("the record in {} cannot be read: {cause}", comment.url),
                "delete that comment",
            )
        };
        let envelope: Envelope<serde_json::Value> =
            serde_json::from_str(json).map_err(|error| unreadable(error.to_string()))?;
        if envelope.kind != M::KIND {
            continue;
        }
        if envelope.version > VERSION {
            let (what, version) = (format!("the record in {}", comment.url), envelope.version);
            return Err(newer_format(ErrorKind::Failed, &what, version.into(), VERSION.into()));
        }
        let marker =
            M::deserialize(envelope.data).map_err(|error| unreadable(error.to_string()))?;
        found.push(Found { marker, at: comment.created_at, url: comment.url.clone() });
    }
    Ok(found)
}

pub fn latest<M: Marker>(comments: &[Comment], team: &Team) -> Result<Option<Found<M>>> {
    Ok(all(comments, team)?.pop())
}

/// Who submitted a piece of work for approval, and where it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    /// The transition's `records`, such as `spec`.
    pub what: String,
    pub author: String,
    pub link: String,
    /// The state in which it waits.
    pub state: String,
}

impl Marker for Submission {
    const KIND: &'static str = "submission";

    fn prose(&self) -> String {
        let [what, author] = [&self.what, &self.author].map(|text| markdown(text));
        let link = match url::Url::parse(&self.link) {
            Ok(url) if url.scheme().starts_with("http") => format!("<{url}>"),
            _ => markdown(&self.link),
        };
        format!("**{author}** submitted the {what}: {link}")
    }
}
