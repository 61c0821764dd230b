//! The model and every decision. Pure: no I/O and no clock.

pub mod block;
pub mod change;
pub mod comment;
pub mod error;
pub mod expr;
pub mod marker;
pub mod policy;
pub mod snapshot;
pub mod text;
