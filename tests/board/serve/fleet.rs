//! Many clients at once.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{JSON, Reply, Server, board_with};

/// Every request is sent before any answer is read.
fn pickups(servers: &[Server], agents: usize) -> Vec<Value> {
    let ask = |agent: usize| {
        let body = json!({"agent": format!("agent-{agent}")}).to_string();
        servers[agent % servers.len()].open("POST /v1/pickup", &[JSON], &body)
    };
    let streams: Vec<_> = (0..agents).map(ask).collect();
    streams.into_iter().map(|stream| Reply::read(stream).json(200)).collect()
}

#[test]
fn two_hundred_clients_on_two_replicas_get_no_item_twice() {
    let (board, items) = board_with(120);
    let replicas = [(); 2].map(|()| Server::start(&board, &[]));
    let answers = pickups(&replicas, 200);

    let mut holders = BTreeMap::new();
    for (agent, answer) in answers.iter().enumerate().filter(|(_, it)| it["picked"] == true) {
        let earlier = holders.insert(answer["item"]["number"].as_u64().unwrap(), agent);
        assert_eq!(earlier, None, "agent-{agent} got {answer}");
    }
    assert_eq!(holders.keys().copied().collect::<Vec<_>>(), items);
    let state = board.state();
    for (number, agent) in holders {
        let card = state["items"].as_array().unwrap().iter().find(|it| it["number"] == number);
        assert_eq!(card.unwrap()["fields"]["Agent Owner"], format!("agent-{agent}"));
        let name = format!("refs/trueboard/claims/{number}");
        let claim = state["refs"].as_array().unwrap().iter().find(|it| it["name"] == name);
        let lease = answers[agent]["lease"]["id"].as_str().unwrap();
        assert!(claim.unwrap()["message"].as_str().unwrap().contains(lease));
    }
}

#[test]
fn pickups_in_one_process_never_race_each_other_or_read_the_board() {
    let (board, _) = board_with(24);
    let server = [Server::start(&board, &["--poll-every", "1h"])];
    board.act(json!({"do": "latency", "ms": 20}));
    assert!(pickups(&server, 24).iter().all(|answer| answer["picked"] == true));
    // A commit and a swap each for the lease and the presence, and one write of the fields.
    assert_eq!(board.stats()["writes"], 24 * 5);
    assert_eq!(server[0].metric("reads_total{result=\"ok\"}"), Some(1));
}

#[test]
fn idle_agents_share_the_read_that_confirms_it() {
    let (board, _) = board_with(0);
    let server = [Server::start(&board, &["--poll-every", "1h"])];
    assert!(pickups(&server, 50).iter().all(|answer| answer["picked"] == false));
    let reads = server[0].metric("reads_total{result=\"ok\"}").unwrap();
    // The first, then one for all; or a few, if some arrive after that one has begun.
    assert!((2..=5).contains(&reads), "{reads}");
}
