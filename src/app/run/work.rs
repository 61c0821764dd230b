//! The task of a run as GitHub shows it: at the start, while the program works, and at the end.

use std::time::Duration;

use jiff::Timestamp;

use crate::app::grip::claim_ref;
use crate::app::ports::Reading;
use crate::app::session::Session;
use crate::app::target::{self, Target};
use crate::app::task::Tasks;
use crate::domain::case::Case;
use crate::domain::claim::Claim;
use crate::domain::error::Result;
use crate::domain::lease::{Lease, whole_seconds};
use crate::domain::moves::{Agent, Caller, lease_lost};
use crate::domain::policy::Tier;
use crate::domain::presence::home;
use crate::domain::progress::{self, Hold, Sighting};
use crate::domain::snapshot::{Item, ItemName, Sha, Snapshot};
use crate::domain::waterfall::{Next, TaskId, TaskLease};

/// A new card takes a moment to show in the project's list.
const LISTED_WITHIN: Duration = Duration::from_secs(5);

pub struct Work<'a> {
    pub session: &'a Session,
    /// The board that the task was chosen on.
    snapshot: &'a Snapshot,
    target: Target,
    caller: Caller,
    item: Option<ItemName>,
    lane: Option<String>,
    began_at: Timestamp,
    before: Option<Sighting>,
    /// The item's lease, if the task is an item's claim.
    claim: Option<Lease>,
}

impl<'a> Work<'a> {
    /// `None` if nothing was taken.
    pub fn of(
        session: &'a Session,
        agent: &Agent,
        next: &Next,
        snapshot: &'a Snapshot,
    ) -> Result<Option<Self>> {
        let Some((task, lease)) = next.task.as_ref().zip(next.lease.as_ref()) else {
            return Ok(None);
        };
        Ok(Some(Self {
            session,
            snapshot,
            target: task.id.parse()?,
            caller: Caller { agent: Some(agent.clone()), lease: Some(lease.id.clone()) },
            item: next.item.as_ref().map(|item| item.name().parse()).transpose()?,
            lane: task.lane.clone(),
            began_at: whole_seconds(session.tracker.now()),
            before: None,
            claim: None,
        }))
    }

    pub fn name(&self) -> String {
        match &self.target {
            Target::Item(name) => name.to_string(),
            Target::Task(id) => id.to_string(),
        }
    }

    /// Reads what the end is compared with.
    pub async fn begin(&mut self) -> Result<()> {
        self.before = self.sight().await?;
        if let Target::Item(name) = &self.target {
            let record = self.before.as_ref().and_then(|before| before.item.claim.as_ref());
            let lease =
                record.and_then(|it| Lease::parse(&it.message)).filter(|it| self.caller.owns(it));
            self.claim = Some(lease.ok_or_else(|| lease_lost(format!("{name} has just changed")))?);
        }
        Ok(())
    }

    /// `None` for a task with no item, and for an item that has left the board.
    async fn read(&self, reading: Reading) -> Result<Option<Item>> {
        let Some(name) = &self.item else { return Ok(None) };
        let found = self.session.tracker.locate(name, reading).await?;
        Ok(found.items.into_iter().find(|item| name.fits(item)))
    }

    async fn sight(&self) -> Result<Option<Sighting>> {
        let Some(item) = self.read(Reading { body: true, ..Reading::default() }).await? else {
            return Ok(None);
        };
        let comments = self.session.thread(&item).await?;
        Sighting::new(item, &comments, &self.session.policy.team).map(Some)
    }

    async fn task_lease(&self, id: &TaskId) -> Result<TaskLease> {
        Tasks::only(self.session, home(&self.session.policy, self.snapshot)?, id).await?.lease(id)
    }

    fn was_done(&self, lease: &TaskLease) -> bool {
        lease.done_at.get(&self.snapshot.layout.name()).is_some_and(|at| *at >= self.began_at)
    }

