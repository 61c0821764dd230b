//! `board pickup`: resume the agent's own item, or else claim the best one that passes the funnel.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::batch::Job;
use super::claim::{Bid, Commits, Won};
use super::ports::Reading;
use super::session::Session;
use crate::domain::case::Case;
use crate::domain::claim::{Claim, End, record_move};
use crate::domain::error::{Error, Result};
use crate::domain::funnel::{self, Explanation, Funnel, Query};
use crate::domain::handoff::Handoff;
use crate::domain::heal::heal;
use crate::domain::lease::{Lease, Ticket, after, whole_seconds};
use crate::domain::moves::{self, Agent, Move};
use crate::domain::policy::{Gate, Safety, StateId};
use crate::domain::resume::{self, Own};
use crate::domain::snapshot::{Item, Snapshot, Summary};
use crate::domain::table::Table;
use crate::domain::text::{count, same};

/// Every lost round is a rival's win, so this is far more than any real race takes.
const ROUNDS: usize = 40;

/// After this many losses in a row, wait a little between rounds.
const EAGER_ROUNDS: usize = 4;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(600);

/// How many changes to closed issues a pickup writes on the side: one request's worth.
const SIDE_CHANGES: usize = 25;

#[derive(Debug, Clone)]
pub struct Request {
    pub agent: Agent,
    pub query: Query,
    /// The id of the agent's lease, which a resume then keeps.
    pub lease: Option<String>,
    /// Take one more item instead of resuming.
    pub another: bool,
    /// Set by `board run`: it will renew before then.
    pub running_until: Option<Timestamp>,
}

/// The answer to a pickup: an item, or the reason that there is none.
#[derive(Debug, Clone, Default, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Pickup {
    /// Whether the agent has an item.
    pub picked: bool,
    /// Whether it had that item already.
    pub resumed: bool,
    /// The item.
    pub item: Option<Summary>,
    /// The state that it is now in.
    pub state: Option<String>,
    /// What the agent may do with it.
    pub gate: Option<Gate>,
    /// The lease; a dry run has none.
    pub lease: Option<Ticket>,
    /// The last run's notes.
    pub handoff: Option<Handoff>,
    /// The ways out of the state.
    pub moves: Vec<Move>,
    /// Why there is nothing to pick.
    pub explanation: Option<Explanation>,
    /// Whether nothing was written.
    pub dry_run: bool,
    /// Trouble on the side, which did not cost the pickup.
    pub warnings: Vec<String>,
}

