"""The commands of the guides print what the guides show. Each guide is one shell session."""

import doctest
import re
import shlex
import shutil
import sys

import pytest
from markdown_it import MarkdownIt

from tests.support.model import call, say
from tests.support.reviews import AFTER, BEFORE
from tests.support.sandbox import ROOT

TEST_OF_MEAN = "from stats import mean\n\ndef test_mean():\n    assert mean([1, 3]) == 2"
REPLIES = {
    "what does this project do?": [say("It computes the mean of some rows, and reports it.")],
    "where is the mean computed?": [say("In `mean`, at stats.py:1.")],
    "ZeroDivisionError": [say("`mean` divides by `len(values)`, which is 0 for an empty list.")],
    "is any of this dead code?": [say("No. `report` calls `mean`.")],
    "+DIGITS = 2": [say("Add a constant for the number of digits")],
    "-    if not values:": [say("No. stats.py:3 now divides by zero for an empty list.")],
    "write a test for mean": [say(f"Here it is:\n\n```python\n{TEST_OF_MEAN}\n```\n\nRun pytest.")],
    "can mean take any list?": [call("StructuredOutput", safe=False)],
    "make mean return 0": [
        call("Read", file_path="stats.py"),
        call("Write", file_path="stats.py", content=BEFORE),
        say("`mean` now returns 0 for an empty list."),
    ],
    "audit the error handling": [call("Read", file_path="stats.py")],
    "sum up what you found": [say("`mean` does not handle an empty list.")],
    "File: stats.py": [say("It computes a mean.")],
    "File: report.py": [say("It prints the mean of some rows.")],
    "how is the mean computed?": [
        call("Read", file_path="stats.py"),
        say("It divides the sum by the count."),
    ],
}
"""The model's replies in order, by the words that the latest prompt must hold."""
VARYING = re.compile(r"\b[0-9a-f]{8}(-[0-9a-f-]{27})?\b|\d{4}-\d\d-\d\d( \d\d:\d\d)?")
"""Ids and dates."""


def reply(request):
    _, words = max((request.text.rfind(words), words) for words in REPLIES if words in request.text)
    replies = REPLIES[words]
    return replies[min(len(request.tool_results), len(replies) - 1)]


def steps_of(page):
    """Return a shell command and its expected output for each example of a page."""
    steps = []
    for block in MarkdownIt().parse(page.read_text()):
        if block.info == "console":
            steps += re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.content)
        elif block.info == "toml":  # its first line names the file that it is added to
            file, text = block.content.removeprefix("# ").split("\n", 1)
            steps.append((f"echo {shlex.quote(text)} >> {file}", ""))
        elif block.info == "json" and page.stem == "replay":
            steps.append((f"printf %s {shlex.quote(block.content)} > ../fix.jsonl", ""))
        elif block.info == "python":
            steps.append((shlex.join([sys.executable, "-c", block.content]), ""))
        elif block.info == "text":
            steps.append((steps.pop()[0], block.content))
    return steps


@pytest.mark.skipif(not shutil.which("jq"), reason="the examples use jq")
@pytest.mark.parametrize("guide", ["prompts", "configuration", "scripting", "batch", "replay"])
def test_a_guide_shows_what_its_commands_print(roba, model, guide):
    roba.write("stats.py", BEFORE)
    roba.write("report.py", "from stats import mean\n\ndef report(rows):\n    print(mean(rows))\n")
    roba.write(".gitignore", "__pycache__\n")
    roba.commit("Report the mean")
    roba.git("switch", "--quiet", "--create", "feature")
    roba.write("stats.py", AFTER)
    roba.commit("Simplify mean")
    roba.user_config("")
    model.script(reply)
    steps = steps_of(ROOT / f"docs/{guide}.md")
    keeps_status = "end() { status=$?; printf '\\0'; return $status; }"
    script = "\n".join([keeps_status, *(f"{{ {command}; }} 2>&1; end" for command, _ in steps)])
    printed = roba.run(["bash", "-c", script]).out
    printed = printed.replace(str(roba.project), "/home/me/stats").replace(
        str(roba.home), "/home/me"
    )
    wrong = [
        f"$ {command}\n{output}"
        for (command, shown), output in zip(steps, printed.split("\0")[:-1], strict=True)
        if not is_as_shown(output, shown)
    ]
    assert not wrong, "\n".join(wrong)


def is_as_shown(output, shown):
    """Compare as doctest does, where `...` stands for any text."""
    output, shown = (VARYING.sub("varies", text) for text in (output, shown))
    return doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)
