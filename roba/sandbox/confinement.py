"""One run's confinement: its private folder, its servers, and the life of each command."""

import contextlib
import errno
import fcntl
import os
import shlex
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from roba.errors import PolicyError, RobaError
from roba.policy.policy import Policy
from roba.sandbox import commands, placeholders, private_git, selection
from roba.sandbox.broker import Broker, Output, Request
from roba.sandbox.grants import Grants
from roba.sandbox.layout import Layout
from roba.sandbox.masks import Masks, variable_values
from roba.sandbox.mechanism import INTERPRETER, PYTHON, program
from roba.sandbox.named_tools import NamedTools
from roba.sandbox.programs.watch import release_placeholder
from roba.sandbox.server import SERVER
from roba.sandbox.servers import Servers
from roba.sandbox.survey import Survey
from roba.sandbox.toolchains import lies_in, offer_ripgrep
from roba.sandbox.watcher import Watcher
from roba.system.process import find_program
from roba.system.scratch import scratch_folder, temporary_root
from roba.worktrees.prepare import PYTHON_PATH, python_variables

_PROGRAMS = Path(__file__).with_name("programs")
_AFTER_A_KILL = f"""\
[ ! -f "$1/watch" ] || {shlex.quote(PYTHON)} -I -S "$1/watch.py" "$1"
[ ! -f "$1/after" ] || /bin/sh "$1/after"
"""
_NO_EXECUTION = getattr(os, "ST_NOEXEC", 0)


