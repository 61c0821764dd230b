//! Reads a HANDOFF.md. Text that belongs to none of the five headings is an error: dropping it
//! would lose it, and filing it elsewhere could turn "what failed" into orders.

use super::{HEADINGS, Handoff};
use crate::domain::error::{Error, Result};

/// What else each heading may be called.
const SYNONYMS: [&[&str]; 5] = [
    &["objectives", "goal", "goals"],
    &["state file", "files"],
    &["known truth", "truths", "known facts", "facts"],
    &["next action", "next steps", "next step", "next"],
    &["acceptance criteria", "criteria", "success"],
];

/// `## Next actions`, `**Next steps:**`, `- **Goal:** ship it` or `Objective: ship it`.
struct Heading<'a> {
    /// How many `#` it has.
    level: usize,
    /// Absent for a heading that is not one of the five.
    section: Option<usize>,
    /// What follows its colon.
    rest: &'a str,
}

impl Handoff {
    pub(crate) fn parse(name: &str, text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let mut lines = (1..).zip(text.split(['\n', '\r']));
        if text.starts_with("---\n") && text.contains("\n---\n") {
            lines.by_ref().skip(1).find(|(_, line)| *line == "---");
        }
        let mut sections: [Vec<String>; 5] = Default::default();
        // The section being read, and the level of its heading.
        let mut current: Option<(usize, usize)> = None;
        while let Some((number, line)) = lines.next() {
            let trimmed = line.trim();
            if trimmed.chars().all(|c| "-=*_".contains(c)) {
                continue;
            }
            let stray = || {
                let message =
                    format!("{name}:{number}: this stands under none of a handoff's headings");
                Error::invalid(
                    "bad_handoff",
                    message,
                    format!("put it under one of: {}", HEADINGS.join(", ")),
                )
            };
            // Under a `#` heading, only one that is no deeper starts a new section.
            let level = current.map_or(0, |(_, level)| level);
            let heading = heading(line).filter(|it| level == 0 || (1..=level).contains(&it.level));
            match (heading, current) {
                (Some(Heading { section: Some(section), level, rest }), _) => {
                    current = Some((section, level));
                    sections[section].extend(Some(rest.to_owned()).filter(|rest| !rest.is_empty()));
                }
                (Some(title), None) if title.level == 1 || is_title(line) => {}
                (None, None) if is_title(line) => {}
                (Some(_), _) | (None, None) => return Err(stray()),
                (None, Some((section, _))) if trimmed.starts_with("```") => {
                    let code = lines.by_ref().map(|(_, line)| line);
                    let code: Vec<&str> =
                        code.take_while(|line| !line.trim().starts_with("```")).collect();
                    sections[section].push(code.join("\n"));
                }
                (None, Some((section, _))) => match (bullet(trimmed), sections[section].last_mut())
                {
                    (None, Some(last)) if line.starts_with([' ', '\t']) => {
                        *last = format!("{last} {trimmed}")
                    }
                    (entry, _) => sections[section].push(entry.unwrap_or(trimmed).to_owned()),
                },
            }
        }
        let [objective, state_files, known_truths, next_actions, success_criteria] = sections;
        let (agent, objective) = (String::new(), objective.join(" "));
        Ok(Self { agent, objective, state_files, known_truths, next_actions, success_criteria })
    }
}

fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

fn is_title(line: &str) -> bool {
    ["handoff", "handoff md", "handoff notes"].contains(&words(line).as_str())
}

fn heading(line: &str) -> Option<Heading<'_>> {
    let line = bullet(line).filter(|entry| entry.starts_with("**")).unwrap_or(line);
    let level = line.len() - line.trim_start_matches('#').len();
    // `#12 is merged` is text.
    let level = if line[level..].starts_with(|c: char| c.is_ascii_digit()) { 0 } else { level };
    let (title, rest) = line.split_once(':').unwrap_or((line, ""));
    let (title, rest) = (words(title), rest.trim_start_matches('*').trim());
    let is = |name: &str| {
        title == name
            || (level > 0 && name.contains(' ') && title.starts_with(&format!("{name} for ")))
    };
    let named =
        |at: &usize| is(&HEADINGS[*at].to_lowercase()) || SYNONYMS[*at].iter().any(|name| is(name));
    let section = (0..HEADINGS.len()).find(named).filter(|_| bullet(line.trim()).is_none());
    let bold = line.starts_with("**")
        && line.trim_end().trim_end_matches(':').ends_with("**")
        && rest.is_empty();
    (section.is_some() || level > 0 || bold).then_some(Heading { level, section, rest })
}

/// The text of a list entry: `- a`, `* [ ] a`, `2. a`.
fn bullet(line: &str) -> Option<&str> {
    let (mark, text) = line.split_once([' ', '\t'])?;
    let numbered =
        mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    (numbered || ["-", "*", "+", "•"].contains(&mark))
        .then(|| text.trim().trim_start_matches("[ ] "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "# Handoff\n\n## Objective\nShip it\n\n## State files\n- a.rs\n\n## Next actions\n- Test\n  it well\n- Push\n";

    fn parse(text: &str) -> Result<Handoff> {
        Handoff::parse("HANDOFF.md", text)
    }

    #[test]
    fn reads_a_file_however_its_headings_are_typed() {
        let handoff = parse(CLEAN).unwrap();
        assert_eq!(
            (handoff.objective.as_str(), &handoff.state_files[..]),
            ("Ship it", &["a.rs".to_owned()][..])
        );
        assert_eq!(handoff.next_actions, ["Test it well", "Push"]);
        for typed in [
            "HANDOFF\r\n=======\r\nObjective: Ship it\r\n**FILES:**\r\n* a.rs\r\n### 3. Next steps\r\n1. [ ] Test it well\r\n2) Push",
            "---\ndate: today\n---\n- **Goal:** Ship it\n- **State files:** a.rs\n## Next steps for the next agent\n- Test it well\n- Push",
            &CLEAN.replace('\n', "\r"),
        ] {
            assert_eq!(parse(typed).unwrap(), handoff, "{typed}");
        }
    }

    #[test]
    fn subheadings_bold_text_and_code_stay_in_their_section() {
        let more =
            "### Files\n**Known issue:** flaky\n#12 is next\n```sh\nif x; then\n  y\nfi\n```\n";
        let actions = parse(&format!("{CLEAN}{more}")).unwrap().next_actions;
        assert_eq!(
            actions[2..],
            ["### Files", "**Known issue:** flaky", "#12 is next", "if x; then\n  y\nfi"]
        );
    }

    #[test]
    fn text_under_no_heading_of_ours_is_refused_with_its_line() {
        for (text, line) in [
            (format!("The handoff from last night: do not deploy\n{CLEAN}"), 1),
            (format!("{CLEAN}## Do not do\n- Deploy\n"), 13),
        ] {
            let error = parse(&text).unwrap_err();
            assert!(error.message.starts_with(&format!("HANDOFF.md:{line}:")), "{error}");
        }
    }
}
