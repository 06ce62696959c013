#!/bin/sh
# Installed by `roba vet gate enable`; `roba vet gate disable` undoes it.
hook=$(dirname "$0")/pre-commit
if [ -x "$hook.before-roba" ]; then
    @EARLIER_HOOK@ "$@" || exit
fi

# Repositories can share this folder, so each has to opt in.
[ "$(git config --local --bool roba.gate)" = true ] && [ -z "$ROBA_SKIP" ] || exit 0

allow() {
    echo "warning: $1, so the commit goes ahead unreviewed" >&2
    exit 0
}

roba=${ROBA_BIN:-roba}
command -v "$roba" >/dev/null || allow "$roba was not found (set ROBA_BIN)"
report=$(mktemp) || allow "there is no room for the report"
trap 'rm -f "$report"' EXIT
trap 'exit 130' HUP INT TERM

seconds=${ROBA_GATE_TIMEOUT%.*}
case $seconds in '' | *[!0-9]*) seconds=180 ;; esac

# roba keeps to the limit itself. The loop ends one that hangs, three seconds later.
sh -c '
    waited=-3
    while [ "$1" -gt 0 ] && sleep 1 && kill -0 $$; do
        [ $((waited += 1)) -lt "$1" ] || kill -KILL $$
    done >/dev/null 2>&1 &
    exec "$2" vet gate run
' sh "$seconds" "$roba" </dev/null >"$report"
status=$?

cat "$report"
[ $status != 137 ] || allow "roba vet was stopped, or took more than $seconds s"
[ $status = 0 ] || [ $status = 3 ] || allow "roba vet ended with status $status"
[ -s "$report" ] || allow "roba vet gave no report"
[ $status = 0 ] && exit 0
echo 'roba vet stopped this commit; mend the finding, or run `roba vet dismiss ID --reason TEXT`' >&2
exit 1
