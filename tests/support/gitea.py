"""A real Gitea on loopback, with three accounts."""

import contextlib
import getpass
import os
import secrets
import subprocess

import httpx2 as httpx

from tests.support.sandbox import wait_until
from tests.support.servers import free_port, serving

_CONFIG = """\
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
"""
_PASSWORD = "only-on-loopback-1"


class Gitea:
    def __init__(self, url):
        self.url = url
        self.tokens = {name: self.token(name, "all") for name in ("owner", "bot", "other")}

    def token(self, name, *scopes):
        wanted = {"name": secrets.token_hex(4), "scopes": scopes}
        url = f"{self.url}/api/v1/users/{name}/tokens"
        return httpx.post(url, json=wanted, auth=(name, _PASSWORD), trust_env=False).json()["sha1"]

    def __call__(self, method, path, content=None, by="owner"):
        headers = {"authorization": f"token {self.tokens[by]}"}
        answer = httpx.request(
            method,
            f"{self.url}/api/v1{path}",
            json=content,
            headers=headers,
            trust_env=False,
            timeout=60,
        )
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def remote(self, repo):
        return self.url.replace("//", f"//owner:{self.tokens['owner']}@") + f"/{repo}.git"


@contextlib.contextmanager
def running_gitea(folder):
    assert os.environ.get("TEST_GITEA"), "run `make test-forge`"
    port, config = free_port(), folder / "app.ini"
    unsafe = "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n"  # a container's tests may be root's
    config.write_text(unsafe + _CONFIG.format(port=port, user=getpass.getuser()))
    gitea = [os.environ["TEST_GITEA"], "--work-path", folder, "--config", config]
    variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "USER": getpass.getuser()}
    with serving([*gitea, "web"], f"http://127.0.0.1:{port}/api/healthz", folder, **variables):
        for name in ("owner", "bot", "other"):
            account = [
                f"--username={name}",
                f"--email={name}@example.com",
                f"--password={_PASSWORD}",
            ]
            create = [*gitea, "admin", "user", "create", *account, "--must-change-password=false"]
            subprocess.run(
                create, env=variables | {"HOME": folder}, check=True, capture_output=True
            )
        yield Gitea(f"http://127.0.0.1:{port}")


class PullRequest:
    def __init__(self, roba, gitea):
        self._roba, self._gitea = roba, gitea
        self.repo = gitea("POST", "/user/repos", {"name": secrets.token_hex(4)})["full_name"]
        self.path = f"/repos/{self.repo}"
        gitea("PUT", f"{self.path}/collaborators/bot", {"permission": "write"})
        roba.git("push", "--quiet", gitea.remote(self.repo), "main", "feature")
        wait_until(lambda: len(gitea("GET", f"{self.path}/branches") or []) == 2)
        gitea("POST", f"{self.path}/pulls", {"base": "main", "head": "feature", "title": "Tidy"})

    def push(self, name, text):
        self._roba.write(name, text)
        head = self._roba.commit()
        self._roba.git("push", "--quiet", self._gitea.remote(self.repo), "feature")
        ref = ("ls-remote", self._gitea.remote(self.repo), "refs/pull/1/head")
        wait_until(lambda: head in self._roba.git(*ref))

    def post(self, review, token=None):
        report = self._roba.write("~/report.json", review.model_dump_json().encode())
        env = {"GITEA_ACTIONS": "true", "GITHUB_SERVER_URL": self._gitea.url}
        env |= {"GITHUB_REPOSITORY": self.repo, "GITEA_TOKEN": token or self._gitea.tokens["bot"]}
        return self._roba("vet", "post", report, "--pr=1", "--json", env=env)

    def comments(self):
        return self._gitea("GET", f"{self.path}/issues/1/comments")

    def inline(self):
        path = f"{self.path}/pulls/1/reviews"
        reviews = (r for page in (1, 2, 3) for r in self._gitea("GET", f"{path}?page={page}"))
        return [c for r in reviews for c in self._gitea("GET", f"{path}/{r['id']}/comments")]
