#!/usr/bin/env bash
# Real saved boards are read with no policy and the right counts; other files are refused with the
# cause.
set -euo pipefail

# shellcheck source=.ci/saved-boards.sh
source .ci/saved-boards.sh

failures=0
checked=0

expect() { # what, found, wanted
  if [[ $2 != "$3" ]]; then
    echo "boards: $1 is $2, not $3" >&2
    failures=$((failures + 1))
  fi
}

# Runs a command on a file, leaving its JSON in `out` and its exit code in $code.
run() {
  code=0
  "$board" "$1" --from "$boards/$2" --json >out 2>err || code=$?
}

reads() { # file, items, whether it is complete, items by status
  run explain "$1"
  expect "$1: explain" "$code $(jq -c '[.total, .complete]' out)" "0 [$2,$3]"
  run audit "$1"
  expect "$1: audit" "${code/3/0} $(jq .total out)" "0 $2" # 3 is a finding
  run snapshot "$1"
  local statuses='[.items[] | first(.values[] | select(.field == "Status").value.text) // "none"]
    | group_by(.) | map("\(.[0]) \(length)") | join(", ")'
  expect "$1: the count by status" "$(jq -r "$statuses" out)" "$4"
  checked=$((checked + 1))
}

refuses() { # cause, files
  local cause=$1 file command
  for file in "${@:2}"; do
    for command in explain audit; do
      run "$command" "$file"
      named=$(jq --arg file "$file" --arg cause "$cause" \
        '.error.message // "" | contains($file) and contains($cause)' out)
      expect "$file: $command's exit code, and whether it says \"$cause\"," "$code $named" "2 true"
    done
    checked=$((checked + 1))
  done
}

reads items-exactly-30-complete.json 30 true "Backlog 14, Done 16"
reads items-52-default-statuses.json 52 true "Done 38, In Progress 2, Todo 12"
reads items-bot-assignee.json 25 true "Done 12, In Progress 10, Todo 3"
reads items-draft-trimmed.json 4 true "Backlog 2, Done 2"
reads items-custom-fields-prs.json 78 true "Backlog 15, Done 60, In Progress 2, In Review 1"
reads items-french-statuses.json 95 true \
  "A Tester 11, Analyse Block 2, Backlog 5, Done 49, En cours de test 27, Todo 1"
reads items-korean-no-status.json 15 true \
  "Backlog 6, Done 1, In progress 1, In review 1, Ready 1, none 5"
reads items-utf16-iteration-cut.json 30 false "Backlog 2, Done 28"
reads items-utf8-bom-cut.json 30 false "Backlog 3, Done 27"
reads items-utf16-capital-fields.json 20 false "Done 19, In Progress 1"
reads view-sub-issues.tsv 17 true "Backlog 4, Canceled 2, Doing 1, Done 10"
reads view-drafts-id-first.tsv 108 true "Backlog 107, Done 1"

refuses "swallowed a closing quote" items-utf16-broken-quotes.json
refuses "--format json" items-plain-table.txt
refuses "Could not resolve to a ProjectV2" error-instead-of-json.json graphql-not-found.json
refuses "field-list" fields-{utf16-iteration,utf8-bom,portuguese-second-status}.json
refuses "raw GraphQL reply" graphql-{empty-field-values,option-ids-only,page-2-of-3}.json
refuses "webhook payload" webhook-{edited,converted}.json

expect "the number of files checked" "$checked" "$(find "$boards" -type f ! -name README.md | wc -l)"
echo "boards: $checked files checked, $failures failures"
((failures == 0))
