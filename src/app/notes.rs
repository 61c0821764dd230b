//! Reads and posts markers. A comment whose reply was lost is looked up before it is sent again.

use std::time::Duration;

use jiff::Timestamp;

use super::ports::Written;
use super::session::Session;
use super::writer::{LONGEST_WAIT, TRIES};
use crate::domain::error::Result;
use crate::domain::marker::{self, Found, Marker};
use crate::domain::snapshot::Item;

/// A comment that timed out may still be on its way into the list.
const LANDS_WITHIN: Duration = Duration::from_secs(2);

impl Session {
    pub async fn latest<M: Marker>(&self, item: &Item) -> Result<Option<Found<M>>> {
        let comments = self.tracker.comments(&[item]).await?.pop().unwrap_or_default();
        marker::latest(&comments, &self.policy.team)
    }

    /// Posts `note`, unless the latest of its kind says the same and is no older than `since`.
    pub async fn post<M: Marker>(
        &self,
        item: &Item,
        note: &M,
        since: Option<Timestamp>,
    ) -> Result<()> {
        let body = marker::render(note)?;
        let mut doubt = None;
        for tried in 0..=TRIES {
            let latest = self.latest::<M>(item).await?;
            if latest.is_some_and(|found| note.repeats(&found.marker) && Some(found.at) >= since) {
                return Ok(());
            }
            if tried == TRIES {
                break;
            }
            match self.tracker.comment(item, &body).await {
                Written::Applied => return Ok(()),
                Written::Rejected(error) => return Err(error),
                Written::Doubtful { error, wait } if wait > LONGEST_WAIT => return Err(error),
                Written::Doubtful { error, wait } => {
                    doubt = Some(error);
                    tokio::time::sleep(wait.max(LANDS_WITHIN)).await;
                }
            }
        }
        doubt.map_or(Ok(()), Err)
    }
}
