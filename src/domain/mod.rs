//! The model and every decision. Pure: no I/O and no clock.

pub mod error;
pub mod text;
