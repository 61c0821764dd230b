//! The sandbox is as strict as GitHub is known to be.
