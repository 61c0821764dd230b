//! The default policy with one fact changed.

use super::*;

const DEFAULT: &str = include_str!("../../transitions.toml");

#[test]
fn the_default_policy_is_read_whole() {
    let policy = parse("transitions.toml", DEFAULT).unwrap();
    assert_eq!((policy.states.len(), policy.transitions.len()), (8, 11));
}
