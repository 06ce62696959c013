import json
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from roba.errors import ConfigError
from roba.pricing.rates import load_rates
from roba.pricing.tokens import Tokens, Usage
from roba.sessions.cost import Sum, cost_report
from roba.sessions.store import Log, LogStore
from roba.sessions.summary import summaries
from roba.sessions.tallies import tallies
from roba.sessions.turn import LatestTurn, last_blocks
from tests.support.logs import SessionLog, line, usage, write_logs
from tests.support.model import call, say

OWN_RATES = """
[meta]
as_of = "2026-01-02"
[models.house]
input = 1
output = 2
cache_read = 0
cache_write = 0
"""


def report(store):
    logs, rates = LogStore({"CLAUDE_CONFIG_DIR": str(store)}).logs(), load_rates(None)
    return cost_report(tallies(logs, rates), rates.as_of)


def usage_of(log):
    return Sum(tallies([log], load_rates(None))).usage


def test_subagents_count_and_a_forks_copies_do_not(roba, model):
    delegate = call("Agent", description="d", prompt="look", subagent_type="general-purpose")
    model.script(delegate, say("inner"), say("outer"))
    first = roba("--json", "--allow-tool", "Agent", "delegate it").ok.result["roba"]["cost_usd"]
    second = roba("--json", "-c", "--fork", "-p", "again").ok.result["roba"]["cost_usd"]
    cost = roba("cost", "--json").ok.result
    assert (cost["sessions"], cost["messages"], cost["total_tokens"]) == (2, 4, 480)
    assert cost["cost_usd"] == pytest.approx(first + second)
    assert len(roba("history", "--json").ok.result) == 2


@pytest.mark.parametrize("outputs", [(9, 9, 159), (159, 9, 9)])
def test_a_response_counts_once_at_its_largest(log, store, outputs):
    for output in outputs:
        log.answer("x", id="msg_1", output=output)
    assert usage_of(Log(log.save(store))).tokens == Tokens(output=159)


@pytest.mark.parametrize("lacking", [(), ("apiBlockIndex", "requestId")], ids=["new", "old"])
def test_a_relays_one_id_hides_no_response_and_a_copy_adds_none(roba, store, lacking):
    def save(log):
        records = (
            {k: v for k, v in json.loads(each).items() if k not in lacking} for each in log.lines
        )
        log.lines = list(map(line, records))
        log.save(store)

    tool = {"type": "tool_use", "name": "Read", "input": {}}
    for _ in range(2):
        log = SessionLog(roba.project).prompt("go")
        log.response([tool, tool], "tool_use", id="relay", input=1)
        log.lines.insert(-1, log.tool_result("between the blocks").lines.pop())
        log.answer("a", id="relay", input=10).prompt("again").answer("a", id="relay", input=10)
        save(log)
    fork = SessionLog(roba.project)
    fork.lines = log.lines
    save(fork.prompt("more").answer("a", id="relay", input=100))
    assert (report(store)["messages"], report(store)["total_tokens"]) == (7, 142)


def test_a_compaction_that_claude_did_not_price_makes_the_cost_partial(roba, log, store):
    log.answer("x", input=10**6).entry("system", subtype="compact_boundary").save(store)
    shown = roba("cost").ok
    assert "$5.00+ (partial)" in shown.out
    assert "compaction cost in 1 session" in shown.err


def test_cost_and_show_write_no_file(roba, store):
    write_logs(store, files=10, file_bytes=10_000)
    assert roba.shell(f"ulimit -f 0; roba cost; roba show {roba.logs()[0].stem} --metrics").ok


def test_an_unreadable_log_is_named_whichever_process_met_it(roba, store):
    write_logs(store, files=20, file_bytes=1000)
    [subagent, _] = store.glob("projects/*/*/subagents/*")
    subagent.chmod(0)
    roba.unprivileged("cost").fails(1, f"cannot read {subagent}")
    assert roba.processes() == []


def test_usage_that_is_only_quoted_does_not_count(log, store):
    quoted = {"type": "assistant", "message": {"id": "msg_9", "usage": usage(1000)}}
    log.entry("user", toolUseResult=quoted).entry("progress", data=quoted)
    log.response([{"type": "tool_use", "input": {"type": "user"}}], output=3)
    assert usage_of(Log(log.save(store))).tokens.total == 3


def test_impossible_counts_are_passed_over(log, store):
    for output in (-5, 2**70, "9", 4):
        log.answer("x", output=output)
    assert usage_of(Log(log.save(store))).tokens.total == 4


def test_a_write_for_an_hour_has_its_own_price():
    def price(**tokens):
        return load_rates(None).cost(Usage({"claude-opus-4-8": Tokens(**tokens)})).usd

    assert price(cache_write=10**6) == 6.25
    assert price(cache_write=10**6, cache_write_1h=10**6) == 10


