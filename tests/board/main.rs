//! Every test that drives the built binary.

mod cost;
mod check;
mod doctor;
mod failures;
mod graph;
mod harness;
mod healing;
mod incident;
mod init;
mod instructions;
mod lanes;
mod layers;
mod life;
mod mcp;
mod next;
#[expect(dead_code, reason = "the unit tests of doctor use the rest")]
mod openclaw;
mod page;
mod races;
mod run;
mod sandbox;
mod serve;
mod status;
mod supervise;
