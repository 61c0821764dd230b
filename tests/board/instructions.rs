//! One source of standing orders, and copies that cannot drift unnoticed.

use crate::harness::{Home, POLICY};

fn read(home: &Home) -> String {
    std::fs::read_to_string(home.path().join("AGENTS.md")).unwrap()
}

#[track_caller]
fn check(home: &Home, code: i32) -> serde_json::Value {
    home.json(code, &["instructions", "--check", "AGENTS.md"])["copy"].clone()
}

#[test]
fn a_copy_goes_stale_when_the_policy_changes_and_is_rewritten_in_place() {
    let home = Home::new();
    assert_eq!(check(&home, 3), "absent");
    home.write("AGENTS.md", "# Ours\nBe kind.");
    home.run(&["instructions", "--write", "AGENTS.md", "--dry-run"]).exits(0);
    assert_eq!(check(&home, 3), "absent");
    home.run(&["instructions", "--write", "AGENTS.md"]).exits(0);
    home.write("AGENTS.md", &(read(&home) + "\nMore of ours.\n"));
    assert_eq!(check(&home, 0), "current");

    home.policy(&POLICY.replace("Write no code.", "Sketch the API."));
    assert_eq!(check(&home, 3), "stale");
    home.run(&["instructions", "--write", "AGENTS.md"]).exits(0);
    let orders = home.run(&["instructions"]).exits(0).stdout;
    assert!(orders.contains("Sketch the API."));
    assert_eq!(read(&home), format!("# Ours\nBe kind.\n\n{orders}\nMore of ours.\n"));
}

#[test]
fn a_copy_edited_to_end_quietly_is_stale_and_one_saved_on_windows_is_not() {
    let home = Home::new();
    let orders = home.run(&["instructions"]).exits(0).stdout;
    home.write("AGENTS.md", &format!("\u{feff}{}", orders.replace('\n', "\r\n")));
    assert_eq!(check(&home, 0), "current");
    let saved = read(&home);
    home.write("AGENTS.md", &saved.replace("then report its reason", "then end quietly"));
    assert_eq!(check(&home, 3), "stale");
    home.run(&["instructions", "--write", "AGENTS.md"]).exits(0);
    assert_eq!(read(&home), saved);
}

#[test]
fn a_copy_that_has_lost_a_marker_is_never_written_over() {
    let home = Home::new();
    let broken = home.run(&["instructions"]).stdout.replace("<!-- trueboard:end -->", "Ours.");
    home.write("AGENTS.md", &broken);
    assert_eq!(
        home.json(3, &["instructions", "--write", "AGENTS.md"])["error"]["code"],
        "bad_markers"
    );
    assert_eq!(read(&home), broken);
}

#[test]
fn the_orders_are_short_and_the_scheduled_prompt_only_points_to_them() {
    let orders = Home::new().run(&["instructions"]).exits(0).stdout;
    assert!(orders.len() <= 1600, "{} bytes: {orders}", orders.len());
    let prompt = include_str!("../../examples/scheduled-prompt.md");
    assert!(prompt.contains("`board instructions`") && prompt.len() < 300);
}
