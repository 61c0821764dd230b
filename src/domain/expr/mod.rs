//! jq expressions over an item, compiled once.

use jiff::Timestamp;

use super::snapshot::{Item, Layout};

#[derive(Debug, Clone)]
pub struct Expr {
    source: String,
}

/// Why an expression does not compile.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    /// Bytes of the expression's source.
    pub span: std::ops::Range<usize>,
    pub message: String,
    pub hint: String,
}

/// What an expression is run on.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub item: &'a Item,
    pub layout: &'a Layout,
    /// GitHub's clock, which is also jq's `now`.
    pub now: Timestamp,
    /// `.state`: the name of the item's state, if it is legal.
    pub state: Option<&'a str>,
    /// `.lease`, if a valid one holds the item.
    pub lease: Option<LeaseView<'a>>,
}

#[derive(Debug, Clone, Copy)]
pub struct LeaseView<'a> {
    pub agent: &'a str,
    pub id: &'a str,
    pub expires_at: Timestamp,
}

impl Expr {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn reads_body(&self) -> bool {
        self.source.contains("body")
    }
}