enum Choice {
    Take { bid: Box<Bid>, to: StateId, how: How },
    Nothing(Box<Explanation>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum How {
    Resume,
    /// The agent's lease had expired, but nobody had taken the item.
    Reclaim,
    Claim,
}

impl Request {
    pub fn new(agent: Agent, query: Query) -> Self {
        Self { agent, query, lease: None, another: false, running_until: None }
    }

    /// What the policy and the filters need of a read.
    pub fn reading(&self, session: &Session) -> Result<Reading> {
        let body = self.query.clauses()?.iter().flatten().any(|clause| clause.reads_body());
        Ok(Reading { body: body || session.reading().body, ..session.reading() })
    }
}

pub async fn pickup(session: &Session, request: &Request) -> Result<Pickup> {
    let mut snapshot = session.board(request.reading(session)?).await?;
    pick_from(session, &mut snapshot, request).await
}

/// A pickup on a board that has been read. `snapshot` learns what the claims bring to light.
pub async fn pick_from(
    session: &Session,
    snapshot: &mut Snapshot,
    request: &Request,
) -> Result<Pickup> {
    reread_own(session, snapshot, request).await?;
    let mut pickup = take(session, snapshot, request).await?;
    if !session.dry_run
        && let Err(error) = repair_on_the_side(session, snapshot, request).await
    {
        pickup.warnings.push(format!("some repairs are left for `board heal`: {error}"));
    }
    Ok(pickup)
}

async fn take(session: &Session, snapshot: &mut Snapshot, request: &Request) -> Result<Pickup> {
    let (mut commits, id) = (Commits::default(), session.new_id());
    for round in 0..ROUNDS {
        let (bid, to, how) = match choose(session, snapshot, request, &id, round > 0)? {
            Choice::Take { bid, to, how } => (*bid, to, how),
            Choice::Nothing(explanation) => {
                let explanation = Some(*explanation);
                return Ok(Pickup { explanation, dry_run: session.dry_run, ..Pickup::default() });
            }
        };
        if how != How::Resume {
            check_login(session, snapshot, request, &bid.item).await?;
        }
        let qualifies = |table: &Table<'_>, item: &Item| match how {
            How::Resume => {
                Ok(resume::held_by(table, item, &request.agent).is_some_and(|own| own.state == to))
            }
            _ => {
                Ok(funnel::admits(table, &request.query, item)?
                    .is_some_and(|pickup| pickup.to == to))
            }
        };
        let won = if session.dry_run {
            let handoff = session.latest(&bid.item).await?.map(|found| found.marker);
            Some(Won { item: bid.item, lease: bid.lease, handoff })
        } else {
            session.claim(snapshot, &mut commits, bid, qualifies).await?
        };
        if let Some(won) = won {
            return Ok(Pickup {
                resumed: how != How::Claim,
                ..picked(session, snapshot, won, to)?
            });
        }
        if round >= EAGER_ROUNDS {
            session.pause(BETWEEN_ROUNDS).await;
            session.refresh_claims(snapshot).await?;
        }
    }
    Err(Error::refused(
        "busy",
        format!("{} lost {ROUNDS} races in a row, though there may be work", request.agent),
        "try again in a few minutes",
    ))
}

/// The answer for an item that has been won in the held state `to`.
pub fn picked(session: &Session, snapshot: &Snapshot, won: Won, to: StateId) -> Result<Pickup> {
    let Won { mut item, lease, handoff } = won;
    let table = session.table(&snapshot.layout);
    table.enter(&item, to, &lease.agent).iter().for_each(|change| change.apply(&mut item));
    Ok(Pickup {
        picked: true,
        item: Some(item.summary()),
        state: Some(session.policy[to].name.clone()),
        gate: session.policy[to].gate().cloned(),
        lease: (!session.dry_run).then(|| lease.ticket()),
        handoff,
        moves: moves::legal(&Case::new(&table, &item))?,
        dry_run: session.dry_run,
        ..Pickup::default()
    })
}

/// After a loss the rivals would all meet again at the next candidate, so they `spread` out.
fn choose(
    session: &Session,
    snapshot: &Snapshot,
    request: &Request,
    id: &str,
    spread: bool,
) -> Result<Choice> {
    let table = session.table(&snapshot.layout);
    let (agent, reading) = (request.agent.as_str(), request.reading(session)?);
    let new_lease = |item: &Item, to: StateId| {
        let mut lease = Lease::new(agent, id, &snapshot.layout.name(), table.now);
        record_move(&table, &mut lease, item, snapshot.taken_at, to);
        lease.running_until = request.running_until;
        lease
    };

    let own = resume::own(&table, snapshot, &request.agent, request.lease.as_deref());
    if let Some(own) = own.first().filter(|_| !request.another) {
        own.check(&table, request.lease.as_deref())?;
        let lease =
            renewed(&table, own, request, id).unwrap_or_else(|| new_lease(own.item, own.state));
        // A claim that is still being made has not passed the limits yet.
        let bid =
            Bid { item: own.item.clone(), lease, limited: !own.unwritten.is_empty(), reading };
        return Ok(Choice::Take { bid: Box::new(bid), to: own.state, how: How::Resume });
    }
    if own.len() >= session.policy.lease.per_agent {
        return Err(Error::refused(
            "at_limit",
            format!("{agent} holds {}, which is the policy's limit", count(own.len(), "item")),
            "finish, block or release one first, or raise `per_agent` under [lease]",
        ));
    }

    let funnel = Funnel::run(&table, snapshot, &request.query)?;
    let reclaimed =
        funnel.candidates().find(|it| has_lease_of(it.item, agent) && was_held(&table, it.item));
    let at = if spread { session.roll(funnel.equally_urgent().max(1) as u64) } else { 0 };
    let chosen = reclaimed.or_else(|| funnel.candidates().nth(usize::try_from(at).unwrap_or(0)));
    let pickup =
        chosen.map(|it| funnel::admits(&table, &request.query, it.item)).transpose()?.flatten();
    let (Some(chosen), Some(pickup)) = (chosen, pickup) else {
        return Ok(Choice::Nothing(Box::new(funnel.explain())));
    };
    let bid = Bid {
        item: chosen.item.clone(),
        lease: new_lease(chosen.item, pickup.to),
        limited: true,
        reading,
    };
    let how = if reclaimed.is_some() { How::Reclaim } else { How::Claim };
    Ok(Choice::Take { bid: Box::new(bid), to: pickup.to, how })
}

/// A resume without the lease's id gets a new one, so that the run it replaces cannot act.
fn renewed(table: &Table<'_>, own: &Own<'_>, request: &Request, new_id: &str) -> Option<Lease> {
    let mut lease = own.lease.clone()?;
    if request.lease.as_ref() == Some(&lease.id) {
        lease.running_until = request.running_until.or(lease.running_until);
    } else {
        new_id.clone_into(&mut lease.id);
        lease.running_until = request.running_until;
    }
    lease.expires_at = after(whole_seconds(table.now), table.policy.lease.duration);
    lease.borrowed = false;
    Some(lease)
}

fn has_lease_of(item: &Item, agent: &str) -> bool {
    let lease = item.claim.as_ref().and_then(|record| Lease::parse(&record.message));
    lease.is_some_and(|lease| same(&lease.agent, agent))
}

fn was_held(table: &Table<'_>, item: &Item) -> bool {
    matches!(Case::new(table, item).claim, Claim::Ended { why: End::Expired { .. }, .. })
}

/// The list trails the cards, so it alone may not tell an agent that its lease has ended.
async fn reread_own(session: &Session, snapshot: &mut Snapshot, request: &Request) -> Result<()> {
    let table = session.table(&snapshot.layout);
    let own = snapshot.items.iter().filter(|item| has_lease_of(item, request.agent.as_str()));
    let doubted = own.filter(|item| !matches!(Case::new(&table, item).claim, Claim::Held { .. }));
    let ids: Vec<_> = doubted.map(|item| item.id.clone()).collect();
    if ids.is_empty() {
        return Ok(());
    }
    for fresh in
        session.tracker.reread(&ids, request.reading(session)?).await?.into_iter().flatten()
    {
        if let Some(item) = snapshot.items.iter_mut().find(|item| item.id == fresh.id) {
            *item = Item { claim: item.claim.take(), ..fresh };
        }
    }
    Ok(())
}

async fn check_login(
    session: &Session,
    snapshot: &Snapshot,
    request: &Request,
    item: &Item,
) -> Result<()> {
    if session.policy.transitions.iter().all(|transition| transition.logins.is_empty()) {
        return Ok(());
    }
    let (table, login) = (session.table(&snapshot.layout), session.tracker.viewer().await?);
    let pickup = funnel::admits(&table, &request.query, item)?;
    match pickup.and_then(|pickup| moves::wrong_login(pickup, Some(&login))) {
        Some(why) => {
            let message = format!("picking up {} {why}", item.name());
            Err(Error::refused("wrong_login", message, "use a token of one of those logins"))
        }
        None => Ok(()),
    }
}

/// Completes the agent's own interrupted moves, and repairs one batch of the lane's closed issues.
async fn repair_on_the_side(
    session: &Session,
    snapshot: &Snapshot,
    request: &Request,
) -> Result<()> {
    let policy = &session.policy;
    let table = session.table(&snapshot.layout);
    let lane = policy.roles.lane.as_ref().zip(request.query.lane.as_deref());
    let lane = lane.map(|(scale, typed)| (scale, scale.resolve(typed).unwrap_or(typed)));
    let in_lane = |item: &Item| lane.is_none_or(|(scale, value)| scale.has(item, value));
    let is_own_move = |item: &Item| {
        let moving = |state: StateId| !policy[state].is_blocked();
        has_lease_of(item, request.agent.as_str())
            && matches!(Case::new(&table, item).claim, Claim::Moving { state, .. } if moving(state))
    };
    let (mut jobs, mut changes) = (Vec::new(), 0);
    for item in &snapshot.items {
        let closed = policy.pickup.repairs && item.is_closed() && in_lane(item);
        if !closed && !is_own_move(item) {
            continue;
        }
        let Some(finding) = heal(&table, item, Safety::Safe)?.repair() else { continue };
        if !closed || changes + finding.changes.len().max(1) <= SIDE_CHANGES {
            changes += finding.changes.len().max(1);
            jobs.push(Job::of(item, finding));
        }
    }
    let run = session.apply("pickup", &snapshot.layout, jobs).await;
    run.error.map_or(Ok(()), Err)
}
