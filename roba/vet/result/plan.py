"""The plan of a review, whose fields are the JSON of `--dry-run`."""

from typing import Literal

from pydantic import BaseModel


class PlannedFile(BaseModel):
    path: str
    changed_lines: int = 0
    skipped: str | None = None
    """Why no model would be sent it."""


class PlannedBatch(BaseModel):
    files: list[str]
    diff_bytes: int


class PlannedPass(BaseModel):
    role: str
    model: str
    batch: int | None
    """Counted from 1."""
    input_tokens: int
    cost_usd: float | None
    """None if the model has no known price."""


class Plan(BaseModel):
    """The first request of each pass that is sure to run. Tokens and cost are estimates."""

    dry_run: Literal[True] = True
    base: str
    base_name: str
    files: list[PlannedFile]
    batches: list[PlannedBatch]
    passes: list[PlannedPass]
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    cost_is_partial: bool
    later_roles: list[str]
    """The roles that run only on what is found, and so are not in the estimate."""
    rules: list[str]
    notes: list[str]
