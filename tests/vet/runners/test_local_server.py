"""The three protocols against llama.cpp's server. This says nothing of a review's quality."""

from typing import Literal

import pytest

from roba import vet
from roba.vet.config.credentials import ApiAccess
from roba.vet.result.finding import ModelOutput
from roba.vet.runners.task import TooLongError
from tests.support.llama import TOOLS_TEMPLATE, running_llama
from tests.support.passes import PROVIDERS, OnePass
from tests.support.reviews import make_change

pytestmark = [pytest.mark.local, pytest.mark.parametrize("protocol", PROVIDERS)]


class Colour(ModelOutput):
    colour: Literal["red", "blue"]


@pytest.fixture(scope="module", params=["its own template", "a template with tools"])
def url(request, tmp_path_factory):
    options = ["--chat-template-file", TOOLS_TEMPLATE] if "tools" in request.param else []
    with running_llama(tmp_path_factory.mktemp("llama"), *options) as started:
        yield started


@pytest.fixture
def one(roba, protocol, url):
    one = OnePass(roba, protocol, access=ApiAccess(url, "no key"), max_output_tokens=40)
    one.prompt, one.output, one.tools = "Say the word red, and nothing else.", Colour, []
    return one


def test_a_model_that_only_talks_is_reminded_and_then_held_to_the_schema(one):
    assert one.run()["colour"] in ("red", "blue")
    assert one.meter.turns == len(one.meter.responses) == 3
    assert 0 < one.meter.usage.tokens.output <= 3 * 40


def test_a_prompt_past_the_window_is_too_long(one):
    one.prompt = "x = 1\n" * 2000
    assert type(one.failure()) is TooLongError


@pytest.mark.parametrize("url", ["a template with tools"], indirect=True)
def test_the_server_makes_a_grammar_of_a_real_reviews_tools(roba, protocol, url):
    make_change(roba)
    seat = {"protocol": protocol, "base_url": url, "model": "smol", "max_output_tokens": 8}
    tools = {"interactive": True, "interactive_min_files": 0}
    options = vet.Options(no_verify=True, max_attempts=1, roles={"default": seat}, **tools)
    (finder,) = vet.review(options, cwd=roba.project, environ=roba.env).passes
    assert "raise --max-output-tokens" in finder.error
    assert finder.usage["output"] == 16
