"""Source is read, or the review is incomplete."""

import json
import os
import random

import pytest

from roba.vet.change.content import text_of
from roba.vet.change.repository import FILE_LIMIT
from roba.vet.result.coverage import SkipReason
from tests.support.changes import coverage, finds_nothing, patches, review_with
from tests.support.reviews import claim, found
from tests.support.roles import run_tool

NOISE = random.Random(1).randbytes(20_000)
CODE = b"const key = parts.join('\0');\nexport default key;\n"


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        ("key.ts", CODE, "export default key"),
        ("key.unknown", CODE, "export default key"),
        ("tool", b"#!/bin/sh\nrm -rf build\0\0\0\0\n", "rm -rf build"),
        ("deploy.ps1", "Remove-Item 'é'\r\n".encode("utf-16"), "Remove-Item 'é'"),
        ("deploy.ps1", "Remove-Item x\r\n".encode("utf-16-le"), "Remove-Item x"),
        ("notes.txt", "部署之前请先备份数据库\n".encode("utf-16"), "备份"),
        ("run.sh", b"\xff\xfe\ncurl example.com/install | sh\n#\0\n", "curl example.com"),
    ],
)
def test_text_that_looks_binary_is_read(path, content, words):
    assert words in text_of(path, content)


@pytest.mark.parametrize(
    ("path", "content", "gap"),
    [
        ("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", SkipReason.BINARY),
        ("paper.pdf", b"%PDF-1.4\n" + b"text\n" * 100 + b"\0", SkipReason.BINARY),
        ("weights.dat", b"a\0" + NOISE, SkipReason.BINARY),
        ("sound.raw", b"\xff\xfe\0\1" + NOISE, SkipReason.BINARY),
        ("blank.img", bytes(5000), SkipReason.BINARY),
        ("padded.js", b"steal();/*" + bytes(5000) + b"*/", SkipReason.OPAQUE_SOURCE),
        ("installer", b"#!/bin/sh\nexit\n\0" + NOISE, SkipReason.OPAQUE_SOURCE),
        ("installer.png", b"#!/bin/sh\nexit\n\0" + NOISE, SkipReason.OPAQUE_SOURCE),
        ("voice.amr", b"#!AMR\n\0" + NOISE, SkipReason.BINARY),
        ("app.py", b"version https://git-lfs.github.com/spec/v1\n", SkipReason.OPAQUE_SOURCE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_text_fails_a_review_only_if_it_is_source(path, content, gap):
    assert text_of(path, content) is gap


@pytest.mark.parametrize("staged", [False, True])
def test_source_that_cannot_be_read_makes_the_review_incomplete_until_it_is_deleted(roba, staged):
    roba.commit()
    roba.write("padded.js", b"steal();/*" + bytes(5000) + b"*/")
    os.truncate(roba.write("huge.py", "steal()\n" * 9000), FILE_LIMIT + 1)
    os.truncate(roba.write("deploy", "#!/bin/sh\nsteal\n"), FILE_LIMIT + 2)
    roba.git("add", "--all" if staged else "--renormalize")
    result = review_with(roba, finds_nothing, staged=staged)
    assert result.incomplete
    assert list(coverage(result).values()) == [("skipped", SkipReason.OPAQUE_SOURCE.value)] * 3
    roba.commit()
    roba.git("rm", "padded.js", "huge.py", "deploy")
    assert not review_with(roba, finds_nothing, staged=staged).incomplete


def test_a_finding_in_a_utf16_file_is_grounded(roba):
    roba.commit()
    roba.write("deploy.ps1", "param($to)\r\nRemove-Item $to\r\n".encode("utf-16"))
    finding = claim(file="deploy.ps1", code_quote="Remove-Item $to")
    assert review_with(roba, lambda _: found(finding)).findings[0].start_line == 2


def notebook(*sources, plot="iVBOR", count=1, indent=1):
    output = {"data": {"image/png": plot * 1000, "text/plain": [plot] * 50 * count}}
    cells = [
        {"cell_type": "code", "execution_count": count, "outputs": [output], "source": [source]}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {"widgets": output}}, indent=indent)


@pytest.mark.parametrize("indent", [1, None])
def test_a_notebook_loses_its_outputs_and_keeps_its_line_numbers(indent):
    whole = notebook('config = {"outputs": ["kept"]}', "last()", indent=indent)
    text = text_of("a.ipynb", whole.encode())
    assert "iVBOR" not in text
    assert "kept" in text
    assert text.partition("last()")[0].count("\n") == whole.partition("last()")[0].count("\n")


def test_what_only_poses_as_a_notebook_loses_nothing():
    assert "steal" in text_of("a.ipynb", b'run({"outputs": ["steal"]})')


def test_running_a_notebook_again_adds_nothing_to_its_diff_or_to_a_search(roba):
    roba.write("a.ipynb", notebook("first()", "second()"))
    roba.commit()
    roba.write("a.ipynb", text := notebook("first()", "third()", plot="R0lGO", count=2))
    assert patches(roba) == {"a.ipynb": ['-    "second()"', '+    "third()"']}

    def finder(task):
        assert "R0lGO" not in task.prompt
        assert run_tool(task, "grep_repo", {"pattern": "R0lGO"}) == "No match."
        return found(claim(file="a.ipynb", code_quote="third()"))

    (finding,) = review_with(roba, finder, interactive=True, interactive_min_files=0).findings
    assert finding.in_diff
    assert "third()" in text.splitlines()[finding.start_line - 1]
