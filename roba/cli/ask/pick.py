"""`--pick`: choosing a session by number, or narrowing the list by words."""

import os
from collections.abc import Mapping
from itertools import islice

from roba.cli.args.session_scope import folder_name, local_time
from roba.errors import UsageError
from roba.output.console import Console
from roba.sessions.store import Log, LogStore
from roba.sessions.summary import Summary, summaries
from roba.text import one_line, table

_CHOICES = 50


def pick_session(console: Console, environ: Mapping[str, str]) -> Log:
    if not (console.has_keyboard and os.isatty(2)):
        raise UsageError("--pick needs a terminal; in a script, use -c ID")
    shown = everything = list(islice(summaries(LogStore(environ).logs()), _CHOICES))
    if not everything:
        raise UsageError("there is no session to pick; leave out --pick to start one")
    while True:
        rows = [(number, *_cells(summary)) for number, (_, summary) in enumerate(shown, 1)]
        reply = console.ask(f"{table(rows[::-1], right=[0])}\nNumber (1), or words to look for: ")
        if (reply := reply or "1") in (str(row[0]) for row in rows):
            return shown[int(reply) - 1][0]
        while not (shown := [each for each in everything if _has_all(each[1], reply)]):
            reply = console.ask("No session has those words. Other words, or Enter for all: ")


def _cells(summary: Summary) -> tuple[str, ...]:
    when = local_time(summary.last_timestamp)
    return summary.session_id[:8], when, folder_name(summary.cwd), one_line(summary.label, 31)


def _has_all(summary: Summary, words: str) -> bool:
    text = f"{summary.session_id} {summary.cwd} {summary.label} {summary.first_user_preview}"
    return all(word in text.casefold() for word in words.casefold().split())
