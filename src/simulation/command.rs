//! One run of `board`, as a call of the real use case, and what its caller is told.

use std::fmt;

use jiff::{Timestamp, ToSpan};

use crate::app::session::Session;
use crate::app::shift::Moved;
use crate::app::{block, done, handoff, heal, move_item, pickup, release, renew};
use crate::domain::block::Block;
use crate::domain::error::{ErrorKind, Result};
use crate::domain::funnel::Query;
use crate::domain::handoff::Handoff;
use crate::domain::lease::LeaseSummary;
use crate::domain::moves::Caller;
use crate::domain::pickup::Request;
use crate::domain::policy::Safety;
use crate::domain::snapshot::ItemName;

#[derive(Debug, Clone, PartialEq)]
pub struct Command {
    pub agent: &'static str,
    pub verb: Verb,
    /// Zero for a command on the whole board.
    pub item: u64,
    pub lease: Option<String>,
    /// Tells this command's comment from any other. A rerun keeps it.
    pub note: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Pickup,
    PickupAnother,
    Renew,
    /// As `board run` renews, for two minutes.
    RenewRunning,
    Move(&'static str),
    Release,
    ForceRelease,
    Block,
    Unblock,
    Handoff,
    Done,
    Heal(Safety),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Told(Told),
    /// A pickup that found no work, or a heal.
    Finished,
    Error(ErrorKind, &'static str),
    Crashed,
}

/// An acknowledged result about one item.
#[derive(Debug, Clone, PartialEq)]
pub struct Told {
    pub item: u64,
    pub state: Option<String>,
    /// The lease's id and expiry, if the caller holds the item.
    pub lease: Option<(String, Timestamp)>,
    /// A pickup that is not a resume.
    pub claimed: bool,
}

impl Command {
    pub fn new(agent: &'static str, verb: Verb, item: u64) -> Self {
        Self { agent, verb, item, lease: None, note: 0 }
    }

    /// A command on the item of an earlier result, with its lease id.
    pub fn under(agent: &'static str, verb: Verb, told: &Told) -> Self {
        Self { lease: told.lease.clone().map(|(id, _)| id), ..Self::new(agent, verb, told.item) }
    }

    pub async fn execute(&self, session: &Session) -> Outcome {
        self.call(session).await.unwrap_or_else(|error| Outcome::Error(error.kind, error.code))
    }

    async fn call(&self, session: &Session) -> Result<Outcome> {
        let caller = Caller { agent: Some(self.agent.parse()?), lease: self.lease.clone() };
        // An item is found through its issue when the repository is named, else through the list.
        let repo = self.note.is_multiple_of(2).then(|| "acme/app".to_owned());
        let name = ItemName { repo, number: self.item };
        let note = format!("note-{}", self.note);
        let moved = match self.verb {
            Verb::Pickup | Verb::PickupAnother => return self.pickup(session).await,
            Verb::Heal(safety) => {
                let run =
                    heal::heal(session, heal::Options { safety, ..Default::default() }).await?;
                return run.error.map_or(Ok(Outcome::Finished), Err);
            }
            Verb::Renew => renew::renew(session, &name, &caller, None).await,
            Verb::RenewRunning => {
                let until = session.tracker.board(session.reading()).await?.taken_at + 2.minutes();
                renew::renew(session, &name, &caller, Some(until)).await
            }
            Verb::Move(to) => move_item::move_item(session, &name, to, &caller, Some(&note)).await,
            Verb::Release => release::release(session, &name, &caller, false).await,
            Verb::ForceRelease => release::release(session, &name, &caller, true).await,
            Verb::Block => {
                let block = Block {
                    reason: format!("the staging API answers 500, see {note}"),
                    unblocker: "backend-oncall".to_owned(),
                    next: "restart the build service".to_owned(),
                    ..Block::default()
                };
                let request = block::Request { block, on: None, retry: None };
                block::block(session, &name, &caller, &request).await
            }
            Verb::Unblock => block::unblock(session, &name, &caller).await,
            Verb::Handoff => {
                let notes = Handoff {
                    objective: note,
                    state_files: vec!["src/login.rs".to_owned()],
                    known_truths: vec!["the token expires after an hour".to_owned()],
                    next_actions: vec!["refresh the token".to_owned()],
                    success_criteria: vec!["the login test passes".to_owned()],
                    ..Handoff::default()
                };
                handoff::handoff(session, &name, &caller, &notes).await
            }
            Verb::Done => done::done(session, &name, None).await,
        };
        let Moved { state, lease, .. } = moved?;
        Ok(Outcome::Told(Told { item: self.item, state, lease: lease.map(held), claimed: false }))
    }

    async fn pickup(&self, session: &Session) -> Result<Outcome> {
        let mut request = Request::new(self.agent.parse()?, Query::default());
        request.lease.clone_from(&self.lease);
        request.another = self.verb == Verb::PickupAnother;
        let picked = pickup::pickup(session, &request).await?;
        Ok(picked.item.and_then(|item| item.number).map_or(Outcome::Finished, |item| {
            let (state, lease) = (picked.state, picked.lease.map(held));
            Outcome::Told(Told { item, state, lease, claimed: !picked.resumed })
        }))
    }
}

fn held(ticket: LeaseSummary) -> (String, Timestamp) {
    (ticket.id, ticket.expires_at)
}

impl Outcome {
    pub fn told(&self) -> Option<&Told> {
        match self {
            Self::Told(told) => Some(told),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<&'static str> {
        match self {
            Self::Error(_, code) => Some(code),
            _ => None,
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.agent, self.verb)?;
        if self.item > 0 {
            write!(f, " #{}", self.item)?;
        }
        self.lease.iter().try_for_each(|id| write!(f, " with lease {id}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Told(Told { item, state, lease, claimed }) => {
                let how = if *claimed { "claimed into" } else { "is in" };
                write!(f, "#{item} {how} {}", state.as_deref().unwrap_or("no state"))?;
                lease.iter().try_for_each(|(id, _)| write!(f, " under lease {id}"))
            }
            Self::Finished => write!(f, "finished"),
            Self::Error(kind, code) => write!(f, "{kind:?} ({code})"),
            Self::Crashed => write!(f, "killed"),
        }
    }
}

impl Verb {
    /// Whether success says that the command has put the card in a state.
    pub fn moves(self) -> bool {
        !matches!(self, Self::Renew | Self::RenewRunning | Self::Handoff | Self::Heal(_))
    }
}
