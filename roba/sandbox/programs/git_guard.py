"""Run git, unless it would stop half-way at a file that commands cannot change.

Usage: git_guard.py ROOT PATH... -- ARG...

git changes a checkout one file at a time. At a protected file it would leave a branch half
switched, or the user's edits in a stash that cannot be applied. So a stash leaves such files out,
and any other command is refused before it starts. Each PATH is relative to the checkout ROOT.
"""

import os
import signal
import subprocess
import sys

_SETTINGS = [f":(top,glob)**/{n}" for n in ("roba.toml", ".mcp.json", ".claude/settings*.json")]
_WITH_A_VALUE = {
    "checkout": "-b -B --orphan",
    "switch": "-c -C --create --force-create",
    "stash": "-m --message",
    "merge": "-m -s -X",
    "rebase": "-s -X -x --exec",
    "pull": "-s -X --depth",
    "reset": "",
    "cherry-pick": "-m -X",
    "revert": "-m -X",
}
"""The subcommands that change a checkout, each with its options that take the next word."""
VERBS = set(_WITH_A_VALUE)
_GOING_ON = {"--continue", "--abort", "--skip", "--quit", "--help", "-h"}
_MOST_NAMED = 3


def split(arguments: list[str]) -> tuple[list[str], str, list[str]]:
    """Return git's own options, the subcommand, and the arguments of that."""
    for index, word in enumerate(arguments):
        if not word.startswith("-") and (not index or arguments[index - 1] not in ("-C", "-c")):
            return arguments[:index], word, arguments[index + 1 :]
    return arguments, "", []


class Call:
    """One call of git, in a checkout with protected paths."""

    def __init__(self, arguments: list[str], protected: list[str]) -> None:
        self._options, self.verb, self.rest = split(arguments)
        self._protected = [*_SETTINGS, *(f":(top,literal){path}" for path in protected)]
        taking = _WITH_A_VALUE.get(self.verb, "").split()
        pairs = zip(["", *self.rest], self.rest, strict=False)
        self.words = [w for last, w in pairs if last not in taking and (w[:1] != "-" or w == "-")]
        """The arguments that are neither options nor their values."""

    def git(self, *arguments: str) -> str:
        """Return what git prints, or nothing if it fails."""
        argv = ["git", *self._options, *arguments]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def obstacles(self) -> list[str]:
        """Return the protected files that the call would have to change."""
        if self.verb not in VERBS or _GOING_ON.intersection(self.rest) or "--" in self.rest[:-1]:
            return []
        if self.verb == "stash":
            return self._stashed()
        if self.verb == "pull":
            self.git("fetch", "--quiet", *self.words)
            return self._merged("FETCH_HEAD")
        if self.verb in ("cherry-pick", "revert"):
            return self._names("log", "--no-walk", "--format=", *self.words) if self.words else []
        commits = [self._commit(word) for word in self.words]
        if not all(commits):  # it names files, and changes only those
            return []
        if self.verb == "reset" and "--hard" in self.rest:
            return self._differing(*commits[:1] or ["HEAD"])
        if self.verb == "merge":
            return self._merged(commits[0] if commits else "@{upstream}")
        if self.verb == "rebase":
            commits = commits or [self._commit("@{upstream}")]
            has_flags = len(self.rest) > len(self.words)
            if not has_flags and self.git("merge-base", "HEAD", commits[0]) == commits[0]:
                return []  # there is nothing to do
        elif self.verb == "reset" and not {"--keep", "--merge"}.intersection(self.rest):
            return []
        return [name for commit in commits for name in self._differing("HEAD", commit)]

    def _merged(self, commit: str) -> list[str]:
        theirs = self._differing(f"HEAD...{commit}")
        return theirs and [name for name in self._differing("HEAD", commit) if name in theirs]

    def _stashed(self) -> list[str]:
        if self.words[:1] not in ([], ["push"], ["save"]) or "push" in self.words[:-1]:
            return []
        letters = "".join(word for word in self.rest if word[:1] == "-" and word[:2] != "--")
        takes_ignored = "a" in letters or "--all" in self.rest
        found = self._differing("HEAD")
        if takes_ignored or "u" in letters or "--include-untracked" in self.rest:
            listing = [
                "--others",
                "--full-name",
                *([] if takes_ignored else ["--exclude-standard"]),
            ]
            found += self.git("ls-files", "-z", *listing, "--", *self._protected).split("\0")[:-1]
        return found

    def _commit(self, word: str) -> str:
        """Return the commit that a word names. Like git, this tries the branches of remotes."""
        name = "@{-1}" if word == "-" else word
        return self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") or self.git(
            "for-each-ref", "--count=1", "--format=%(objectname)", f"refs/remotes/*/{name}"
        )

    def _differing(self, *commits: str) -> list[str]:
        return self._names("diff", *commits)

    def _names(self, verb: str, *arguments: str) -> list[str]:
        listing = ("--name-only", "--no-renames", "--no-relative", "-z")
        text = self.git(verb, *listing, *arguments, "--", *self._protected)
        return [name for name in text.split("\0") if name.strip()]


def main(root: str, protected: list[str], arguments: list[str]) -> None:
    call = Call(arguments, protected)
    obstacles = sorted(set(call.obstacles()))
    if obstacles and call.git("rev-parse", "--show-toplevel") == root:
        if call.verb != "stash" or "save" in call.words[:1]:
            sys.exit(
                f"roba: git {call.verb} was not run, since it would have to change protected "
                f"files: {', '.join(obstacles[:_MOST_NAMED])}. Nothing has changed. The user can "
                "run it, or pass --no-sandbox."
            )
        left_out = (f":(top,literal,exclude){name}" for name in obstacles)
        arguments = [*arguments, *([] if "--" in call.rest else ["--"]), ":/", *left_out]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
        signal.signal(number, signal.SIG_DFL)
    os.execvp("git", ["git", *arguments])


if __name__ == "__main__":
    end = sys.argv.index("--")
    main(sys.argv[1], sys.argv[2:end], sys.argv[end + 1 :])
