"""The verbs of `git` and `gh` whose flags are known. `Program` explains the notation.

Each flag must take the same words here as in the real program, or one of them would see a flag
where the other sees a value. Git's verbs differ on the same flag, so a test tries every pair.
"""

from roba.policy.shell.program import Operands, Program


def _verb(flags: str = "", most: int | None = None, form: str = ".*") -> Program:
    return Program(flags, Operands.NAMES, form=form, most=most, permutes=True)


def _from_remote(flags: str) -> Program:
    """Describe a verb that takes a usual remote and branches: no URL, and no `SOURCE:TARGET`."""
    return _verb(flags, form=r"\w[\w./-]*")._replace(script="origin|upstream")


def _of_github(flags: str) -> Program:
    return Program(f"{flags} -R= --repo= --json= -q= --jq= --help", Operands.TEXT, permutes=True)


# fmt: off
SHOWS_CONTENT = ("-p", "-u", "--patch", "-U", "--unified", "--word-diff", "--color-words", "-W",
                 "--function-context", "--check", "-S", "-G", "--cc", "-c", "-L", "--binary",
                 "--patch-with-stat")
HIDES_CONTENT = ("--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--summary",
                 "--compact-summary", "--dirstat", "--raw", "-s", "--no-patch", "--quiet")

_DIFF = (
    "-puswbzRWa -UMC? -SG= --patch --no-patch --unified? --raw --stat? --numstat --shortstat "
    "--dirstat? --summary --compact-summary --name-only --name-status --color? --no-color "
    "--color-moved? --word-diff? --color-words? --check --full-index --abbrev? --find-renames? "
    "--find-copies? --no-renames --diff-filter= --ignore-all-space --ignore-space-change "
    "--ignore-space-at-eol --ignore-cr-at-eol --ignore-blank-lines --function-context --minimal "
    "--patience --histogram --diff-algorithm= --exit-code --quiet --no-ext-diff --no-textconv "
    "--no-prefix --relative? --text --stat-width# --ignore-submodules? --stat-count# "
    "--binary --patch-with-stat --pickaxe-regex --find-copies-harder --no-color-moved "
    "--color-moved-ws= --inter-hunk-context# --ignore-matching-lines= --word-diff-regex="
)
_REVISIONS = (
    "-iEFg -# -n# --max-count# --skip# --since= --after= --until= --before= --author= "
    "--committer= --grep= --all-match --invert-grep --regexp-ignore-case --extended-regexp "
    "--fixed-strings --merges --no-merges --first-parent --all --branches? --tags? --remotes? "
    "--not --reverse --topo-order --date-order --left-right --left-only --right-only --cherry "
    "--cherry-pick --cherry-mark --ancestry-path --full-history --simplify-by-decoration "
    "--no-walk? --max-parents? --min-parents? --boundary --parents --oneline --pretty? --format? "
    "--abbrev-commit --no-abbrev-commit --date= --relative-date --graph --decorate? "
    "--no-decorate --no-notes --source --walk-reflogs --author-date-order --exclude= --no-abbrev"
)
_LOG = _verb(f"{_DIFF} {_REVISIONS} -mc -L= --cc --follow")
_REFS = "--contains= --no-contains= --merged= --no-merged= --points-at= --sort= --format= --color?"
_BRANCH = f"-arvi --all --remotes --verbose --show-current --no-color --no-column {_REFS}"
_TAG = f"-i -n? {_REFS}"
_CONFIG_KEY = (r"user\.(name|email)|init\.defaultBranch|(branch|remote)\.\S+\.(remote|merge|url)"
               r"|core\.(autocrlf|hooks[pP]ath|ignore[cC]ase)|commit\.gpg[sS]ign|pull\.rebase")

