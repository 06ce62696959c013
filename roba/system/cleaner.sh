# Removes the folder $1, after running the script $2.
# A line on standard input says that roba is done with it. The end of the input says that roba was
# killed: its children are then still ending, and those that know the folder could write in it.
is_known() {
    if [ -d /proc/self ]; then # a container may have no ps, and macOS has no /proc
        grep -qsF -e "$1" /proc/[0-9]*/environ
    else # ps also lists this shell, whose arguments name the folder
        processes=$(ps axeww -o command= | grep -vF roba-cleaner)
        case $processes in *"$1"*) ;; *) false ;; esac
    fi
}

if ! read -r _; then
    tries=100
    while [ $((tries -= 1)) -gt 0 ] && is_known "$1"; do
        sleep 0.1
    done
fi
(eval "$2")
rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }
