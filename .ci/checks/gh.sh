#!/usr/bin/env bash
# The real gh lists, filters and edits the sandbox's board, at the cost that it has on GitHub.
set -euo pipefail

work=$(mktemp -d)
if ! gh project item-list --help 2>/dev/null | grep -- --query >/dev/null; then
    micromamba create --quiet --yes --prefix "$work/tools" --channel conda-forge 'gh>=2.102'
    PATH=$work/tools/bin:$PATH
fi

mkfifo "$work/variables"
"$BOARD" sandbox serve --memory --json >"$work/variables" &
server=$!
trap 'kill "$server"; rm -rf "$work"' EXIT
read -r variables <"$work/variables" # Ends the check if the server did not start.
url=$(jq --exit-status --raw-output .GITHUB_API_URL <<<"$variables")

# gh speaks plain HTTP to github.localhost alone, and the sandbox answers as its proxy.
project() {
    env -i PATH="$PATH" HOME="$work" GH_HOST=github.localhost HTTP_PROXY="$url" GH_TOKEN=sandbox-token \
        GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=false gh project "$@" --format json
}
control() {
    curl --silent --show-error --fail --noproxy '*' "$url/_sandbox/$1" "${@:2}"
}
expect() {
    if [[ $2 != "$3" ]]; then
        echo "$1: expected $2, got $3" >&2
        exit 1
    fi
    echo "$1: $3"
}
list=(item-list 1 --owner acme --limit 100)

expect "items, and those that show Todo" "[66,51]" \
    "$(project "${list[@]}" --jq '[.totalCount, ([.items[] | select(.status == "Todo")] | length)]')"
expect "points for a page of 100" 102 "$(control stats | jq .points)"
expect "open iOS items" 15 "$(project "${list[@]}" --query 'is:open platform:iOS' --jq '.items | length')"

status=$(project field-list 1 --owner acme --jq '.fields[] | select(.name == "Status")')
project item-edit \
    --project-id "$(project view 1 --owner acme --jq .id)" \
    --id "$(project "${list[@]}" --jq '.items[] | select(.content.number == 311) | .id')" \
    --field-id "$(jq --raw-output .id <<<"$status")" \
    --single-select-option-id "$(jq --raw-output '.options[] | select(.name == "Blocked") | .id' <<<"$status")" >/dev/null
expect "the edited status" Blocked \
    "$(control state | jq --raw-output '.items[] | select(.number == 311) | .fields.Status')"
