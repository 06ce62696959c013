"""Config and prompts resolved in this process, from a sandbox's files, with no claude."""

from functools import partial

from roba.cli.args import parser
from roba.config.pool import load_pool
from roba.config.resolve import resolve
from roba.prompt.compose import Composer, Words
from roba.run.policy import is_withheld, policy_of


def call_of(sandbox, *argv, env=None, cwd="."):
    """The config of a command line, and what it asks."""
    environ = sandbox.env | (env or {})
    pool, line = load_pool(sandbox.project / cwd, environ), parser.parse(list(argv))
    alias = pool.alias(line.words[0]) if line.words else None
    config = resolve(pool, environ, line.values, alias and parser.layer_of_call(pool, alias.name))
    return config, Words(line.words[1:] if alias else line.words, alias)


def settings_of(sandbox, *argv, env=None, **details):
    """Return the settings, without the trust that the sandbox grants to a plain folder."""
    env = {"ROBA_TRUST": ""} | (env or {})
    return call_of(sandbox, *argv, env=env, **details)[0].settings


def prompt_of(sandbox, *argv, piped=None, warnings=None, **details):
    config, asked = call_of(sandbox, *argv, **details)
    policy, warn = policy_of(config), ([] if warnings is None else warnings).append
    composer = Composer(config, partial(is_withheld, policy), lambda: None, warn)
    return composer.compose(asked._replace(read_stdin=piped and (lambda tick: piped))).text


def dry_prompt(outcome):
    return outcome.ok.out.rpartition("\n\n---\n")[0]
