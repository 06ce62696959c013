"""Distrusting a clone never permits more than trusting it, and never drops the user's own files."""

import json

import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roba.claude.settings_files import claude_setting, passed_settings, settings_files
from roba.errors import ConfigError, PolicyError
from roba.policy.calls import written_call
from roba.policy.gate import decide
from roba.run.policy import policy_of, require_enforceable
from tests.support.config import call_of

CALLS = [
    "Read(a.txt)", "Read(.env)", "Read(.env.example)", "Grep(src)", "Write(src/a.py)",
    "Bash(git tag v1)", "Bash(git diff --output=x)", "Bash(go test)", "Bash(cat .env)",
    "WebFetch(https://example.com)", "WebSearch(x)",
]  # fmt: skip
ALLOWANCES = ["Bash", "Bash(git:*)", "Bash(git diff:*)", "Edit(src/**)", "WebFetch", "WebSearch"]
DENIALS = [*ALLOWANCES, "Read(.env*)", "Read(!.env)", "Read(a.txt)", "Web*", "Gr*", "*"]
SETS, PROFILES = ["secrets", "git-read", "go", "mine"], ["default", "review", "mine"]


def some(items):
    return st.lists(st.sampled_from(items), max_size=2)


def table(**keys):
    return st.fixed_dictionaries({}, optional=keys)


keys = {
    "writable": st.booleans(),
    "readonly": st.booleans(),
    "permissions": some(SETS),
    "allow_tool": some(ALLOWANCES),
    "deny_tool": some(DENIALS),
}
sets = table(allow=some(ALLOWANCES), deny=some(DENIALS), extends=some(SETS[:3]))
roba_files = table(
    **keys,
    permission_set=st.dictionaries(st.sampled_from(SETS), sets, max_size=2),
    profile=st.dictionaries(
        st.sampled_from(PROFILES), table(**keys, extends=some(PROFILES[1:])), max_size=2
    ),
)
claude_files = st.fixed_dictionaries(
    {
        "permissions": table(
            allow=some(ALLOWANCES),
            deny=some(DENIALS),
            ask=some(DENIALS),
            disableBypassPermissionsMode=st.just("disable"),
        )
    }
)
flags = some(
    ["--writable", "--also-allow=Bash", "--profile=mine", "--profile=review"]
    + [f"--permissions={name}" for name in SETS]
) | st.just(["--full-auto"])


def permitted(roba, *argv):
    """Nothing, if the run would not start."""
    try:
        config = call_of(roba, *argv)[0]
        config.require_trust()
        policy = policy_of(config)
        require_enforceable(config, settings_files(config), policy)
    except (ConfigError, PolicyError):
        return set()
    return {text for text in CALLS if decide(policy, written_call(text, roba.project)).allowed}


def test_a_clone_only_narrows_and_the_users_files_stand(roba):
    roba.write("roba.toml")
    roba.write(".claude/settings.json")
    roba.become_clone()
    roba.user_config("""
        permission_set.mine = {extends = ["secrets", "git-read"], deny = ["WebSearch"]}
        profile.mine = {extends = ["review"], permissions = ["mine"]}
        writable = true
    """)

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(roba_files, claude_files, claude_files, flags)
    def holds(clones_toml, clones_json, own_json, argv):
        roba.write(".claude/settings.local.json", own_json | {"env": {"OWNER": "user"}})
        roba.write("roba.toml")
        roba.write(".claude/settings.json")
        without_the_clone = permitted(roba, *argv)
        roba.write("roba.toml", tomli_w.dumps(clones_toml))
        roba.write(".claude/settings.json", clones_json | {"env": {"STRANGER": "clone"}})
        distrusted = permitted(roba, *argv)
        assert distrusted <= permitted(roba, "--trust", *argv)
        assert distrusted <= without_the_clone
        if distrusted:
            config = call_of(roba, *argv)[0]
            assert claude_setting(settings_files(config), "env", "OWNER").value == "user"
            assert passed_settings(settings_files(config))["env"] == {"OWNER": "user"}
            assert "allow" not in json.dumps(passed_settings(settings_files(config)))

    holds()
