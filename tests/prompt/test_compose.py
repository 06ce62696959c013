import os

import pytest

from roba.errors import ConfigError, RobaError, UsageError
from roba.system.files import MIB
from tests.support.config import prompt_of


def test_the_parts_come_in_a_fixed_order_each_in_its_frame(roba):
    for name in ("before", "after", "attached"):
        roba.write(name, f"{name} text\n")
    commit = roba.commit("the subject")[:7]
    roba.write("after", "changed\n")
    flags = "--append after --git-status --git-log --attach attached --git-diff --prepend before"
    parts = prompt_of(roba, "the question", *flags.split(), piped="piped\n").split("\n\n")
    diff = parts.pop(3)
    assert diff.startswith("git diff:\n```diff\ndiff --git a/after b/after\n")
    assert parts == [
        "before text",
        "piped",
        "File: attached\n```\nattached text\n```",
        f"git log -n 5:\n```\n{commit} the subject\n```",
        "git status:\n```\n M after\n```",
        "the question",
        "changed",
    ]


@pytest.mark.parametrize("argv", [[], ["-"], ["-p", "-"], ["-f", "-"], ["r"], ["r", "-"]])
def test_stdin_is_the_prompt_when_there_is_no_other(roba, argv):
    roba.write("a", "text")
    assert (
        prompt_of(roba, *argv, "--attach", "a", piped="why?") == "File: a\n```\ntext\n```\n\nwhy?"
    )


def test_a_prompt_file_reads_the_same_with_a_byte_order_mark_and_crlf(roba):
    roba.write("ma tâche.md", "\ufeffCafé\r\n  two\r\n".encode())
    assert prompt_of(roba, "-f", "ma tâche.md") == "Café\n  two"


def test_bytes_that_the_locale_could_not_read_become_valid_text(roba):
    assert prompt_of(roba, "caf\udcc3\udca9 caf\udce9") == "café caf\ufffd"


def test_vars_apply_once_and_only_to_what_the_user_wrote(roba):
    roba.user_config("alias.a.template = 'template {{A}} ${1} $(echo output {{A}})'")
    roba.write("file", "")
    roba.commit()
    roba.write("file", "file {{A}}")
    flags = "--var A={{B}} --var B=no --prepend file --append file --attach file --git-diff"
    prompt = prompt_of(roba, "a", "argument {{A}}", *flags.split(), piped="piped {{A}}")
    assert prompt.startswith("file {{B}}\n\npiped {{A}}\n\nFile: file\n```\nfile {{A}}\n")
    assert "+file {{A}}" in prompt
    assert prompt.endswith("template {{B}} argument {{A}} output {{A}}\n\nfile {{B}}")


def test_a_placeholder_without_a_value_stays_and_is_warned_of_once(roba):
    warnings, text = [], "{{NAME}} {{NAME}} {{ jinja }}"
    assert prompt_of(roba, text, "--var", "NMAE=x", piped="{{P}}", warnings=warnings).endswith(text)
    assert warnings == ["no value for {{NAME}}; set one with --var NAME=VALUE"]


def test_attachments_are_sorted_and_each_comes_once(roba):
    for name in ("src/b.py", "src/a/z.py", "src/.hidden.py", "[id].tsx"):
        roba.write(name, "x")
    prompt = prompt_of(roba, "--attach=src/**", "--attach=src/b.py", "--attach=[id].tsx")
    labels = [line for line in prompt.split("\n") if line.startswith("File: ")]
    assert labels == ["File: src/a/z.py", "File: src/b.py", "File: [id].tsx"]


def test_a_project_file_names_the_same_files_from_a_subfolder(roba):
    roba.write("roba.toml", 'prepend = ["style.md"]\nattach = ["*.md"]')
    roba.write("style.md", "style")
    roba.write("sub/other.md", "other")
    roba.commit()
    assert prompt_of(roba, "q", cwd="sub") == "style\n\nFile: ../style.md\n```\nstyle\n```\n\nq"


def test_a_fence_outgrows_what_it_holds(roba):
    roba.write("a.md", "````\ninner\n````\n")
    assert prompt_of(roba, "--attach", "a.md") == "File: a.md\n`````\n````\ninner\n````\n`````"


