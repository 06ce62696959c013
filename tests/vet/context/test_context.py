import re

import pytest

from roba.vet.change.diff import FileDiff, Hunk
from roba.vet.change.snapshot import ABSENT
from roba.vet.context.outline import outline_of
from roba.vet.context.widening import widened
from tests.bench import reach
from tests.support.changes import finder_prompt, noting, review_with
from tests.support.reviews import claim, found, ruled
from tests.support.roles import Roles

FILLER = "".join(f"def filler{number}():\n    return {number}\n\n\n" for number in range(1200))


def function(name, *calls, lines=20, indent=""):
    body = [*(f"{name}_{number} = {number}" for number in range(lines)), *calls]
    return f"{indent}def {name}():\n" + "".join(f"{indent}    {line}\n" for line in body) + "\n"


def edit(roba, name, old, new):
    roba.write(name, (roba.project / name).read_text().replace(old, new))


@pytest.fixture
def shop(roba):
    """`total` changes. It has a caller in source and one in a test, and calls `rate`."""
    roba.write("shop.py", function("total", "return rate()") + FILLER)
    roba.write("till.py", function("checkout", "total()") + '# total() in a comment\n"total()"\n')
    roba.write("tests/test_till.py", function("test_sum", "total()"))
    roba.write("tax.py", function("rate") + FILLER)
    roba.write("CHANGES.md", "An entry.\n" * 5000)
    roba.commit()
    edit(roba, "shop.py", "total_10 = 10", "total_10 = 0")
    roba.write("CHANGES.md", "The news.\n" + "An entry.\n" * 5000)


def headings(prompt):
    return re.findall(r"^# (.*?)(?: \(| after)", prompt, re.MULTILINE)


@pytest.mark.parametrize("quick", [False, True])
def test_a_small_change_to_large_files_makes_a_small_prompt(roba, shop, quick):
    prompt = finder_prompt(roba, quick=quick)
    parts = ["Parts of till.py", "Parts of tax.py", "tests/test_till.py"]
    assert headings(prompt) == ["Diff of shop.py", "Diff of CHANGES.md", *parts]
    assert all(
        f"{name}_{n} =" in prompt for name in ("total", "checkout", "rate") for n in range(20)
    )
    assert len(prompt) < 4000


def test_room_goes_to_callers_then_callees_then_whole_files(roba, shop):
    def shown(room):
        prompt = finder_prompt(roba, max_file_ctx_bytes=room)
        marks = ("total_0 =", "def checkout", "rate_19", "def test_sum", "filler1199")
        return [mark in prompt for mark in marks].count(True), prompt

    assert [shown(room)[0] for room in (0, 300, 1200, 3000, 100_000)] == [1, 2, 3, 4, 5]
    assert "- total: 1 more" in shown(300)[1]


def test_no_excluded_file_is_shown_as_context(roba, shop):
    assert not re.search("checkout|rate_1", finder_prompt(roba, excludes=["till.py", "tax.py"]))


@pytest.mark.parametrize("script", ["rm shop.py", "sed -i 's/def total/def sum/' shop.py"])
def test_what_still_calls_a_name_that_is_gone_is_shown(roba, shop, script):
    assert roba.shell(script).ok
    assert "def checkout" in finder_prompt(roba)


def test_a_removal_alone_brings_its_function(roba, shop):
    roba.git("checkout", ".")
    edit(roba, "shop.py", "    return rate()\n", "")
    assert " def total():" in finder_prompt(roba, max_file_ctx_bytes=0)


def test_a_constructor_brings_what_makes_its_class_and_a_constant_what_reads_it(roba):
    roba.write("cart.py", "LIMIT = 1\n\nclass Cart:\n" + function("__init__", indent="    "))
    roba.write("use.py", function("make", "Cart()") + function("check", "x = LIMIT") + FILLER)
    roba.commit()
    edit(roba, "cart.py", "= 1\n", "= 2\n")
    assert re.search("def make.*Cart.*def check.*LIMIT", finder_prompt(roba), re.DOTALL)


