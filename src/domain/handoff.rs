//! What the next run needs to know, kept on the issue so that it travels with the item.

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::marker::Marker;
use super::text::markdown;

/// Notes from one run to the next.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Handoff {
    /// Who wrote it.
    pub agent: String,
    /// What the work is for.
    pub objective: String,
    /// Where the work in progress lives.
    pub state_files: Vec<String>,
    /// What has been established and need not be found out again.
    pub known_truths: Vec<String>,
    /// What to do next, in order.
    pub next_actions: Vec<String>,
    /// How to tell that it is finished.
    pub success_criteria: Vec<String>,
}

const HEADINGS: [&str; 5] =
    ["Objective", "State files", "Known truths", "Next actions", "Success criteria"];

/// The word that identifies each heading, however the rest of it is put.
const KEYWORDS: [&[&str]; 5] = [
    &["objective", "objectives", "goal", "goals"],
    &["files", "file", "state"],
    &["truths", "truth", "facts", "known"],
    &["next"],
    &["criteria", "success"],
];

impl Handoff {
    /// Each heading with its entries.
    pub(crate) fn sections(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let objective = std::slice::from_ref(&self.objective);
        let lists =
            [&self.state_files, &self.known_truths, &self.next_actions, &self.success_criteria];
        let entries = [objective].into_iter().chain(lists.map(Vec::as_slice));
        HEADINGS.into_iter().zip(entries).filter(|(_, entries)| !entries.is_empty())
    }

    /// Reads a HANDOFF.md. Text that belongs to none of the five headings is an error, not a loss.
    pub(crate) fn parse(name: &str, text: &str) -> Result<Self> {
        let mut sections: [Vec<String>; 5] = Default::default();
        let (mut current, mut fenced) = (None, false);
        for (number, line) in text.lines().enumerate() {
            let trimmed = line.trim();
            let fence = trimmed.starts_with("```");
            fenced ^= fence;
            if fence || trimmed.chars().all(|c| "-=*_".contains(c)) {
                continue;
            }
            let heading = if fenced { None } else { heading(line) };
            if let Some((section, rest)) = heading {
                current = Some(section);
                sections[section].extend(Some(rest.to_owned()).filter(|rest| !rest.is_empty()));
            } else if let Some(section) = current {
                let entries = &mut sections[section];
                match (bullet(trimmed), entries.last_mut()) {
                    (None, Some(last)) if line.starts_with([' ', '\t']) && !fenced => {
                        *last = format!("{last} {trimmed}");
                    }
                    (entry, _) => entries.push(entry.unwrap_or(trimmed).to_owned()),
                }
            } else if !trimmed.starts_with('#') && !trimmed.to_lowercase().contains("handoff") {
                return Err(Error::invalid(
                    "bad_handoff",
                    format!(
                        "{name}:{}: this text stands under none of a handoff's headings",
                        number + 1
                    ),
                    format!("put it under one of: {}", HEADINGS.join(", ")),
                ));
            }
        }
        let [objective, state_files, known_truths, next_actions, success_criteria] = sections;
        let (agent, objective) = (String::new(), objective.join(" "));
        Ok(Self { agent, objective, state_files, known_truths, next_actions, success_criteria })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let lacking = if self.objective.trim().is_empty() {
            "an objective"
        } else if self.next_actions.iter().all(|action| action.trim().is_empty()) {
            "a next action"
        } else {
            return Ok(());
        };
        Err(Error::invalid(
            "bad_handoff",
            format!("a handoff needs {lacking}"),
            format!(
                "pass --objective and --next, or --file with the headings {}",
                HEADINGS.join(", ")
            ),
        ))
    }
}

/// `## Next actions`, `**Next steps:**` or `Objective: ship it`, with what follows the colon.
fn heading(line: &str) -> Option<(usize, &str)> {
    let (title, rest) = line.split_once(':').unwrap_or((line, ""));
    let words: Vec<String> = title
        .split(|c: char| !c.is_alphabetic())
        .filter(|it| !it.is_empty())
        .map(str::to_lowercase)
        .collect();
    let by_keyword =
        || KEYWORDS.iter().rposition(|keys| words.iter().any(|word| keys.contains(&word.as_str())));
    let by_name = || HEADINGS.iter().position(|name| name.to_lowercase() == words.join(" "));
    let section = if line.starts_with('#') || line.starts_with("**") {
        by_keyword().filter(|_| words.len() <= 3 && !words.iter().any(|word| word == "handoff"))
    } else {
        by_name().filter(|_| bullet(line.trim()).is_none())
    };
    Some((section?, rest.trim_start_matches('*').trim()))
}

/// The text of a list entry: `- a`, `* [ ] a`, `2. a`.
fn bullet(line: &str) -> Option<&str> {
    let (mark, text) = line.split_once([' ', '\t'])?;
    let numbered =
        mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    (numbered || ["-", "*", "+", "•"].contains(&mark))
        .then(|| text.trim().trim_start_matches("[ ] "))
}

impl Marker for Handoff {
    const KIND: &'static str = "handoff";

    fn prose(&self) -> String {
        let section = |(heading, entries): (&str, &[String])| {
            let list: String =
                entries.iter().map(|entry| format!("\n- {}", markdown(entry))).collect();
            format!("\n\n**{heading}**{list}")
        };
        format!(
            "**Handoff** from {}{}",
            markdown(&self.agent),
            self.sections().map(section).collect::<String>()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_file_however_its_headings_are_typed() {
        let clean = "# Handoff\n\n## Objective\nShip it\n\n## State files\n- a.rs\n\n## Next actions\n- Test\n  it well\n- Push\n";
        let typed = "HANDOFF\r\n=======\r\nObjective: Ship it\r\n**FILES:**\r\n* a.rs\r\n### 3. Next steps\r\n1. [ ] Test it well\r\n2) Push";
        let handoff = Handoff::parse("HANDOFF.md", clean).unwrap();
        assert_eq!(handoff.objective, "Ship it");
        assert_eq!(handoff.state_files, ["a.rs"]);
        assert_eq!(handoff.next_actions, ["Test it well", "Push"]);
        assert_eq!(Handoff::parse("HANDOFF.md", typed).unwrap(), handoff);
    }

    #[test]
    fn text_under_no_heading_is_refused_and_not_dropped() {
        let error = Handoff::parse("HANDOFF.md", "# Notes\nThe cache is broken.\n").unwrap_err();
        assert!(error.message.starts_with("HANDOFF.md:2:"), "{error}");
    }
}