READING = {
    "git status": _verb("-sbz -u? --short --branch --long --porcelain? --untracked-files? "
                        "--ignored? --show-stash --ahead-behind --no-renames"),
    "git diff": _verb(f"{_DIFF} --cached --staged --merge-base --no-index"),
    "git diff-tree": _verb(f"{_DIFF} -r --root --no-commit-id"),
    "git log": _LOG,
    "git show": _LOG,
    "git reflog": _LOG._replace(form="HEAD"),
    "git reflog show": _LOG,
    "git stash list": _verb("-# -n# --oneline --date= --format? --pretty? --stat?", most=0),
    "git stash show": _verb("-p --patch --stat? --numstat --name-only --name-status", most=1),
    "git shortlog": _verb("-sne -# --summary --numbered --email --all --no-merges --since= "
                          "--until= --author="),
    "git rev-list": _verb(f"{_REVISIONS} --count"),
    "git blame": _verb("-wslefnptc -MC? -L= --porcelain --line-porcelain --date= --show-email "
                       "--root --ignore-rev="),
    "git grep": Program(
        "-EFGPiIvwnhHlLcoqzapW -# -ABCm# -e$ --cached --line-number --ignore-case --word-regexp "
        "--invert-match --extended-regexp --fixed-strings --perl-regexp --files-with-matches "
        "--name-only --count --only-matching --heading --break --full-name --color? --no-color "
        "--and --or --not --all-match --max-depth# --context# --show-function",
        Operands.NAMES, script=".*",
    ),
    "git cat-file": _verb("-ptse"),
    "git ls-files": _verb("-cdmoiskutvz --cached --deleted --modified --others --ignored --stage "
                          "--unmerged --directory --exclude-standard --error-unmatch --full-name "
                          "--eol -x= --exclude="),
    "git ls-tree": _verb("-rdtlz --name-only --long --full-name --abbrev?"),
    "git check-ignore": _verb("-vqn --verbose --quiet --no-index"),
    "git rev-parse": _verb("-q --quiet --verify --short? --abbrev-ref? --symbolic-full-name "
                           "--show-toplevel --show-prefix --show-cdup --git-dir --git-common-dir "
                           "--absolute-git-dir --is-inside-work-tree --is-bare-repository "
                           "--is-shallow-repository --symbolic --all --branches? --tags?"),
    "git merge-base": _verb("-a --all --is-ancestor --fork-point"),
    "git describe": _verb("--tags --all --always --long --contains --exact-match --abbrev? "
                          "--dirty? --first-parent --match= --exclude="),
    "git name-rev": _verb("--name-only --tags"),
    "git cherry": _verb("-v"),
    "git show-ref": _verb("-dsq --head --heads --tags --verify --hash? --quiet"),
    "git for-each-ref": _verb(f"--count# {_REFS}"),
    "git symbolic-ref": _verb("-q --quiet --short", most=1),
    "git count-objects": _verb("-vH", most=0),
    "git branch": _verb(f"--list {_BRANCH}", most=0),
    "git tag": _verb(f"-l --list {_TAG}", most=0),
    "git remote": _verb("-v --verbose", most=0),
    "git remote get-url": _verb("--push --all", most=1),
    "git worktree list": _verb("-v --porcelain", most=0),
    "git config": _verb("--get --local", most=1, form=_CONFIG_KEY),
}
LISTING_FLAGS = {"git branch": ("--list",), "git tag": ("-l", "--list")}
"""With one of these, an operand is a pattern and not a name to create."""

_REF = r"\w[\w./@~^+-]*"
_NEW_BRANCH = _verb("-q --quiet --no-track", most=2, form=_REF)
_STASH = "-qk -m= --quiet --keep-index --staged --message="
_UNSTASH = _verb("-q --quiet --index", most=1, form=r"\d+|stash@\{\d+\}")
_PLAIN_PATH = r"[^:*?\[\\][^*?\[\\]*"
_LIST = "-L# --limit# -s= --state= -l= --label= -A= --author= -a= --assignee= -S= --search="

