//! Every test that drives the built binary.

mod failures;
mod harness;
mod healing;
mod incident;
mod init;
mod instructions;
mod layers;
mod life;
mod next;
mod races;
mod run;
mod sandbox;
