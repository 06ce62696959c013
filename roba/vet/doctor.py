"""Health checks for `roba vet doctor`: the config, each role's model, and uploads."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from roba.errors import RobaError, UnavailableError
from roba.output.health_check import HealthCheck
from roba.suggest import did_you_mean
from roba.system.http import exchange, within
from roba.text import counted
from roba.vet.config.options import Options
from roba.vet.config.roles import RoleResolver, Seat
from roba.vet.config.tables import VetConfig, load_config, merge_options
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import PassRequest, PassScheduler, ProgressCallbacks, StageLimits
from roba.vet.records.store import RecordStore
from roba.vet.result.finding import ModelOutput, RawClaim
from roba.vet.runners import built_in
from roba.vet.runners.endpoint import api_url, headers_of, refusal, uses_messages_api
from roba.vet.runners.task import Tool
from roba.vet.runners.tool_host import RESPONSE_LIMIT
from roba.vet.upload.sending import require_ready
from roba.vet.upload.state import describe, upload_status

_NAMED_MODELS = 8
_LISTING_SECONDS = 20


class SetupCheck:
    """Checks the config and tries each role's model, at a few small requests each."""

    def __init__(
        self, given: Options, environ: Mapping[str, str], on_progress: Callable[[str], None]
    ) -> None:
        self._given, self._environ, self._on_progress = given, environ, on_progress
        self.checks: dict[str, HealthCheck] = {}
        self.roles: list[dict[str, Any]] = []
        self.config: VetConfig | None = None

    def run(self) -> None:
        """Run every check, and leave the results in `checks` and `roles`."""
        checks, notes = self.checks, list[str]()
        try:
            self.config = config = load_config(self._given.config, self._environ)
            options = merge_options(self._given, config, self._environ)
            Prompter(config)
            checks["config"] = _config(config)
            seats = RoleResolver(options, config, self._environ, notes.append).seats()
        except RobaError as error:
            checks["roles" if checks else "config"] = HealthCheck("fail", str(error))
            return
        for role, role_seats in seats.items():
            for number, seat in enumerate(role_seats, 1):
                name = f"{role} {number}" if len(role_seats) > 1 else role
                checks |= {f"{name}{of}": check for of, check in self._seat(options, seat)}
        if notes:
            checks["roles"] = HealthCheck("warn", "; ".join(notes))

    def _seat(self, options: Options, seat: Seat) -> Iterator[tuple[str, HealthCheck]]:
        """Yield the checks of one model, each with the suffix of its name."""
        self.roles.append(facts := seat.as_json())
        place = f" at {seat.access.url}" if seat.access.url else ""
        profile = f", profile {seat.profile}" if seat.profile else ""
        setup = f"{seat.model} by {seat.protocol}{place}{profile}; credential: {seat.access.source}"
        yield "", HealthCheck("ok", setup.strip())
        if seat.access.url:
            try:
                facts["models"] = listed_models(seat, self._environ)
                yield " models", _listing(seat, facts["models"])
            except RobaError as error:
                yield " models", HealthCheck("warn", str(error))
        try:
            built_in.require_ready(seat, self._environ)
            yield " tools", self._tool_loop(options, seat)
        except RobaError as error:
            yield " tools", HealthCheck("fail", str(error))

    def _tool_loop(self, options: Options, seat: Seat) -> HealthCheck:
        """Check that the model can call a tool, read its result and submit an answer."""
        job, word = probe_request(seat)
        hooks = ProgressCallbacks(lambda _: None, self._on_progress)
        passes = PassScheduler(options, built_in.built_in(options), self._environ, hooks)
        (outcome,) = passes.run([job], StageLimits(0, 0, passes.stage_deadline(1)))
        if outcome.error:
            raise outcome.error
        note = outcome.meter.note and f"It {outcome.meter.note}."
        if not (outcome.output and word in outcome.output.word):
            remedy = note or "Choose another model."
            return HealthCheck("fail", "it submitted without the tool's result", remedy)
        status = "warn" if note else "ok"
        return HealthCheck(status, "it called a tool, read the result and submitted", note)


def _config(config: VetConfig) -> HealthCheck:
    if not config.path.exists():
        return HealthCheck("ok", f"no {config.path}; the defaults apply")
    return HealthCheck("ok", f"{config.path}; profiles: {', '.join(config.inference) or 'none'}")


def _listing(seat: Seat, models: list[str]) -> HealthCheck:
    """Check that the endpoint lists the seat's model."""
    names = ", ".join([*models[:_NAMED_MODELS], "…"] if models[_NAMED_MODELS:] else models)
    listing = f"{counted(len(models), 'model')}: {names}" if models else "it lists no model"
    if seat.model in models:
        return HealthCheck("ok", listing)
    return HealthCheck(
        "warn", listing, f"{seat.model} is not listed.{did_you_mean(seat.model, models)}"
    )


def check_uploads(config: VetConfig, store: RecordStore, environ: Mapping[str, str]) -> HealthCheck:
    """Check the upload settings and look for pending uploads, without making a request."""
    upload, runs = config.vet.upload, [upload_status(record) for record in store.records()]
    summary = describe(upload, runs)
    try:
        if upload.enabled:
            require_ready(config, environ)
    except RobaError as error:
        return HealthCheck("warn", summary, str(error))
    if any(run.state == "pending" for run in runs):
        return HealthCheck("warn", summary, "Run `roba vet runs sync`.")
    return HealthCheck("ok", summary)


class Echo(ModelOutput):
    word: str
    # A server that cannot take a review's schema must fail the probe too.
    findings: list[RawClaim] = []
    """Leave this empty."""


def probe_request(seat: Seat) -> tuple[PassRequest[Echo], str]:
    """Return a test request, and the random word that its tool gives the model to submit."""
    word = secrets.token_hex(4)
    tool = Tool("get_word", "Get the word.", {"type": "object", "properties": {}}, lambda _: word)
    instructions = "This is a test of your tools."
    return PassRequest(
        seat, instructions, "Call `get_word`, then `submit` the word.", Echo, [tool]
    ), word


def listed_models(seat: Seat, environ: Mapping[str, str]) -> list[str]:
    """Fetch the names of the models that the seat's endpoint offers."""
    url = api_url(seat) + ("/models?limit=1000" if uses_messages_api(seat) else "/models")
    answer = within(
        _LISTING_SECONDS,
        lambda: exchange("GET", url, RESPONSE_LIMIT, headers_of(seat), proxies=environ),
        UnavailableError(f"{seat.access.url} lists no models in {_LISTING_SECONDS} s"),
    )
    if not answer.is_success:
        raise refusal(seat, answer.status, answer.body)
    try:
        return sorted(str(model["id"]) for model in json.loads(answer.body)["data"])
    except (ValueError, LookupError, TypeError, RecursionError) as problem:
        raise UnavailableError(f"{seat.access.url} lists no models: {problem}") from None
