"""Where users keep their credentials, and which tool each belongs to.

In these tables a path is below the home folder, unless it starts with a variable. A variable that
is not set drops its path, and `.config/` also stands for $XDG_CONFIG_HOME.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.policy.secret_names import is_secret_name
from roba.system.files import MIB, real


class Tool(NamedTuple):
    """A program that needs credentials of its own."""

    programs: str
    paths: str
    variables: str = ""
    """A regular expression for their names. Those that start with the program's name count too."""
    verbs: str = ""
    """If given, only these subcommands get them, since the others run the project's code."""


# fmt: off
SSH = ".ssh $SSH_AUTH_SOCK"
GPG = ".gnupg $GNUPGHOME $XDG_RUNTIME_DIR/gnupg"
_GH = ".config/gh $GH_CONFIG_DIR"
_GH_VARIABLES = r"(GH|GITHUB)_\w+"
_GITLAB = ".config/glab-cli"
_AWS = ".aws $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE"
_GOOGLE = ".config/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS .boto"
_AZURE = ".azure $AZURE_CONFIG_DIR"
_CLOUDS = f"{_AWS} {_GOOGLE} {_AZURE}"
_CLOUD_VARIABLES = r"(AWS|GOOGLE|CLOUDSDK|AZURE|ARM)_\w+"
_NETRC = ".netrc $NETRC"
_REMOTES = (f"{SSH} {_GH} {_GITLAB} {_NETRC} .git-credentials .config/git/credentials "
            ".git-credential-cache .cache/git/credential .gitconfig .config/git/config")
_REMOTE_VARIABLES = rf"{_GH_VARIABLES}|(GIT|GITLAB|GITEA|SSH)_\w+"
_INSTALLING = "add ci i install update upgrade up sync lock download view info outdated audit"

TOOLS = (
    Tool("git", _REMOTES, _REMOTE_VARIABLES,
         "push fetch pull clone ls-remote submodule lfs remote"),
    Tool("gh glab", _REMOTES, _REMOTE_VARIABLES),
    Tool("ssh scp sftp rsync ansible ansible-playbook", SSH, r"SSH_\w+"),
    Tool("gpg", GPG),
    Tool("pass", f"{GPG} .password-store", r"PASSWORD_STORE_\w+"),
    Tool("aws sam cdk eksctl", _AWS, r"AWS_\w+"),
    Tool("gcloud gsutil bq firebase", f"{_GOOGLE} .config/configstore", _CLOUD_VARIABLES),
    Tool("az", _AZURE, r"AZURE_\w+"),
    Tool("kubectl helm oc", f".kube $KUBECONFIG {_CLOUDS}", _CLOUD_VARIABLES),
    Tool("terraform tofu terragrunt pulumi",
         f".terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json {_CLOUDS}",
         rf"{_CLOUD_VARIABLES}|TF_\w+"),
    Tool("docker podman", ".docker/config.json $DOCKER_CONFIG/config.json "
         ".config/containers/auth.json $XDG_RUNTIME_DIR/containers/auth.json"),
    Tool("npm pnpm yarn bun", ".npmrc", r"(NPM|NODE_AUTH|YARN)_\w+",
         f"{_INSTALLING} publish whoami"),
    Tool("pip pip3 uv poetry pdm hatch",
         f".pypirc {_NETRC} .config/pypoetry/auth.toml .local/share/uv/credentials", "",
         f"{_INSTALLING} publish"),
    Tool("twine", ".pypirc"),
    Tool("cargo", ".cargo/credentials .cargo/credentials.toml $CARGO_HOME/credentials.toml", "",
         "publish owner yank fetch update"),
    Tool("go", f"{_NETRC} {SSH}", r"SSH_\w+", "get mod"),
    Tool("gem", ".gem/credentials .local/share/gem/credentials", "", "push yank"),
    Tool("psql pg_dump pg_restore", ".pgpass $PGPASSFILE .pg_service.conf", r"PG\w+"),
    Tool("mysql mysqldump", ".my.cnf .mylogin.cnf", r"MYSQL_\w+"),
    Tool("vault", ".vault-token"),
    Tool("op", ".config/op .op"),
    Tool("sops age", ".config/sops"),
    Tool("doppler", ".doppler"),
    Tool("heroku", _NETRC),
    Tool("fly flyctl", ".fly/config.yml", r"FLY_\w+"),
    Tool("wrangler", ".wrangler/config .config/.wrangler", r"(CLOUDFLARE|CF)_\w+"),
    Tool("vercel", ".local/share/com.vercel.cli"),
    Tool("netlify", ".config/netlify"),
    Tool("doctl", ".config/doctl", r"DIGITALOCEAN_\w+"),
    Tool("stripe", ".config/stripe"),
    Tool("rclone s3cmd", ".config/rclone .s3cfg"),
    Tool("hf huggingface-cli", ".cache/huggingface/token .cache/huggingface/stored_tokens",
         r"HF_\w+"),
)
_OF_NO_TOOL = (
    ".claude.json .claude.json.backup .claude/.credentials.json .claude/backups .claude/ide "
    "$CLAUDE_CONFIG_DIR/.credentials.json $CLAUDE_CONFIG_DIR/.claude.json "
    "$CLAUDE_CONFIG_DIR/backups .config/anthropic .codex/auth.json .gemini/oauth_creds.json "
    ".config/github-copilot .config/hub .config/goose/secrets.yaml .oci .kaggle .databrickscfg "
    ".composer/auth.json .config/composer/auth.json .local/share/keyrings .local/share/kwalletd "
    ".local/share/python_keyring .pki .mozilla .thunderbird .config/google-chrome "
    ".config/chromium .config/BraveSoftware .config/microsoft-edge .config/1Password "
    ".config/Bitwarden .bash_history .zsh_history .local/share/fish/fish_history .python_history "
    ".psql_history .mysql_history Library/Cookies Library/Application?Support/Google/Chrome "
    "Library/Application?Support/Firefox"
)
_OF_THE_SYSTEM = ("/etc/shadow", "/etc/ssl/private", "/run/secrets")
SETTINGS_WITH_TOKENS = {".npmrc": "NPM_CONFIG_USERCONFIG", ".gitconfig": "GIT_CONFIG_GLOBAL",
                        ".config/git/config": "GIT_CONFIG_GLOBAL"}
