"""`roba vet reviewbench`, on a shallow checkout as the benchmark mounts it."""

import json
import re
import tomllib

import pytest

from roba.errors import ConfigError
from roba.vet.config.roles import RoleResolver
from roba.vet.config.tables import load_config
from roba.vet.integrations.reviewbench import BenchmarkCase
from tests.support.model import Failure, ScriptedModel
from tests.support.reviews import asked, cast, claim, found, make_change, submit
from tests.support.sandbox import ROOT

URL = "https://registered.example/v1"


@pytest.fixture
def bench(roba, model):
    make_change(roba)
    mounts = roba.folder / "mounts"
    roba.git("clone", "--quiet", "--depth=1", f"file://{roba.project}", mounts / "repo")
    roba.git("diff", "main...feature", f"--output={mounts}/diff.patch")
    (mounts / "pr.json").write_text(json.dumps({"title": "Tidy the mean", "body": None}))
    return {
        "RB_NWO": "owner/name",
        "RB_PR_NUMBER": "7",
        "RB_BASE": roba.git("rev-parse", "main"),
        "RB_HEAD": roba.git("rev-parse", "feature"),
        "RB_AGENT": "entry",
        "RB_REPO": f"{mounts}/repo",
        "RB_DIFF": f"{mounts}/diff.patch",
        "RB_PR_JSON": f"{mounts}/pr.json",
        "RB_OUT": f"{mounts}/out/findings.json",
        "RB_MODEL_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": "sk-registered",
    }


def handed_in(roba):
    return json.loads((roba.folder / "mounts/out/findings.json").read_text())


def seats_of(roba, environ):
    assignment = BenchmarkCase.read(environ)
    environ = assignment.environment(roba.env | environ)
    seats = RoleResolver(assignment.options(), load_config(None, environ), environ, print).seats()
    return [seat for some in seats.values() for seat in some]


def test_it_meets_the_contract_through_a_proxy_on_a_checkout_of_another_owner(roba, model, bench):
    bench |= {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_COUNT": "1"}
    bench |= {"GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}
    bench |= {"RB_CONFIG_GATE": "off", "RB_CONFIG_ROLE_MODELS": "coordinator=chair"}
    with ScriptedModel() as proxy:
        cast(
            proxy,
            behavior_state_data=submit(found(claim(confidence=0.6))),
            failure_concurrency_lifecycle=submit(found()),
            security_contracts=submit(found()),
            coordinator=submit(
                {"decisions": [{"candidate": "C1", "action": "keep", "explanation": "It is so."}]}
            ),
        )
        out = roba("vet", "reviewbench", env=bench | {"HTTP_PROXY": proxy.url}, cwd="..").ok.out
    result = handed_in(roba)
    assert "ZeroDivisionError" in result["findings"][0].pop("message")
    assert result == {
        "pr": {
            "repo": "https://github.com/owner/name",
            "pr_number": 7,
            "base": bench["RB_BASE"],
            "head": bench["RB_HEAD"],
        },
        "agent": "entry",
        "findings": [{"file": "stats.py", "start_line": 3, "end_line": 3, "producer": "entry"}],
    }
    assert {"RB_CONFIG_GATE=off", "RB_CONFIG_EFFORT=high"} <= set(out.splitlines())
    assert {request.path for request in proxy.requests} == {f"{model.url}/v1/responses"}
    assert proxy.last.headers["authorization"] == "Bearer sk-registered"
    assert "Tidy the mean" in asked(proxy, "behavior_state_data")[0]
    assert (proxy.first.model, proxy.last.model) == ("gpt-5.6-sol", "chair")


def test_a_review_that_failed_in_part_is_handed_in(roba, model, bench):
    cast(
        model,
        behavior_state_data=submit(found(claim())),
        **dict.fromkeys(
            ("failure_concurrency_lifecycle", "security_contracts", "coordinator"), Failure(400)
        ),
    )
    assert "answered 400" in roba("vet", "reviewbench", env=bench).ok.err
    assert len(handed_in(roba)["findings"]) == 1


def test_a_change_that_no_model_read_is_not_handed_in_as_clean(roba, model, bench):
    model.script(Failure(401))
    roba("vet", "reviewbench", env=bench).fails(2, "OPENAI_API_KEY")
    assert not (roba.folder / "mounts/out").exists()


def test_the_image_holds_what_the_wheel_is_built_from_and_starts_the_agent():
    recipe = (ROOT / "Dockerfile").read_text()
    copied = " ".join(re.findall(r"^COPY (.*) /src", recipe, re.MULTILINE)).split()
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, wheel = build["project"], build["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [project["readme"], *project["license-files"], *wheel["packages"]]
    tops = {path.split("/")[0] for path in (*needed, *wheel["shared-data"], "pyproject.toml")}
    assert set(copied) == tops
    assert recipe.endswith('ENTRYPOINT ["roba", "vet", "reviewbench"]\n')


def test_the_defaults_are_the_contracts(bench):
    options = BenchmarkCase.read(bench).options()
    assert (options.panel, options.all, options.time_budget) == (True, False, 14 * 60)
    del bench["RB_REPO"]
    assert BenchmarkCase.read(bench).inputs.repo.parts == ("/", "work", "repo")


def test_settings_reach_the_seats(roba, bench):
    bench |= {"RB_MODEL_BASE_URL": URL, "RB_CONFIG_MODEL": "m", "RB_CONFIG_EFFORT": "Low"}
    bench |= {"RB_CONFIG_ROLE_MODELS": "security_contracts=a+b"}
    bench |= {"RB_CONFIG_ROLE_EFFORTS": "panel=medium"}
    bench |= {"RB_CONFIG_ROLE_PROVIDERS": "coordinator=anthropic,judge=ollama"}
    assert [(s.model, s.effort, s.protocol, s.access.url) for s in seats_of(roba, bench)] == [
        *[(name, "medium", "responses", URL) for name in "mmab"],
        ("m", "low", "anthropic", roba.model.url),
        ("m", "low", "goose", None),
    ]


@pytest.mark.parametrize(
    ("provider", "protocol"), [("anthropic", ""), ("anthropic", "chat"), ("other", "anthropic")]
)
def test_the_registered_url_serves_whatever_the_protocol(roba, bench, provider, protocol):
    bench |= {"RB_CONFIG_PROVIDER": provider, "RB_CONFIG_PROTOCOL": protocol}
    assert {s.access.url for s in seats_of(roba, bench | {"RB_MODEL_BASE_URL": URL})} == {URL}


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("RB_NWO", "", "RB_NWO: it is not set"),
        ("RB_HEAD", "main", "RB_HEAD: should be a commit's full hash"),
        ("RB_CONFIG_GATE", "maybe", "RB_CONFIG_GATE: should be 'on' or 'off'"),
        ("RB_CONFIG_ROLE_MODELS", "jugde=m", "unknown role `jugde`"),
        ("RB_CONFIG_ROLE_EFFORTS", "judge=huge", "effort"),
        ("RB_PR_JSON", __file__, "not a JSON object"),
    ],
)
def test_a_wrong_input_is_named(bench, name, value, words):
    with pytest.raises(ConfigError, match=words):
        BenchmarkCase.read(bench | {name: value}).options()
