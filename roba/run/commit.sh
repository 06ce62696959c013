# Commits the files whose pathspecs are on standard input, with the message $1.
# It works on a copy of the index, so whatever else is staged stays staged and is not committed.
set -e
folder=$(git rev-parse --absolute-git-dir)
for state in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply; do
    if [ -e "$folder/$state" ]; then
        echo "a merge, rebase, cherry-pick or revert is unfinished ($state)"
        exit 1
    fi
done
if [ -n "$(git ls-files --unmerged)" ]; then
    echo "some files have conflicts"
    exit 1
fi

index=$folder/roba-index-$$
trap 'rm -f "$index" "$index.lock"' EXIT
trap 'exit 143' TERM
[ ! -f "$folder/index" ] || cp -p "$folder/index" "$index"
old=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
GIT_INDEX_FILE=$index git read-tree -i --reset "$old"
GIT_INDEX_FILE=$index git add --all --force --sparse --pathspec-from-file=- --pathspec-file-nul
if GIT_INDEX_FILE=$index git diff-index --cached --quiet "$old" --; then
    exit 0
fi
GIT_INDEX_FILE=$index git commit --quiet --message "$1"

# An empty list of paths would reset them all.
git diff-tree -r --quiet "$old" HEAD -- ||
    git diff-tree -r -z --name-only "$old" HEAD -- |
    git --literal-pathspecs reset --quiet --pathspec-from-file=- --pathspec-file-nul
git update-index -q --refresh || true
