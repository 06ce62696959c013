from datetime import date, timedelta


def checks(outcome):
    return {check["name"]: check for check in outcome.result["checks"]}


def use_rates(roba, days_old):
    as_of = date.today() - timedelta(days=days_old)
    roba.write("rates.toml", f"[meta]\nas_of = {as_of}\n[models]")
    roba.env["ROBA_RATES_FILE"] = "rates.toml"


def test_a_sound_set_up_passes_and_the_key_is_named_but_not_shown(roba, model):
    use_rates(roba, days_old=1)
    report = roba("doctor", "--json").ok
    assert report.result["overall"] == "ok"
    found = checks(report)
    assert list(found) == ["claude", "auth", "config", "rates", "git", "trust", "sandbox"]
    assert str(roba.bin / "claude") in found["claude"]["message"]
    assert "ANTHROPIC_API_KEY" in found["auth"]["message"]
    assert roba.env["ANTHROPIC_API_KEY"] not in report.out + report.err
    assert not model.requests


def test_a_token_is_named_by_its_variable(roba):
    token = {"ANTHROPIC_API_KEY": None, "ANTHROPIC_AUTH_TOKEN": "scripted-token"}
    report = roba("doctor", env=token).ok.out
    assert "[ok]   auth     signs in with ANTHROPIC_AUTH_TOKEN\n" in report


def test_each_warning_has_its_remedy_and_none_fails_the_command(roba):
    use_rates(roba, days_old=100)
    roba.write("roba.toml", "full_auto = true")
    roba.write(".claude/skills/deploy/SKILL.md")
    roba.become_clone()
    report = roba("doctor", "--json", env={"ANTHROPIC_API_KEY": None, "PATH": roba.bin}).ok
    assert report.result["overall"] == "warn"
    remedies = {
        "auth": "claude auth login",
        "config": "roba config lint",
        "rates": "rates_file",
        "git": "Install git",
        "trust": "skills (deploy); read them, then run `roba trust`",
    }
    for name, remedy in remedies.items():
        assert checks(report)[name]["status"] == "warn"
        assert remedy in checks(report)[name]["remedy"]


def test_an_old_claude_and_a_broken_config_fail_with_the_report_on_stdout(roba):
    roba.program("claude", "echo '2.1.150 (Claude Code)'")
    roba.write("roba.toml", "ful_auto = true")
    report = roba("doctor")
    assert (report.code, report.err) == (1, "")
    assert "[fail] claude   claude 2.1.150" in report.out
    assert "2.1.358" in report.out
    assert report.out.count("`ful_auto`") == 1
    assert "[warn] rates    not checked" in report.out


def test_a_missing_claude_fails(roba):
    report = roba("doctor", "--json", env={"ROBA_CLAUDE_BIN": "absent"})
    assert (report.code, checks(report)["claude"]["status"]) == (1, "fail")


def test_a_git_that_is_too_old_fails(roba):
    roba.program("git", "echo git version 2.33.8")
    git = checks(roba("doctor", "--json").fails(1))["git"]
    assert (git["status"], "at least 2.34" in git["message"]) == ("fail", True)
