# Send a command to roba, which runs it confined.
# Claude runs `enter LINE` for each command, hook and MCP server. roba runs `enter PROGRAM ARG...`.
# The lines that roba puts above this set $run, $python, $hooks_path, $users_prefix and $ending,
# with which claude closes the line of a command.

[ $# = 1 ] || exec "$python" -I -S "$run/client.py" program "$@"

case $1 in *"$ending"*"${run##*/}/claude/"*)
    # Claude learns of a `cd` from a file that commands cannot write, so it is opened here.
    name=${1##*/}
    exec "$python" -I -S "$run/client.py" line "${1%"$ending"*}" "$run/claude/${name%[\'\"]}"
esac

# The user's own hooks and servers stay outside. A guard hook that failed would let its call pass.
if [ -n "${CLAUDE_PROJECT_DIR-}" ]; then
    PATH=$hooks_path exec /bin/sh -c "${users_prefix:+$users_prefix \"\$1\"; exit; }$1" sh "$1"
fi
exec "$python" -I -S "$run/client.py" line "$1"