WRITING = {
    "git add": _verb("-AuvnN --all --update --verbose --dry-run --intent-to-add"),
    "git commit": _verb("-aqsio -m= -F@ --message= --file@ --all --quiet --signoff --amend "
                        "--no-edit --allow-empty --only --include --author= --date= --fixup= "
                        "--no-gpg-sign"),
    "git restore --staged": _verb("-q"),
    "git switch -c": _NEW_BRANCH,
    "git checkout -b": _NEW_BRANCH,
    "git switch": _verb("-q --quiet", most=1, form=f"-|{_REF}"),
    "git checkout": _verb("-q --quiet", most=1, form=f"-|{_REF}"),
    "git branch -m": _verb(most=1, form=_REF),
    "git stash": _verb(_STASH, most=0),
    "git stash push": _verb(_STASH),
    "git stash pop": _UNSTASH,
    "git stash apply": _UNSTASH,
    "git mv": _verb("-v", form=_PLAIN_PATH),
    "git rm": _verb("-rq --quiet", form=_PLAIN_PATH),
    "git fetch": _from_remote("-q --quiet --all --tags --no-tags"),
    "git pull": _from_remote("-q --quiet --rebase? --no-rebase --ff-only --no-edit"),
    "git merge": _verb("-q -m= --quiet --no-edit --no-ff --ff-only --no-commit --squash --continue",
                       form=_REF),
    "git rebase": _verb("-q --quiet --continue", most=1, form=_REF),
    "git cherry-pick": _verb("-xn --no-commit --continue", form=_REF),
}
"""They change the repository, so they are never harmless. A set's rule can admit them with these
flags alone."""

CHECKING_OUT = {"git switch", "git checkout", "git stash", "git stash push", "git stash pop",
                "git stash apply", "git pull", "git merge", "git rebase", "git cherry-pick"}
"""They rewrite files in the working tree."""
BRANCHING = {"git switch -c", "git checkout -b"}
"""They do so too, when given a commit to start from."""

_API = "--paginate --slurp -q= --jq= --help"
_QUERY_FIELD = r"(?!.*mutation)(?!query=.*[{:](owner|repo|branch)\b)\w+=(?!@).*"
"""A field of a GraphQL query. gh reads `@FILE`, and fills in placeholders such as `{branch}`."""

GITHUB = {
    "gh pr view": _of_github("-c --comments"),
    "gh pr diff": _of_github("--name-only --patch --color="),
    "gh pr list": _of_github(f"{_LIST} -d --draft -BH= --base= --head="),
    "gh pr checks": _of_github("--required --watch --fail-fast -i# --interval#"),
    "gh pr status": _of_github(""),
    "gh issue view": _of_github("-c --comments"),
    "gh issue list": _of_github(f"{_LIST} -m= --milestone= --mention="),
    "gh issue status": _of_github(""),
    "gh run view": _of_github("-v --verbose --log --log-failed --exit-status -ja# --job#"),
    "gh run list": _of_github("-L# --limit# -bcesuw= --branch= --commit= --event= --status= "
                              "--user= --workflow="),
    "gh run watch": _of_github("--exit-status --compact -i# --interval#"),
    "gh workflow view": _of_github("-y --yaml -r= --ref="),
    "gh api": Program(_API, Operands.TEXT, form=r"/?repos/[\w./{}?&=%,+-]+", most=1, permutes=True),
    "gh api graphql": Program(f"{_API} -fF$ --field$ --raw-field$", Operands.NAMES,
                              script=_QUERY_FIELD, most=0, permutes=True),
    "gh repo view": _of_github("-b= --branch="),
    "gh release view": _of_github(""),
    "gh release list": _of_github("-L# --limit# --exclude-drafts --exclude-pre-releases"),
    "gh workflow list": _of_github("-a --all -L# --limit#"),
    "gh label list": _of_github("-L# --limit# -S= --search="),
    **dict.fromkeys(
        ("gh search code", "gh search commits", "gh search issues", "gh search prs",
         "gh search repos"),
        _of_github("-L# --limit# --owner= --state= --label= --author= --language= --sort="),
    ),
}
"""They only read, but over the network, so they too need a rule."""
# fmt: on
