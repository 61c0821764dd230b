//! Checks of an OpenClaw installation.
