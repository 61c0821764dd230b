//! Turns `transitions.toml` into a policy.
