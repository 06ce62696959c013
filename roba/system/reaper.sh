# Ends whatever a child of roba leaves behind, even when roba itself is killed.
# Standard input gives the child's process group. A second line, or the end of the input, says
# that roba is done with the child. $1 is a mark in the child's environment, which finds, on
# Linux, the descendants that left the group.
mark=$1
read -r group || exit 0
read -r _

survivors() {
    kill -s 0 -- "-$group" && echo "-$group"
    for file in $(grep -lF -e "$mark" /proc/[0-9]*/environ </dev/null); do
        file=${file%/environ}
        echo "${file#/proc/}"
    done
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
