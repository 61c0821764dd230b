//! `board status`.

use super::ports::Tracker;
use super::presence;
use crate::domain::error::Result;
use crate::domain::policy::Policy;
use crate::domain::presence::home;
use crate::domain::snapshot::Snapshot;
use crate::domain::status::Status;

/// The status of a live board, whose waits have been looked up.
pub async fn status(tracker: &dyn Tracker, policy: &Policy, snapshot: &Snapshot) -> Result<Status> {
    // With no home repository no run was ever recorded, and every agent shows as unknown.
    let presences = match home(policy, snapshot) {
        Ok(_) => presence::read(tracker, policy, snapshot).await?,
        Err(_) => Vec::new(),
    };
    crate::domain::status::status(policy, snapshot, &presences)
}
