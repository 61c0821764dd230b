//! Checks of an OpenClaw installation: [`locate`] finds it, [`examine`] reads and judges it,
//! [`examine_board`] adds the board's two, and [`render`] prints the result.
//! Nothing here writes a file or reads the clock.

mod board;
mod check;
mod checks;
mod installation;
mod prose;
mod read;
mod redact;
mod render;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

pub use board::examine_board;
pub use check::{Check, Outcome};
pub use installation::{Environment, Installation, locate};
pub use render::render;

use read::{Config, Facts};
use redact::Redactor;

/// The six OpenClaw checks, in the order of their names.
pub fn examine(installation: &Installation, now: Timestamp) -> Vec<Check> {
    let config = match Config::read(installation) {
        Ok(config) => config,
        Err(gap) => return checks::ALL.map(|(name, _)| Check::skipped(name, &gap.0)).into(),
    };
    let redactor = Redactor::new(config.secrets());
    let facts = Facts::read(installation, config, now);
    checks::ALL.map(|(name, run)| run(&facts).conclude(name, &redactor)).into()
}
