"""The words in which programs report a missing network."""

from pathlib import Path

import pytest

from roba.sandbox.hints import Ended, hints
from roba.sandbox.layout import Layout


@pytest.mark.parametrize(
    ("command", "output", "host"),
    [
        ("curl https://a.example:8443/x", "Could not resolve host: a.example", "a.example:8443"),
        ("npm ci", "request to https://a.example/x failed: getaddrinfo EAI_AGAIN", "a.example"),
        (
            "make",
            "Pool(host='a.example', port=443): Temporary failure in name resolution",
            "a.example",
        ),
        ("make", "Network is unreachable", "HOST"),
        ("make", "FileNotFoundError: No such file: '\ud800.x' '\0/y' " + "z/" * 9000, None),
        ("make", "FileNotFoundError: No such file: '\ud800.x' '\0/y'", None),
    ],
    ids=range(6),
)
def test_the_hint_names_the_host(tmp_path, command, output, host):
    layout = Layout(tmp_path, Path("/home/nobody"))
    layout.show(tmp_path)
    told = list(hints(layout, {}, Ended(command, tmp_path, True, output)))
    assert [hint.rpartition("--allow-host ")[2] for hint in told] == ([host] if host else [])
