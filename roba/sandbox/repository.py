"""Find a run's git repositories, and let git work in a sandbox without the user's credentials."""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.sandbox.credentials import text_of
from roba.sandbox.layout import OWN_FOLDER, Access, Layout
from roba.system.files import real
from roba.system.git import GitError, find_root, git, git_bytes

_CARRIED_OVER = re.compile(
    r"(user|author|committer)\.(name|email)"
    r"|core\.(autocrlf|eol|safecrlf|filemode|whitespace|hookspath)"
    r"|init\.defaultbranch|safe\.directory|(pull|merge|rebase)\.\w+|filter\..+\.\w+"
)
_FALSE = ("false", "no", "off", "0")


class Repository(NamedTuple):
    """One checkout, with the folders in which git keeps its data."""

    root: Path
    own: Path
    """Git's folder for this checkout."""
    common: Path
    """The one that worktrees share."""
    config: Mapping[str, str]
    """The last value of each key, from every scope."""

    @property
    def signs(self) -> bool:
        """Whether the user has set git up to sign commits or tags."""
        keys = ("commit.gpgsign", "tag.gpgsign")
        return "user.signingkey" in self.config or any(map(self.is_on, keys))

    def is_on(self, key: str) -> bool:
        return self.config.get(key, "false").lower() not in _FALSE

    def configs(self) -> Iterator[Path]:
        """Yield the config files of the repository and of its submodules."""
        for folder in (self.common, *module_folders(self.common), *module_folders(self.own)):
            yield folder / "config"

    def local_remotes(self) -> Iterator[Path]:
        """Yield the bare repositories on this machine that are among its remotes."""
        for key, url in self.config.items():
            if re.fullmatch(r"remote\..+\.(push)?url", key):
                path = real(self.root / url.removeprefix("file://"))
                yield from (p for p in (path, path / ".git") if os.path.isdir(p / "objects"))

    def ignored(self, paths: Iterable[Path], environ: Mapping[str, str]) -> set[Path]:
        """Return those of the paths that git ignores."""
        names = b"\0".join(os.fsencode(p) for p in paths if self.root in p.parents)
        with contextlib.suppress(GitError):  # it fails if it ignores none
            command = ("-c", "core.fsmonitor=false", "check-ignore", "-z", "--stdin")
            listed = git_bytes(self.root, *command, environ=environ, stdin=names) if names else b""
            return {Path(os.fsdecode(name)) for name in listed.split(b"\0") if name}
        return set()


