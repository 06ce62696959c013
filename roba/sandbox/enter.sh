# Claude runs `enter LINE` for each command, hook and MCP server. roba runs `enter PROGRAM ARG...`.
# The lines that roba puts above this set $run, $bash, $hooks_path, $safe_path and $ending, with
# which claude closes the line of a command.

# The user's own hooks and servers stay outside. A guard hook that failed would let its call pass.
is_the_users() {
    [ $# = 1 ] && [ -n "${CLAUDE_PROJECT_DIR-}" ] || return 1
    case $1 in *"$ending"*"${run##*/}/claude/"*) return 1 ;; esac
}
if is_the_users "$@"; then
    PATH=$hooks_path exec /bin/sh -c "$1"
fi

PATH=$safe_path folder_file=
. "$run/confine"
if [ $# = 1 ]; then
    echo >>"$run/receipts"
    line=$1
    # The user's aliases and functions may hold secrets.
    case $line in 'source '*/shell-snapshots/*) line=${line#*'|| true && '} ;; esac
    # Claude learns of a `cd` from a file that commands must not reach, so it is opened here.
    case $line in *"$ending"*"${run##*/}/claude/"*)
        name=${line##*/}
        folder_file=$run/claude/${name%[\'\"]}
        exec 7>"$folder_file"
        line="{ ${line%"$ending"*}
} 7>&-$ending/dev/fd/7"
    esac
    set -- "$bash" -c "$line"
fi
confine "$@"
status=$?
[ -z "$folder_file" ] || [ -s "$folder_file" ] || rm -f "$folder_file"
. "$run/sweep"
exit $status
