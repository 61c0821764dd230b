//! An agent that dies must not keep its item.

use super::{Fault, Rule, unlocking};
use crate::domain::case::Case;
use crate::domain::claim::{Claim, End};
use crate::domain::error::Result;
use crate::domain::policy::Safety;
use crate::domain::text::age;

pub const RULE: Rule = Rule {
    name: "stale-claim",
    finds: "A lease has expired, or a lock with no lease has been quiet for too long.",
    fixes: "Safe: makes the state's `release` move. A person's item is left alone.",
    check,
};

fn check(case: &Case<'_>) -> Result<Option<Fault>> {
    let table = case.table;
    Ok(match &case.claim {
        Claim::Ended { lease, why: End::Expired { state, at } } => {
            let message =
                format!("the lease of {} expired {} ago", lease.agent, age(table.since(*at)));
            let fault = match table.released(*state) {
                Some(to) => Fault::moving(case, &message, Safety::Safe, to),
                None => Fault::fix(message, Safety::Safe, table.unlock(&case.item, false)),
            };
            Some(Fault { from_lease: true, ..fault.dropping_lease(case) })
        }
        Claim::Lock { owner, stale_at: Some(at) }
            if *at <= table.now && case.is_open_issue() && case.person().is_none() =>
        {
            let by = owner.as_ref().map(|owner| format!(" by {owner}")).unwrap_or_default();
            let quiet = age(table.since(*at) + table.policy.heal.quiet);
            Some(unlocking(case, &format!("locked{by}, and untouched for {quiet}")))
        }
        _ => None,
    })
}
