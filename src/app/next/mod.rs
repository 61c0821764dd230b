//! `board next`: resume the agent's own work, or else try each tier until one has a task.

mod items;
mod offers;

use super::presence::{Witness, attend};
use super::session::Session;
use super::task::Tasks;
use crate::domain::error::Result;
use crate::domain::funnel::Explanation;
use crate::domain::pickup::Request;
use crate::domain::policy::Tier;
use crate::domain::presence::Outcome;
use crate::domain::resume;
use crate::domain::snapshot::Snapshot;
use crate::domain::table::Table;
use crate::domain::waterfall::{Next, Tried};

pub async fn next(session: &Session, request: &Request) -> Result<Next> {
    Ok(with_board(session, request).await?.0)
}

/// The answer, and the board that it was decided on.
pub(super) async fn with_board(session: &Session, request: &Request) -> Result<(Next, Snapshot)> {
    let work = |witness: Witness| async move {
        let answer = Descent::run(session, request, &witness).await;
        match &answer {
            Ok((next, _)) if next.task.is_some() => witness.outcome(Outcome::Picked),
            Ok(_) => witness.outcome(Outcome::Idle),
            Err(_) => witness.retract(),
        }
        answer
    };
    let (answer, warning) = attend(session, &request.agent, work).await;
    let (mut next, snapshot): (Next, Snapshot) = answer?;
    next.warnings.extend(warning);
    Ok((next, snapshot))
}

/// One way down the waterfall, and what it has learnt so far.
struct Descent<'a> {
    session: &'a Session,
    request: &'a Request,
    witness: &'a Witness,
    snapshot: Snapshot,
    tasks: Tasks,
    tiers: Vec<Tried>,
    explanation: Option<Explanation>,
    warnings: Vec<String>,
}

impl<'a> Descent<'a> {
    async fn run(
        session: &'a Session,
        request: &'a Request,
        witness: &'a Witness,
    ) -> Result<(Next, Snapshot)> {
        let reading = session.reading_for(&request.query)?;
        let (snapshot, tasks) = Tasks::with_board(session, reading).await?;
        witness.saw(&session.policy, &snapshot);
        let (tiers, warnings) = (Vec::new(), Vec::new());
        let mut descent =
            Self { session, request, witness, snapshot, tasks, tiers, explanation: None, warnings };
        let found = descent.find().await?;
        if let Err(error) = descent.forget_spent_tasks().await {
            descent.warnings.push(format!("the leases of some finished tasks are left: {error}"));
        }
        let Self { snapshot, tiers, explanation, warnings, .. } = descent;
        let next = found.unwrap_or_else(|| Next { explanation, ..Next::default() });
        Ok((Next { tiers, warnings, dry_run: session.dry_run, ..next }, snapshot))
    }

    /// What the agent holds comes first, whatever the order of the tiers.
    async fn find(&mut self) -> Result<Option<Next>> {
        if let Some(next) = self.resume_task().await? {
            return Ok(Some(next));
        }
        let mut tiers = self.session.policy.next.tiers.clone();
        if self.own_items() > 0 {
            tiers.sort_by_key(|tier| *tier != Tier::Pickup);
        }
        for tier in tiers {
            let found = match tier {
                Tier::Pickup => self.pickup().await?,
                Tier::Maintenance => self.maintenance().await?,
                _ => self.task(tier).await?,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn own_items(&self) -> usize {
        resume::own(&self.table(), &self.snapshot, &self.request.agent, None).len()
    }

    fn table(&self) -> Table<'_> {
        self.session.table(&self.snapshot.layout)
    }

    fn agent(&self) -> &'a str {
        self.request.agent.as_str()
    }

    fn tried(&mut self, name: Tier, found: usize, mut notes: Vec<String>) {
        /// An answer stays short on a board of any size.
        const MOST_NOTES: usize = 4;
        if notes.len() > MOST_NOTES + 1 {
            let more = notes.drain(MOST_NOTES..).count();
            notes.push(format!("and {more} more"));
        }
        self.tiers.push(Tried { name, found, notes });
    }
}