def test_a_function_that_no_batch_can_hold_leaves_the_plain_hunk(roba, shop):
    roba.git("checkout", "CHANGES.md")
    result = review_with(roba, noting(prompts := []), max_diff_bytes=300, max_file_ctx_bytes=0)
    assert (len(prompts), result.assessment) == (1, "NO_FINDINGS")
    assert "+    total_10 = 0" in prompts[0]


def test_related_files_share_a_batch(roba):
    roba.commit()
    roba.write("a/cart.py", function("add", "charge()"))
    roba.write("b/logs.py", function("log"))
    roba.write("c/pay.py", function("charge"))
    roba.write("tests/test_logs.py", function("test_it"))
    review_with(roba, noting(prompts := []), max_diff_bytes=1200)
    batches = [re.findall(r"# Diff of (\S+)", prompt) for prompt in prompts]
    assert sorted(batches) == [["a/cart.py", "c/pay.py"], ["b/logs.py", "tests/test_logs.py"]]


def test_a_method_of_the_same_name_hides_no_call_but_a_function_does(roba, shop):
    roba.git("stash")
    roba.write("cart.py", "class Cart:\n    def total(self):\n        return total()\n")
    roba.write("other.py", "def total(): ...\n\ntotal()\n")
    roba.commit()
    roba.git("stash", "pop")
    assert "- total: 3 more" in finder_prompt(roba, max_file_ctx_bytes=1)


def test_a_go_name_from_another_package_is_no_caller(roba):
    text = "package p\n\nfunc run() {{\n\t{}\n}}\n\nfunc List() {{\n\t{}\n}}\n".format
    roba.write("a/a.go", text("one()", "one()"))
    roba.write("b/b.go", text("List()", "run()"))
    roba.write("main.go", "package main\n\nfunc main() {\n\ta.List()\n}\n")
    roba.commit()
    edit(roba, "a/a.go", "one", "two")
    assert headings(finder_prompt(roba)) == ["Diff of a/a.go", "Parts of main.go", "a/a.go"]


def test_the_verifier_gets_the_function_and_its_callers(roba, shop):
    finding = claim(file="shop.py", code_quote="total_10 = 0")
    (roles := Roles(roba)).review({"finder": found(finding), "verifier": ruled()})
    assert all(name in roles.of("verifier")[0].prompt for name in ("def total", "def checkout"))


def test_widened_hunks_keep_their_numbers_and_join():
    hunks = [Hunk(2, 2, ["+b"]), Hunk(4, 5, ["-x"]), Hunk(9, 9, ["+i"])]
    file = FileDiff("f", "f", "modified", ABSENT, ABSENT, hunks)
    patch = widened(file, "a\nb\nc\nd\ne\nf\ng\nh\ni\n", [range(1, 6)], 100).patch
    assert patch == "@@ -1,5 +1,5 @@\n a\n+b\n c\n d\n-x\n e\n@@ -8,0 +9,1 @@\n+i"


@pytest.mark.parametrize("line", ["// a remark", "a =>", "a.b()."])
def test_a_file_of_a_freakish_shape_is_outlined(line):
    outline = outline_of("a.js", f"{line}\n" * 20_000 + "end;\nfunction late() {}\n")
    assert [(each.name, each.line) for each in outline.defining("late")] == [("late", 20_002)]


def test_the_benchmark_blames_a_fix_and_sees_what_is_missing(roba, shop, capsys):
    roba.commit()
    edit(roba, "shop.py", "total_10 = 0", "total_10 = 10")
    roba.commit("Fix the sum")
    history = reach.History(str(roba.project))
    (case,) = history.cases()
    assert (case.commit, case.function.name) == (roba.git("rev-parse", "HEAD~").strip(), "total")
    reach.measure(history, [case])
    assert "function whole  calls 2/" in capsys.readouterr().out
    reach.measure(history, [case], max_diff_bytes=300, max_file_ctx_bytes=0)
    assert "function CUT    calls 0/" in capsys.readouterr().out
