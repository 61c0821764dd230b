//! The client against the sandbox, in this process and on paused time.

mod app;
mod faults;
mod hosts;
mod reads;
mod refs;
mod rig;
mod shortlist;
mod slices;
mod writes;
