"""Warnings about options that have no effect on the review that they were given to."""

from collections.abc import Iterator

from roba.vet.config.options import LENSES, Options, flag_of
from roba.vet.config.roles import Seats


def unused_option_notes(given: Options, options: Options, seats: Seats) -> Iterator[str]:
    """Yield a warning for each `given` option that this kind of review does not use.

    Settings from files and variables are not reported, since they serve every kind of review.
    """
    uses_goose = any(seat.protocol == "goose" for some in seats.values() for seat in some)
    has_verifier = options.verifies and not options.panel
    explores = ("interactive_min_diff_lines", "interactive_min_files")
    cases = [
        (options.panel, "with --panel", ("mode", "confidence_floor", "quick_confidence_floor")),
        (not options.verifies, "without a verifier", ("confidence_floor", "max_verified")),
        (options.panel and not options.since, "with --panel", ("max_verified",)),
        (has_verifier, "without --quick or --no-verify", ("quick_confidence_floor",)),
        (not options.interactive, "without --interactive", explores),
        (options.all, "with --all", ("min_severity", "min_confidence")),
        (not options.panel, "without --panel; see --confidence-floor", ("min_confidence",)),
        (not options.has_min_severity, "without --panel or --min-severity", ("all",)),
        (not uses_goose, "without --protocol goose", ("shared_goose_home",)),
    ]
    for is_unused, when, keys in cases:
        for key in keys:
            if is_unused and key in given.model_fields_set and getattr(given, key):
                yield f"{flag_of(key)} has no effect {when}"
    for role in given.roles:
        if role != "default" and (LENSES[0] if role == "panel" else role) not in seats:
            yield f"this review has no {role}, so the options for that role have no effect"
