"""The one list of the names of files, and of variables, that hold secrets.

The default policy, the permission set `secrets` and `roba vet` all go by it. Names match in any
letter case, and only files match: a virtual environment called `.env` is no secret.
"""

import re
from fnmatch import translate
from functools import cache, lru_cache

# fmt: off
NAMES = (
    ".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".envrc.*", ".dev.vars",
    ".env *", "local.settings.json", "key.properties", "keystore.properties", "wp-config.php",
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "ssh_host_*_key",
    "*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json", ".terraformrc",
    "credentials.tfrc.json", ".boto", ".vault_pass*", ".vault-pass*", ".*_history",
    ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg",
    ".git-credentials", ".dockercfg", ".vault-token", "kubeconfig", "*.kubeconfig",
    "service-account*.json", "service_account*.json", "serviceaccountkey*.json",
    "client_secret*.json", "*firebase-adminsdk*.json",
    "*[._-]credentials", "*[._-]credentials.json", "*[._-]credentials.csv", "*_accesskeys.csv",
    "*.secret", "*.secrets", "*[._-]secrets.json", "*.secrets.yaml", "*.secrets.yml",
    "*.secrets.toml", "secrets.sh", ".secrets.sh",
    *(f"{dot}{stem}{ending}"
      for stem in ("credentials", "secret", "secrets")
      for dot in ("", ".")
      for ending in ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".txt", ".csv", ".xml",
                     ".properties")),
)
PATHS = (
    ".ssh/*", ".gnupg/*", ".aws/*", ".azure/*", ".kube/*", ".config/gcloud/*", ".config/gh/*",
    ".secrets/*", ".docker/config.json", ".git/config", ".git/*/config", ".git/*config.worktree",
)
"""These match at any depth, and their `*` crosses folders."""
PACKAGE_STORES = (
    "node_modules", "site-packages", "dist-packages", ".pnpm-store", ".cargo/registry",
    "go/pkg/mod", "vendor/bundle",
)
"""What lies in these was published, such as pip's `cacert.pem` or a library's test key."""
# fmt: on

_BACKUP = re.compile(r"(\.\w+|~|#)\Z|(?<=/)#(?=[^/]*#\Z)")
"""What an editor or a person adds to the name of a copy, as in `.env.bak` or `#.env#`."""
_BACKUP_ENDS = (".bak", ".backup", ".old", ".orig", ".local", ".save", "~", "#")
_IN_SECRETS_FOLDER = re.compile(r"(^|/)secrets/[^/]*(pass|token|key|secret|credential)[^/]*\Z")
_STARTS = {name[:2] for name in NAMES if "*" not in name[:2]}
_ENDS = {name[-3:] for name in NAMES if "*" in name[:2] and "*" not in name[-3:]}
_MIDDLE = re.compile(
    "|".join(re.escape(n.strip("*")) for n in NAMES if "*" in n[:2] and "*" in n[-3:])
)
"""These three rule out most names at a tenth of the cost, which counts in a large tree."""
# Each of PATHS starts with a dot, and a search for a fixed start is fast.
_PATH = re.compile(rf"/\.(?:{'|'.join(translate(path[1:]) for path in PATHS)})")
_IN_PACKAGE_STORE = re.compile(f"(?:^|/)(?:{'|'.join(map(re.escape, PACKAGE_STORES))})/")
_PUBLIC_NAME = re.compile(
    # A template. The word must end the name, since `example.com.key` is a real key.
    r"(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults)"
    r"(\.(env|json|ya?ml|toml|ini|txt|tfvars))?\Z"
    # A public key, or a bundle of certificate authorities.
    r"|\.pub\Z|(^|[._-])pub(lic)?([._-]?key)?\.(pem|key)\Z|^(cacert|ca-bundle)\.pem\Z"
    # Source code and documents. Shell and PHP files of such a name only set variables.
    r"|\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|c|h|cpp|cs|swift|md|rst)\Z"
)
_WORKFLOW = re.compile(r"(^|/)\.(github|gitea|forgejo)/workflows/[^/]*\.ya?ml\Z")
_SECRET_VARIABLE = re.compile(
    r"(^|_)(KEYS?|PASS|PASSPHRASE|AUTH|AUTHORIZATION|PAT|DSN|COOKIE|JWT|SALT|CREDS|HEADERS)(_|\d*$)"
    r"|SECRET|PASSW(OR)?D|CREDENTIAL|WEBHOOK|TOKEN(_|\d*$)|(API|ACCESS|PRIVATE)KEY|._PWD$"
    r"|CONN(ECTION)?_?STR|^(OP|BW)_SESSION"
)
_ABOUT_A_SECRET = re.compile(
    r"_(ENABLED|DISABLED|REQUIRED|DRIVER|TYPE|MODE|METHOD|PROVIDER|BACKEND|ALGORITHM|PREFIX|NAME"
    r"|EXPIRY|TTL|LENGTH|LIMIT|COUNT|DIR|FILE|PATH|DOMAIN)$|^GIT_CONFIG_KEY_|(^|_)PUBLI(C|SHABLE)_"
)


@cache
def _names() -> re.Pattern[str]:
    """Return NAMES as one pattern. Compiling it takes 5 ms, which most runs can spare."""
    return re.compile("|".join(map(translate, NAMES)))


@lru_cache(4096)
def is_secret_variable(name: str) -> bool:
    """Return whether a variable, or a field in a settings file, is named like a secret."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).upper()
    return bool(_SECRET_VARIABLE.search(name)) and not _ABOUT_A_SECRET.search(name)


def is_secret_name(path: str) -> bool:
    """Return whether the file at this path is named like a secret, whatever it holds."""
    path = path.casefold()
    if path.endswith(_BACKUP_ENDS):
        path = _BACKUP.sub("", path)
    name = path.rpartition("/")[2]
    is_candidate = name[:2] in _STARTS or name[-3:] in _ENDS or _MIDDLE.search(name)
    by_name = is_candidate and _names().match(name)
    by_path = _PATH.search(f"/{path}")
    if not (by_name or by_path or ("secrets/" in path and _IN_SECRETS_FOLDER.search(path))):
        return False
    return not (_PUBLIC_NAME.search(name) or _WORKFLOW.search(path))


def is_in_package_store(path: str) -> bool:
    """Return whether the path lies in a folder of installed packages."""
    return bool(_IN_PACKAGE_STORE.search(path))


def is_secret_pattern(glob: str) -> bool:
    """Return whether a glob asks for secrets by name, as `*.pem` does and `*.json` does not."""
    return any(is_secret_name(re.sub(r"\*+", filling, glob)) for filling in ("", "x"))
