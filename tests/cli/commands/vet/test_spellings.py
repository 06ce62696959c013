"""Spellings that the manual does not show are refused, with the one that it does."""

import pytest

from roba.errors import UsageError
from roba.vet import Options, plan


def test_the_token_limit_has_one_flag(roba):
    roba("vet", "--max-total-tokens", "5").fails(64, "--max-tokens-total")


def test_since_does_not_take_the_latest_run_of_any_repository(roba):
    roba.git("init")
    with pytest.raises(UsageError, match="write `last`"):
        plan(Options(since="latest"), cwd=roba.project, environ=roba.env)
