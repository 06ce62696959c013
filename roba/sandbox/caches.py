"""The folders in which tools keep what they have downloaded or built.

Paths are written as in `credentials`. At the default level these are writable. A sandbox sees a
copy of those that hold only packages, and its changes to them are thrown away.
"""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.sandbox.credentials import expand, text_of
from roba.sandbox.layout import Access, Layout
from roba.system.files import real


class Cache(NamedTuple):
    """The caches of one family of tools."""

    marks: str
    """The files by which a project shows that it uses them."""
    packages: str
    state: str = ""
    """What else the tools write. A sandbox has an empty home folder for that."""
    made: str = ""
    """What is made if it is absent, since only a folder that exists can be granted."""


def _in(folders: Iterable[str], names: str) -> str:
    """Return the table's words for each of the names in each of the folders."""
    return " ".join(f"{folder}/{name}" for folder in folders for name in names.split())


# fmt: off
_CARGO = (".cargo", "$CARGO_HOME")
_PNPM = ("$PNPM_HOME", ".local/share/pnpm", "Library/pnpm")
_GRADLE = (".gradle", "$GRADLE_USER_HOME")
_GRADLES_STATE = "daemon native .tmp workers notifications kotlin-profile android build-scan-data"
_APPLICATIONS = (".local/share", "Library/Application?Support")
CACHES = (
    Cache("", "", ".cache Library/Caches $XDG_RUNTIME_DIR .ccache $CCACHE_DIR $SCCACHE_DIR",
          ".cache"),
    Cache("", ".cache/pre-commit $PRE_COMMIT_HOME .cache/prek .cache/ms-playwright "
          "$PLAYWRIGHT_BROWSERS_PATH .cache/puppeteer .cache/Cypress"),
    Cache("", ".cache/mise .local/state/mise"),
    Cache("pyproject.toml setup.py requirements.txt Pipfile tox.ini noxfile.py",
          ".cache/uv $UV_CACHE_DIR .cache/pip $PIP_CACHE_DIR .cache/pypoetry $POETRY_CACHE_DIR "
          "$POETRY_VIRTUALENVS_PATH .cache/pdm .cache/hatch .cache/virtualenv .cache/pipenv "
          ".cache/pyright-python .cache/rattler $HATCH_DATA_DIR "
          + _in(_APPLICATIONS, "hatch virtualenv pdm/venvs"),
          # uv locks these folders even to read them. They hold programs, so only the lock is open.
          ".local/state/pdm Library/Logs/pdm .local/share/uv/tools/.lock $UV_TOOL_DIR/.lock "
          ".local/share/uv/python/.lock $UV_PYTHON_INSTALL_DIR/.lock"),
    Cache("hatch.toml", "", "", ".local/share/hatch"),
    Cache("pdm.lock", "", "", ".local/state/pdm"),
    Cache("Pipfile", ".local/share/virtualenvs $WORKON_HOME", "", ".local/share/virtualenvs"),
    Cache("package.json",
          ".npm/_cacache .npm/_npx $npm_config_cache $NPM_CONFIG_CACHE .cache/node .cache/node-gyp "
          "$COREPACK_HOME .cache/deno $DENO_DIR",
          ".npm", ".npm"),
    Cache("yarn.lock", ".cache/yarn $YARN_CACHE_FOLDER"),
    Cache(".yarnrc.yml", ".yarn/berry .local/share/yarn/berry $YARN_GLOBAL_FOLDER", "",
          ".yarn/berry"),
    Cache("bun.lock bun.lockb",
          ".bun/install/cache $BUN_INSTALL/install/cache $BUN_INSTALL_CACHE_DIR .cache/.bun", "",
          ".bun/install/cache"),
    Cache("pnpm-lock.yaml pnpm-workspace.yaml",
          f"{_in(_PNPM, 'store .tools')} .pnpm-store .cache/pnpm",
          ".local/state/pnpm",
          ".local/state/pnpm " + _in(_PNPM[:2], "store .tools")),
    Cache("Cargo.toml", _in(_CARGO, "registry git"),
          _in(_CARGO, ".package-cache .package-cache-mutate") + " $CARGO_TARGET_DIR",
          _in(_CARGO, "registry git")),
    Cache("go.mod", "go/pkg $GOPATH/pkg $GOMODCACHE .cache/go-build $GOCACHE",
          ".config/go/telemetry", "go/pkg $GOPATH/pkg $GOMODCACHE $GOCACHE"),
    Cache("pom.xml", ".m2/repository", "", ".m2/repository"),
    Cache("mvnw", ".m2/wrapper", "", ".m2/wrapper"),
    Cache("build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
          _in(_GRADLE, "caches wrapper jdks") + " .konan",
          _in(_GRADLE, _GRADLES_STATE) + " .local/share/kotlin .kotlin/daemon .android/cache",
          _in(_GRADLE, f"caches wrapper jdks {_GRADLES_STATE}")),
    Cache("", ".nuget/packages $NUGET_PACKAGES .pub-cache/hosted .ivy2/cache .sbt/boot "
          ".cache/coursier .hex/packages .bundle/cache .cache/composer .cabal/packages "
          ".terraform.d/plugin-cache $TF_PLUGIN_CACHE_DIR .cache/zig .julia/compiled",
          ".local/share/NuGet .ivy2/.sbt.ivy.lock .gem/specs .local/share/gem/specs"),
)
_NPM_SETTINGS = ".npmrc .config/pnpm/rc Library/Preferences/pnpm/rc"
_MOVED_BY = {
    _NPM_SETTINGS: "cache|cache-dir|store-dir",
    ".yarnrc .yarnrc.yml": "cache-folder|cacheFolder|globalFolder",
    ".config/uv/uv.toml .config/pip/pip.conf .config/pypoetry/config.toml": "cache-dir",
    ".config/pypoetry/config.toml": "path",
    ".config/go/env": "GOCACHE|GOMODCACHE",
    ".m2/settings.xml": "<localRepository",
}
"""The user's settings files, each with the keys that put a cache somewhere else."""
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
    state = expand(" ".join(cache.state for cache in CACHES), layout.home, environ)
    builds = _configured(".cargo/config.toml", "target-dir|build-dir", layout, environ)
    for path in sorted(_usable([*state, *builds, *_packages(layout, environ)], layout, environ)):
        if layout.access(path) is not Access.WRITE:
            layout.grant(path, Access.WRITE)


