//! The default policy with one fact changed, for each kind of problem.

use super::{Check, Problem, check};
use crate::config;

const DEFAULT: &str = include_str!("../../../transitions.toml");
const STOCK: &str = include_str!("../../../examples/policies/stock.toml");
const LABELS: &str = include_str!("../../../examples/policies/labels.toml");

fn checked(text: &str) -> Check {
    check(&config::parse("transitions.toml", text).unwrap()).unwrap()
}

fn codes(check: &Check) -> Vec<&str> {
    check.problems.iter().map(|problem| problem.code).collect()
}

#[track_caller]
fn only(text: &str, code: &str) -> Problem {
    let mut check = checked(text);
    assert_eq!(codes(&check), [code], "{:#?}", check.problems);
    check.problems.remove(0)
}

#[track_caller]
fn sound(text: &str) -> Check {
    let check = checked(text);
    assert_eq!(check.problems, []);
    check
}

#[track_caller]
fn changed(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from}");
    text.replacen(from, to, 1)
}

/// Without the moves out of `from` that are made by one of `actors`.
#[track_caller]
fn without(text: &str, from: &str, actors: &[&str]) -> String {
    let goes = |block: &&str| {
        block.contains(&format!("from = \"{from}\""))
            && actors.iter().any(|by| block.contains(&format!("by = \"{by}\"")))
    };
    assert_eq!(text.split("\n\n").filter(goes).count(), actors.len());
    text.split("\n\n").filter(|block| !goes(block)).collect::<Vec<_>>().join("\n\n")
}

fn filtered(text: &str, filters: &[&str]) -> String {
    filters
        .iter()
        .fold(text.to_owned(), |text, keep| format!("{text}\n[[pickup.filter]]\nkeep = '{keep}'\n"))
}

fn line_of(text: &str, problem: &Problem) -> String {
    text.lines().nth(problem.line.unwrap() - 1).unwrap().to_owned()
}

#[test]
fn the_shipped_policies_are_sound_and_wholly_proved() {
    for text in [DEFAULT, STOCK, LABELS] {
        assert_eq!(sound(text).unproved, []);
    }
}

#[test]
fn a_spec_that_cannot_be_submitted_is_a_dead_end() {
    let text = without(DEFAULT, "specifying", &["agent"]);
    let check = checked(&text);
    assert_eq!(codes(&check), ["dead_end", "unreachable"]);
    assert_eq!(line_of(&text, &check.problems[0]), "[state.specifying]");
    assert_eq!(
        check.problems[0].example.as_deref(),
        Some("needs-spec → specifying (pickup) → needs-spec (release) → …")
    );
    assert_eq!(check.problems[1].message, "no move leads to awaiting-approval");
}

#[test]
fn a_held_state_with_no_move_traps_its_holder_and_never_expires() {
    let check = checked(&without(DEFAULT, "specifying", &["agent", "release"]));
    assert_eq!(codes(&check), ["dead_end", "no_exit", "unreachable", "never_expires"]);
    assert!(check.problems[0].message.starts_with("specifying has no way to a finished state"));
}

#[test]
fn a_held_state_with_no_release_never_expires() {
    let problem = only(&without(DEFAULT, "implementing", &["release"]), "never_expires");
    assert!(problem.message.starts_with("implementing never expires"));
}

#[test]
fn no_lease_expires_once_its_rule_is_off_or_only_advice() {
    for level in ["off", "advice"] {
        let text = format!("{STOCK}\n[heal.rules]\nstale-claim = \"{level}\"\n");
        assert!(line_of(&text, &only(&text, "never_expires")).starts_with("stale-claim"));
    }
}

#[test]
fn a_spec_that_nobody_can_approve_is_a_dead_end() {
    let problem = only(&without(DEFAULT, "awaiting-approval", &["approver"]), "dead_end");
    assert_eq!(
        problem.example.as_deref(),
        Some("needs-spec → specifying (pickup) → awaiting-approval (agent), and there it stays")
    );
}

