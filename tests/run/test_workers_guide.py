"""The workers' guide, run as one shell session, prints what it shows."""

import doctest
import re
import shlex
import shutil

import pytest
from markdown_it import MarkdownIt

from tests.sandbox.confined import require_bubblewrap
from tests.support.model import call, say
from tests.support.sandbox import ROOT

MEAN = "def mean(values):\n{guard}    return sum(values) / len(values)\n"
GUARD = "    if not values:\n        return 0\n"
TEST = """
import stats, unittest
class Test(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(stats.mean([1, 3]), 2)
"""
BREAKING = "echo 'mean = None' > stats.py"
WORK = {
    "make mean return 0": (
        f"printf %s {shlex.quote(MEAN.format(guard=GUARD))} > stats.py",
        "`mean` now returns 0 for an empty list.",
    ),
    "simplify mean": (BREAKING, "`mean` is now one line."),
    "clean up the working tree": ("git checkout -- .", "The working tree is clean."),
    **{f"add the function f{n}": (f"touch f{n}.py" if n else BREAKING, "Done.") for n in range(10)},
}
"""The model's command and its answer, by the words of the prompt."""


def reply(request):
    # Git's latest commits, which repeat earlier prompts, come before the prompt.
    command, answer = WORK[max(WORK, key=request.text.rfind)]
    return say(answer) if request.tool_results else call("Bash", command=command)


def steps_of(page):
    """Yield each command with the output that is shown. A TOML block is added to roba.toml."""
    for block in MarkdownIt().parse(page.read_text()):
        if block.info == "toml":
            yield f"echo {shlex.quote(block.content)} >> roba.toml", ""
        elif block.info == "console":
            yield from re.findall(r"\$ (.*)\n((?:(?!\$ ).*\n)*)", block.content.replace("\n> ", ""))


@pytest.mark.skipif(not shutil.which("jq"), reason="the examples use jq")
def test_the_guide_shows_what_its_commands_print(roba, model):
    require_bubblewrap()
    roba.write("stats.py", MEAN.format(guard=""))
    roba.write("test_stats.py", TEST)
    roba.write(".gitignore", "__pycache__\n")
    roba.write("tasks.txt", "".join(f"add the function f{n}\n" for n in range(10)))
    roba.commit()
    model.script(reply)
    for command, shown in steps_of(ROOT / "docs/workers.md"):
        printed = roba.run(["bash", "-c", f"exec 2>&1; {command}"]).out
        printed = printed.replace(str(roba.project), "/home/me/stats")
        pattern = re.sub(r"[0-9a-f-]{36,40}", "...", shown)
        assert doctest.OutputChecker().check_output(pattern, printed, doctest.ELLIPSIS), printed
