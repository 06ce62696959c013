"""The folders in which tools keep what they have downloaded or built.

Paths are written as in `credentials`. At the default level these are writable. A sandbox sees a
copy of those that hold only packages, and its changes to them are thrown away.
"""

import contextlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.sandbox.credentials import expand, text_of
from roba.sandbox.layout import Access, Layout


class Cache(NamedTuple):
    """The caches of one family of tools."""

    marks: str
    """The files by which a project shows that it uses them."""
    packages: str
    state: str = ""
    """What else the tools write. A sandbox has an empty home folder for that."""
    made: str = ""
    """What is made if it is absent, since only a folder that exists can be granted."""


# fmt: off
CACHES = (
    Cache("", "", ".cache Library/Caches $XDG_RUNTIME_DIR .ccache $CCACHE_DIR $SCCACHE_DIR "
          ".local/state/mise", ".cache"),
    Cache("", ".cache/pre-commit $PRE_COMMIT_HOME .cache/prek .cache/ms-playwright "
          "$PLAYWRIGHT_BROWSERS_PATH .cache/puppeteer .cache/Cypress"),
    Cache("pyproject.toml setup.py requirements.txt Pipfile",
          ".cache/uv $UV_CACHE_DIR .cache/pip $PIP_CACHE_DIR .cache/pypoetry $POETRY_CACHE_DIR "
          "$POETRY_VIRTUALENVS_PATH .cache/pdm .cache/hatch .local/share/hatch .cache/virtualenv "
          ".local/share/virtualenv .local/share/virtualenvs .cache/pipenv",
          ".local/state/pdm"),
    Cache("package.json",
          ".npm/_cacache .npm/_npx $npm_config_cache $NPM_CONFIG_CACHE .cache/node .cache/node-gyp "
          "$COREPACK_HOME .cache/yarn $YARN_CACHE_FOLDER .yarn/berry .bun/install/cache "
          ".cache/deno $DENO_DIR",
          ".npm", ".npm"),
    Cache("pnpm-lock.yaml pnpm-workspace.yaml",
          ".local/share/pnpm/store $PNPM_HOME/store Library/pnpm/store .pnpm-store .cache/pnpm "
          ".local/share/pnpm/.tools $PNPM_HOME/.tools",
          ".local/state/pnpm", ".local/share/pnpm/store"),
    Cache("Cargo.toml",
          ".cargo/registry .cargo/git $CARGO_HOME/registry $CARGO_HOME/git",
          ".cargo/.package-cache .cargo/.package-cache-mutate $CARGO_HOME/.package-cache "
          "$CARGO_HOME/.package-cache-mutate $CARGO_TARGET_DIR",
          ".cargo/registry .cargo/git"),
    Cache("go.mod", "go/pkg $GOPATH/pkg $GOMODCACHE .cache/go-build $GOCACHE",
          ".config/go/telemetry", "go/pkg"),
    Cache("pom.xml", ".m2/repository .m2/wrapper", "", ".m2/repository"),
    Cache("build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
          ".gradle/caches .gradle/wrapper .gradle/jdks",
          ".gradle/daemon .gradle/native .gradle/.tmp .gradle/workers .gradle/notifications "
          ".gradle/kotlin-profile",
          ".gradle/caches .gradle/wrapper .gradle/daemon .gradle/native .gradle/.tmp "
          ".gradle/workers .gradle/notifications"),
    Cache("", ".nuget/packages .pub-cache/hosted .ivy2/cache .sbt/boot .cache/coursier "
          ".hex/packages .bundle/cache .cache/composer .cabal/packages",
          ".local/share/NuGet"),
)
# fmt: on
MARKS = frozenset(name for cache in CACHES for name in cache.marks.split())


def make_caches(home: Path, marks: Collection[str], environ: Mapping[str, str]) -> None:
    """Make the absent caches that the tools of a project with these files will want."""
    for cache in CACHES:
        is_used = not cache.marks or any(name in marks for name in cache.marks.split())
        for path in expand(cache.made, home, environ) if is_used else ():
            with contextlib.suppress(OSError):  # the home folder may be read-only
                os.makedirs(path, exist_ok=True)


def grant_caches(layout: Layout, environ: Mapping[str, str]) -> None:
    """Make the caches that exist writable."""
    for cache in CACHES:
        for path in _existing(f"{cache.state} {cache.packages}", layout, environ):
            if layout.access(path) is not Access.WRITE:
                layout.grant(path, Access.WRITE)


def copy_caches(layout: Layout, environ: Mapping[str, str]) -> None:
    """Let a sandbox use the downloaded packages, without changing them."""
    names = " ".join(cache.packages for cache in CACHES)
    for path in sorted(filter(os.path.isdir, _existing(names, layout, environ))):
        if layout.access(path) not in (Access.WRITE, Access.COPY):
            layout.grant(path, Access.COPY)


def pnpm_variables(layout: Layout, root: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that name pnpm's store, in a project that uses pnpm.

    pnpm looks for its store by making a hard link beside it. If that fails it picks another store,
    and then wants to remove `node_modules`.
    """
    if any(name.lower().endswith("config_store_dir") for name in environ):
        return {}
    recorded = text_of(root / "node_modules/.modules.yaml")
    if match := re.search(r"""storeDir"?: ['"]?(/.*)/v\d+""", recorded):
        store = Path(match[1])
    elif (root / "pnpm-lock.yaml").exists() and "store-dir" not in text_of(root / ".npmrc"):
        names = "$PNPM_HOME/store .local/share/pnpm/store Library/pnpm/store"
        if not (found := next(_existing(names, layout, environ), None)):
            return {}
        store = found
    else:
        return {}
    return dict.fromkeys(("npm_config_store_dir", "pnpm_config_store_dir"), str(store))


def _existing(names: str, layout: Layout, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield those that exist. A variable that names the home folder, or PATH's, grants nothing."""
    on_path = set(map(os.path.realpath, os.get_exec_path(environ)))
    for path in expand(names, layout.home, environ):
        is_too_wide = layout.home.is_relative_to(path) or str(path) in on_path
        if os.path.exists(path) and not is_too_wide:
            yield path
