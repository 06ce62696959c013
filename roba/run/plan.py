"""Check the settings and plan the launch, before the prompt is composed and anything is spent."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from roba.claude.agents import find_agent, given_agents
from roba.claude.binary import find_claude
from roba.claude.launch import ANY_WORKTREE, Launch, Session
from roba.claude.project_instructions import ProjectInstructions
from roba.claude.settings_files import SettingsFile, claude_setting, passed_settings, settings_files
from roba.config.option import Option
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import ConfigError, UsageError
from roba.policy import tools
from roba.policy.briefing import briefing
from roba.policy.policy import Policy
from roba.policy.secrets import withheld_files
from roba.run.approval import answers_a_call, with_pending_call
from roba.run.confining import confinement_grants, needless_grants
from roba.run.policy import (
    is_withheld,
    policy_of,
    policy_warnings,
    require_enforceable,
    require_no_denied_input,
)
from roba.sandbox.grants import Grants
from roba.suggest import did_you_mean
from roba.system.files import real, require_writable
from roba.system.process import Tick

if TYPE_CHECKING:
    from roba.replay.script import Script
    from roba.run.schema import AnswerSchema

UNATTENDED_NOTICE = (
    "You are run by a script, for this one turn. Nobody can answer a question, and nothing wakes "
    "you afterwards, so finish all work before you reply. If a tool call is denied, say what you "
    "could not do."
)

_MOST_WITHHELD = 200
Warn = Callable[[str], None]


class RunPlan(NamedTuple):
    """A run that has passed every check which costs nothing."""

    config: Config
    launch: Launch
    schema: "AnswerSchema | None"
    grants: Grants | None
    """How commands are confined, if they are."""
    replay: "Script | None" = None


def make_plan(config: Config, session: Session, warn: Warn, tick: Tick = lambda: None) -> RunPlan:
    """Check trust, the policy and the settings, and return all that is needed to start claude."""
    settings = config.settings
    config.require_trust()
    files = settings_files(config)
    policy = policy_of(config, files)
    if settings.worktree or session.resume:
        policy = policy._replace(checkout=config.pool.root)
    require_enforceable(config, files, policy)
    require_no_denied_input(config, policy)
    _require_valid(config, policy, session)
    if policy.checkout and (name := settings.text(Settings.worktree)):
        from roba.run.worktree import require_no_lost_commits

        require_no_lost_commits(policy.checkout, name, config.environ, tick)
    if settings.commit:
        from roba.run.commit import require_can_commit

        require_can_commit(config.pool.root, config.environ)
    schema = _load_schema(settings.path(Settings.json_schema), tick)
    if session.lost_worktree:
        warn(f"the session's worktree {session.lost_worktree} is gone, so it goes on without it")
    for warning in policy_warnings(config, files, policy):
        warn(warning)
    for warning in needless_grants(settings, policy):
        warn(warning)
    grants = confinement_grants(config, policy, files)
    instructions = _instructions(config, files, policy, warn)
    told = [instructions.at_start if instructions else None, *_system_prompt(settings, policy)]
    told.append(grants and grants.notice())
    launch = Launch(
        binary=_claude(config),
        environ=config.environ,
        settings=settings,
        policy=policy,
        session=session,
        loads_project=not config.trust.untrusted,
        appended_system_prompt="\n\n".join(filter(None, told)),
        agents=_pinned_agent(config, policy, warn) | given_agents(settings),
        schema=schema.for_claude if schema else None,
        worktree=_worktree(config, session),
        max_turns=settings.max_turns,
        max_budget_usd=settings.value(Settings.max_budget_usd),
        after_reading=instructions.after_reading if instructions else None,
        pinned=_worktree_base(settings, files),
        passed=passed_settings(files),
        withheld=_editable_secrets(settings, policy),
    )
    if answers_a_call(settings):
        launch = with_pending_call(launch)
    return RunPlan(config, launch, schema, grants, _load_replay(settings, tick))


def _editable_secrets(settings: Settings, policy: Policy) -> list[Path]:
    """Return the withheld files that an Edit could probe.

    Claude looks for the old text before it asks the gate, and tells the model what it found.
    """
    if not policy.offers("Edit") or (policy.is_open("Bash") and not policy.sandbox):
        return []  # claude would apply the denial to commands too
    folders = {policy.checkout or policy.cwd, *(folder.path for folder in policy.folders[1:])}
    # In a batch, the checkout holds the worktrees of all the other runs.
    others = f"{policy.checkout}/.claude/worktrees" if settings.worktree else ""
    approved = policy.if_approved()
    found = (path for each in folders for path in withheld_files(approved, each, real, others))
    paths = list(islice(found, _MOST_WITHHELD))
    if policy.checkout and (settings.setup or (policy.checkout / ".worktreeinclude").exists()):
        paths += map(policy.in_worktree(ANY_WORKTREE).worktree_copy, list(paths))
    return paths


def _claude(config: Config) -> Path:
    """Return claude's path. A dry run needs none installed."""
    try:
        return find_claude(config.environ)
    except ConfigError:
        if config.settings.dry_run:
            return Path("claude")
        raise


