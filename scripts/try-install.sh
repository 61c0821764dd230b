#!/usr/bin/env bash
# Shows that `cargo install`, from a git URL and from the packaged crate, gives a binary that works
# outside the checkout. It installs what is committed. Arguments go to cargo install: --debug is quicker.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Both builds share their dependencies, with each other and with the checkout.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

try() (
    mkdir "$work/$1/home" && cd "$work/$1/home"
    board() { env -i HOME="$PWD" "$work/$1/bin/board" "${@:2}"; }
    board "$1" demo | grep 'healed 32 items'
    board "$1" --sandbox init >/dev/null
    board "$1" --sandbox pickup --agent a --platform ios | grep '^picked=true'
)

git clone --quiet "$root" "$work/clone"
git -C "$work/clone" switch --quiet --force-create installed
cargo install --quiet --locked --git "file://$work/clone" --branch installed --root "$work/git" "$@"
try git

(cd "$work/clone" && CARGO_TARGET_DIR=$work/packaged cargo package --quiet --locked --no-verify)
mkdir "$work/source"
tar -xzf "$work"/packaged/package/trueboard-*.crate -C "$work/source" --strip-components 1
cargo install --quiet --locked --path "$work/source" --root "$work/crate" "$@"
try crate
