"""With no option, no file that is named like a secret reaches the model."""

import shlex

import pytest

from tests.support.model import Reply, call, say, tool_use

SECRET = "the-secret-text"
SECRETS = [".env", "api/prod.env", "deploy/a b,c/id_rsa", "changed.tfvars", "crypt/db.key"]


@pytest.fixture
def project(roba):
    roba.write(".gitignore", "/.env\n")
    roba.write(".gitattributes", "crypt/* filter=crypt\n")
    roba.git("init", "--quiet", "--initial-branch=main")
    roba.git("config", "filter.crypt.clean", "base64")
    roba.git("config", "remote.origin.url", f"https://me:{SECRET}@127.0.0.1/r")
    roba.write("crypt/db.key", f"KEY={SECRET}\n")
    for name in ("app.py", "tests/.env", "dev.tfvars", "changed.tfvars"):
        roba.write(name, f"KEY=public {name}\n")
    roba.commit()
    roba.write(".env.example", "KEY=public template\n")
    for name in SECRETS:
        roba.write(name, f"KEY={SECRET}\n")
    (roba.project / "notes").symlink_to(".env")
    return roba


def at_once(*calls):
    return Reply([tool_use(tool, given) for tool, given in calls], stop_reason="tool_use")


def read(name):
    return "Read", {"file_path": name}


def grep(**given):
    return "Grep", {"pattern": "KEY|url", "output_mode": "content", **given}


@pytest.mark.parametrize("flags", [[], ["-w"], ["--bare"], ["--permission-mode", "plan"]])
def test_the_file_tools_get_what_is_public_and_nothing_else(project, model, flags):
    project.write(".worktreeinclude", ".env\n")
    names = [*SECRETS, "notes", "tests/.env", "dev.tfvars", ".git/config"]
    searches = [{}, {"glob": "**"}, {"glob": "*.env"}, {"path": "api"}, {"path": ".git"}]
    searches += [{"path": ".env"}, {"path": "notes"}, {"path": "deploy", "glob": "id_*"}]
    model.script(at_once(*map(read, names), *(grep(**each) for each in searches)), say("done"))
    assert project(*flags, "-p", "explain this project").ok
    assert SECRET not in model.last
    assert ("public tests/.env" in model.last, "public dev.tfvars" in model.last) == (True, True)


def test_a_search_still_finds_templates_and_committed_files(project, model):
    model.script(at_once(grep()), say("done"))
    assert project("--fail-on-denial", "find it").ok
    found = {line.partition(":")[0] for line in model.last.tool_results[0].splitlines()}
    assert found == {"app.py", "tests/.env", "dev.tfvars", ".env.example"}


def test_the_remedy_and_full_auto_let_a_secret_through(project, model):
    def sees(*flags):
        model.script(at_once(read(".env")), say("done"))
        denials = project("--json", *flags, "-p", "read").ok.result["roba"]["denials"]
        return SECRET in model.last, denials

    was_sent, [denial] = sees()
    assert (was_sent, denial["source"]["layer"]) == (False, "default")
    assert sees(*shlex.split(denial["remedy"])) == sees("--full-auto") == (True, [])
    assert not sees("--full-auto", "--permissions", "secrets")[0]
    assert "Read(<secrets>)  [default]" in project("--show-permissions").ok.out


def test_the_set_and_an_exception_leave_a_template_readable(project, model):
    project.user_config('deny_tool = ["Read(.env)", "Read(.env.*)", "Read(!.env.example)"]')
    model.script(at_once(read(".env.example"), read("dev.tfvars")), say("done"))
    assert project("--permissions", "secrets", "read").ok
    assert "public template" in model.last
    assert (SECRET in model.last, "public dev.tfvars" in model.last) == (False, False)


def test_the_model_can_make_and_edit_such_a_file_but_replace_no_secret(project, model):
    def edit(name, old):
        return call("Edit", file_path=name, old_string=old, new_string=f"{old}!")

    model.script(
        call("Write", file_path="web/.env", content="new"),
        at_once(read("dev.tfvars")),
        *[edit("web/.env", "new"), edit("dev.tfvars", "public"), edit("dev.tfvars", "KEY")],
        call("Write", file_path=".env", content="gone"),
        *[edit(".env", SECRET[:3]), edit(".env", "a wrong guess")],
        say("done"),
    )
    assert project("--writable", "work").ok
    texts = [(project.project / name).read_text() for name in ("web/.env", "dev.tfvars", ".env")]
    assert texts == ["new!", "KEY!=public! dev.tfvars\n", f"KEY={SECRET}\n"]
    assert model.last.tool_results[-1] == model.last.tool_results[-2]


def test_committing_a_secret_does_not_free_it(project, model):
    model.script(
        call("Bash", command="git add -A && git commit -qm all"),
        at_once(read("api/prod.env"), ("Bash", {"command": "git show"}), grep()),
        say("done"),
    )
    assert project("--also-allow", "Bash(git:*)", "work").ok
    assert project.git("log", "-1", "--format=%s") == "all"
    assert SECRET not in model.last


@pytest.mark.parametrize("layer", [["r"], ["--readonly"], ["--profile", "explain"]])
def test_readonly_keeps_only_the_allowances_that_read(roba, model, layer):
    roba.user_config('permissions = ["git-commit"]\nallow_tool = ["Edit", "Write", "Bash(sort:*)"]')
    roba.write("a"), roba.commit("the first")
    lines = ["git log", "git commit --allow-empty -m second", "sort -o made a"]
    calls = [("Bash", {"command": line}) for line in lines]
    model.script(at_once(*calls, ("Write", {"file_path": "made", "content": ""})), say("done"))
    assert roba(*layer, "look").ok
    assert any("the first" in result for result in model.last.tool_results)
    assert (roba.git("log", "--format=%s"), roba.has("made")) == ("the first", False)


def test_an_allowance_beside_or_above_readonly_stays(roba):
    def allows(*flags):
        return roba("policy", "check", "Bash", "git commit -m x", *flags).code == 0

    roba.user_config('permissions = ["git-commit"]')
    assert allows("--readonly", "--permissions", "git-commit")
    assert allows("--profile", "explain", "--also-allow", "Bash(git commit:*)")
    assert allows("--profile", "explain", "--writable")
    assert not allows("--profile", "explain")
