import pytest

from roba.errors import UsageError
from tests.support.config import prompt_of

SECRET = "the-secret-text"
ODD = 'dé "ploy"/my prod.env'


@pytest.fixture
def changed(roba):
    for name in ("app.py", ".env", ODD, "vault/plan", "same.key"):
        roba.write(name, "old\n\n-- x\n")
    roba.commit()
    for name in (".env", ODD, "vault/plan"):
        roba.write(name, f"old\n\n++ {SECRET}\ndiff --git a/x b/x\n{SECRET}")
    roba.write("app.py", "the edit\n")
    roba.user_config('deny_tool = ["Read(vault/**)"]\nalias.d.template = "$(git diff) the end"')
    return roba


@pytest.mark.parametrize("argv", [["--git-diff"], ["--profile", "review"], ["cm"], ["d"]])
@pytest.mark.parametrize("setting", ["", "noprefix", "mnemonicPrefix", "suppressBlankEmpty"])
def test_a_diff_leaves_out_what_read_may_not_see_and_names_it(changed, argv, setting):
    changed.write("~/.gitconfig", f"[diff]\n{setting}")
    if argv == ["cm"]:
        changed.git("add", "--all")
    prompt = prompt_of(changed, *argv, warnings=(warnings := []))
    assert (SECRET in prompt, "+the edit" in prompt) == (False, True)
    assert all(name in prompt and name in warnings[0] for name in (".env", ODD, "vault/plan"))


def test_a_secret_that_is_only_staged_or_is_renamed_is_left_out(changed):
    changed.git("add", ".env")
    changed.git("restore", "--source=HEAD", "--worktree", ".env")
    changed.git("add", "app.py")
    assert SECRET not in prompt_of(changed, "cm")
    changed.git("mv", "vault/plan", "plan")
    assert "vault/plan" in prompt_of(changed, "cm").partition("withholds")[2]


@pytest.mark.parametrize("flag", ["--relative", "--color=always", "--word-diff", "--color-words"])
def test_a_templates_diff_loses_its_secrets_in_any_format(roba, flag):
    for name in ("api/.env", "api/gone.pem", "api/z.py"):
        roba.write(name, "old\n" if name.endswith(".py") else f"KEY={SECRET}\n")
    roba.commit()
    roba.write("api/.env", f"KEY={SECRET}\nMORE={SECRET}\n")
    roba.write("api/z.py", "edited\n")
    roba.git("rm", "api/gone.pem")
    roba.user_config(f'alias.d.template = "$(git diff HEAD {flag})"')
    prompt = prompt_of(roba, "d", cwd="api")
    assert (SECRET in prompt, "edited" in prompt) == (False, True)


def test_a_wildcard_leaves_out_secrets_and_a_name_sends_one(changed):
    prompt = prompt_of(changed, "--attach", "**", warnings=(warnings := []))
    assert (SECRET in prompt, "File: same.key" in prompt) == (False, True)
    assert f"left out {ODD}, vault/plan" in warnings[0]
    assert SECRET in prompt_of(changed, "--attach", ".env")
    assert SECRET in prompt_of(changed, "--attach", "**", "--also-allow", "Read(*.env)")
    assert SECRET in prompt_of(changed, "--git-diff", "--full-auto")


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["--attach", "ap.py"], "no file matches ap.py"),
        (["--attach", "*.key"], "withholds every file"),
        (["--attach", "*.bin"], "left out a.bin"),
        (["--profile", "docs"], "no file matches"),
        (["docs"], "no file matches"),
        (["--git-diff"], "the git diff is empty"),
        (["--profile", "review"], "no changes of its own"),
        (["--profile", "commit-msg"], "the git diff is empty"),
    ],
)
def test_an_input_that_the_command_asked_for_and_did_not_get_ends_the_run(roba, argv, said):
    roba.user_config('profile.docs.attach = ["*.md"]\nalias.docs.flags = ["--profile", "docs"]')
    roba.write("app.py"), roba.write("a.bin", b"\0"), roba.commit(), roba.write("tls.key")
    with pytest.raises(UsageError, match=said):
        prompt_of(roba, *argv, "-p", "why?")


def test_nothing_is_spent_on_a_missing_input(roba, model):
    roba("--attach", "ap.py", "explain").fails(64, "ap.py")
    roba("wtf", stdin="").fails(64, "2>&1")
    roba.program("gh", "true")
    roba("review", "42").fails(64, "nothing to work on")
    assert model.requests == []
    assert roba("wtf", "error: pasted").ok


@pytest.mark.parametrize("table", ["", "[profile.default]"])
def test_standing_config_only_warns(roba, table):
    roba.user_config(f'{table}\nattach = ["*.md"]\ngit_diff = true')
    roba.commit()
    assert prompt_of(roba, "why?", warnings=(warnings := [])) == "why?"
    assert len(warnings) == 2


def test_the_review_starter_takes_the_branch_when_nothing_is_uncommitted(roba):
    roba.write("app.py", "one\n"), roba.commit()
    assert "piped" in prompt_of(roba, "--profile", "review", piped="a piped diff")
    roba.git("switch", "--create", "feature")
    roba.write("app.py", "the branch's work\n"), roba.commit()
    roba.git("switch", "main"), roba.write("later.py", "main's work\n"), roba.commit()
    roba.git("switch", "feature")
    prompt = prompt_of(roba, "--profile", "review")
    assert prompt.startswith("git diff main...HEAD:")
    assert ("+the branch's work" in prompt, "main's work" in prompt) == (True, False)
    roba.write("app.py", "uncommitted\n")
    assert prompt_of(roba, "--profile", "review").startswith("git diff:")