class CommittedText:
    """The text of a checkout's files, at the commit that it had when the run began."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        # With no protocol allowed, a partial clone cannot start a fetch.
        self._folder, self._environ = folder, {**environ, "GIT_ALLOW_PROTOCOL": "none"}
        self._commit = ""
        with contextlib.suppress(GitError):
            self._commit = git(folder, "rev-parse", "--verify", "HEAD", environ=environ).strip()

    def among(self, texts: Collection[str]) -> set[str]:
        """Return those of the texts that some file holds."""
        patterns = b"\n".join(os.fsencode(text) for text in texts if text.isprintable())
        options = ("-IhoF", "--no-color", "--no-line-number", "--no-column", "-f", "-")
        command = ("-c", "core.fsmonitor=false", "grep", *options, self._commit, "--", ":/")
        with contextlib.suppress(GitError):  # it fails if it finds none
            if patterns and self._commit:
                found = git_bytes(self._folder, *command, environ=self._environ, stdin=patterns)
                return set(texts).intersection(os.fsdecode(found).split("\n"))
        return set()


def repository_of(folder: Path, environ: Mapping[str, str]) -> Repository | None:
    if not (root := find_root(folder)):
        return None
    config = dict(_config_entries(root, environ))
    if (root / ".git").is_dir():
        return Repository(root, real(root / ".git"), real(root / ".git"), config)
    try:
        listed = git(root, "rev-parse", "--git-dir", "--git-common-dir", environ=environ)
    except GitError:
        return None
    own, common = (real(root / line) for line in listed.splitlines())
    return Repository(root, own, common, config)


def module_folders(git_folder: Path) -> Iterator[Path]:
    """Yield the git folder of each submodule, at any depth."""
    waiting = [git_folder / "modules"]
    while waiting:
        if os.path.isfile((folder := waiting.pop()) / "HEAD"):
            yield folder
            waiting.append(folder / "modules")
        elif os.path.isdir(folder) and not os.path.islink(folder):
            waiting += folder.iterdir()


def carry_over_config(layout: Layout, environ: Mapping[str, str]) -> None:
    """Give the sandbox part of the user's git config. Other keys hold tokens, or name a key."""
    config = dict(entries := _config_entries(layout.cwd, environ, "--global"))
    kept = [(key, value) for key, value in entries if _CARRIED_OVER.fullmatch(key)]
    for key, value in list(kept):
        name, _, field = key.rpartition(".")
        if name.startswith("filter.") and field in ("clean", "process") and value:
            # Without this, git commits the raw content when the filter's program is missing.
            kept.append((f"{name}.required", "true"))
        if name.startswith("filter.") or key == "core.hookspath":
            words = re.findall(r"""(?<![^\s'"])~?/[^\s'"]+""", value)
            for path in (Path(re.sub("^~", str(layout.home), word)) for word in words):
                if os.access(path, os.X_OK) and not layout.home.is_relative_to(real(path)):
                    layout.show(path)
    layout.files[layout.home / ".gitconfig"] = "".join(_config_text(*entry) for entry in kept)
    usual = Path(environ.get("XDG_CONFIG_HOME") or layout.home / ".config", "git")
    for name, key in (("ignore", "core.excludesfile"), ("attributes", "core.attributesfile")):
        named = config.get(key, "").replace("~/", f"{layout.home}/", 1)
        layout.files[layout.home / ".config/git" / name] = text_of(Path(named or usual / name))


def hide_from_git(layout: Layout, repository: Repository, paths: Iterable[Path]) -> None:
    """Have git ignore these paths, or `git add -A` and `git stash -u` would fail on them."""
    inside = (path for path in paths if path.is_relative_to(repository.root))
    names = (str(path.relative_to(repository.root)) for path in inside)
    patterns = "".join("\n/" + re.sub(r"[\\*?\[ \n]", "?", name) for name in names)
    exclude = repository.common / "info/exclude"
    if patterns and exclude.is_file() and real(exclude) == exclude:
        layout.files[exclude] = f"{text_of(exclude)}{patterns}\n"


def copy_submodule_configs(layout: Layout, git_folder: Path, scratch: Path) -> None:
    """Give each submodule a config that git can replace, with the rest of its data read-only.

    `git submodule update` writes that file even when it has nothing to do.
    """
    folders = list(module_folders(git_folder))
    for folder in folders if layout.access(git_folder) is Access.WRITE else ():
        number = str(len(layout.substitutes))
        (stand_in := scratch / "modules" / number).mkdir(parents=True)
        original = OWN_FOLDER / "modules" / number
        for entry in folder.iterdir():
            if entry.name in ("config", "HEAD"):
                shutil.copyfile(entry, stand_in / entry.name)
            elif entry.name == "modules":
                for nested in (each for each in folders if each.is_relative_to(entry)):
                    (stand_in / nested.relative_to(folder)).mkdir(parents=True, exist_ok=True)
            else:
                (stand_in / entry.name).symlink_to(original / entry.name)
        layout.substitutes[folder] = stand_in
        layout.views[original] = folder


def _config_entries(folder: Path, environ: Mapping[str, str], *scope: str) -> list[tuple[str, str]]:
    with contextlib.suppress(GitError):  # no git, or no such file
        listed = git(folder, "config", *scope, "--includes", "-z", "--list", environ=environ)
        return [(e.partition("\n")[::2] if "\n" in e else (e, "true")) for e in listed.split("\0")]
    return []


def _config_text(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    section, *middle, name = key.split(".")
    subsection = f" {quoted('.'.join(middle))}" if middle else ""
    return f"[{section}{subsection}]\n\t{name} = {quoted(value)}\n"
