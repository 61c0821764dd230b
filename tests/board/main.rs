//! Every test that drives the built binary.

mod harness;
mod init;
mod sandbox;
