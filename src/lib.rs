//! Keeps a GitHub Project true for the agents that work from it.
//!
//! [`Board`] reconciles a project with its issues, explains what a pickup would find, and hands an
//! agent one item exclusively. The `board` command does all of that and more.
//!
//! Results implement `serde::Serialize`, with the keys of `board --json`. Their other traits from
//! other crates serve the service and storage, and are not promised.

#![warn(missing_docs)]

#[cfg(not(unix))]
compile_error!("trueboard runs on Linux and macOS; on Windows, build it in WSL");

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

pub use app::batch::{HealReport, ItemReport};
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use domain::audit::{Audit, Column};
pub use domain::caveats::Caveats;
pub use domain::change::Change;
pub use domain::error::{Error, ErrorKind, Result};
pub use domain::funnel::{Explanation, Query, Relaxation, StageCount};
pub use domain::handoff::Handoff;
pub use domain::heal::Finding;
pub use domain::lease::LeaseSummary;
pub use domain::moves::Move;
pub use domain::pickup::Pickup;
pub use domain::policy::{Gate, Safety};
pub use domain::snapshot::ItemSummary;
pub use jiff::Timestamp;
pub use library::Board;
