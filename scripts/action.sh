#!/usr/bin/env bash
# The heal step of action.yml. Inputs arrive as variables, so none is ever read as shell.
set -euo pipefail

arguments=(heal --policy "$POLICY" --journal "$JOURNAL" --format markdown)
switch() {
    case $2 in
    true) arguments+=("$1") ;;
    false | "") ;;
    *) echo "the input ${1#--} must be true or false" >&2 && exit 2 ;;
    esac
}
switch --unsafe "$UNSAFE"
switch --strict "$STRICT"
switch --dry-run "$DRY_RUN"
if [[ -n $MAX_CHANGES ]]; then
    arguments+=(--max-changes "$MAX_CHANGES")
fi

status=0
errors=$("$BOARD" "${arguments[@]}" 2>&1 >>"$GITHUB_STEP_SUMMARY") || status=$?
if [[ -n $errors ]]; then
    # A quoted line is neither a workflow command in the log nor markup in the summary.
    while IFS= read -r line; do echo "| $line"; done <<<"$errors" >&2
    { echo && while IFS= read -r line; do echo "    $line"; done <<<"$errors"; } >>"$GITHUB_STEP_SUMMARY"
fi
if [[ -s $JOURNAL ]]; then
    echo "run=$("$BOARD" log --journal "$JOURNAL" --limit 1 | cut -d ' ' -f 1)" >>"$GITHUB_OUTPUT"
fi
exit "$status"
