"""A run's parser and click, which parses the same flags for verbs, read every line alike."""

import click
from hypothesis import given
from hypothesis import strategies as st

from roba.cli.args import flags, parser
from roba.errors import UsageError

WORDS = """
    -- - -q -qp -qc -qpx -cx -c -c=x -p -p=x -w -wq -h -V -x -qx --json --no-json --json=1 --model
    --model=a --model= --attach --attach=b --var a=b --git-log 3 --worktree --no-worktree --code
    --no-retry --retry --max-turns -1 --help --version --nope word
"""


def with_click(argv):
    context = flags.run_command().make_context("roba", parser.scan(argv).argv)
    return flags.typed(context), list(context.params["words"]), context.params["request"]


def reading(parse, argv):
    try:
        return tuple(parse(argv))
    except (UsageError, click.UsageError):
        return None


@given(st.lists(st.sampled_from([*WORDS.split(), "two words", "", "-a b"]), max_size=4))
def test_both_read_a_line_alike(argv):
    assert reading(parser.parse, argv) == reading(with_click, argv)
