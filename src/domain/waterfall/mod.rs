//! The waterfall: what an agent does next, tier by tier.

mod attempt;

pub use attempt::{Attempt, MOST_ATTEMPTS, Trouble, attempts};