class Confinement:
    """Confines what comes through `enter`. Until `start` is called, every command there fails."""

    def __init__(
        self,
        opened: contextlib.ExitStack,
        grants: Grants,
        environ: Mapping[str, str],
        home: Path,
        project: Sequence[Path],
    ) -> None:
        """Make the run's folder. Nothing that runs outside is taken from the `project` folders."""
        self._opened, self._grants = opened, grants
        self._environ = environ if grants.sandbox else {**environ, **grants.claudes_env}
        path = os.get_exec_path(environ)
        safe = (each for each in path if os.path.isabs(each) and not lies_in(Path(each), project))
        self.safe_path = os.pathsep.join(safe) or os.defpath
        self._safe = {**environ, "PATH": self.safe_path}
        for_shell = {**environ, **grants.claudes_env, "PATH": self.safe_path}
        self.shell = commands.shell_of(for_shell, bool(grants.sandbox))
        parent = _parent_folder(environ, home, project, bool(grants.sandbox))
        self.folder = opened.enter_context(scratch_folder(self._safe, _AFTER_A_KILL, parent))
        self.enter, self.claudes_folder = self.folder / "enter", self.folder / "claude"
        self.receipts = 0
        """How many of claude's commands have come through."""
        self._counting = threading.Lock()
        self._wrappers = ""
        self._masked_variables: set[tuple[str, str]] = set()
        self._servers: Servers | None = None
        self.survey: Survey | None = None
        self.git: private_git.PrivateGit | None = None
        with _writing_in(self.folder):
            self._install(os.pathsep.join(path))
            self._watcher = Watcher(self.folder, self._safe)
        self.undone = self._watcher.undone
        """What the watch has put back, in sentences."""
        opened.enter_context(Broker(self.folder / "socket", self._run))
        opened.callback(self.close)

    @property
    def servers(self) -> Servers:
        if not self._servers:
            raise PolicyError("its confinement is not running")
        return self._servers

    def probe(self, cwd: Path, home: Path) -> selection.Report:
        """Try the mechanisms on a layout with nothing of the project, and report the outcome."""
        layout = Layout(
            cwd if not self._grants.sandbox else Path("/"), home, bool(self._grants.sandbox)
        )
        layout.limits_network |= bool(self._grants.claudes_sandbox)
        layout.show(Path(self.shell.program))
        self._select(layout)
        report = selection.report(self.servers.mechanism, layout, self._grants)
        self.close()
        return report

    def start(self, policy: Policy, claude: Path) -> selection.Report:
        """Survey the folders, and start the first mechanism that passes its self-test.

        If none does, this raises, unless the commands only read.
        """
        with _writing_in(self.folder):
            survey = Survey(policy, self._grants, self._environ, self.safe_path, self.folder)
            layout = survey.layout
            self.tools = NamedTools(policy, self._grants, survey.repositories, self._environ)
            if layout.is_sandbox:
                self._equip_sandbox(survey, policy, claude)
            if policy.worktree and policy.checkout:
                own = "" if layout.is_sandbox else self._environ.get("PYTHONPATH", "")
                layout.variables |= python_variables(policy.worktree, policy.checkout, own)
                layout.show(PYTHON_PATH)
            self._watcher.expect_placeholders(layout.placeholders)
            for path in layout.placeholders:
                self._opened.callback(release_placeholder, str(path))
                self._opened.enter_context(placeholders.holding(path))
            self._opened.callback(self.close)
            if not layout.is_sandbox:
                self._write_wrappers()
            self._select(layout)
            mechanism = self.servers.mechanism
            unheld = () if mechanism.holds_protected_files else layout.protected
            self._watcher.start(survey, {*layout.reserved, *unheld})
        self.survey = survey
        return selection.report(mechanism, layout, self._grants)

    def after_each_command(self, script: str) -> None:
        """Run a shell script outside after each command, at the end, and if roba is killed."""
        with (self.folder / "after").open("ab") as file:
            file.write(os.fsencode(f"{script}\n"))

    def masks(self, environ: Mapping[str, str] | None = None) -> Masks:
        """Return the masks for the secret files as they are now, and for these variables."""
        if not self.survey:
            return Masks()
        given = {name for name, _ in self._grants.env}
        new = (environ or self._environ).items() - self._masked_variables
        masks = self.survey.secrets.masks
        masks.refresh()
        masks.add(variable_values({name: value for name, value in new if name not in given}))
        self._masked_variables |= new
        return masks

    def settle(self) -> None:
        """Wait for the commands whose clients were killed to end, and for their watch."""
        self._watcher.settle()

    def close(self) -> None:
        """End every confined process, and put back what they changed meanwhile."""
        if servers := self._servers:
            self._servers = None
            servers.close()
            self._watcher.finish()

    def _equip_sandbox(self, survey: Survey, policy: Policy, claude: Path) -> None:
        """Add what roba itself provides in a sandbox."""
        offer_ripgrep(survey.layout, claude)
        survey.layout.variables["SHELL"] = self.shell.program
        self._give_private_git(survey, policy)
        for repository in survey.repositories[:1]:
            function = commands.offer_git_guard(repository.root, survey.layout)
            self.shell = self.shell._replace(functions=function)

    def _give_private_git(self, survey: Survey, policy: Policy) -> None:
        """Give a worker in a worktree a git folder of its own."""
        if root := private_git.worktree_to_isolate(survey, policy):
            self.git = private_git.PrivateGit(root, self._safe, self.folder / "git")
            self.git.mount_in(survey.layout, policy.checkout)
            self.after_each_command(self.git.publishing_script())

    def _select(self, layout: Layout) -> None:
        def start(servers: Servers) -> None:
            self._servers = servers

        selection.select(self.enter, layout, self._grants, self._safe, self._lock, start)

    def _install(self, hooks_path: str) -> None:
        self.claudes_folder.mkdir(0o700)
        for name in ("client", "git_guard", "landlock", "overlay", "watch"):
            shutil.copyfile(_PROGRAMS / f"{name}.py", self.folder / f"{name}.py")
        shutil.copyfile(_PROGRAMS / "server.py", self.folder / SERVER)
        (self.folder / INTERPRETER).parent.mkdir()
        (self.folder / INTERPRETER).symlink_to(PYTHON)
        values = {
            "run": self.folder,
            "python": self.folder / INTERPRETER,
            "hooks_path": hooks_path,
            "users_prefix": self.shell.users_prefix,
            "ending": " && pwd -P >| ",
        }
        header = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
        _write_program(self.enter, f"#!/bin/sh\n{header}{(_PROGRAMS / 'enter.sh').read_text()}")
        # Each server inherits this lock, so the clean-up after a kill can wait for them all.
        self._lock = self._opened.enter_context((self.folder / "servers.lock").open("w")).fileno()
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def _write_wrappers(self) -> None:
        (folder := self.folder / "tools").mkdir()
        client = program(self.folder, "client.py")
        for name, text in self.tools.wrappers(folder, client):
            if find_program(name, self._environ):
                _write_program(folder / name, text)
        self._wrappers = str(folder)

    def _run(self, request: Request) -> int:
        """Run one command to its end, and return its status."""
        if request.kind == "tool":
            return self._run_tool(request)
        command, servers = request.command, self.servers
        environ = commands.variables(command.environ, servers.layout, self._grants)
        if self._wrappers:
            environ["PATH"] = os.pathsep.join([self._wrappers, *os.get_exec_path(environ)])
        if request.kind == "line":
            with self._counting:
                self.receipts += 1
            reports_folder = len(request.descriptors) > 3
            argv = self.shell.argv(command.argv[0], servers.layout, self._wrappers, reports_folder)
            command = command._replace(argv=argv)
        stdin, stdout, stderr, *report = request.descriptors
        with (
            self._watcher.command(request.client) as undone,
            Output([stdout, stderr], self.masks(command.environ)) as output,
        ):
            descriptors = [stdin, *output.writers, *report]
            with servers.start(command._replace(environ=environ), descriptors) as channel:
                status, is_busy = output.relay(channel, request.client)
                self._watcher.is_busy = is_busy or servers.has_lingering
                if is_busy and not servers.has_lingering:
                    self._watcher.expect_idle(request.client, channel.dup())
        for note in undone:
            request.say(note)
        # At the default level, the change may have been the user's, while a test was running.
        return status or int(bool(undone) and servers.layout.is_sandbox)

    def _run_tool(self, request: Request) -> int:
        """Run a named tool. Its output goes straight to the command that called it."""
        command, servers = request.command, self.servers
        extra, secrets = self.tools.extra_for(command.argv, Path(command.cwd))
        self._watcher.borrow(extra.git_configs)
        if self.survey:  # the tool may print them, as `gh auth token` does
            self.survey.secrets.add_credentials(extra.credentials & servers.layout.credentials)
        if not servers.mechanism.holds_protected_files:
            extra = extra._replace(git_configs=frozenset())
        if root := self.tools.guarded_root(command.argv, Path(command.cwd)):
            guard = program(self.folder, "git_guard.py")
            guard += commands.guard_arguments(root, servers.layout)
            command = command._replace(argv=[*guard, *command.argv[1:]])
        environ = secrets | commands.tool_variables(command.environ, servers.layout_with(extra))
        started = servers.start(command._replace(environ=environ), request.descriptors, extra)
        with started as channel:
            return Output([], Masks()).relay(channel, request.client)[0]


