//! Asks the sandbox for iOS work, or for the reason that there is none.
//!
//! Run it with `cargo run --example pick`. For a real board, use `Board::connect`.

use trueboard::{Board, Query};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let board = Board::sandbox("transitions.toml")?;
    println!("The audit has {} findings.", board.audit().await?.findings.len());

    let mut query = Query::default();
    query.lane = Some("ios".to_owned());
    let pickup = board.pickup("example", &query).await?;
    if let (Some(item), Some(gate)) = (pickup.item, pickup.gate) {
        println!("{}: {}", item.name(), gate.instructions);
    } else if let Some(explanation) = pickup.explanation {
        println!("Nothing to pick: {}.", explanation.reason);
    }
    Ok(())
}
