import sys

from tests.sandbox.confined import require_bubblewrap
from tests.support.sandbox import ROOT


def test_the_demo_says_that_the_model_is_scripted_and_shows_a_write_refused(roba):
    outcome = roba.run([sys.executable, "-m", "tests.demo"], cwd=ROOT).ok
    assert "The model is scripted" in outcome.out
    assert "denied: Write(roba-sample.txt)" in outcome.err
    assert "to approve it: " in outcome.err
    assert "\nWritten by the sample replay.\n" in outcome.out
    require_bubblewrap()
    assert " 0 leaked\n" in outcome.out
