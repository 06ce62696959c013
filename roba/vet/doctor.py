"""The health of the reviewer's set-up: its config, each role's model, and uploads."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from roba.errors import RobaError
from roba.output.health_check import HealthCheck
from roba.suggest import did_you_mean
from roba.text import counted
from roba.vet.config.options import Options
from roba.vet.config.roles import RoleResolver, Seat
from roba.vet.config.tables import VetConfig, load_config, settle
from roba.vet.passes.probe import listed_models, tool_loop
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import Allowance, Hooks, Passes
from roba.vet.records.store import RecordStore
from roba.vet.runners import built_in
from roba.vet.upload.sending import require_ready
from roba.vet.upload.state import describe, standing_of

_NAMED_MODELS = 8


class Examination:
    """It tries every seat, which costs a few small requests each."""

    def __init__(
        self, given: Options, environ: Mapping[str, str], on_progress: Callable[[str], None]
    ) -> None:
        self._given, self._environ, self._on_progress = given, environ, on_progress
        self.checks: dict[str, HealthCheck] = {}
        self.roles: list[dict[str, Any]] = []
        self.config: VetConfig | None = None

    def run(self) -> None:
        checks, notes = self.checks, list[str]()
        try:
            self.config = config = load_config(self._given.config, self._environ)
            options = settle(self._given, config, self._environ)
            Prompter(config)
            checks["config"] = _config(config)
            seats = RoleResolver(options, config, self._environ, notes.append).seats()
        except RobaError as error:
            checks["roles" if checks else "config"] = HealthCheck("fail", str(error))
            return
        for role, seated in seats.items():
            for number, seat in enumerate(seated, 1):
                name = f"{role} {number}" if len(seated) > 1 else role
                checks |= {f"{name}{of}": check for of, check in self._seat(options, seat)}
        if notes:
            checks["roles"] = HealthCheck("warn", "; ".join(notes))

    def _seat(self, options: Options, seat: Seat) -> Iterator[tuple[str, HealthCheck]]:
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
        job, word = tool_loop(seat)
        hooks = Hooks(lambda _: None, self._on_progress)
        passes = Passes(options, built_in.built_in(options), self._environ, hooks)
        (outcome,) = passes.run([job], Allowance(0, 0, passes.share_of_time_left(1)))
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
    names = ", ".join([*models[:_NAMED_MODELS], "…"] if models[_NAMED_MODELS:] else models)
    listing = f"{counted(len(models), 'model')}: {names}" if models else "it lists no model"
    if seat.model in models:
        return HealthCheck("ok", listing)
    return HealthCheck(
        "warn", listing, f"{seat.model} is not listed.{did_you_mean(seat.model, models)}"
    )


def check_uploads(config: VetConfig, store: RecordStore, environ: Mapping[str, str]) -> HealthCheck:
    """It makes no request."""
    upload, runs = config.vet.upload, [standing_of(record) for record in store.records()]
    summary = describe(upload, runs)
    try:
        if upload.enabled:
            require_ready(config, environ)
    except RobaError as error:
        return HealthCheck("warn", summary, str(error))
    if any(run.state == "pending" for run in runs):
        return HealthCheck("warn", summary, "Run `roba vet runs sync`.")
    return HealthCheck("ok", summary)
