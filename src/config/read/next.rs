//! Reads `[next]`.

use super::Reader;
use crate::config::tree::{Node, Text};
use crate::domain::policy::{NextRules, QualityCheck, Roles, Tier};

impl Reader<'_> {
    pub(super) fn next(&mut self, node: &Node, roles: &Roles) -> NextRules {
        let default = NextRules::default();
        let (listed, quality) = (node.get("tiers"), node.get("quality"));
        let mut tiers = default.tiers;
        if listed.is_given() && !listed.is_mistaken() {
            tiers = self.names(listed).iter().filter_map(|name| Tier::named(name)).collect();
            if !tiers.contains(&Tier::Pickup) {
                let hint = "add \"pickup\", at the place where it should be tried";
                self.mistake(&listed.span, "these tiers would never hand out an item", hint);
            }
            if !tiers.contains(&Tier::Quality) && !quality.list().is_empty() {
                let hint = "add \"quality\", or remove [[next.quality]]";
                self.mistake(&listed.span, "these tiers would never run the quality checks", hint);
            }
        }
        self.unique_names(quality);
        let instructions =
            |(tier, text): &(Text, Node)| Some((Tier::named(&tier.value)?, text.string()?));
        NextRules {
            tiers,
            refill_below: node.get("refill_below").count().unwrap_or(default.refill_below),
            rest: node.get("rest").duration().unwrap_or(default.rest),
            instructions: node
                .get("instructions")
                .entries()
                .iter()
                .filter_map(instructions)
                .collect(),
            quality: quality.list().iter().filter_map(|it| self.quality_check(it, roles)).collect(),
        }
    }

    fn quality_check(&mut self, node: &Node, roles: &Roles) -> Option<QualityCheck> {
        Some(QualityCheck {
            lane: node.get("lane").text().and_then(|lane| self.lane(lane, roles)),
            name: node.get("name").string()?,
            every: node.get("every").duration()?,
            instructions: node.get("instructions").string()?,
        })
    }
}
