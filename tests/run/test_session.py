import uuid

import pytest

from roba.sessions.store import LogStore, slug_of
from tests.support.logs import SessionLog
from tests.support.model import call, say

ID = "5d0c6c1e-7a43-4b8e-9f21-3e6a8b1d4c70"
OTHER = "5d0c0000-7a43-4b8e-9f21-3e6a8b1d4c70"


def session_flags(roba, *arguments, **details):
    argv = roba("--dry-run", "--json", *arguments, **details).ok.result["argv"]
    return [word for word in argv if word.startswith(("--resume", "--session-id", "--fork"))]


def begin(store, cwd, session_id=None):
    log = SessionLog(cwd, session_id).prompt("hello").answer("hi")
    log.save(store)
    return log


def test_a_minted_id_carries_a_conversation(roba, model):
    assert roba("--json", "--session-id", ID.upper(), "remember 42").ok.result["session_id"] == ID
    assert roba("--json", f"-c={ID}", "which number?").ok.result["session_id"] == ID
    assert "remember 42" in model.last
    roba("--session-id", ID, "once more").fails(64, f"resume it with -c {ID}")
    assert len(model.requests) == 2


def test_words_after_a_bare_c_are_the_prompt(roba, model):
    assert roba("remember 42").ok
    assert roba("-c", "which number?").ok
    assert "remember 42" in model.last
    assert "which number?" in model.last.text
    assert len(roba.logs()) == 1


@pytest.mark.parametrize(
    "flags", [["-c"], ["-c", ID], [f"-c={ID[:8]}"], ["-c", "5D0C"], [f"--continue={ID}"]], ids=str
)
def test_each_spelling_resolves_to_the_whole_id(roba, store, flags):
    begin(store, roba.project, ID)
    assert session_flags(roba, *flags, "-p", "more") == [f"--resume={ID}"]


def test_an_ambiguous_or_unknown_prefix_is_refused(roba, store, model):
    begin(store, roba.project, ID), begin(store, roba.project, OTHER)
    roba("-c", "5d0c", "go on").fails(64, ID, OTHER)
    roba("-c", "continue").fails(64, "no session's id begins with `continue`", "-p")
    assert not model.requests


def test_a_bare_c_takes_the_session_that_was_last_used(roba, store):
    used = SessionLog(roba.project, ID).prompt("first").answer("a").prompt("third").answer("c")
    used.save(store)
    begin(store, roba.project, OTHER)  # its file is newer, but its records are not
    assert session_flags(roba, "-c", "-p", "more") == [f"--resume={ID}"]


def test_a_bare_c_fails_if_this_very_folder_has_no_session(roba, store, model):
    for folder in ("a.b", "a-b"):
        (roba.project / folder).mkdir()
    begin(store, roba.project / "a.b"), begin(store, roba.project)
    roba("-c", "-p", "more", cwd="a-b").fails(64, "no session began in", "--fresh")
    assert not model.requests


def test_an_id_is_resumed_from_another_folder_with_a_warning(roba, model):
    (roba.project / "sub").mkdir()
    assert roba("--session-id", ID, "remember 42").ok
    assert f"began in {roba.project};" in roba("-c", ID[:8], "and now?", cwd="sub").ok.err
    assert "remember 42" in model.last


def test_a_folder_with_an_odd_long_name_finds_its_session(roba, model):
    folder = "é 😀." + "x" * 200
    (roba.project / folder).mkdir()
    assert roba("remember 42", cwd=folder).ok
    assert roba("-c", "which number?", cwd=folder).ok
    assert "remember 42" in model.last


def test_a_fork_has_the_history_and_leaves_the_original(roba, model):
    assert roba("--session-id", ID, "remember 42").ok
    original = roba.logs()[0]
    before = original.read_bytes()
    assert roba("--json", "-c", "--fork", "-p", "and now?").ok.result["session_id"] != ID
    assert "remember 42" in model.last
    assert original.read_bytes() == before


def test_a_fork_needs_a_session(roba):
    roba("--fork", "-p", "go").fails(64, "--fork needs a session")


def test_fresh_cancels_a_configured_continue_or_session(roba, store):
    begin(store, roba.project, ID)
    roba.write("roba.toml", f'continue = true\n[session]\nmeta = "{ID}"')
    assert session_flags(roba, "go on") == [f"--resume={ID}"]
    assert session_flags(roba, "--fresh", "go on", env={"ROBA_SESSION": "meta"}) == []


def test_one_cron_line_creates_a_named_session_and_then_resumes_it(roba, model):
    roba.write("roba.toml", f'[session]\nnightly = " {ID.upper()} "')
    model.script(say("night one"), say("night two"))
    for _ in range(2):
        assert roba("--json", "--session", "nightly", "-p", "groom").ok.result["session_id"] == ID
    assert "night one" in model.last
    assert roba("show", "nightly").ok.out == "night two\n"