def _worktree(config: Config, session: Session) -> bool | str:
    """Return the worktree to ask claude for: a name, True for a new one, or False.

    A resumed session goes back into its own worktree, so it needs no new one.
    """
    name = config.settings.text(Settings.worktree)
    return name or (bool(config.settings.worktree) and not session.in_worktree)


def _worktree_base(settings: Settings, files: Sequence[SettingsFile]) -> dict[str, Any]:
    """Return the claude setting that starts a worktree at HEAD, unless the user chose a base.

    Claude's default is the remote's main branch, which lacks the user's commits.
    """
    if not settings.worktree or claude_setting(files, "worktree", "baseRef"):
        return {}
    return {"worktree": {"baseRef": "head"}}


def _load_replay(settings: Settings, tick: Tick) -> "Script | None":
    if not settings.replay:
        return None
    from roba.replay.script import load_script

    return load_script(settings, tick)


def _load_schema(path: Path | None, tick: Tick) -> "AnswerSchema | None":
    if not path:
        return None
    from roba.run.schema import AnswerSchema

    return AnswerSchema.load(path, tick)


def _instructions(
    config: Config, files: Sequence[SettingsFile], policy: Policy, warn: Warn
) -> ProjectInstructions | None:
    """Load the project's instructions, if it is untrusted and claude therefore does not."""
    if not config.trust.untrusted or config.settings.safe_mode or config.settings.bare:
        return None
    return ProjectInstructions(config, files, lambda file: not is_withheld(policy, file), warn)


def _system_prompt(settings: Settings, policy: Policy) -> Iterator[str]:
    """Yield the texts that roba appends to claude's system prompt."""
    yield briefing(policy)
    yield settings.append_system_prompt
    if not settings.no_agent_notice:
        notice = settings.value(Settings.agent_notice)
        yield UNATTENDED_NOTICE if notice is None else notice


def _pinned_agent(config: Config, policy: Policy, warn: Warn) -> dict[str, Any]:
    """Return the definition of `--agent` if claude would not load it. Warn of missing tools."""
    settings = config.settings
    if not settings.agent:
        return {}
    agent = find_agent(settings.agent, config.pool, config.environ)
    if not agent:
        return {}  # it may be built in; claude lists those before the prompt is sent
    if not settings.no_agent_check and (lacking := lacking_tools(agent.names("tools"), policy)):
        warn(f"the agent `{agent.name}` lists {_advice_on(lacking, policy)}")
    return {agent.name: agent.definition()} if agent.in_project and config.trust.untrusted else {}


def _advice_on(lacking: list[str], policy: Policy) -> str:
    """Say which of an agent's tools the policy lacks, and what would help for each."""
    unknown = [n for n in lacking if n not in tools.KNOWN and not n.startswith(tools.MCP_PREFIX)]
    addable = [
        name for name in lacking if name not in unknown and not policy.whole_tool_denial(name)
    ]
    advice = [f"There is no tool `{name}`.{did_you_mean(name, tools.KNOWN)}" for name in unknown]
    if addable:
        advice.append(f"To allow it, pass {shlex.join(['--also-allow', ','.join(addable)])}.")
    advice.append("To go without, pass --no-agent-check.")
    return f"{', '.join(lacking)}, which the policy lacks. {' '.join(advice)}"


def lacking_tools(listed: list[str] | None, policy: Policy) -> list[str]:
    """Return those of an agent's listed tools that the policy does not offer."""
    names = (tools.canonical(text.partition("(")[0]) for text in listed or [])
    return [name for name in dict.fromkeys(names) if not policy.offers(name)]


