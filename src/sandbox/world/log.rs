//! The record of applied writes, against which a simulation checks its invariants.

use jiff::Timestamp;
use serde::Serialize;

use super::{PERSON, World};

/// Who makes a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Actor {
    pub login: String,
    /// The request's token; none for an action or a workflow. Never served.
    #[serde(skip)]
    pub token: Option<String>,
}

impl Actor {
    pub fn named(login: &str) -> Self {
        Self { login: login.to_owned(), token: None }
    }
}

impl Default for Actor {
    fn default() -> Self {
        Self::named(PERSON)
    }
}

/// One applied write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Write {
    pub at: Timestamp,
    #[serde(flatten)]
    pub by: Actor,
    #[serde(flatten)]
    pub change: Change,
}

/// What a write did. An `item` is `owner/name#number`, and a value is as a person sees it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    /// Logged even when `from` equals `to`.
    Field {
        item: String,
        field: String,
        from: Option<String>,
        to: Option<String>,
    },
    /// `from` and `to` are commit ids, and `message` is that of `to`.
    Ref {
        repo: String,
        name: String,
        from: Option<String>,
        to: Option<String>,
        message: Option<String>,
    },
    Comment {
        item: String,
        body: String,
    },
    Labels {
        item: String,
        labels: Vec<String>,
    },
    Assignees {
        item: String,
        logins: Vec<String>,
    },
    State {
        item: String,
        state: &'static str,
    },
    Card {
        item: String,
        archived: bool,
        deleted: bool,
    },
}

impl World {
    pub(super) fn log(&mut self, change: Change) {
        self.unsaved = true;
        self.writes.push(Write { at: self.now, by: self.actor.clone(), change });
    }
}
