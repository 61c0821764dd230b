//! What every use case that writes is given.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::ports::{Journal, Reading, Tracker};
use crate::domain::error::Result;
use crate::domain::policy::Policy;
use crate::domain::snapshot::{Layout, Snapshot};
use crate::domain::table::Table;

#[derive(Clone)]
pub struct Session {
    pub tracker: Arc<dyn Tracker>,
    pub policy: Arc<Policy>,
    pub journal: Arc<dyn Journal>,
    /// Decide, and write nothing.
    pub dry_run: bool,
    /// Seeded, so that a simulation can be replayed.
    dice: Arc<Mutex<fastrand::Rng>>,
}

impl Session {
    pub fn new(
        tracker: Arc<dyn Tracker>,
        policy: Arc<Policy>,
        journal: Arc<dyn Journal>,
        seed: u64,
    ) -> Self {
        let dice = Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)));
        Self { tracker, policy, journal, dry_run: false, dice }
    }

    /// What the policy needs of a read.
    pub fn reading(&self) -> Reading {
        Reading { body: self.policy.reads_body(), ..Reading::default() }
    }

    /// The whole board, which the policy is known to fit.
    pub async fn board(&self, reading: Reading) -> Result<Snapshot> {
        let snapshot = self.tracker.board(reading).await?;
        self.policy.check_fit(&snapshot)?;
        Ok(snapshot)
    }

    /// The table as of now.
    pub fn table<'a>(&'a self, layout: &'a Layout) -> Table<'a> {
        Table::new(&self.policy, layout, self.tracker.now())
    }

    /// A random number below `bound`, which is at least 1.
    pub fn roll(&self, bound: u64) -> u64 {
        self.dice.lock().unwrap_or_else(PoisonError::into_inner).u64(..bound)
    }

    /// Eight random hexadecimal digits.
    pub fn new_id(&self) -> String {
        format!("{:08x}", self.roll(1 << 32))
    }

    /// Waits between half of `about` and all of it, so that rivals fall out of step.
    pub async fn pause(&self, about: Duration) {
        let share = u32::try_from(self.roll(500)).unwrap_or(0);
        tokio::time::sleep(about / 2 + about * share / 1000).await;
    }
}