def test_a_folder_in_place_of_a_glob_gets_advice(roba):
    roba.write("src/a")
    with pytest.raises(UsageError, match=r"matches src/; for a folder's files, write 'src/\*\*'"):
        prompt_of(roba, "q", "--attach", "src/")


def test_the_diff_is_staged_plus_unstaged_whatever_git_is_set_to(roba):
    roba.write("staged", "1\n")
    roba.write("sub/é", "1\n")
    roba.commit()
    roba.write("~/.gitconfig", "[diff]\nexternal=false\nnoprefix\nrelative\n[color]\ndiff=always")
    roba.write("staged", "2\n")
    roba.git("add", "staged")
    roba.write("sub/é", "3\n")
    prompt = prompt_of(roba, "--git-diff", cwd="sub")
    assert "+++ b/staged\n@@ -1 +1 @@\n-1\n+2\n" in prompt
    assert "+++ b/sub/é\n@@ -1 +1 @@\n-1\n+3\n" in prompt


def test_git_parts_work_before_the_first_commit(roba):
    roba.git("init")
    with pytest.raises(UsageError, match="there is no commit yet"):
        prompt_of(roba, "q", "--git-log")
    roba.write("new", "first line\n")
    roba.git("add", "new")
    assert "+first line" in prompt_of(roba, "q", "--profile", "commit-msg")


def test_untracked_files_are_named_to_the_model_and_the_user(roba):
    roba.write(".gitignore", "*.log"), roba.write("sub/app.py"), roba.commit()
    roba.write("sub/app.py", "import billing"), roba.write("billing.py", "a secret")
    roba.write("run.log", "ignored")
    prompt = prompt_of(roba, "--git-diff", cwd="sub", warnings=(warnings := []))
    assert prompt.endswith("which the diff leaves out:\n```\n../billing.py\n```")
    assert "untracked: ../billing.py; include" in warnings[0]


def test_a_sandboxs_placeholders_are_no_changes(roba):
    roba.write("app.py"), roba.write(".env.example", "one\n"), roba.commit()
    masked = roba.write(".env.example", "staged\n")
    roba.git("add", masked)
    masked.unlink()
    os.mkfifo(masked)  # git takes it as it takes a device, which only root could make
    for name in ("HEAD", "config", "objects", "refs"):
        roba.write(name)
    roba.write("app.py", "the edit\n")
    prompt = prompt_of(roba, "--git-diff", "--git-log", warnings=(warnings := []))
    assert ("+the edit" in prompt, "+staged" in prompt, "deleted" in prompt) == (True, True, False)
    assert warnings == []


def test_the_limit_is_in_bytes_and_stops_git_too(roba):
    roba.write("big"), roba.commit()
    roba.write("big", ("語" * 1023 + "\n").encode() * 11 * 1024)
    with pytest.raises(UsageError, match=r"`git diff` is longer .* \(33,554,432 bytes\)"):
        prompt_of(roba, "--git-diff")
    with pytest.raises(UsageError, match="limit of 32 MiB"):
        prompt_of(roba, "q", piped="語" * 11 * MIB)


def test_a_missing_file_is_the_fault_of_the_place_that_names_it(roba):
    file = roba.write("roba.toml", '[profile.default]\nappend = ["gone.md"]')
    with pytest.raises(ConfigError, match=rf"{file}: `append` in \[profile.default\]: cannot read"):
        prompt_of(roba, "q")


def test_cm_stops_when_nothing_is_staged(roba):
    roba.commit()
    with pytest.raises(RobaError, match="status 1: nothing is staged"):
        prompt_of(roba, "cm")
    roba.write("new", "staged line\n")
    roba.git("add", "new")
    assert "+staged line" in prompt_of(roba, "cm")


@pytest.mark.parametrize(
    "config",
    [
        "prepend = [" + '"big",' * 10_000 + "]",
        f'prepend = ["big"]\nvars.A = "{"x" * 500_000}"',
        "alias.r.template = '$(yes)'",
    ],
    ids=["files", "vars", "command"],
)
def test_a_prompt_is_refused_as_soon_as_it_outgrows_the_limit(roba, config):
    roba.write("big", b"{{A}}".ljust(64) * (MIB // 16))
    roba.user_config(config)
    with pytest.raises(UsageError, match="limit of 32 MiB"):
        prompt_of(roba, "r")
