//! The approval tier: what awaits an approver, unless they wrote it.

use super::{Offer, TaskId, is_at_rest};
use crate::domain::case::Case;
use crate::domain::comment::Comment;
use crate::domain::error::Result;
use crate::domain::marker::{self, Submission};
use crate::domain::policy::Actor;
use crate::domain::text::quoted;
use crate::domain::text::same;

/// Whether the item waits for an approver, any approver.
pub fn awaits(case: &Case<'_>) -> bool {
    let policy = case.table.policy;
    is_at_rest(case) && case.id.is_some_and(|id| policy.exit(id, Actor::Approver).is_some())
}

/// `None` for the agent's own work.
pub fn offer(
    id: TaskId,
    case: &Case<'_>,
    comments: &[Comment],
    agent: &str,
) -> Result<Option<Offer>> {
    let latest = marker::latest::<Submission>(comments, &case.table.policy.team)?;
    let here = |it: &Submission| case.state_name().is_some_and(|state| same(state, &it.state));
    let facts = match latest.map(|found| found.marker).filter(here) {
        Some(it) if same(&it.author, agent) => return Ok(None),
        Some(it) => vec![format!("Submitted by {} at {}.", quoted(&it.author), quoted(&it.link))],
        None => Vec::new(),
    };
    Ok(Some(Offer::on(id, case, facts)))
}
