# Ends whatever a child of roba leaves behind, even when roba itself is killed.
# Standard input gives the child's process group. A second line, or the end of the input, says
# that roba is done with the child. $1 is a mark in the child's environment, which finds the
# descendants that left the group.
mark=$1
read -r group || exit 0
read -r _

survivors() {
    kill -s 0 -- "-$group" && echo "-$group"
    if [ -d /proc/self ]; then # a container may have no ps, and macOS has no /proc
        for file in $(grep -lF -e "$mark" /proc/[0-9]*/environ </dev/null); do
            file=${file%/environ}
            echo "${file#/proc/}"
        done
    else
        ps axeww -o pid= -o command= | awk 'index($0, "_MARK=" mark) { print $1 }' mark="$mark"
    fi
}

for signal in TERM KILL; do
    left=$(survivors)
    [ -n "$left" ] || exit 0
    kill -s "$signal" -- $left
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        sleep 0.1
        [ -n "$(survivors)" ] || exit 0
    done
done
