//! An embedded GitHub, for the demo, rehearsals and tests.
