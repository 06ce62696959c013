import json
from pathlib import Path

import pytest

from tests.support.model import Failure, call, say


def test_a_plain_run_prints_the_answer_and_nothing_else(roba, model):
    outcome = roba("explain this").ok
    assert (outcome.out, outcome.err) == ("scripted answer\n", "")
    assert len(model.requests) == 1
    assert "explain this" in model.first.text
    assert "Nobody can answer a question" in model.first.system
    assert list(roba.project.iterdir()) == []


def test_the_first_request_is_a_third_of_bare_claudes(roba, model):
    assert roba.run(["claude", "-p", "--output-format", "json", "hi"]).code == 0
    assert roba("hi").code == 0
    assert model.last.size <= 0.35 * model.first.size


def test_the_model_and_the_effort_reach_the_api(roba, model):
    result = roba("--model", "claude-opus-4-8", "--effort", "low", "--json", "hi").ok.result
    assert model.first.model == result["roba"]["model"] == "claude-opus-4-8"
    assert model.first.body["output_config"]["effort"] == "low"


def test_the_fallback_model_takes_over_and_the_change_is_reported(roba, model):
    model.script(lambda r: say("ok") if "haiku" in r.model else Failure(404, "not_found_error"))
    own = roba("--fallback-model", "claude-haiku-4-5", "--json", "hi").ok.result["roba"]
    assert own["model"] == "claude-haiku-4-5"
    assert "to claude-haiku-4-5" in own["warnings"][0]


def test_the_system_prompt_is_replaced_and_added_to(roba, model):
    flags = ["--system-prompt", "Be brief.", "--append-system-prompt", "Cite lines."]
    assert roba(*flags, "--agent-notice", "No one is here.", "hi").code == 0
    assert "Be brief.\n\nYour permissions" in model.first.system
    assert model.first.system.endswith("\n\nCite lines.\n\nNo one is here.")


def test_a_system_prompt_may_be_longer_than_any_argument(roba, model):
    roba.user_config(f'append_system_prompt = "{"long " * 40_000}end"\nno_agent_notice = true')
    assert roba("hi").code == 0
    assert model.first.system.endswith("long end")


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs /proc")
def test_no_prompt_schema_or_key_is_in_the_arguments_of_any_process(roba, model):
    seen = []

    def look(request):
        seen.extend(Path(f"/proc/{pid}/cmdline").read_text() for pid in roba.processes())
        return call("StructuredOutput")

    model.script(look)
    roba.write("schema.json", {"type": "object", "description": "secret schema"})
    roba.user_config('system_prompt = "secret one"\nappend_system_prompt = "secret two"')
    assert roba("--json-schema", "schema.json", stdin="--- secret prompt").code == 0
    assert all(f"secret {word}" in model.first for word in ("schema", "one", "two", "prompt"))
    assert any("--input-format" in arguments for arguments in seen)
    assert not any("secret" in words or "sk-scripted" in words for words in seen)


def test_a_worktree_takes_the_edits_and_the_checkout_stays_clean(roba, model):
    roba.commit()
    model.script(call("Write", file_path="new.txt", content="x"), say("done"))
    assert roba("--writable", "--worktree=job", "hi").code == 0
    assert roba.has(".claude/worktrees/job/new.txt")
    assert not roba.has("new.txt")


def test_a_worktree_outside_a_repository_is_refused_before_the_run(roba, model):
    roba("hi", "-w").fails(64, "git repository")
    assert not model.requests


def test_a_run_inside_claude_code_has_a_gate_and_a_session_of_its_own(roba, model):
    parent = "11111111-1111-4111-8111-111111111111"
    markers = {
        "CLAUDECODE": "1",
        "CLAUDE_CODE_CHILD_SESSION": "1",
        "CLAUDE_CODE_ENTRYPOINT": "cli",
        "CLAUDE_CODE_SESSION_ID": parent,
        "CLAUDE_CODE_SIMPLE": "1",
    }
    result = roba("--json", "hi", env=markers).ok.result
    assert model.first.tools == {"Read", "Glob", "Grep"}
    assert [log.stem for log in roba.logs()] == [result["session_id"]] != [parent]


def test_claude_code_can_call_roba_as_a_command(roba, model):
    # Claude keeps its own key from the commands that it runs, in some set-ups.
    inner = "ANTHROPIC_API_KEY=sk-scripted-key roba --json 'the inner question' > inner.json"
    model.script(call("Bash", command=inner), say("inner answer"), say("outer answer"))
    assert roba.run(["claude", "-p", "hi", "--allowed-tools", "Bash"]).ok.out == "outer answer\n"
    result = json.loads((roba.project / "inner.json").read_text())["result"]
    assert result["result"] == "inner answer"
    assert result["session_id"] in [log.stem for log in roba.logs()]
    assert len(roba.logs()) == 2
