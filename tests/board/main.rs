//! Every test that drives the built binary.
