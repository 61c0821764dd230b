//! Reads saved boards.