def probe(grants: Grants, environ: Mapping[str, str], policy: Policy) -> selection.Report:
    """Return which mechanism would confine a run here. Raise as a run would if none does."""
    with contextlib.ExitStack() as opened:
        project = [folder.path for folder in policy.folders]
        confinement = Confinement(opened, grants, environ, policy.home, project)
        return confinement.probe(policy.cwd, policy.home)


def _parent_folder(
    environ: Mapping[str, str], home: Path, project: Sequence[Path], is_sandbox: bool
) -> Path:
    """Return where the run's own folder goes.

    Under Landlock, no command can make a file beside it. So TMPDIR is the last choice there.
    """
    temporary = temporary_root(environ)
    outside = [folder for folder in (home, Path("/var/tmp")) if not lies_in(folder, project)]
    for folder in (temporary,) if is_sandbox else (*outside, temporary):
        is_usable = os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & _NO_EXECUTION
        if is_usable and " -" not in str(folder):  # claude would cut the path there
            return folder
    raise PolicyError(
        f"roba cannot run its programs from {temporary}, or that path holds ` -`; "
        "set TMPDIR to another"
    )


def _write_program(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))
    path.chmod(0o700)


@contextlib.contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    """Turn a full disk, or another failure to write, into an error that names the folder."""
    try:
        yield
    except OSError as cause:
        is_full = cause.errno in (errno.ENOSPC, errno.EDQUOT)
        is_in_tmpdir = not folder.name.startswith(".")
        other = ", or set TMPDIR to another folder" if is_in_tmpdir else ""
        remedy = f"Free some space there{other}" if is_full else "To do without, pass --no-sandbox"
        problem = f"cannot prepare the confinement in {folder.parent}: {cause}"
        raise RobaError(f"{problem}. {remedy}.") from None
