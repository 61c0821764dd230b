# shellcheck shell=bash disable=SC2034
# Sourced by the checks that read other projects' saved boards, which are kept outside this one.
# It sets $boards and $board, and enters a scratch directory with no policy above it.

boards=${SAVED_BOARDS:-../shared/boards}
if [[ ! -d $boards ]]; then
  echo "$(basename "$0"): skipped, because $boards is absent"
  exit 0
fi
command -v jq >/dev/null || { apt-get update -qq && apt-get install -y -qq jq; }

boards=$(realpath "$boards")
board=$(realpath "${BOARD:-target/debug/board}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
export XDG_STATE_HOME=$scratch XDG_CACHE_HOME=$scratch
unset BOARD_PROJECT
