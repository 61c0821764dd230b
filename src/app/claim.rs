//! One try at claiming an item: swap, verify on live data, check the limits, write the fields.

use std::time::Duration;

use futures_util::future::{try_join_all, try_join3};
use jiff::SignedDuration;

use super::grip::{Grip, Staged, claim_ref};
use super::notes::Notes;
use super::ports::Reading;
use super::session::Session;
use crate::domain::case::Case;
use crate::domain::claim::Claim;
use crate::domain::error::Result;
use crate::domain::lease::Lease;
use crate::domain::limits::{Room, doubted, limited_lane, room, unlisted};
use crate::domain::pickup::Bid;
use crate::domain::policy::Actor;
use crate::domain::snapshot::{CLAIMS, Item, ItemId, Repo, Snapshot};
use crate::domain::table::Table;

/// An older commit would leave too little of its window for the write.
const REUSE_WITHIN: SignedDuration = SignedDuration::from_secs(30);

/// How often, and how long, a claimant that came first waits for later ones to give way.
const LOOKS: usize = 5;
const BETWEEN_LOOKS: Duration = Duration::from_millis(800);

#[derive(Debug, Clone)]
pub struct Won {
    pub item: Item,
    pub lease: Lease,
    pub notes: Notes,
}

/// The lease commits of one command. Candidates that look alike share one.
#[derive(Debug, Default)]
pub struct Commits(Vec<(Repo, Staged)>);

impl Session {
    /// `None` means that the item is not to be had, and that `snapshot` now shows why.
    /// `qualifies` judges the live item, which carries the ref that it had before the swap.
    pub async fn claim(
        &self,
        snapshot: &mut Snapshot,
        commits: &mut Commits,
        bid: Bid,
        reading: Reading,
        qualifies: impl Fn(&Table<'_>, &Item) -> Result<bool>,
    ) -> Result<Option<Won>> {
        if self.dry_run {
            let notes = self.notes(&bid.item).await?;
            return Ok(Some(Won { item: bid.item, lease: bid.lease, notes }));
        }
        // After the swap, a crash would lose the lease that it displaces and leave the move for
        // others to complete. So no list may condemn a lease, nor vouch for a repair or a guard.
        let table = self.table(&snapshot.layout);
        let case = Case::new(&table, &bid.item);
        let plain = case.id.is_some_and(|from| {
            let mut ways = self.policy.leaving(from).filter(|it| it.by == Actor::Pickup);
            from == bid.to || ways.any(|it| it.to == bid.to && it.require.is_empty())
        });
        if !plain || !case.claim.is_certain(table.now) {
            self.refresh_items(snapshot, std::slice::from_ref(&bid.item.id), reading).await?;
            if !snapshot.items.iter().any(|item| item.id == bid.item.id && item.is_as(&bid.item)) {
                return Ok(None);
            }
        }
        let staged = self.staged(commits, &bid).await?;
        let Some(grip) = self.take(&bid.item, &staged).await? else {
            self.refresh_claims(snapshot).await?;
            return Ok(None);
        };
        match self.verify(snapshot, &bid, reading, &grip, qualifies).await {
            Ok(Some(won)) => {
                self.finish(&grip, &snapshot.layout, &won.item, None).await?;
                Ok(Some(won))
            }
            lost => {
                let given_back = self.give_back(&grip).await;
                if let Some(item) = snapshot.items.iter_mut().find(|item| item.id == bid.item.id) {
                    item.claim = bid.item.claim;
                }
                lost.and(given_back).map(|()| None)
            }
        }
    }

    /// Reads every claim ref again.
    pub async fn refresh_claims(&self, snapshot: &mut Snapshot) -> Result<()> {
        let repos = self.repos(snapshot);
        let lists =
            try_join_all(repos.iter().map(|repo| self.tracker.records(repo, CLAIMS))).await?;
        repos.iter().zip(lists).for_each(|(repo, records)| snapshot.set_claims(repo, records));
        Ok(())
    }

    /// Reads these items again, live, and keeps their claim refs.
    pub async fn refresh_items(
        &self,
        snapshot: &mut Snapshot,
        ids: &[ItemId],
        reading: Reading,
    ) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        for (id, fresh) in ids.iter().zip(self.tracker.reread(ids, reading).await?) {
            let Some(at) = snapshot.items.iter().position(|item| item.id == *id) else { continue };
            match fresh.filter(|fresh| !fresh.archived) {
                Some(fresh) => {
                    snapshot.items[at] = Item { claim: snapshot.items[at].claim.take(), ..fresh }
                }
                None => _ = snapshot.items.remove(at),
            }
        }
        Ok(())
    }

