"""Run the Claude CLI under a policy that is enforced, not requested."""

__version__ = "0.1.0"
