"""The manual's recipes for several machines cover every input once."""

import shutil

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.batch.support import outcomes
from tests.support.sandbox import ROOT
from tests.support.stand_in import stand_in

BLOCKS = MarkdownIt().parse((ROOT / "docs/reference/batch.md").read_text())
ALL_DONE = [(key, "ok") for key in "123"]


def block(language, word):
    return next(b.content for b in BLOCKS if b.info == language and word in b.content)


@pytest.fixture(autouse=True)
def quick_claude(roba):
    stand_in(roba, 'result("fine")')


def test_the_matrix(roba):
    jobs = yaml.safe_load(block("yaml", "matrix"))["jobs"]
    [fix], [join] = ([s["run"] for s in job["steps"] if "run" in s] for job in jobs.values())
    roba.write("todo.txt", "1\n2\n3\n")
    for shard in jobs["fix"]["strategy"]["matrix"]["shard"]:
        assert roba.shell(fix, env={"SHARD": shard}).ok
    assert outcomes(roba.shell(f"{join}; cat results.jsonl").ok.out) == ALL_DONE


@pytest.mark.skipif(not shutil.which("parallel"), reason="it needs GNU parallel")
def test_gnu_parallel(roba):
    done = roba.shell(block("sh", "parallel") + "cat results.jsonl").ok
    assert outcomes(done.out) == ALL_DONE
    assert "0 done · 3 already done" in done.err