    /// The card is read only if asked for, or if the ref is no longer the one `known` to be ours.
    pub async fn look(&self, known: &mut Option<Sha>, thoroughly: bool) -> Result<Hold> {
        if let Target::Task(id) = &self.target {
            return self.look_at_task(id).await;
        }
        let Some((before, mine)) = self.before.as_ref().zip(self.claim.as_ref()) else {
            return Ok(Hold::Over);
        };
        if known.is_some() && !thoroughly {
            let (repo, name) = claim_ref(&before.item)?;
            if self.session.tracker.record(repo, &name).await?.map(|it| it.sha) == *known {
                return Ok(Hold::Kept);
            }
        }
        let Some(item) =
            self.read(self.session.reading()).await?.filter(|it| it.is_closed() || !it.archived)
        else {
            return Ok(Hold::Lost(format!("{} has left the board", self.name())));
        };
        let hold =
            progress::hold(&Case::new(&self.session.table(&self.snapshot.layout), &item), mine);
        *known = item.claim.map(|record| record.sha).filter(|_| hold == Hold::Kept);
        Ok(hold)
    }

    async fn look_at_task(&self, id: &TaskId) -> Result<Hold> {
        let lease = self.task_lease(id).await?;
        if lease.holding(id, &self.caller).is_ok() {
            return Ok(Hold::Kept);
        }
        // A task on an item is dropped by whoever finds that the item has moved on.
        if self.was_done(&lease) || (id.is_about_an_item() && !self.progress().await?.is_empty()) {
            return Ok(Hold::Over);
        }
        Ok(Hold::Lost(match lease.holder {
            Some(holder) => format!("{id} was taken by {}", holder.agent),
            None => format!("{id} was released"),
        }))
    }

    pub async fn renew(&self, running_until: Timestamp) -> Result<()> {
        target::renew(self.session, &self.target, &self.caller, Some(running_until)).await.map(drop)
    }

    pub async fn give_back(&self) -> Result<()> {
        target::release(self.session, &self.target, &self.caller, false).await.map(drop)
    }

    /// What has advanced since the beginning.
    pub async fn progress(&self) -> Result<Vec<String>> {
        let (session, layout) = (self.session, &self.snapshot.layout);
        if let Some(before) = &self.before {
            let signs = |after| progress::on_item(&session.table(layout), before, &after);
            return Ok(self.sight().await?.map(signs).unwrap_or_default());
        }
        let Target::Task(id) = &self.target else { return Ok(Vec::new()) };
        let done = self.was_done(&self.task_lease(id).await?);
        if id.tier() != Tier::Refill {
            // A check that finds nothing wrong changes nothing, so its record has to do.
            return Ok(done
                .then(|| "the check is recorded as done".to_owned())
                .into_iter()
                .collect());
        }
        let gains = || async {
            let after = session.board(session.reading()).await?;
            Ok(progress::in_lane(
                &session.table(layout),
                self.lane.as_deref(),
                self.snapshot,
                &after,
            ))
        };
        match gains().await {
            Ok(none) if none.is_empty() && done => {
                session.pause(LISTED_WITHIN).await;
                gains().await
            }
            gained => gained,
        }
    }

    /// Leaves the lease as it should be with no program running, and says whether it is gone.
    pub async fn end(&self, advanced: bool, withdrawn: bool) -> Result<bool> {
        let session = self.session;
        if let Target::Task(id) = &self.target {
            match self.task_lease(id).await?.holding(id, &self.caller) {
                Ok(_) if advanced => {
                    target::done(session, &self.target, &self.caller).await.map(drop)?
                }
                Ok(_) => self.give_back().await?,
                Err(_) => {}
            }
            return Ok(true);
        }
        let Some(item) = self.read(session.reading()).await? else { return Ok(true) };
        let table = session.table(&self.snapshot.layout);
        let lease = match Case::new(&table, &item).claim {
            Claim::Held { lease, .. } if self.caller.owns(&lease) => lease,
            _ => return Ok(true),
        };
        // Each resume renews, so an agent that gets nowhere would otherwise keep the item for ever.
        let pushed_at = item.issue.as_ref().and_then(|issue| issue.pushed_at(table.now));
        let stalled = table.since(lease.since.max(pushed_at.unwrap_or(lease.since)))
            >= session.policy.lease.duration;
        if !advanced && (withdrawn || stalled) {
            return self.give_back().await.map(|()| true);
        }
        self.renew(Timestamp::UNIX_EPOCH).await.map(|()| false)
    }
}
