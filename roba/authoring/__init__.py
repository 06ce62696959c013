"""Writing a policy: sets proposed from past calls or from settings, and the tests of a set."""
