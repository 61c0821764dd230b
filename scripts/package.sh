#!/usr/bin/env bash
# Packs a built binary with its completions and man pages: scripts/package.sh BINARY NAME
# writes NAME.tar.gz in the current directory.
set -euo pipefail

board=$1 name=$2 root=$(dirname "$0")/..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$board" demo >/dev/null
mkdir -p "$work/$name/completions"
cp "$board" "$root"/{README.md,LICENSE,transitions.toml} "$work/$name"
"$board" completions bash >"$work/$name/completions/board.bash"
"$board" completions zsh >"$work/$name/completions/_board"
"$board" completions fish >"$work/$name/completions/board.fish"
"$board" man --directory "$work/$name/man" >/dev/null
tar -czf "$name.tar.gz" -C "$work" "$name"
