# Undoes a change to a protected path that no mount can hold, and fails the command.
# $1 is the path. $2 is its target, if it is a link, and empty if it must be absent.
reserved() {
    [ -x "${1%/*}" ] || chmod u+x "${1%/*}" 2>/dev/null
    if [ -L "$1" ]; then
        [ "$(readlink "$1")" != "$2" ] || return 0
    elif [ ! -e "$1" ] && [ -z "$2" ]; then
        return 0
    fi
    chmod u+w "${1%/*}"
    said="$1 is protected, so the link was put back"
    if [ -e "$1" ] || [ -L "$1" ]; then
        aside=$(mktemp -u "$1.set-aside-XXXXXX")
        mv -T "$1" "$aside"
        said="$1 is protected, so what a command put there was renamed to ${aside##*/}"
    fi
    [ -z "$2" ] || ln -sT "$2" "$1"
    printf 'roba: %s\n' "$said" >&2
    printf '%s\n' "$said" >>"$run/set-aside"
    status=1
}
