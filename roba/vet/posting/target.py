"""Finds the forge, the pull request and the token, from flags or else from CI's variables."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from roba.claude.wire import decode
from roba.errors import AuthError, UsageError
from roba.system.files import MIB, read_bytes
from roba.system.json_data import at
from roba.vet.config.credentials import ApiAccess
from roba.vet.config.tables import from_variables
from roba.vet.config.upload import matching
from roba.vet.field_types import LOWERCASE, Name, Positive, Table, Url, usable_key

_GITHUB = "https://api.github.com"
_GITEA_PATH = "/api/v1"
# Gitea's and Forgejo's runners set GitHub's variables too.
_GITEAS = ("FORGEJO", "GITEA")
_PREFIXES = (*_GITEAS, "GITHUB")


class TargetOptions(Table):
    """What the user said of the pull request."""

    pr: Annotated[Positive, Field(lt=2**63)] | None = None
    """The pull request's number (the one that started the CI job)."""
    repo: Annotated[str, matching(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", "use OWNER/NAME")] | None = (
        None
    )
    """The repository, as OWNER/NAME (GITHUB_REPOSITORY)."""
    forge: Annotated[Literal["github", "gitea", "forgejo"], LOWERCASE] | None = None
    """github, gitea or forgejo (by the API's URL)."""
    api_url: Url | None = None
    """The forge's API (GITHUB_API_URL, else GitHub's own)."""
    author: Name | None = None
    """The account that the token posts as, if the forge will not say."""


class Target(NamedTuple):
    """A pull request, and the endpoint and token with which to post on it."""

    is_gitea: bool
    access: ApiAccess
    repo: str
    number: int
    author: str | None = None
    checkout: tuple[str, str] | None = None
    """The commit that the CI job is for, often a merge, and the head at that time."""
    is_of_job: bool = False
    """Whether the forge is the one that runs the CI job, so that the token may be the job's."""
    graphql: str | None = None
    """The URL of the same server's GraphQL API, if CI names it."""

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"


def find_target(wanted: TargetOptions, environ: Mapping[str, str]) -> Target:
    """Resolve the pull request to post on, or raise an error that names what is missing."""
    environ = {name: value for name, value in environ.items() if value.strip()}
    url, is_gitea, is_cis = _api(wanted, environ)
    variable = _first(environ, "REPOSITORY")
    if not (repo := wanted.repo or from_variables(TargetOptions, {"repo": variable}, environ).repo):
        raise UsageError("name the repository with --repo OWNER/NAME, or set GITHUB_REPOSITORY")
    event = _event(environ)
    if not (number := wanted.pr or _number(environ, event)):
        raise UsageError("name the pull request with --pr N")
    # GITHUB_TOKEN is sent to a Gitea only if that Gitea's own runner set it.
    names = [f"{prefix}_TOKEN" for prefix in _GITEAS] if is_gitea else []
    names += ["GITHUB_TOKEN", "GH_TOKEN"] if is_cis or not is_gitea else []
    if not (source := next((name for name in names if name in environ), None)):
        raise AuthError(f"there is no token for {url}; set {' or '.join(names)}")
    access = ApiAccess(url, source, usable_key(source, environ[source], url))
    commit, head = environ.get(_first(environ, "SHA")), at(event, "head", "sha")
    checkout = (commit, head) if commit and head else None
    graphql = environ.get("GITHUB_GRAPHQL_URL")
    graphql = graphql if graphql == f"{url.removesuffix('/v3')}/graphql" else None
    return Target(is_gitea, access, repo, number, wanted.author, checkout, is_cis, graphql)


def _api(wanted: TargetOptions, environ: Mapping[str, str]) -> tuple[str, bool, bool]:
    """Return the API's URL, whether it is a Gitea's, and whether it is the one that CI names."""
    variable = _first(environ, "API_URL") or _first(environ, "SERVER_URL") or _first(environ, "URL")
    named = from_variables(TargetOptions, {"api_url": variable}, environ).api_url
    url = wanted.api_url or named
    is_runner = any(f"{prefix}_ACTIONS" in environ for prefix in _GITEAS)
    is_hinted = variable.startswith(_GITEAS) or is_runner
    if wanted.forge:
        is_gitea = wanted.forge != "github"
    else:
        is_gitea = (url or "").endswith(_GITEA_PATH) or (is_hinted and url == named)
    if is_gitea:
        if not url or url in (_GITHUB, "https://github.com"):
            raise UsageError("name the server with --api-url, or set GITEA_API_URL")
        url, named = (f"{(u or '').removesuffix(_GITEA_PATH)}{_GITEA_PATH}" for u in (url, named))
    elif not url or url == "https://github.com":
        url = _GITHUB
    elif not (wanted.api_url or variable.endswith("API_URL")):
        url += "/api/v3"  # an Enterprise Server
    is_cis = url == named and (variable.startswith("GITHUB") or is_runner)
    return url, is_gitea, is_cis


def _first(environ: Mapping[str, str], suffix: str) -> str:
    """Return the name of the first of FORGEJO_, GITEA_ and GITHUB_`suffix` that is set."""
    return next((name for prefix in _PREFIXES if (name := f"{prefix}_{suffix}") in environ), "")


def _event(environ: Mapping[str, str]) -> Any:
    """Return the pull request in CI's event file, or None. A container may lack the file."""
    path = Path(environ.get(_first(environ, "EVENT_PATH"), ""))
    return at(decode(read_bytes(path, 32 * MIB)), "pull_request") if path.is_file() else None


def _number(environ: Mapping[str, str], event: Any) -> int | None:
    if found := re.match(r"refs/pull/(\d{1,18})/", environ.get(_first(environ, "REF"), "")):
        return int(found[1])
    number = at(event, "number")
    return number if isinstance(number, int) else None
