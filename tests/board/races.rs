//! Real processes that race for items, and that are killed in the middle of their writes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{Board, Run};
use crate::healing::card;
use crate::life::{Holder, claims};

fn board_of(items: usize) -> Board {
    let board = Board::empty();
    for _ in 0..items {
        card(&board, "Todo", "Spec Drafted");
    }
    board
}

/// Starts a pickup for each agent at once. The latency lets them all read before any writes.
fn race(board: &Board, agents: &[String]) -> Vec<Run> {
    board.act(json!({"do": "latency", "ms": 100, "jitter_ms": 100}));
    let start =
        |agent: &String| board.command(&["--json", "pickup", "--agent", agent]).spawn().unwrap();
    let racers: Vec<_> = agents.iter().map(start).collect();
    racers.into_iter().map(|racer| racer.wait_with_output().unwrap().into()).collect()
}

fn fifty() -> Vec<String> {
    (0..50).map(|n| format!("agent-{n}")).collect()
}

/// The items won, each of which has to show its winner.
fn won(board: &Board, agents: &[String], runs: &[Run]) -> BTreeSet<u64> {
    let winners = agents.iter().zip(runs).filter(|(_, run)| run.code == 0);
    let item = |(agent, run): (&String, &Run)| {
        let item = run.json()["item"]["number"].as_u64().unwrap();
        assert_eq!(board.item(item)["fields"]["Agent Owner"], **agent);
        item
    };
    winners.map(item).collect()
}

#[test]
fn fifty_racers_for_fifty_items_all_get_different_ones() {
    let board = board_of(50);
    let runs = race(&board, &fifty());
    assert_eq!(
        won(&board, &fifty(), &runs).len(),
        50,
        "{:?}",
        runs.iter().find(|run| run.code != 0)
    );
}

#[test]
fn fifty_racers_for_ten_items_are_ten_winners_and_forty_explained_refusals() {
    let board = board_of(10);
    let runs = race(&board, &fifty());
    assert_eq!(won(&board, &fifty(), &runs).len(), 10);
    let losers: Vec<Value> =
        runs.into_iter().filter(|run| run.code != 0).map(|run| run.exits(5).json()).collect();
    assert_eq!(losers.len(), 40);
    assert!(
        losers.iter().all(|it| it["explanation"]["reason"] == "10 items are already taken"),
        "{losers:?}"
    );
}

#[test]
fn two_racers_under_one_name_end_with_one_item_held() {
    for _ in 0..3 {
        let board = board_of(10);
        let runs = race(&board, &["twin".to_owned(), "twin".to_owned()]);
        let items: BTreeSet<String> =
            runs.into_iter().map(|run| run.exits(0).json()["item"].to_string()).collect();
        assert_eq!((items.len(), claims(&board).len()), (1, 1));
        board.json(0, &["audit"]);
    }
}

#[test]
fn a_pickup_killed_after_any_write_is_completed_by_the_next() {
    let mut killed = 0;
    for nth in 1.. {
        let board = board_of(3);
        if board.kill_after_write(nth, &["pickup", "--agent", "a"]).is_some() {
            break;
        }
        killed += 1;
        let holder = Holder::pick(&board, "a");
        assert_eq!(
            (claims(&board), &board.item(holder.item)["fields"]["Status"]),
            (vec![holder.item], &json!("In Progress"))
        );
        board.advance("10m");
        board.json(0, &["audit"]);
    }
    assert!(killed >= 3, "a commit, a swap and the fields");
}

#[test]
fn a_move_killed_after_any_write_is_completed_or_never_began() {
    let mut states = Vec::new();
    for nth in 1.. {
        let board = board_of(1);
        let holder = Holder::pick(&board, "a");
        let line = holder.line("move", &["awaiting-approval"]);
        if board
            .kill_after_write(nth, &line.iter().map(String::as_str).collect::<Vec<_>>())
            .is_some()
        {
            break;
        }
        board.advance("4m");
        board.json(0, &["heal", "--strict"]);
        let state = board.json(0, &["why", "1"])["state"].clone();
        if state == "specifying" {
            holder.does(0, "move", &["awaiting-approval"]);
        }
        assert_eq!(
            (board.item(1)["comments"].as_array().unwrap().len(), claims(&board)),
            (1, vec![])
        );
        states.push(state);
    }
    // The comment and the commit begin nothing; the swap does.
    assert_eq!(
        states,
        ["specifying", "specifying", "awaiting-approval", "awaiting-approval", "awaiting-approval"]
    );
}

#[test]
fn a_write_whose_reply_is_lost_is_looked_up_and_not_repeated() {
    for on in ["addComment", "updateRefs", "updateProjectV2ItemFieldValue"] {
        let board = board_of(1);
        let holder = Holder::pick(&board, "a");
        board.act(json!({"do": "reset_stats"}));
        board.act(json!({"do": "fault", "on": on, "effect": "lost_reply"}));
        holder.does(0, "move", &["awaiting-approval"]);
        let stats = board.stats();
        assert_eq!((&stats["faults"], &stats["writes"]), (&json!(1), &json!(5)), "{on}");
    }
}