#[test]
fn a_spec_that_can_only_be_sent_back_is_a_dead_end() {
    let text = changed(DEFAULT, r#"to = ["ready", "needs-spec"]"#, r#"to = "needs-spec""#);
    assert!(
        only(&text, "dead_end").message.contains("needs-spec, specifying and awaiting-approval")
    );
}

#[test]
fn a_person_approves_where_the_team_lists_no_approver() {
    sound(&changed(LABELS, r#"approvers = ["lead"]"#, "approvers = []"));
}

#[test]
fn a_queue_with_no_pickup_is_a_dead_end() {
    assert!(codes(&checked(&without(STOCK, "todo", &["pickup"]))).contains(&"dead_end"));
}

#[test]
fn a_state_that_no_move_leads_to_is_unreachable() {
    let text = format!(
        "{LABELS}\n[state.qa]\nlabels = [\"qa\"]\n[[transition]]\nfrom = \"qa\"\nto = \"ready\"\nby = \"agent\"\n"
    );
    assert_eq!(line_of(&text, &only(&text, "unreachable")), "[state.qa]");
}

#[test]
fn states_that_share_a_card_overlap() {
    let text = changed(
        DEFAULT,
        r#"["Spec Approved", "Implementing"]"#,
        r#"["Spec Approved", "Implementing", "Spec Submitted"]"#,
    );
    let problem = only(&text, "overlap");
    assert_eq!(line_of(&text, &problem), "[state.ready]");
    assert_eq!(
        problem.example.as_deref(),
        Some("an open issue with Status = Todo, Execution Stage = Spec Submitted")
    );
}

#[test]
fn a_finished_state_that_hides_a_queue_overlaps_it() {
    let text = changed(STOCK, r#"{ Status = "Done" }"#, r#"{ Status = ["Done", "Todo"] }"#);
    assert!(codes(&checked(&text)).contains(&"overlap"));
}

#[test]
fn with_no_reopen_a_merged_stage_has_nowhere_to_go() {
    let check = checked(&without(DEFAULT, "done", &["reopen"]));
    assert_eq!(codes(&check), ["unhealed", "unhealed"]);
    let examples: Vec<_> = check.problems.iter().filter_map(|it| it.example.as_deref()).collect();
    assert!(examples.contains(&"an open issue with Execution Stage = Merged"), "{examples:?}");
}

#[test]
fn a_rule_that_is_off_leaves_its_cards_unhealed_and_one_that_advises_does_not() {
    let with = |level: &str| format!("{STOCK}\n[heal.rules]\nclosed-not-finished = \"{level}\"\n");
    let problem = only(&with("off"), "unhealed");
    assert_eq!(problem.example.as_deref(), Some("a closed issue with no field set and no label"));
    sound(&with("advice"));
}

fn repair(name: &str, when: &str, to: &str) -> String {
    format!("\n[[heal.repair]]\nname = \"{name}\"\nwhen = '{when}'\nto = \"{to}\"\n")
}

#[test]
fn repairs_that_undo_each_other_cycle() {
    let up = repair("urgent", r#".state == "triage" and (.labels | index("P0"))"#, "ready");
    let down = repair("vague", r#".state == "ready" and (.labels | index("vague"))"#, "triage");
    sound(&format!("{LABELS}{up}"));
    let problem = only(&format!("{LABELS}{up}{down}"), "repairs_cycle");
    assert!(problem.message.contains("\"urgent\"") && problem.message.contains("\"vague\""));
    assert_eq!(
        problem.example.as_deref(),
        Some(r#"an open issue with the label "P0", the label "vague""#)
    );
}

#[test]
fn a_repair_that_undoes_a_move_fights_it() {
    let text = changed(
        DEFAULT,
        r#"all(.prs[]; .state == "CLOSED")"#,
        r#"all(.prs[]; .state != "MERGED") or any(.prs[]; .state == "OPEN")"#,
    );
    let problem = only(&text, "repairs_fight");
    assert!(problem.message.ends_with("always undoes the move from implementing to in-review"));
}

#[test]
fn a_guard_that_is_never_true_makes_its_move_impossible() {
    let text = changed(DEFAULT, r#".state == "OPEN""#, r#".state == "open""#);
    assert!(only(&text, "impossible_move").message.contains("from implementing to in-review"));
}

#[test]
fn the_incidents_filter_is_caught_in_any_spelling() {
    for keep in [
        r#".execution_stage != "Spec Drafted""#,
        r#"select(.status=="Todo" and .execution_stage!="Spec Drafted")"#,
        r#"."execution Stage" | IN("Spec Drafted") | not"#,
        r#".["execution Stage"] // "" | test("draft"; "i") | not"#,
        r#".state != "needs-spec""#,
        r#"def stage: .execution_stage; stage != "Spec Drafted""#,
        r#"[.[]] | index("Spec Drafted") | not"#,
    ] {
        let text = filtered(DEFAULT, &[keep]);
        let problem = only(&text, "never_picked");
        assert!(problem.message.starts_with("work in needs-spec is never picked up: "), "{keep}");
        assert_eq!(problem.line, Some(text.lines().count() - 1));
        assert_eq!(
            problem.example.as_deref(),
            Some("an open issue with Status = Todo, Execution Stage = Spec Drafted")
        );
    }
}

#[test]
fn a_filter_that_empties_one_lane_names_it() {
    let keep = r#".platform != "iOS" or .execution_stage != "Spec Drafted""#;
    let problem = only(&filtered(DEFAULT, &[keep]), "lane_never_picked");
    assert!(problem.message.starts_with("work in needs-spec is never picked up in the lane iOS"));
    let keep = r#".labels | index("platform: web") | not"#;
    let problem = only(&filtered(LABELS, &[keep]), "lane_never_picked");
    assert!(problem.message.contains("in the lane platform: web"));
}

#[test]
fn filters_that_are_each_sensible_can_contradict() {
    let (urgent, calm) = (r#".priority == "P0""#, r#".priority | IN("P1", "P2")"#);
    sound(&filtered(DEFAULT, &[urgent]));
    let problem = only(&filtered(DEFAULT, &[urgent, calm]), "never_picked");
    assert!(problem.message.ends_with(&format!("`{urgent}` and `{calm}` together remove it")));
}

#[test]
fn a_filter_that_wants_a_persons_item_contradicts_the_built_in_stages() {
    let text = filtered(STOCK, &[r#".assignees | index("robot")"#]);
    assert!(only(&text, "never_picked").message.contains("the built-in stages"));
    sound(&changed(&text, "agent_logins = []", r#"agent_logins = ["robot"]"#));
}

#[test]
fn a_filter_that_wants_a_locked_card_is_blamed_alone() {
    let problem = only(&filtered(DEFAULT, &[r#".execution_lock == "Locked""#]), "never_picked");
    let blame = r#": `.execution_lock == "Locked"` and the built-in stages together remove it"#;
    assert!(problem.message.ends_with(blame), "{}", problem.message);
}

#[test]
fn a_pickups_own_guard_can_starve_its_state() {
    let guard = "by = \"pickup\"\nrequire = { test = '.status == \"todo\"', hint = \"never\" }";
    let problem = only(&changed(STOCK, "by = \"pickup\"", guard), "never_picked");
    assert!(problem.message.contains("`require`"));
}

#[test]
fn forty_filters_on_labels_are_searched_apart() {
    let keeps: Vec<String> = (0..40).map(|n| format!(r#".labels | index("l{n}")"#)).collect();
    let keeps: Vec<&str> = keeps.iter().map(String::as_str).collect();
    assert!(sound(&filtered(STOCK, &keeps)).combinations < 1_000);
}

#[test]
fn free_text_is_listed_and_not_judged() {
    let keeps = [
        r#".title | test("^agent:")"#,
        r#"any(.labels[]?; startswith("area/"))"#,
        ".story_points >= 3",
        "now - (.issue.updated_at | fromdate) < 86400",
        r#"tojson | test("urgent")"#,
    ];
    let check = sound(&filtered(STOCK, &keeps));
    let listed: Vec<&str> = check.unproved.iter().map(|it| it.expression.as_str()).collect();
    assert_eq!(listed, keeps);
    assert_eq!(check.unproved[0].reason, ".title is free text");
}

#[test]
fn a_clause_beside_free_text_is_still_proved() {
    let keep = r#"(.title | test("x")) and .status != "Todo""#;
    let check = checked(&filtered(STOCK, &[keep]));
    assert_eq!((codes(&check), check.unproved.len()), (vec!["never_picked"], 1));
}

#[test]
fn an_expression_that_fails_on_an_unset_value_is_a_problem_unless_it_is_guarded() {
    let bug = r#"any(.labels[]; . == "bug")"#;
    let problem = only(&filtered(STOCK, &[bug]), "failing_expression");
    assert_eq!(problem.example.as_deref(), Some("an open issue with no field set and no label"));
    sound(&filtered(STOCK, &[&format!(".labels != null and {bug}")]));
}

#[test]
fn a_policy_past_the_limit_is_refused_before_any_search() {
    let labels: Vec<String> = (0..24).map(|n| format!(r#"index("l{n}")"#)).collect();
    let when = format!(".labels | {}", labels.join(" and "));
    let text = format!("{LABELS}{}", repair("all", &when, "ready"));
    let error = check(&config::parse("transitions.toml", &text).unwrap()).unwrap_err();
    assert_eq!(error.code, "too_large");
    assert!(error.message.contains("500000"));
}
