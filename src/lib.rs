//! Keeps a GitHub Project true for the agents that work from it.
//!
//! [`Board`] reconciles a project with its issues, explains what a pickup would find, and hands an
//! agent one item exclusively. The `board` command does all of that and more.

#![warn(missing_docs)]

mod app;
mod cli;
mod config;
mod connect;
mod doctor;
mod domain;
#[cfg(test)]
mod formats;
mod github;
mod journal;
mod library;
mod mcp;
mod notify;
mod page;
mod places;
mod report;
mod sandbox;
mod saved;
mod serve;
mod service;
#[cfg(test)]
mod simulation;

pub use app::batch::{Outcome, Run};
pub use cli::main as run_command_line;
pub use domain::audit::{Audit, Column};
pub use domain::caveats::Caveats;
pub use domain::change::Change;
pub use domain::error::{Error, ErrorKind, Result};
pub use domain::funnel::{Explanation, Query, Relaxation, StageCount};
pub use domain::handoff::Handoff;
pub use domain::heal::Finding;
pub use domain::lease::Ticket;
pub use domain::moves::Move;
pub use domain::pickup::Pickup;
pub use domain::policy::{Gate, Safety};
pub use domain::snapshot::Summary;
pub use library::Board;
