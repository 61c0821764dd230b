//! `board graph`.

use serde_json::{Value, json};

use crate::harness::{Board, Home};

const STOCK: &str = include_str!("../../examples/policies/stock.toml");

#[test]
fn with_no_board_it_draws_the_table_without_counts() {
    let home = Home::new();
    home.policy(STOCK);
    insta::assert_snapshot!(home.run(&["graph"]).exits(0).stdout, @r#"
    flowchart LR
      s0(["todo"]):::free
      s1["in-progress"]:::held
      s2(["blocked"]):::blocked
      s3(["done"]):::finished
      any(("any state"))
      s0 -->|"pickup"| s1
      s1 -->|"release"| s0
      s3 -->|"reopen"| s0
      any -.->|"block"| s2
      s2 -.->|"unblock"| any
      any -.->|"close"| s3
      classDef free fill:#f6f8fa,stroke:#59636e,color:#1f2328
      classDef held fill:#ddf4ff,stroke:#0969da,color:#1f2328
      classDef blocked fill:#ffebe9,stroke:#cf222e,color:#1f2328
      classDef finished fill:#dafbe1,stroke:#1a7f37,color:#1f2328
    "#);
}

#[test]
fn counts_are_those_that_a_heal_would_leave() {
    let board = Board::incident();
    let graph = board.json(0, &["graph", "--project", "acme/1"]);
    let nodes = graph["nodes"].as_array().unwrap();
    let count = |name: &str| &nodes.iter().find(|node| node["name"] == name).unwrap()["count"];
    assert_eq!((count("done"), count("specifying")), (&json!(31), &json!(0)));
    assert_eq!(nodes.iter().map(|node| &node["count"]).filter_map(Value::as_u64).sum::<u64>(), 66);
    assert_eq!(graph["stateless"], 0);
    let dot = board.run(&["graph", "--format", "dot", "--project", "acme/1"]).exits(0).stdout;
    assert!(dot.contains("s7 [label=\"done (31)\""), "{dot}");
}

#[test]
fn a_name_that_is_a_keyword_or_markup_stays_a_label() {
    let home = Home::new();
    let policy = STOCK.replace("state.todo", "state.end").replace("\"todo\"", "\"end\"");
    home.policy(&policy.replace("in-progress", "a__b__c"));
    let mermaid = home.run(&["graph"]).exits(0).stdout;
    assert!(mermaid.contains("s0([\"end\"])"), "{mermaid}");
    assert!(mermaid.contains("s1[\"a#95;#95;b#95;#95;c\"]"), "{mermaid}");
    let dot = home.run(&["graph", "--format", "dot"]).exits(0).stdout;
    assert!(dot.contains("s1 [label=\"a__b__c\""), "{dot}");
}
