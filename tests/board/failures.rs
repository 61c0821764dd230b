//! Bad input and a failing GitHub: a cause, a next step, the right exit code, and no empty answer.

use serde_json::json;

use crate::harness::{Board, Home, POLICY};
use crate::incident::cards;
use crate::life::claims;

#[track_caller]
fn fails(home: &Home, code: i32, arguments: &[&str], says: &str) {
    let error = home.json(code, arguments)["error"].clone();
    let text =
        format!("{} {}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap());
    assert!(text.contains(says), "{arguments:?}: {error}");
}

#[test]
fn bad_usage_exits_2_with_the_next_step() {
    let board = Board::incident();
    for (arguments, says) in [
        (&["explain", "--bogus"][..], "--bogus"),
        (&["pickup"], "--agent"),
        (&["pickup", "--agent", "a b"], "letters, digits"),
        (&["audit", "--project", "acme/99"], "acme/99"),
        (&["audit", "--project", "acme"], "OWNER/N"),
        (&["why", "99999"], "not on this board"),
        (&["move", "292", "redy"], "did you mean \"ready\"?"),
        (&["explain", "--filter", ".status =="], "column"),
        (&["explain", "--filter", ".labels[] == \"x\""], "failed on acme/app#"),
        (&["explain", "--where", "Priorty=P0"], "did you mean \"Priority\"?"),
        (&["explain", "--skip", "issue is open"], "cannot be skipped"),
        (&["explain", "--from", "missing.json"], "missing.json"),
        (&["audit", "--policy", "missing.toml"], "missing.toml"),
    ] {
        fails(&board, 2, arguments, says);
    }
}

#[test]
fn a_policy_that_does_not_fit_the_board_is_refused_with_its_line() {
    let board = Board::incident();
    board.policy(&POLICY.replace("Spec Submitted", "Spec Submited"));
    fails(&board, 2, &["pickup", "--agent", "a"], "transitions.toml:8");
    fails(&board, 2, &["audit"], "Spec Submitted");
}

#[test]
fn with_no_policy_reading_infers_one_and_writing_points_to_init() {
    let board = Board::incident();
    std::fs::remove_file(board.path().join("transitions.toml")).unwrap();
    let audit = board.run(&["--json", "audit"]).exits(3);
    assert!(audit.stderr.contains("inferred"), "{}", audit.stderr);
    assert_eq!(audit.json()["findings"].as_array().unwrap().len(), 32);
    fails(&board, 2, &["heal"], "board init");
    fails(&board, 2, &["pickup", "--agent", "a"], "board init");
}

#[test]
fn a_bare_number_that_fits_two_repositories_lists_both() {
    let board = Board::incident();
    board.act(json!({"do": "add_issue", "repo": "acme/api", "number": 292}));
    fails(&board, 2, &["why", "292"], "acme/app#292 or acme/api#292");
    fails(&board, 2, &["release", "292", "--force"], "acme/api#292");
    board.json(0, &["why", "acme/api#292"]);
}

#[test]
fn a_missing_or_weak_token_exits_4_and_names_the_permission() {
    let board = Board::incident();
    let before = cards(&board);
    let tokenless =
        board.command(&["audit"]).env_remove("GH_TOKEN").env("PATH", "").output().unwrap();
    assert!(crate::harness::Run::from(tokenless).exits(4).stderr.contains("GH_TOKEN"));
    for (rights, says) in [
        (json!({"revoked": true}), "token"),
        (json!({"projects": "none"}), "read:project"),
        (json!({"projects": "read"}), "project"),
        (json!({"contents": "read", "classic": false}), "Contents"),
    ] {
        board.act(json!({"do": "token", "token": "sandbox-token", "rights": rights}));
        fails(&board, 4, &["pickup", "--agent", "a"], says);
        assert_eq!((cards(&board), claims(&board)), (before.clone(), vec![]));
    }
}

#[test]
fn a_read_that_keeps_failing_is_an_error_and_never_an_empty_answer() {
    std::thread::scope(|scope| {
        for effect in ["bad_gateway", "partial"] {
            scope.spawn(move || {
                let board = Board::empty();
                board.act(json!({"do": "reset_generated", "items": 350}));
                board.act(
                    json!({"do": "fault", "on": "read", "effect": effect, "skip": 1, "rate": 1.0}),
                );
                let answer = board.json(1, &["pickup", "--agent", "a", "--filter", "false"]);
                assert_eq!(answer.as_object().unwrap().keys().collect::<Vec<_>>(), ["error"]);
            });
        }
    });
}

#[test]
fn a_title_cannot_steer_the_terminal() {
    let board = Board::empty();
    let title = "Fix\u{1b}]0;pwned\u{7}\npicked=false";
    board.act(json!({"do": "add_issue", "title": title, "fields": {"Status": "Todo"}}));
    for arguments in [&["explain"][..], &["why", "1"], &["pickup", "--agent", "a"]] {
        let text = board
            .command(arguments)
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap()
            .stdout;
        let text = String::from_utf8(text).unwrap();
        assert!(text.contains("Fix ]0;pwned  picked=false"), "{text:?}");
    }
}
