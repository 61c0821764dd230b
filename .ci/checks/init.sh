#!/usr/bin/env bash
# On every real saved board, `init` writes a policy with which `check`, `explain` and `graph` work
# unedited, and `audit` finds only what is so.
set -euo pipefail

# shellcheck source=.ci/saved-boards.sh
source .ci/saved-boards.sh

failures=0
checked=0

fail() {
  echo "init: $1" >&2
  cat out >&2
  failures=$((failures + 1))
}

# These files have no issue state, so the only true findings are of cards with no status. Each
# is confirmed against the card as it was read.
read -r -d '' false_findings <<'JQ' || true
[$board[0].items[] | select(all(.values[]; .field != "Status")) | [.number, .title]] as $unset
  | [.findings[] | select(.rule == "no-status" and ([.item.number, .item.title] | IN($unset[])) | not)]
JQ

for file in "$boards"/*; do
  name=$(basename "$file")
  "$board" snapshot --from "$file" --json >board.json 2>err || continue # boards.sh covers refusals
  rm -f transitions.toml
  for command in init check "check --from" explain "explain --all" graph; do
    read -r -a words <<<"${command% --from}"
    [[ $command == check ]] || words+=(--from "$file")
    "$board" "${words[@]}" >out 2>&1 || fail "$name: $command failed"
  done
  "$board" audit --from "$file" --json >audit.json || [[ $? == 3 ]]
  jq --slurpfile board board.json "$false_findings" audit.json >out
  [[ $(jq length out) == 0 ]] || fail "$name: audit has false findings"
  checked=$((checked + 1))
done

echo "init: $checked boards checked, $failures failures"
((checked >= 12 && failures == 0))