"""Files that tools cannot do without, each with the variable that names a copy in its place."""
MASKED_SETTINGS = (
    ".m2/settings.xml .gradle/gradle.properties .yarnrc.yml .yarnrc .bundle/config .bunfig.toml "
    ".config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .cargo/config.toml .condarc "
    ".claude/settings.json $CLAUDE_CONFIG_DIR/settings.json .config/roba.toml "
    ".bashrc .bash_profile .profile .zshrc .zshenv .zprofile .config/fish/config.fish"
)
"""Files that builds or shells read, so they stay readable. Their tokens are masked."""
RUNNERS = {"bash", "sh", "env", "make", "just", "node", "python", "python3", "pytest", "tox"}
# fmt: on

_TOKEN_LINE = re.compile(
    r"""(?im)^[ \t]*[^#;=\s]*(token|password|_auth|authident|secret|extraheader)["']?"""
    r"""([ \t]*=[ \t]*|:?[ \t]+)(?!["']?\$\{)[^\s=].*\n?"""
)
"""A key and its value, as INI, TOML, YAML and .yarnrc write them. A variable is no token."""
_TOKEN_IN_TABLE = re.compile(r"""(?i)\b(token|password) *[=:] *(["'])[^$\n]*?\2""")
_XML_SECRETS = re.compile(r"<(servers|password|passphrase)>.*?</\1>", re.DOTALL)
_USER_IN_URL = re.compile(r"(?<=://)([^/\s:@]*:[^/\s@]+|[^/\s:@]{20,})@")
_XDG = {".config": "CONFIG", ".cache": "CACHE", ".local/share": "DATA", ".local/state": "STATE"}


def expand(names: str, home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield the real path of each name in a table's entry, whether or not it exists."""
    for name in (word.replace("?", " ") for word in names.split()):
        forms = [name]
        for start, variable in _XDG.items():
            if name == start or name.startswith(f"{start}/"):
                forms.append(f"$XDG_{variable}_HOME{name.removeprefix(start)}")
        for form in forms:
            if not form.startswith("$"):
                yield real(home / form)
                continue
            variable, _, rest = form[1:].partition("/")
            starts = filter(os.path.isabs, environ.get(variable, "").split(os.pathsep))
            yield from (real(Path(start, rest)) for start in starts)


def credential_paths(home: Path, environ: Mapping[str, str]) -> set[Path]:
    """Return the user's credentials that exist, apart from the settings that hold a token."""
    names = " ".join([_OF_NO_TOOL, *(tool.paths for tool in TOOLS)])
    found = {*expand(names, home, environ), *map(Path, _OF_THE_SYSTEM if os.geteuid() == 0 else ())}
    found -= set(expand(" ".join(SETTINGS_WITH_TOKENS), home, environ))
    # A key that lies loose in the home folder, or that ~/.ssh only links to.
    found |= {real(path) for path in _files_in([home, home / ".ssh"]) if is_secret_name(str(path))}
    found -= {real(home / ".npmrc")}
    return {path for path in found if os.path.exists(path) and not home.is_relative_to(path)}


def _files_in(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        if os.access(folder, os.R_OK) and os.path.isdir(folder):
            yield from filter(os.path.isfile, folder.iterdir())


def text_of(path: Path) -> str:
    """Return the text of a settings file, or nothing if it cannot be read."""
    try:
        with path.open(encoding="utf-8", errors="surrogateescape") as file:
            return file.read(MIB)
    except OSError:
        return ""


def without_tokens(text: str) -> str:
    """Return settings without the lines that hold a token, and without the users in URLs."""
    text = _XML_SECRETS.sub("", _TOKEN_LINE.sub("", text))
    text = _TOKEN_IN_TABLE.sub(lambda found: found[0].partition(found[2])[0] + '""', text)
    return _USER_IN_URL.sub("", text)