def test_a_dated_id_has_its_models_rate_but_a_later_version_has_none():
    rates = load_rates(None)
    assert rates.of("claude-haiku-4-5-20251001") == rates.models["claude-haiku-4-5"]
    assert rates.of("claude-opus-5-9") is rates.of("claude-opus-55") is None


def test_the_users_rates_can_name_a_gateways_id_or_the_plain_one(roba):
    plain = OWN_RATES.replace("house", "claude-opus-4-6")
    gateway = OWN_RATES.partition("[models.")[2].replace("house", '[models."eu.claude-opus"')
    rates = load_rates(roba.write("rates.toml", f"{plain}fast = 3\n{gateway}"))
    assert rates.of("anthropic/claude-opus-4.6").fast == 3
    assert rates.of("eu.claude-opus-5") is rates.models["eu.claude-opus"]


def test_an_unknown_model_makes_the_cost_partial_and_never_zero(roba, log, store):
    log.answer("x", model="house-2", input=10**6).save(store)
    assert "cost_usd" not in roba("cost", "--json").ok.result
    assert "cost:      unknown (partial)" in roba("cost").ok.out
    log.prompt("go").answer("x", model="claude-opus-4-8", input=10**6).save(store)
    cost = roba("cost", "--json").ok.result
    assert (cost["cost_usd"], cost["partial"], cost["unknown_models"]) == (5, True, ["house-2"])
    shown = roba("cost").ok
    assert "$5.00+ (partial)" in shown.out
    assert "house-2" in shown.err
    assert roba("show", log.id, "--json").ok.result["total_cost_usd"] is None


def test_the_users_rates_replace_the_bundled_ones(roba, log, store):
    log.answer("x", model="house-2", output=10**6).save(store)
    roba.write("prices/é.toml", b"\xef\xbb\xbf" + OWN_RATES.replace("\n", "\r\n").encode())
    roba.write("roba.toml", 'rates_file = "prices/é.toml"')
    cost = roba("cost", "--json", cwd="prices").ok.result
    assert (cost["cost_usd"], cost["rates_as_of"]) == (2, "2026-01-02")
    assert "$" not in roba("cost", "--by-model", "--no-dollars").ok.out


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [("output", "ouptut", "ouptut"), ("= 2\n", "= -2\n", "output"), ("2026-01-02", "x", "as_of")],
)
def test_a_faulty_rates_file_is_named_with_its_fault(roba, old, new, named):
    with pytest.raises(ConfigError, match=rf"rates\.toml.*{named}"):
        load_rates(roba.write("rates.toml", OWN_RATES.replace(old, new)))


def test_the_tables_split_by_project_model_and_local_day(roba, store):
    evening = datetime(2026, 11, 1, 20, tzinfo=UTC)
    SessionLog(roba.home).answer("x", model="claude-haiku-4-5", input=10**6).save(store)
    SessionLog(roba.project, start=evening).answer("x", input=2 * 10**6).save(store)

    def rows(*flags, zone="UTC"):
        lines = roba("cost", *flags, env={"TZ": zone}).ok.out.splitlines()
        return [line.split()[2:] for line in lines[6:]]

    assert rows("--by-model") == [
        ["2.0M", "$10.00", "claude-opus-4-8"],
        ["1.0M", "$1.00", "claude-haiku-4-5"],
    ]
    assert rows("--by-day") == [["3.0M", "$11.00", "2026-11-01"]]
    assert rows("--by-day", "--since=2026-11-02", zone="UTC-9") == [
        ["2.0M", "$10.00", "2026-11-02"]
    ]
    assert rows("--by-project", "-n", "1")[1] == ["more;", "see", "-n", "0"]
    [[tokens, _, slug]] = rows("--by-project", "--project", roba.home)
    assert (tokens, slug[-5:]) == ("1.0M", "-home")


def test_since_counts_days_back_from_today(roba, store):
    for age in (0, 5, 8):
        start = datetime.now(UTC) - timedelta(days=age)
        SessionLog(roba.project, start=start).answer("x", output=1).save(store)
    assert roba("cost", "--json", "--since", " 7D").ok.result["messages"] == 2
    roba("cost", "--since", "last week").fails(64, "2026-12-01", "7d")


def test_the_totals_of_generated_logs_are_exact(store):
    expected = write_logs(store, files=20, file_bytes=100_000)
    found = report(store)
    assert (found["sessions"], found["messages"]) == (18, expected["responses"])
    for kind in ("input", "output", "cache_read", "cache_write"):
        assert found["usage"][kind] == expected[kind]


def test_no_view_holds_a_log_in_memory(store):
    write_logs(store, files=1, file_bytes=8_000_000)
    [log] = LogStore({"CLAUDE_CONFIG_DIR": str(store)}).logs()
    tracemalloc.start()
    try:
        usage_of(log), list(summaries([log])), last_blocks(log, ["text"], 1)
        LatestTurn(log).catch_up()
        assert tracemalloc.get_traced_memory()[1] < 1_500_000
    finally:
        tracemalloc.stop()
