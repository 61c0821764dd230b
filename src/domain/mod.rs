//! The model and every decision. Pure: no I/O and no clock.

pub mod audit;
pub mod block;
pub mod case;
pub mod caveats;
pub mod change;
pub mod check;
pub mod claim;
pub mod comment;
pub mod compare;
pub mod error;
pub mod expr;
pub mod funnel;
pub mod graph;
pub mod handoff;
pub mod heal;
pub mod instructions;
pub mod journal;
pub mod lanes;
pub mod lease;
pub mod limits;
pub mod marker;
pub mod moves;
pub mod pickup;
pub mod policy;
pub mod presence;
pub mod progress;
#[cfg(test)]
mod properties;
pub mod resume;
pub mod rules;
pub mod snapshot;
pub mod stored;
pub mod table;
pub mod text;
pub mod waterfall;
pub mod why;
