#!/usr/bin/env bash
# An agent's pickup step, in place of `gh project item-list | jq`:
#   BOARD_AGENT=ios-1 examples/pickup.sh --sandbox --platform ios
# It tells "nothing to pick" from "could not look", which such a pipe cannot.
set -uo pipefail

"${BOARD:-board}" pickup "$@"
status=$?
case $status in
0) echo "Do what the gate above allows, then run one of those commands." ;;
5) echo "There is no item for you; the funnel above says why. Ask \`board next\` for other work." ;;
3) echo "Refused for now. Another run of this agent may be at work; do not start a second." >&2 ;;
*) echo "The pickup failed; the error above says why. Report this run as failed, not as idle." >&2 ;;
esac
exit "$status"
