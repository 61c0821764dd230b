//! `board status`.

use super::ports::Tracker;
use super::presence;
use crate::domain::error::Result;
use crate::domain::policy::Policy;
use crate::domain::snapshot::Snapshot;
use crate::domain::status::Status;

/// The status of a live board, whose waits have been looked up.
pub async fn status(tracker: &dyn Tracker, policy: &Policy, snapshot: &Snapshot) -> Result<Status> {
    let presences = presence::recorded(tracker, policy, snapshot).await?;
    crate::domain::status::status(policy, snapshot, &presences)
}
