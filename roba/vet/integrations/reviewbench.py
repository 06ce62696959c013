"""ReviewBench's agent contract: its RB_* variables, and the file of findings that it wants."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator

from roba.errors import ConfigError
from roba.suggest import unknown_name
from roba.system.files import MIB, read_text
from roba.vet.config.credentials import provider_of
from roba.vet.config.options import LENSES, Options, role_values
from roba.vet.config.roles import DIRECT_PROTOCOLS
from roba.vet.config.tables import Profile, from_variables
from roba.vet.field_types import (
    LOWERCASE,
    Effort,
    Name,
    Positive,
    Protocol,
    Seconds,
    Table,
    Url,
    checked,
)
from roba.vet.reports.wording import message
from roba.vet.result.review import Review

_MOUNTS = Path("/", "work")
_ROLES = {"default", "panel", *LENSES, "coordinator", "judge"}


def _commit(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{40,64}", text):
        raise ValueError("should be a commit's full hash")
    return text


_Commit = Annotated[str, AfterValidator(_commit)]


class BenchmarkInputs(Table):
    """The `RB_*` variables."""

    nwo: Name
    pr_number: Positive
    base: _Commit
    head: _Commit
    agent: Name = "roba"
    repo: Path = _MOUNTS / "repo"
    diff: Path = _MOUNTS / "pr/diff.patch"
    pr_json: Path = _MOUNTS / "pr/pr.json"
    out: Path = _MOUNTS / "out/findings.json"
    model_base_url: Url | None = None


class BenchmarkSettings(Table):
    """The `RB_CONFIG_*` variables."""

    provider: Name = "openai"
    protocol: Protocol | None = None
    model: Name = "gpt-5.6-sol"
    effort: Effort = "high"
    role_models: str = ""
    role_efforts: str = ""
    role_providers: str = ""
    gate: Annotated[Literal["on", "off"], LOWERCASE] = "on"
    time_budget: Seconds = 14 * 60


class BenchmarkCase(NamedTuple):
    """One pull request to review, as ReviewBench sets it."""

    inputs: BenchmarkInputs
    settings: BenchmarkSettings

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "BenchmarkCase":
        inputs = {key: f"RB_{key.upper()}" for key in BenchmarkInputs.model_fields}
        settings = {key: f"RB_CONFIG_{key.upper()}" for key in BenchmarkSettings.model_fields}
        return cls(
            from_variables(BenchmarkInputs, inputs, environ),
            from_variables(BenchmarkSettings, settings, environ),
        )

    def options(self) -> Options:
        """Return the options of a panel review. The checkout is shallow, so it uses the patch."""
        settings = self.settings
        roles = role_values(
            {
                "model": settings.role_models,
                "effort": settings.role_efforts,
                "provider": settings.role_providers,
            },
            ConfigError,
        )
        for role in roles.keys() - _ROLES:
            raise ConfigError(f"RB_CONFIG_ROLE_*: {unknown_name('role', role, _ROLES)}")
        usual = {"model": settings.model, "effort": settings.effort, "provider": settings.provider}
        for role in ("panel", "coordinator", "judge"):
            roles[role] = usual | roles.get("default", {}) | roles.get(role, {})
        values = {
            "panel": True,
            "head": self.inputs.head,
            "patch": self.inputs.diff,
            "task": self._intent(),
            "all": settings.gate == "off",
            "time_budget": settings.time_budget,
            "roles": {
                role: self._routed(role, roles) for role in (*LENSES, "coordinator", "judge")
            },
        }
        return checked(Options, values, lambda path: f"RB_CONFIG_*: {'.'.join(path)}", ConfigError)

    def _routed(self, role: str, roles: dict[str, dict[str, str]]) -> dict[str, Any]:
        """Return a role's settings, with the protocol that its provider needs."""
        values = (roles["panel"] if role in LENSES else {}) | roles.get(role, {})
        provider = values["provider"].lower()
        protocol = self.settings.protocol or DIRECT_PROTOCOLS.get(provider, "goose")
        return values | {"provider": provider, "protocol": protocol}

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return the environment with RB_MODEL_BASE_URL as the provider's own endpoint."""
        url, settings = self.inputs.model_base_url, self.settings
        if not url:
            return dict(environ)
        provider = provider_of(Profile(protocol=settings.protocol or "goose"))
        prefix = provider.prefix if provider else settings.provider.upper()
        return {**environ, f"{prefix}_BASE_URL": url, f"{prefix}_HOST": url.removesuffix("/v1")}

    def _intent(self) -> str:
        try:
            pull = json.loads(read_text(self.inputs.pr_json, 4 * MIB))
            return f"{pull.get('title') or ''}\n\n{pull.get('body') or ''}".encode(
                errors="replace"
            ).decode()
        except (ValueError, AttributeError):
            raise ConfigError(
                f"{self.inputs.pr_json} is not a JSON object; check RB_PR_JSON"
            ) from None

    def output(self, review: Review) -> dict[str, Any]:
        """Return the review as the JSON document that ReviewBench expects."""
        inputs = self.inputs
        pull = {"repo": f"https://github.com/{inputs.nwo}"}
        findings = [
            finding.model_dump(include={"file", "start_line", "end_line"})
            | {"message": message(finding), "producer": inputs.agent}
            for finding in review.findings
        ]
        return {
            "pr": pull | inputs.model_dump(include={"pr_number", "base", "head"}),
            "agent": inputs.agent,
            "findings": findings,
        }
