#!/usr/bin/env bash
# Installing from git and from the packaged crate works, and so does the library's example.
set -euo pipefail

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
XDG_STATE_HOME=$state XDG_CACHE_HOME=$state cargo run --quiet --locked --example pick | grep 'Write no code'

# cargo install would build over the binary that the other checks use.
cp "$BOARD" "$state/board"
scripts/try-install.sh --debug
cp --remove-destination "$state/board" "$BOARD"
