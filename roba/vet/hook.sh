#!/bin/sh
# Installed by `roba vet gate enable`; `roba vet gate disable` undoes it.
if [ -x "$0.before-roba" ]; then
    @EARLIER_HOOK@ "$@" || exit
fi

# Repositories can share this folder, so each has to opt in.
[ "$(git config --local --bool roba.gate)" = true ] && [ -z "$ROBA_SKIP" ] || exit 0

"${ROBA_BIN:-roba}" vet gate run </dev/null
status=$?
case $status in
0) ;;
3) exit 1 ;;
*) echo "warning: roba vet ended with status $status, so the commit goes ahead unreviewed" >&2 ;;
esac
exit 0