def _require_valid(config: Config, policy: Policy, session: Session) -> None:
    """Raise for settings that cannot work here, or together."""
    _require_valid_settings(config)
    _require_writable_outputs(config.settings)
    _require_valid_worker(config.settings, policy, session)


def _require_valid_settings(config: Config) -> None:
    settings = config.settings
    for option in (Settings.add_dir, Settings.mcp_config, Settings.plugin_dir):
        exists = os.path.isdir if option.names == "folder" else os.path.exists
        for path, source in settings.paths(option):
            if not exists(path):
                place = source.locate(option.key)
                raise source.error(f"{place}: there is no {option.names} {path}")
    if settings.code and settings.json_schema:
        schema = settings.locate(Settings.json_schema)
        raise UsageError(f"--code finds no block in an answer under {schema}; drop one of them")
    if settings.worktree and not config.pool.root:
        need = f"a git repository, and {settings.cwd} is in none"
        raise settings.error(Settings.worktree, f" needs {need}")
    if settings.check_retries and settings.check and settings.no_session_persistence:
        need = "a session to go back to; pass --session-persistence"
        raise settings.error(Settings.check_retries, f" needs {need}")
    if (name := settings.text(Settings.worktree)) and not re.fullmatch(
        r"\w[\w.-]*(/\w[\w.-]*)*", name, re.ASCII
    ):
        problem = f"`{name}` is no worktree name; use letters, digits, `.`, `_` and `-`"
        raise settings.error(Settings.worktree, f": {problem}")


def can_write(policy: Policy) -> bool:
    """Return whether the policy offers any tool that could change a file."""
    if policy.allows_mcp or any(map(policy.offers, tools.WRITING)):
        return True
    if not any(map(policy.offers, tools.SHELLS)):
        return False
    from roba.policy.risk import only_reads  # this loads the shell's grammar

    rules = [rule for tool in tools.SHELLS for rule in policy.naming_rules(tool)]
    return not (rules and all(r.source.safe_flags_only and only_reads(r) for r in rules))


def _require_writable_outputs(settings: Settings) -> None:
    files = {}
    for option in (Settings.out, Settings.trace, Settings.patch_out):
        if path := settings.path(option):
            require_writable(path, settings.source(option).error)
            _require_no_input_lost(settings, option, path)
            files[option.flag] = real(path)
    if len(set(files.values())) < len(files):
        raise UsageError(f"two of {', '.join(files)} name one file; give each its own")


def gives_envelope(settings: Settings) -> bool:
    """Return whether stdout and the `-o` file get the envelope in place of the answer."""
    return not settings.code and (settings.json or settings.out.lower().endswith(".json"))


def _require_no_input_lost(settings: Settings, output: Option[str], file: Path) -> None:
    """Refuse an output that would replace an input, unless it is an answer that rewrites it."""
    if not os.path.isfile(file):
        return
    inputs: list[Option[Any]] = [Settings.json_schema, Settings.mcp_config, Settings.rates_file]
    if not (output is Settings.out and settings.code):
        inputs.append(Settings.file)
    if output is not Settings.out or gives_envelope(settings):
        inputs += [Settings.attach, Settings.prepend, Settings.append]
    for option in (*inputs, Settings.replay):
        paths = (path for path, _ in settings.paths(option))
        if any(os.path.exists(path) and file.samefile(path) for path in paths):
            problem = f" would replace {file}, which {settings.locate(option)} reads"
            raise settings.error(output, f"{problem}; name another file")


def _require_valid_worker(settings: Settings, policy: Policy, session: Session) -> None:
    options: list[Option[Any]] = [Settings.require_changes, Settings.patch_out, Settings.commit]
    for option in options:
        if settings.value(option) and not can_write(policy):
            raise settings.error(option, " needs a run that can write; pass --writable")
    is_chosen = settings.worktree or settings.source(Settings.worktree).is_flags_or_variables
    if session.lost_worktree and not is_chosen and can_write(policy):
        raise UsageError(
            f"the session's worktree {session.lost_worktree} is gone, so this run would edit your "
            "checkout. Pass -w for a new worktree, or --no-worktree if you want that."
        )
    if settings.bare and settings.setup and (settings.worktree or session.in_worktree):
        problem = "claude's bare mode would not wait for the setup of a worktree"
        raise settings.error(Settings.bare, f": {problem}; use --safe-mode in its place")
