//! The filter chain. Every stage gives every item a verdict, and `pickup`, `explain` and `why`
//! are three views of those verdicts, so they cannot disagree.

mod cause;
mod explanation;
mod lane;
mod meter;
mod query;
mod rank;
mod spelling;
mod stage;

use serde::Serialize;

pub use explanation::{Explanation, Relaxation, StageCount};
pub use meter::{Meter, Metered};
pub use query::Query;
pub use stage::Stage;

use super::case::Case;
use super::error::Result;
use super::heal::heal;
use super::policy::{Safety, Transition};
use super::snapshot::{Item, Snapshot};
use super::table::Table;
use stage::{Load, Test};

/// A set of stages, by position.
type Stages = u128;

/// One stage's answer for one item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// The stage's name.
    pub stage: String,
    /// Whether the item gets through.
    pub passed: bool,
    /// What the stage saw.
    pub reason: String,
}

#[derive(Debug)]
pub struct Funnel<'a> {
    table: &'a Table<'a>,
    snapshot: &'a Snapshot,
    as_is: bool,
    /// Skipped stages too, since a clause guards the later ones of its expression.
    stages: Vec<Stage>,
    load: Load,
    /// In the snapshot's order.
    judged: Vec<Judged<'a>>,
    /// Positions in `judged`, best first.
    ranked: Vec<usize>,
}

#[derive(Debug)]
struct Judged<'a> {
    case: Case<'a>,
    stopped_by: Stages,
}

impl<'a> Funnel<'a> {
    pub fn run(table: &'a Table<'a>, snapshot: &'a Snapshot, query: &Query) -> Result<Self> {
        let stages = query.stages(table)?;
        let cases = snapshot.items.iter().map(|item| view(table, item, query.as_is));
        let cases = cases.collect::<Result<Vec<_>>>()?;
        let load = Load::of(&cases);
        let judge = |case: Case<'a>| {
            let verdicts = || stopped_by(&stages, &case, &load);
            Ok(Judged { stopped_by: meter::measured(query.metered.as_ref(), verdicts)?, case })
        };
        let judged = cases.into_iter().map(judge).collect::<Result<Vec<_>>>()?;
        let passing = (0..judged.len()).filter(|at| judged[*at].stopped_by == 0);
        let mut ranked: Vec<usize> = passing.collect();
        ranked.sort_by_cached_key(|at| rank::Rank::of(table, &snapshot.items[*at]));
        Ok(Self { table, snapshot, as_is: query.as_is, stages, load, judged, ranked })
    }

    /// The items that pass every stage, as they were read, best first.
    pub fn candidates(&self) -> impl ExactSizeIterator<Item = &'a Item> {
        self.ranked.iter().map(|at| &self.snapshot.items[*at])
    }

    /// How many of the first candidates tie on the first ranking key.
    pub fn equally_urgent(&self) -> usize {
        let mut ranks = self.candidates().map(|item| rank::Rank::of(self.table, item));
        let Some(best) = ranks.next() else { return 0 };
        1 + ranks.take_while(|rank| rank.ties(&best)).count()
    }

    /// The stages in force, each with its position.
    pub fn stages(&self) -> impl Iterator<Item = (usize, &Stage)> {
        self.stages.iter().enumerate().filter(|(_, stage)| !stage.skipped)
    }

    /// The items that reach the stage at `position` and are removed by it.
    pub fn removed_by(&self, position: usize) -> impl Iterator<Item = &Case<'a>> {
        let first = move |it: &&Judged<'a>| it.stopped_by.trailing_zeros() as usize == position;
        self.judged.iter().filter(first).map(|it| &it.case)
    }

    /// The items that were asked about: all of them, unless the query names a lane.
    pub fn in_lane(&self) -> impl Iterator<Item = &Case<'a>> {
        let lane = self.set(|test| matches!(test, Test::Lane { .. }));
        self.judged.iter().filter(move |it| it.stopped_by & lane == 0).map(|it| &it.case)
    }

    /// The item as it is judged, and every stage's verdict on it.
    pub fn verdicts(&self, item: &'a Item) -> Result<(Case<'a>, Vec<Verdict>)> {
        let case = view(self.table, item, self.as_is)?;
        let stopped_by = stopped_by(&self.stages, &case, &self.load)?;
        let verdicts = self.stages().map(|(position, stage)| Verdict {
            stage: stage.name.clone(),
            passed: stopped_by & (1 << position) == 0,
            reason: stage.saw(&case, &self.load),
        });
        let verdicts = verdicts.collect();
        Ok((case, verdicts))
    }

    fn set(&self, wanted: impl Fn(&Test) -> bool) -> Stages {
        self.stages().filter(|(_, stage)| wanted(&stage.test)).map(|(at, _)| 1 << at).sum()
    }
}

/// The pickup that would take a newer read of an item, if it still passes every stage. Room in
/// its lane is not judged here: only a look at the other claims can tell.
pub fn admits<'a>(
    table: &'a Table<'a>,
    query: &Query,
    item: &'a Item,
) -> Result<Option<&'a Transition>> {
    let case = view(table, item, false)?;
    if stopped_by(&query.stages(table)?, &case, &Load::default())? != 0 {
        return Ok(None);
    }
    stage::pickup(&case)
}

fn view<'a>(table: &'a Table<'a>, item: &'a Item, as_is: bool) -> Result<Case<'a>> {
    Ok(if as_is { Case::new(table, item) } else { heal(table, item, Safety::Safe)?.case })
}

fn stopped_by(stages: &[Stage], case: &Case<'_>, load: &Load) -> Result<Stages> {
    let mut stopped: Stages = 0;
    let mut rejecting_expression = None;
    for (position, stage) in stages.iter().enumerate() {
        let expression = stage.expression();
        let passed = match stage.passes(case, load) {
            // As in jq, `a and b` never fails in `b` on an item that `a` rejects.
            Err(_) if expression.is_some() && expression == rejecting_expression => false,
            Err(_) if stage.skipped => false,
            verdict => verdict?,
        };
        if !passed {
            rejecting_expression = expression;
            stopped |= Stages::from(!stage.skipped) << position;
        }
    }
    Ok(stopped)
}
