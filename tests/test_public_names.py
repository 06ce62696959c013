"""Programs were written against these names, so each stays where it is."""

import subprocess
import sys
from importlib import import_module

import pytest

ERRORS = """
    AuthError BudgetError CheckError ConfigError FindingsError PolicyError RobaError TimeLimitError
    TurnLimitError UnavailableError UnusableError UsageError
"""
RELEASED = {
    "roba": f"{ERRORS} Answer __version__ ask",
    "roba.errors": f"{ERRORS} CancelledError Signalled conflict error_of",
    "roba.vet": """Dropped Finding Options PassReport Review Role Runner Severity Task Tokens Tool
        ToolError Verdict review""",
}


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_name_imports_from_where_it_did(module):
    loaded = import_module(module)
    assert [name for name in RELEASED[module].split() if not hasattr(loaded, name)] == []


def test_the_reviewer_is_reached_from_the_bare_package():
    script = "import roba; assert callable(roba.vet.review) and roba.vet.Severity.HIGH"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("module", ["roba", "roba.vet"])
def test_an_unknown_name_is_an_attribute_error(module):
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        _ = import_module(module).nothing
