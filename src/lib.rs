//! Keeps a GitHub Project true for the agents that work from it.

mod app;
mod cli;
mod config;
mod doctor;
mod domain;
mod github;
mod journal;
mod places;
mod report;
mod sandbox;
mod saved;
#[cfg(test)]
mod simulation;

pub use cli::main as run_command_line;
