//! The client against the sandbox, in this process and on paused time.

mod hosts;
