"""Letting git work in the sandbox, without the user's credentials."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.sandbox.layout import Layout
from roba.system.files import real
from roba.system.git import GitError, find_root, git

_CARRIED_OVER = re.compile(
    r"(user|author|committer)\.(name|email)|core\.(autocrlf|eol|safecrlf|filemode|whitespace)"
    r"|(init\.defaultbranch|safe\.directory|(pull|merge|rebase|filter\.lfs)\.\w+)"
)


class Repository(NamedTuple):
    root: Path
    own: Path
    """Git's folder for this checkout."""
    common: Path
    """The one that worktrees share."""


def repository_of(folder: Path, environ: Mapping[str, str]) -> Repository | None:
    if not (root := find_root(folder)):
        return None
    if (root / ".git").is_dir():
        return Repository(root, real(root / ".git"), real(root / ".git"))
    try:
        listed = git(root, "rev-parse", "--git-dir", "--git-common-dir", environ=environ)
    except GitError:
        return None
    own, common = (real(root / line) for line in listed.splitlines())
    return Repository(root, own, common)


def carry_over_config(layout: Layout, environ: Mapping[str, str]) -> None:
    """Only some keys: others hold tokens, or ask for a signing key that is out of reach."""
    entries = []
    with contextlib.suppress(GitError):  # no git, or no such file
        listed = git(layout.cwd, "config", "--global", "--includes", "-z", "-l", environ=environ)
        entries = [entry.partition("\n")[::2] for entry in listed.split("\0")]
    layout.files[layout.home / ".gitconfig"] = "".join(
        _config_entry(key, value) for key, value in entries if _CARRIED_OVER.fullmatch(key)
    )
    usual = Path(environ.get("XDG_CONFIG_HOME") or layout.home / ".config", "git/ignore")
    named = dict(entries).get("core.excludesfile", "").replace("~/", f"{layout.home}/", 1)
    layout.files[layout.home / ".config/git/ignore"] = _text(Path(named) if named else usual)


def hide_from_git(layout: Layout, repository: Repository, paths: Iterable[Path]) -> None:
    """`git add -A` and `git stash -u` would fail on an untracked file that they cannot touch."""
    inside = (path for path in paths if path.is_relative_to(repository.root))
    names = (str(path.relative_to(repository.root)) for path in inside)
    patterns = "".join("\n/" + re.sub(r"[\\*?\[ \n]", "?", name) for name in names)
    exclude = repository.common / "info/exclude"
    if patterns and exclude.is_file() and real(exclude) == exclude:
        layout.files[exclude] = f"{_text(exclude)}{patterns}\n"


def _config_entry(key: str, value: str) -> str:
    section, _, name = key.rpartition(".")
    escaped = re.sub(r'["\\]', r"\\\g<0>", value or "true").replace("\n", "\\n")
    return f'[{section}]\n\t{name} = "{escaped}"\n'


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", errors="surrogateescape")
    except OSError:
        return ""