    pub(super) async fn staged(&self, commits: &mut Commits, bid: &Bid) -> Result<Staged> {
        let (repo, now) = (claim_ref(&bid.item)?.0, self.tracker.now());
        let what = |it: &Lease| {
            let moves = (it.from.clone(), it.to.clone(), it.seen.clone(), it.seen_at);
            (it.id.clone(), it.lane.clone(), moves, it.overlaps_until)
        };
        let serves = |(own, staged): &&(Repo, Staged)| {
            own == repo
                && what(&staged.lease) == what(&bid.lease)
                && now.duration_since(staged.lease.written_at) < REUSE_WITHIN
        };
        if let Some((_, staged)) = commits.0.iter().find(serves) {
            return Ok(staged.clone());
        }
        let staged = self.stage(repo, bid.lease.clone()).await?;
        commits.0.push((repo.clone(), staged.clone()));
        Ok(staged)
    }

    async fn verify(
        &self,
        snapshot: &mut Snapshot,
        bid: &Bid,
        reading: Reading,
        grip: &Grip,
        qualifies: impl Fn(&Table<'_>, &Item) -> Result<bool>,
    ) -> Result<Option<Won>> {
        let others =
            async { if bid.limited { self.refresh_claims(snapshot).await } else { Ok(()) } };
        let item = self.tracker.reread(std::slice::from_ref(&bid.item.id), reading);
        let (mut fresh, notes, ()) = try_join3(item, self.notes(&bid.item), others).await?;
        let Some(mut item) = fresh.pop().flatten().filter(|item| !item.archived) else {
            snapshot.items.retain(|item| item.id != bid.item.id);
            return Ok(None);
        };
        item.claim = Some(grip.record.clone());
        let table = self.table(&snapshot.layout);
        let valid = matches!(Case::new(&table, &item).claim, Claim::Held { .. });
        item.claim.clone_from(&bid.item.claim);
        // Rivals go by the lane in the lease, which came from the list.
        let mislaid =
            bid.limited && limited_lane(&table, &item).as_deref() != grip.lease.lane.as_deref();
        if !valid || mislaid || !qualifies(&table, &item)? {
            if let Some(stale) = snapshot.items.iter_mut().find(|it| it.id == item.id) {
                *stale = item;
            }
            return Ok(None);
        }
        if bid.limited && !self.has_room(snapshot, &item, &grip.lease, reading).await? {
            return Ok(None);
        }
        Ok(Some(Won { item, lease: grip.lease.clone(), notes }))
    }

    async fn has_room(
        &self,
        snapshot: &mut Snapshot,
        item: &Item,
        lease: &Lease,
        reading: Reading,
    ) -> Result<bool> {
        for _ in 0..LOOKS {
            let unlisted = unlisted(&self.table(&snapshot.layout), snapshot, lease);
            self.adopt(snapshot, &unlisted, reading).await?;
            let doubted = doubted(&self.table(&snapshot.layout), snapshot, item, lease);
            self.refresh_items(snapshot, &doubted, reading).await?;
            match room(&self.table(&snapshot.layout), snapshot, item, lease) {
                Room::Enough => return Ok(true),
                Room::None => break,
                Room::Soon => self.pause(BETWEEN_LOOKS).await,
            }
            self.refresh_claims(snapshot).await?;
        }
        Ok(false)
    }
}
