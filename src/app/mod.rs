//! Use cases, one per file, and the traits that they need from outside.

pub mod ports;
