//! `board check`, with no board and against one.

use serde_json::{Value, json};

use crate::harness::{Board, Home, POLICY};

const STOCK: &str = include_str!("../../examples/policies/stock.toml");
const ON_BOARD: [&str; 3] = ["check", "--project", "acme/1"];

fn codes(answer: &Value) -> Vec<&str> {
    answer["problems"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect()
}

fn with_columns(options: &[&str]) -> Board {
    let board = Board::incident();
    board.act(json!({"do": "reset_empty", "fields": [{"name": "Status", "options": options}]}));
    board
}

#[test]
fn the_default_policy_is_proved_with_no_board_and_no_token() {
    let answer = Home::new().json(0, &["check"]);
    assert_eq!((&answer["problems"], &answer["unproved"]), (&json!([]), &json!([])));
    assert_eq!((&answer["states"], &answer["board_checked"]), (&json!(8), &json!(false)));
    assert!(answer["combinations"].as_u64().unwrap() > 3_000);
}

#[test]
fn both_design_faults_of_the_incident_are_shown_with_their_lines() {
    let home = Home::new();
    let kept = POLICY.split("\n\n").filter(|block| !block.contains("records = \"spec\""));
    let filter = "[[pickup.filter]]\nkeep = '.execution_stage != \"Spec Drafted\"'\n";
    let policy = kept.chain([filter]).collect::<Vec<_>>().join("\n\n");
    home.policy(&policy);
    assert_eq!(codes(&home.json(3, &["check"])), ["dead_end", "unreachable", "never_picked"]);

    let text = home.run(&["check"]).exits(3).stdout;
    let line = policy.lines().position(|line| line == "[state.specifying]").unwrap() + 1;
    assert!(text.starts_with("transitions.toml: 3 problems"), "{text}");
    assert!(text.contains(&format!("dead_end  transitions.toml:{line}\n")), "{text}");
}

#[test]
fn with_no_policy_and_no_board_it_points_to_init() {
    let home = Home::new();
    std::fs::remove_file(home.path().join("transitions.toml")).unwrap();
    assert_eq!(home.json(2, &["check"])["error"]["code"], "no_policy");
}

#[test]
fn a_board_is_read_only_when_it_is_named() {
    let board = Board::incident();
    let before = board.stats();
    let offline = board.command(&["check"]).env_remove("BOARD_PROJECT").output().unwrap();
    assert!(offline.status.success());
    assert_eq!(board.stats(), before);
    let answer = board.json(0, &ON_BOARD);
    assert_eq!((&answer["board_checked"], &answer["notes"]), (&json!(true), &json!([])));
}

#[test]
fn a_renamed_option_is_named_with_its_likely_successor() {
    let board = with_columns(&["To do", "In Progress", "Done"]);
    board.policy(STOCK);
    let answer = board.json(3, &ON_BOARD);
    assert_eq!(codes(&answer), ["board_mismatch"]);
    let problem = &answer["problems"][0];
    assert_eq!(problem["message"], "Status has no option \"Todo\" on the board");
    assert!(problem["hint"].as_str().unwrap().contains("\"To do\""));
    assert!(answer["notes"][0].as_str().unwrap().starts_with("Status has \"To do\""));
    assert_eq!(board.json(2, &["explain", "--project", "acme/1"])["error"]["code"], "bad_policy");
}

#[test]
fn a_token_that_can_only_read_is_told_both_permissions() {
    let board = Board::incident();
    let rights = json!({"projects": "read", "contents": "read"});
    board.act(json!({"do": "token", "token": "reader", "rights": rights}));
    let mut command = board.command(&["check", "--project", "acme/1", "--json"]);
    let run = crate::harness::Run::from(command.env("GH_TOKEN", "reader").output().unwrap());
    let answer = run.exits(3).json();
    assert_eq!(codes(&answer), ["no_project_write", "no_contents_write"]);
    assert!(answer["problems"][1]["message"].as_str().unwrap().contains("acme/app"));
}

#[test]
fn workflows_are_a_problem_only_where_they_fight_the_policy() {
    let all =
        ["item_closed", "pull_request_merged", "auto_close", "pull_request_linked", "item_added"];
    let enable = |board: &Board, on: &[&str]| {
        board.act(json!({"do": "workflows", "enabled": on, "delay": "1s"}));
    };
    let board = Board::incident();
    enable(&board, &all);
    board.json(0, &ON_BOARD);

    // Here Done means that the code is written, and Released that the issue is closed.
    let board = with_columns(&["Todo", "In Progress", "Done", "Released"]);
    let review = r#"
        [state.coded]
        fields = { Status = "Done" }
        [[transition]]
        from = "in-progress"
        to = "coded"
        by = "agent"
        require = { test = 'any(.prs[]; .state == "OPEN")', hint = "open a pull request" }"#;
    let policy = STOCK
        .replace("= \"Done\"", "= \"Released\"")
        .replace("\"Done\"]", "\"Done\", \"Released\"]");
    board.policy(&(policy + review));
    enable(&board, &[]);
    board.json(0, &ON_BOARD);
    for (workflow, code) in [
        ("auto_close", "workflow_closes"),
        ("item_closed", "workflow_fights"),
        ("pull_request_linked", "workflow_fights"),
    ] {
        enable(&board, &[workflow]);
        let answer = board.json(3, &ON_BOARD);
        assert_eq!(codes(&answer), [code]);
        assert!(answer["problems"][0]["message"].as_str().unwrap().contains("inferred"));
    }
}

#[test]
fn what_init_writes_is_sound_on_boards_of_many_shapes() {
    for options in [
        &["Todo", "In Progress", "Done"][..],
        &["Backlog", "Ready", "In progress", "In review", "Done"],
        &[
            "🧊 Icebox",
            "📋 Todo",
            "🏗 Doing",
            "QA",
            "On hold",
            "Blocked",
            "✅ Done",
            "Released",
            "Canceled",
        ],
        &["Backlog", "A Fazer", "Em Andamento", "Bloqueado", "Em Revisão", "Concluído"],
        &["Todo"],
        &["Alpha", "Beta", "Gamma"],
    ] {
        let board = with_columns(options);
        std::fs::remove_file(board.path().join("transitions.toml")).unwrap();
        board.run(&["init", "--project", "acme/1"]).exits(0);
        assert_eq!(board.json(0, &ON_BOARD)["unproved"], json!([]), "{options:?}");
    }
    let board = Board::incident();
    std::fs::remove_file(board.path().join("transitions.toml")).unwrap();
    board.run(&["init", "--project", "acme/1"]).exits(0);
    board.json(0, &ON_BOARD);
}