def copy_caches(layout: Layout, environ: Mapping[str, str]) -> None:
    """Let a sandbox use the downloaded packages, without changing them."""
    for path in sorted(filter(os.path.isdir, _usable(_packages(layout, environ), layout, environ))):
        if layout.access(path) not in (Access.WRITE, Access.COPY):
            layout.grant(path, Access.COPY)


def pnpm_variables(layout: Layout, root: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that name pnpm's store, in a project that uses pnpm.

    pnpm looks for its store by making a hard link beside it. If that fails it picks another store,
    and then wants to remove `node_modules`.
    """
    if any(name.lower().endswith("config_store_dir") for name in environ):
        return {}
    # A repository may keep its JavaScript in a subfolder.
    folders = [root, layout.cwd, *sorted(file.parent for file in root.glob("*/pnpm-lock.yaml"))]
    recorded = "".join(text_of(folder / "node_modules/.modules.yaml") for folder in folders)
    settings = text_of(root / ".npmrc") + text_of(root / "pnpm-workspace.yaml")
    if match := re.search(r"""storeDir"?: ['"]?(/.*)/v\d+""", recorded):
        stores = [Path(match[1])]
    elif re.search("store-dir|storeDir", settings):
        return {}
    elif any(os.path.exists(folder / "pnpm-lock.yaml") for folder in folders):
        chosen = _configured(_NPM_SETTINGS, "store-dir", layout, environ)
        usual = expand(_in(_PNPM, "store"), layout.home, environ)
        found = _usable([*_stores_of_disks(layout), *usual], layout, environ)
        stores = [*chosen, *sorted(found, key=lambda store: not any(store.glob("v*")))]
    else:
        return {}
    names = ("npm_config_store_dir", "pnpm_config_store_dir")
    return dict.fromkeys(names, str(stores[0])) if stores else {}


def _packages(layout: Layout, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield each place where downloaded packages may be."""
    yield from expand(" ".join(cache.packages for cache in CACHES), layout.home, environ)
    yield from _stores_of_disks(layout)
    for files, keys in _MOVED_BY.items():
        yield from _configured(files, keys, layout, environ)
    yield from (path / "pkg" for path in _configured(".config/go/env", "GOPATH", layout, environ))


def _stores_of_disks(layout: Layout) -> list[Path]:
    """Return where pnpm keeps its store for a project on another disk than the home folder."""
    above = (folder for folder in layout.cwd.parents if not layout.home.is_relative_to(folder))
    stores = (folder / ".pnpm-store" for folder in above)
    return [store for store in stores if not os.path.islink(store)]  # a clone could have that link


def _configured(files: str, keys: str, layout: Layout, environ: Mapping[str, str]) -> list[Path]:
    """Return the folders that these keys name. A project's own files are never asked."""
    text = "\n".join(map(text_of, expand(files, layout.home, environ)))
    setting = rf"""(?m)^\s*(?:{keys})[ \t=:>]+["']?(~|\$\{{(?:HOME|user\.home)\}})?(/[^"'<\n]*)"""
    found = re.findall(setting, text)
    return [real(Path(f"{layout.home if home else ''}{rest.strip()}")) for home, rest in found]


def _usable(paths: Iterable[Path], layout: Layout, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield those that exist. A setting that names the home folder, or PATH's, grants nothing."""
    on_path = set(map(os.path.realpath, os.get_exec_path(environ)))
    for path in paths:
        is_too_wide = layout.home.is_relative_to(path) or str(path) in on_path
        if os.path.exists(path) and not is_too_wide:
            yield path
