"""The command lines of roast's and block/review's manuals, with roba's names, run as typed."""

import json

import pytest
import trustme

from tests.cli.commands.vet.test_doctor import obedient
from tests.support.published import TEAM
from tests.support.reviews import claim, found, make_change, role_of, ruled, submit
from tests.support.storage import Site, upload_to

KEEP = {"decisions": [{"candidate": "C1", "action": "keep", "explanation": "Read."}]}
DROP = {"candidate": "C2", "action": "drop", "reason": "speculative", "explanation": "Rare."}


def answer(request):
    if "get_word" in request.tools:
        return obedient(request)
    outputs = {
        "verifier": ruled(),
        "coordinator": {"decisions": [*KEEP["decisions"], DROP]},
        "judge": {"appeals": [DROP | {"restore": False}]},
    }
    return submit(outputs.get(role_of(request), found(claim())))(request)


@pytest.fixture(autouse=True)
def _openai(roba, model):
    make_change(roba)
    model.script(answer)
    roba.env |= {"OPENAI_API_KEY": "an-openai-key", "OPENAI_BASE_URL": f"{model.url}/v1"}


def routes(model):
    seen = {(request.model, request.path.split("?")[0]) for request in model.requests}
    model.requests.clear()
    return seen


def test_roasts_quick_start_and_each_kind_of_review(roba, model):
    roba.env |= {"ROBA_FINDER_MODEL": "your-finder", "ROBA_VERIFIER_MODEL": "your-verifier"}
    script = """
        roba vet doctor
        roba vet review --task 'add retry handling'
        roba vet review --interactive
        roba vet review --quick
        roba vet review --scope repo
        roba vet runs
        run=$(roba vet runs --json | grep -o '20[0-9]*T[0-9]*Z-[0-9a-f]*' | sed -n 1p)
        roba vet runs show "$run"
        roba vet runs checkout "$run"
        roba vet runs prune --dry-run
        """
    assert roba.shell(script).ok.out.count("## HIGH: Empty input divides by zero") == 5
    assert routes(model) == {("your-finder", "/v1/responses"), ("your-verifier", "/v1/responses")}


def test_roasts_variables_threshold_and_error_format(roba, model):
    for role, protocol in (("FINDER", "chat"), ("VERIFIER", "anthropic")):
        values = {"BASE_URL": f"{model.url}/v1", "API_KEY": "its-own-key", "PROTOCOL": protocol}
        values |= {"MODEL": role.lower(), "MAX_OUTPUT_TOKENS": "4096"}
        roba.env |= {f"ROBA_{role}_{name}": value for name, value in values.items()}
    roba.env |= {"ROBA_MAX_TOTAL_TOKENS": "0", "ROBA_DEADLINE": "0", "ROBA_NO_UPDATE_CHECK": "1"}
    roba.git("reset", "--quiet", "--soft", "main")
    done = roba.shell("roba vet review --staged --max-severity HIGH --error-format json").fails(3)
    assert done.out.startswith("# 1 finding")
    assert json.loads(done.err) == {
        "error_category": "findings",
        "message": "1 finding of severity HIGH or worse",
        "exit_code": 3,
    }
    assert routes(model) == {("finder", "/v1/chat/completions"), ("verifier", "/v1/messages")}
    for line in ("--error-format=json --no-such-flag", "runs show nothing --error-format json"):
        error = json.loads(roba.shell(f"roba vet {line}").fails(64).err)
        assert (error["error_category"], error["exit_code"]) == ("usage", 64)


def test_roasts_other_commands(roba):
    authority = trustme.CA()
    roba.env["SSL_CERT_FILE"] = str(roba.write("../ca.pem", authority.cert_pem.bytes()))
    with Site(lambda _: (200, TEAM), authority) as site:
        script = f"""
            roba vet --version
            roba vet skill install
            roba vet skill status
            roba vet gate enable
            roba vet gate status
            roba vet gate disable
            roba vet config init --from {site.url}/config/v1
            """
        out = roba.shell(script).ok.out
        assert all(words in out for words in ("roba 0.", "current", "the gate is on"))
        assert "gateway.example.com" in (roba.home / ".config/roba.toml").read_text()
        upload_to(roba, site.url, backend="presigned")
        out = roba.shell("roba vet runs status; roba vet runs sync --include-existing").ok.out
        assert "uploaded 0 runs" in out
    roba.write("config/app.py", "x = 1\n")
    assert "config/app.py" in roba("vet", "config", "--dry-run").ok.out


def test_block_reviews_lines(roba, model):
    assert "1 finding" in roba.shell("roba vet review --base main --intent 'Tidy it'").ok.out
    model.requests.clear()
    line = """roba vet review --base main --provider openai \
      --role-models behavior_state_data=model-a,failure_concurrency_lifecycle=model-b,\
security_contracts=model-c,coordinator=model-a,judge=model-b \
      --role-efforts behavior_state_data=medium,coordinator=medium \
      --all --json"""
    passes = roba.shell(line).ok.result["passes"]
    assert [(each["model"][-1], each["effort"], each["status"]) for each in passes] == [
        (name, "medium" if name == "a" else None, "ok") for name in "abcab"
    ]
    assert routes(model) == {(f"model-{name}", "/v1/responses") for name in "abc"}
