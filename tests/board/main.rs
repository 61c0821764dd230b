//! Every test that drives the built binary.

mod failures;
mod harness;
mod healing;
mod incident;
mod init;
mod layers;
mod life;
mod races;
mod sandbox;
