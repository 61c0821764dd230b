//! `board pickup`: resume the agent's own item, or else claim the best one that passes the funnel.

use std::time::Duration;

use super::batch::Job;
use super::claim::{Commits, Won};
use super::presence::{Witness, attend};
use super::session::Session;
use crate::domain::case::Case;
use crate::domain::claim::Claim;
use crate::domain::error::{Error, Result};
use crate::domain::funnel;
use crate::domain::heal::heal;
use crate::domain::moves;
use crate::domain::pickup::{Choice, How, Pickup, Request, choose, has_lease_of};
use crate::domain::policy::{Safety, StateId};
use crate::domain::presence::Outcome;
use crate::domain::resume;
use crate::domain::snapshot::{Item, Snapshot};
use crate::domain::table::Table;

/// Every lost round is a rival's win, so this is far more than any real race takes.
const ROUNDS: usize = 40;

/// After this many losses in a row, wait a little between rounds.
const EAGER_ROUNDS: usize = 4;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(600);

/// How many changes to closed issues a pickup writes on the side: one request's worth.
const SIDE_CHANGES: usize = 25;

pub async fn pickup(session: &Session, request: &Request) -> Result<Pickup> {
    let work = |witness: Witness| async move {
        let mut snapshot = session.board(session.reading_for(&request.query)?).await?;
        witness.saw(&session.policy, &snapshot);
        let pickup = pick_from(session, &mut snapshot, request, &witness).await;
        match &pickup {
            Ok(pickup) if pickup.picked => witness.outcome(Outcome::Picked),
            Ok(_) => witness.outcome(Outcome::Idle),
            Err(_) => witness.retract(),
        }
        pickup
    };
    let (pickup, warning) = attend(session, &request.agent, work).await;
    let mut pickup: Pickup = pickup?;
    pickup.warnings.extend(warning);
    Ok(pickup)
}

/// A pickup on a board that has been read. `snapshot` learns what the claims bring to light, and
/// `witness` hears of a claim as it begins.
pub async fn pick_from(
    session: &Session,
    snapshot: &mut Snapshot,
    request: &Request,
    witness: &Witness,
) -> Result<Pickup> {
    reread_own(session, snapshot, request).await?;
    let mut pickup = take(session, snapshot, request, witness).await?;
    if !session.dry_run
        && let Err(error) = repair_on_the_side(session, snapshot, request).await
    {
        pickup.warnings.push(format!("some repairs are left for `board heal`: {error}"));
    }
    Ok(pickup)
}

async fn take(
    session: &Session,
    snapshot: &mut Snapshot,
    request: &Request,
    witness: &Witness,
) -> Result<Pickup> {
    let (mut commits, id) = (Commits::default(), session.new_id());
    let reading = session.reading_for(&request.query)?;
    for round in 0..ROUNDS {
        // After a loss the rivals would all meet again at the next candidate, so they spread out.
        let spread = |among: usize| if round == 0 { 0 } else { session.roll(among) };
        let (bid, how) =
            match choose(&session.table(&snapshot.layout), snapshot, request, &id, spread)? {
                Choice::Take(bid, how) => (*bid, how),
                Choice::Nothing(explanation) => {
                    return Ok(Pickup::nothing(*explanation, session.dry_run));
                }
            };
        if how != How::Resume {
            check_login(session, snapshot, request, &bid.item).await?;
        }
        witness.outcome(Outcome::Picked);
        let to = bid.to;
        let qualifies = |table: &Table<'_>, item: &Item| match how {
            How::Resume => {
                Ok(resume::held_by(table, item, &request.agent).is_some_and(|own| own.state == to))
            }
            _ => {
                Ok(funnel::admits(table, &request.query, item)?
                    .is_some_and(|pickup| pickup.to == to))
            }
        };
        if let Some(won) = session.claim(snapshot, &mut commits, bid, reading, qualifies).await? {
            let Won { item, lease, handoff } = won;
            let lease = Some(&lease).filter(|_| !session.dry_run);
            let picked = Pickup::of(&session.table(&snapshot.layout), item, to, how, lease)?;
            return Ok(Pickup { handoff, ..picked });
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

/// The list trails the cards, so it alone may not tell an agent that its lease has ended.
async fn reread_own(session: &Session, snapshot: &mut Snapshot, request: &Request) -> Result<()> {
    let table = session.table(&snapshot.layout);
    let own = snapshot.items.iter().filter(|item| has_lease_of(item, request.agent.as_str()));
    let doubted = own.filter(|item| !Case::new(&table, item).claim.is_certain(table.now));
    let ids: Vec<_> = doubted.map(|item| item.id.clone()).collect();
    session.refresh_items(snapshot, &ids, session.reading_for(&request.query)?).await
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
