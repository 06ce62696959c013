"""Which forge, pull request and token. Nothing is sent."""

import pytest

from roba.errors import RobaError
from roba.vet.posting.target import TargetOptions, find_target

CI = {"GITHUB_REPOSITORY": "a/b", "GITHUB_REF": "refs/pull/5/merge", "GITHUB_TOKEN": "hub"}
OWN, API = "https://git.example", "https://git.example/api/v1"


@pytest.mark.parametrize(
    ("wanted", "variables", "expected"),
    [
        ({}, {}, (False, "https://api.github.com", "hub")),
        ({}, {"GITHUB_TOKEN": " ", "GH_TOKEN": "gh"}, (False, "https://api.github.com", "gh")),
        ({}, {"GITHUB_SERVER_URL": "https://github.com"}, (False, "https://api.github.com", "hub")),
        ({}, {"GITHUB_SERVER_URL": OWN, "GITEA_TOKEN": "tea"}, (False, f"{OWN}/api/v3", "hub")),
        ({}, {"GITHUB_API_URL": f"{API}/"}, (True, API, "hub")),
        ({}, {"GITHUB_SERVER_URL": OWN, "GITEA_ACTIONS": "true"}, (True, API, "hub")),
        ({}, {"FORGEJO_SERVER_URL": OWN, "FORGEJO_TOKEN": "jo"}, (True, API, "jo")),
        ({}, {"GITEA_URL": OWN, "GITEA_TOKEN": "tea"}, (True, API, "tea")),
        ({"forge": "Forgejo", "api_url": OWN}, {"GITEA_TOKEN": "tea"}, (True, API, "tea")),
    ],
)
def test_the_usual_variables_name_the_forge(wanted, variables, expected):
    target = find_target(TargetOptions(**wanted), CI | variables)
    assert (target.is_gitea, target.access.url, target.access.key) == expected
    assert str(target) == "a/b#5"


def test_the_number_may_come_from_the_event(tmp_path):
    (event := tmp_path / "event.json").write_text('{"pull_request": {"number": 9}}')
    environ = CI | {"GITHUB_REF": "refs/heads/main", "GITHUB_EVENT_PATH": str(event)}
    assert [find_target(TargetOptions(pr=pr), environ).number for pr in (None, 2)] == [9, 2]


@pytest.mark.parametrize(
    ("wanted", "variables", "code", "words"),
    [
        ({}, {"GITHUB_REF": ""}, 64, "--pr N"),
        ({}, {"GITHUB_REPOSITORY": ""}, 64, "--repo"),
        ({}, {"GITHUB_REPOSITORY": "../user"}, 78, "GITHUB_REPOSITORY"),
        ({}, {"GITHUB_API_URL": "ftp://x"}, 78, "GITHUB_API_URL"),
        ({}, {"GITHUB_TOKEN": "a\nb"}, 78, "GITHUB_TOKEN"),
        ({"forge": "gitea"}, {}, 64, "--api-url"),
        # Neither forge gets the other's token.
        ({}, {"GITHUB_TOKEN": "", "GITEA_TOKEN": "tea"}, 2, "set GITHUB_TOKEN"),
        ({"api_url": API}, {}, 2, "GITEA_TOKEN"),
        ({}, {"GITEA_URL": OWN, "GITHUB_ACTIONS": "true"}, 2, "GITEA_TOKEN"),
    ],
)
def test_what_is_missing_or_wrong_is_named(wanted, variables, code, words):
    with pytest.raises(RobaError, match=words) as raised:
        find_target(TargetOptions(**wanted), CI | variables)
    assert raised.value.exit_code == code