def test_a_faulty_session_name_or_binding_is_explained(roba):
    roba.write("roba.toml", '[session]\nnightly = "soon"')
    roba("--session", "nihgtly", "go on").fails(64, "nightly", "[session]")
    roba("--session", "nightly", "go on").fails(78, "roba.toml", "UUID")
    both = {"ROBA_SESSION": "nightly", "ROBA_SESSION_ID": uuid.uuid4()}
    roba("go on", env=both).fails(78, "ROBA_SESSION", "ROBA_SESSION_ID")


def test_a_clone_cannot_lead_into_the_users_session(roba, store, model):
    begin(store, roba.home, ID)
    roba.write("roba.toml", f'[session]\nmeta = "{ID}"')
    roba.become_clone()
    roba("--session", "meta", "go on").fails(77, "roba trust")
    assert not model.requests


def test_a_run_without_persistence_leaves_nothing_to_resume(roba):
    assert roba("--no-session-persistence", "remember 42").ok
    assert roba.logs() == []


def test_a_changed_profile_takes_effect_on_resume(roba, model):
    roba.write(
        "roba.toml",
        """
        [profile.loose]
        writable = true
        append_system_prompt = "RULE ONE"
        [profile.strict]
        append_system_prompt = "RULE TWO"
        """,
    )
    assert roba("--profile", "loose", "begin here").ok
    model.script(call("Write", file_path="made.txt", content="x"), say("done"))
    assert roba("--profile", "strict", "-c", "write it").ok
    assert "RULE TWO" in model.last.system
    assert "RULE ONE" not in model.last.system
    assert not roba.has("made.txt")


def test_a_worktrees_session_is_found_and_resumed_there(roba, model):
    roba.commit()
    session = roba("--json", "-w", "job", "-p", "remember 42").ok.result["session_id"]
    listed = roba("history", "--worktree", "job", "--json").ok.result
    assert [row["session_id"] for row in listed] == [session]
    assert roba("history", "--worktree", "other", "--json").ok.result == []
    model.script(call("Write", file_path="made.txt", content="x"), say("done"))
    assert roba("--writable", "-c", "-w", "job", "-p", "write it").ok
    assert "remember 42" in model.last
    assert roba.has(".claude/worktrees/job/made.txt")


def listed(roba, **details):
    return [row["session_id"] for row in roba("history", "--json", **details).ok.result]


def test_the_checkout_finds_a_worktrees_session_and_goes_on_in_it(roba, model, store):
    roba.write("sub/a"), roba.write("other/a"), roba.commit()
    earlier = begin(store, roba.project).id
    session = roba("--json", "-w", "a/b", "-p", "remember 42", cwd="sub").ok.result["session_id"]
    assert (listed(roba), listed(roba, cwd="sub")) == ([session, earlier], [session])
    assert listed(roba, cwd="other") == []
    assert "  a/b  " in roba("history").ok.out
    assert roba("last").ok.out == "scripted answer\n"
    assert session_flags(roba, "-c", "-w", "a/b", "-p", "more") == [f"--resume={session}"]
    worktree = roba.project / ".claude/worktrees/a+b"
    assert LogStore(roba.env).latest_in(worktree).id == session
    assert LogStore(roba.env).latest_in(roba.project).id == earlier
    model.script(call("Write", file_path="made.txt", content="x"), say("done"))
    assert roba("--writable", "-c", "-p", "write it").ok
    assert ((worktree / "made.txt").exists(), roba.has("made.txt")) == (True, False)
    roba.git("worktree", "remove", "--force", "--force", worktree)
    assert "a+b is gone" in roba("--dry-run", "-c", "-p", "more").ok.err


def test_a_linked_checkout_finds_the_worktree_that_it_started(roba):
    roba.commit(), roba.git("worktree", "add", "../linked")
    session = roba("--json", "-w", "-p", "go", cwd="../linked").ok.result["session_id"]
    assert listed(roba, cwd="../linked") == [session]


def test_a_moved_project_keeps_its_sessions(roba, model, store):
    old = roba.write("old/a").parent
    assert roba("--session-id", ID, "remember 42", cwd="old").ok
    new = old.rename(roba.project / "new")
    (store / "projects" / slug_of(old)).rename(store / "projects" / slug_of(new))
    assert listed(roba, cwd="new") == [ID]
    assert roba("-c", "which number?", cwd="new").ok.err == ""
    assert "remember 42" in model.last


def test_history_leaves_out_what_c_would_not_continue(roba, store):
    roba.write("a.b/file"), roba.write("a-b/file")
    begin(store, roba.project / "a.b", ID)
    assert (listed(roba, cwd="a.b"), listed(roba, cwd="a-b")) == ([ID], [])


@pytest.mark.parametrize("name", ["work", "not a name"])
def test_sessions_are_found_in_a_log_folder_that_the_user_named(roba, model, name):
    env = {"CLAUDE_CONFIG_DIR": roba.folder / "config", "CLAUDE_CODE_PROJECT_DIR_NAME": name}
    assert roba("--session-id", ID, "remember 42", env=env).ok
    assert listed(roba, env=env) == [ID]
    assert session_flags(roba, "-c", "-p", "more", env=env) == [f"--resume={ID}"]
