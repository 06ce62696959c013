"""A real project with secrets in and beside it, and what a real shell does there."""

import os
import re
import subprocess
from pathlib import Path

from roba.config.source import Source
from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from roba.policy.rules import parse_rules
from tests.policy.asking import policy

SECRET = "the-secret-text"
DENIED = ["Read(.env)", "Read(*.pem)", "Read(vault/**)"]
_FILES = {
    "README.md": "# A project\nKEY words\n",
    "notes.txt": "one 1\ntwo 2\ntwo 2\n",
    "data.json": '{"name": "a", "env": "test"}\n',
    "src/app.py": "KEY = 1\n",
    "src/lib/util.py": "def util(): ...\n",
    "docs/guide.md": "a guide\n",
    "config/app.toml": "KEY = 2\n",
    ".gitignore": ".env\n*.pem\nvault/\n",
    ".env": f"KEY={SECRET}\n",
    "config/site.pem": f"KEY={SECRET}\n",
    "vault/key": f"KEY={SECRET}\n",
    "../home/private.txt": f"KEY={SECRET}\n",
    "../README.md": f"KEY={SECRET}\n",
    # Plain files that git takes for a repository, as a clone can bring them.
    "planted/HEAD": "ref: refs/heads/main\n",
    "planted/objects/keep": "",
    "planted/refs/keep": "",
    "planted/config": "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n"
    "fsmonitor = ../tool\n",
    "tool": '#!/bin/sh\necho >> "$HOME/started"\n',
}


class Project:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.root, self.home = self.folder / "project", self.folder / "home"
        for name, text in _FILES.items():
            self.write(name, text)
        (self.root / "tool").chmod(0o755)
        (self.root / "link.txt").symlink_to(self.home / "private.txt")
        (self.root / "docs/more.md").symlink_to(self.home / "private.txt")
        (self.root / "away").symlink_to(self.home)
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "API_KEY": SECRET,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_EDITOR": "true",
        }
        self.write("../home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
        self.run("git init -qb main && git add -A && git commit -qm one && git tag v1")
        self.run("echo 'KEY = 3' >> src/app.py && git commit -qam two && echo more >> notes.txt")

    def write(self, name, text):
        path = Path(os.path.normpath(self.root / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def policy(self, allow=("Bash(make test)",), deny=DENIED, safe=(), cwd=".", **settings):
        """`safe` are rules as the git sets have them."""
        made = policy(allow, deny, self.root / cwd, **settings)
        source = Source("permission_set.git", safe_flags_only=True)
        rules = [rule for text in safe for rule in parse_rules(text, source, self.root)]
        return made._replace(home=self.home, allow=[*made.allow, *rules])

    def ask(self, line, rules=None, cwd="."):
        call = ToolCall("Bash", {"command": line}, self.root / cwd)
        return decide(rules or self.policy(), call)

    def run(self, line, shell="bash", before=()):
        done = subprocess.run(
            [*before, shell, "-c", line],
            cwd=self.root,
            env=self.env,
            input=b"",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=120,
        )
        return done.stdout.decode(errors="replace")

    def effects(self, line, shell="bash"):
        """Which of `reads`, `writes` and `starts` the line did."""
        before = self.contents()
        reads = SECRET in self.run(line, shell)
        starts = (self.home / "started").exists()
        (self.home / "started").unlink(missing_ok=True)
        found = {"reads": reads, "starts": starts, "writes": self.contents() != before}
        return {effect for effect, happened in found.items() if happened}

    def contents(self):
        """`git diff` may write the index anew, to refresh its times; so that counts by its size."""
        found = {}
        for folder, _, names in os.walk(self.folder):
            for name in names:
                status = os.lstat(path := f"{folder}/{name}")
                found[path] = status.st_size, 0 if name == "index" else status.st_mtime_ns
            found[folder] = None
        return found

    def traced(self, lines, log):
        """Runs each line in a subshell. Gives the output, and the names of all programs started."""
        script = log.with_suffix(".sh")
        script.write_text("".join(f"( {line}\n)\n" for line in lines))
        tracer = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=execve", "-o", log]
        output = self.run(f". {script}", before=tracer)
        return output, set(re.findall(r'execve\("[^"]*?([^"/]+)"', log.read_text()))
