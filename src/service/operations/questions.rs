//! The operations that only read.

use schemars::JsonSchema;
use serde::Deserialize;

use super::wanted::Wanted;
use super::{Needs, Question};
use crate::domain::error::Result;
use crate::domain::funnel::{Explanation, Funnel, Query};
use crate::domain::policy::Policy;
use crate::domain::table::Table;
use crate::domain::why;
use crate::service::Seen;

const CANDIDATES: usize = 5;
const MOST_CANDIDATES: usize = 500;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Explain {
    #[serde(flatten)]
    wanted: Wanted,
    /// Stages to leave out
    #[serde(default)]
    skip: Vec<String>,
    /// Judge stored values, not healed ones
    #[serde(default)]
    as_is: bool,
    /// Candidates to list (5)
    #[schemars(range(max = MOST_CANDIDATES))]
    limit: Option<usize>,
}

impl Question for Explain {
    const NAME: &'static str = "explain";
    const ABOUT: &'static str =
        "Why there is or is not work: what each pickup stage removes, and what to relax.";
    type Answer = Explanation;

    fn needs(&self) -> Result<Needs> {
        self.wanted.needs()
    }

    fn answer(self, policy: &Policy, Seen { snapshot, .. }: &Seen) -> Result<Explanation> {
        let query = Query { skip: self.skip, as_is: self.as_is, ..self.wanted.query()? };
        let mut explanation =
            Funnel::run(&Table::of(policy, snapshot), snapshot, &query)?.explain();
        explanation.candidates.truncate(self.limit.unwrap_or(CANDIDATES).min(MOST_CANDIDATES));
        Ok(explanation)
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Why {
    /// 292, owner/repo#292 or URL
    item: String,
    #[serde(flatten)]
    wanted: Wanted,
}

impl Question for Why {
    const NAME: &'static str = "why";
    const ABOUT: &'static str =
        "One item's state, every stage's verdict on it, and its legal moves.";
    type Answer = why::Why;

    fn needs(&self) -> Result<Needs> {
        self.wanted.needs()
    }

    fn answer(self, policy: &Policy, seen: &Seen) -> Result<why::Why> {
        why::why(policy, &seen.snapshot, &self.item.parse()?, &self.wanted.query()?)
    }
}
