//! Bounds the time that one call's filters take over the whole board. The budget of an expression
//! is for one item, and a board has thousands.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::mirror::lock;
use crate::domain::error::{Error, Result};
use crate::domain::funnel::Meter;

const LONGEST: Duration = Duration::from_secs(2);

/// Counts only the time inside the funnel, not a pickup's waits for GitHub between its rounds.
#[derive(Debug, Default)]
pub struct Stopwatch(Mutex<Duration>);

impl Meter for Stopwatch {
    fn measure(&self, judge_one_item: &mut dyn FnMut()) -> Result<()> {
        let began = Instant::now();
        judge_one_item();
        let mut spent = lock(&self.0);
        *spent += began.elapsed();
        if *spent > LONGEST {
            return Err(Error::invalid(
                "slow_filter",
                format!("the filters ran for more than {} seconds", LONGEST.as_secs()),
                "make them simpler, or use the command line, which has no such limit",
            ));
        }
        Ok(())
    }
}
