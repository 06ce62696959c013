"""What the tests of a batch share."""

import json
import re

import roba as api
from tests.support.model import say


def lines_of(text):
    assert not text or text.endswith("\n")
    return [json.loads(line) for line in text.split("\n")[:-1]]


def outcomes(text):
    """Each line's key, with `ok` or the kind of its failure."""
    return sorted((line["key"], line.get("error", {}).get("kind", "ok")) for line in lines_of(text))


def item_of(request):
    return re.search(r"Fix <(.*?)>", request.text)[1]


def by_item(**replies):
    """For the prompt `Fix <{{item}}>`."""
    return lambda request: replies.get(item_of(request)) or say(f"fixed {item_of(request)}")


def ask_many(roba, *arguments, **settings):
    return api.ask_many(*arguments, cwd=roba.project, environ=roba.env, **settings)
