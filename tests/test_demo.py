import sys

from tests.support.sandbox import ROOT


def test_the_demo_says_that_the_model_is_scripted_and_shows_a_write_refused(roba):
    outcome = roba.run([sys.executable, "-m", "tests.demo"], cwd=ROOT).ok
    assert "The model is scripted" in outcome.out
    assert "denied: Write(notes.txt)" in outcome.err
    assert outcome.out.endswith("Written by the model.\n")
