import re
from functools import partial

import pytest

from roba.policy.secret_names import NAMES, is_secret_name, is_secret_pattern
from tests.policy import asking
from tests.policy.asking import allows, ask

SECRET = """
.env api/.env.production .ENV prod.env .env.local .env.bak .env~ .envrc .env.sh .dev.vars
example.com.key sample.pem certs/tls.key.old id_dsa id_ed25519_work store.jks credentials.json
config/secrets.yml prod.tfvars terraform.tfstate.backup .npmrc .pypirc _netrc .aws/config
.ssh/deploy .kube/config .docker/config.json .git/config .git/modules/lib/config
.claude/.credentials.json client_secret_123.json .env.example.real gcp-credentials.json
aws_credentials db.secret prod.secrets.yaml secrets/db_password.txt .secrets/prod #.env#
terraform.tfstate.17.backup .bash_history local.settings.json app-firebase-adminsdk-x1.json
""".split()  # noqa: SIM905
PUBLIC = """
.env.example .env.local.sample example.env secrets.example.yml prod.tfvars.template .env.dist
id_rsa.pub public.pem jwt.public_key.pem cacert.pem secrets.py .env.d.ts id_rsa_test.go
environment.yml .github/workflows/secrets.yml .env/bin/python credentials/__init__.py
src/secrets/mod.rs keyboard.keys config docs/secrets.md .git/HEAD secrets/keys.go
secrets/Makefile check-secrets.sh k8s/external-secrets.yaml locales/auth.json test_credentials.py
""".split()  # noqa: SIM905
IN_PACKAGES = [".venv/lib/python3/site-packages/lib/test.key", "node_modules/mine/.env"]


@pytest.fixture
def policy(tmp_path):
    """Build policies for a folder that holds the secrets, since a missing file is not withheld."""
    for name in (*SECRET, *IN_PACKAGES, "api/.env", "a/b.pem", "deploy/id_rsa"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return partial(asking.policy, cwd=tmp_path)


def test_no_listed_name_is_ruled_out_by_the_quick_look():
    names = (re.sub(r"\[(.).*?\]", r"\1", name).replace("*", "xx") for name in NAMES)
    assert [name for name in names if not is_secret_name(name)] == []


def test_the_list_takes_secrets_and_leaves_templates_public_keys_and_source():
    assert [name for name in SECRET if not is_secret_name(f"/project/{name}")] == []
    assert [name for name in PUBLIC if is_secret_name(f"/project/{name}")] == []


def test_a_glob_names_secrets_only_if_all_that_it_is_after_are_secrets():
    assert all(map(is_secret_pattern, [".env", ".env*", "*.pem", "certs/*.key", "~/.aws/**"]))
    assert not any(map(is_secret_pattern, ["*", "**", "src/**", "*.json", ".*"]))


@pytest.mark.parametrize("settings", [{}, {"writable": True}, {"full_auto": True, "sandbox": True}])
def test_every_run_withholds_them(policy, settings):
    assert [name for name in SECRET if allows(policy(**settings), "Read", name)] == []
    assert [name for name in PUBLIC if not allows(policy(**settings), "Read", name)] == []


def test_full_auto_alone_lifts_the_default_but_not_a_denial(policy):
    assert allows(policy(full_auto=True), "Read", ".env")
    assert not allows(policy(deny=["Read(<secrets>)"], full_auto=True), "Read", ".env")


def test_a_rule_lets_through_only_what_it_names(policy):
    assert ask(policy(), "Read", "api/.env").remedy == "--also-allow 'Read(./api/.env)'"
    named = policy(["Read(./api/.env)", "Read(*.pem)", "Read(deploy/**)"])
    names = ["api/.env", "a/b.pem", ".env", "deploy/id_rsa"]
    assert [allows(named, "Read", name) for name in names] == [True, True, False, False]
    denial = ask(policy(["Read(.env)"], ["Read(<secrets>)"]), "Read", ".env")
    assert (denial.allowed, denial.remedy) == (False, None)


def test_a_package_store_is_exempt_unless_the_project_lies_in_it(policy, tmp_path):
    assert allows(policy(), "Read", ".venv/lib/python3/site-packages/lib/test.key")
    assert not allows(policy(cwd=tmp_path / "node_modules/mine"), "Read", ".env")
