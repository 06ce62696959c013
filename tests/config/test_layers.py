import pytest

from roba.config.options import OPTIONS, POSTURE
from roba.config.settings import Settings
from roba.errors import ConfigError, PolicyError, UsageError
from tests.support.config import call_of, settings_of


def posture(settings):
    return [key for key in POSTURE if settings.value(OPTIONS[key])]


def test_the_pool_is_the_user_file_then_each_from_the_git_root_down(roba):
    roba.write("../roba.toml", 'attach = ["above the root"]')
    roba.write("other/roba.toml", 'attach = ["beside"]')
    roba.write(".git/HEAD")
    files = [
        roba.write(name, f'model = "{name}"\nattach = ["{name}"]')
        for name in ("~/.config/roba.toml", "roba.toml", "a/b/roba.toml")
    ]
    settings = settings_of(roba, cwd="a/b", env={"ROBA_TRUST": "1"})
    assert settings.value(Settings.model) == "a/b/roba.toml"
    assert [entry.source.file for entry in settings.entries(Settings.attach)] == files


def test_xdg_config_home_moves_the_user_file(roba):
    roba.user_config('model = "usual"')
    moved = roba.write("~/xdg/roba.toml", 'model = "moved"')
    assert (
        settings_of(roba, env={"XDG_CONFIG_HOME": str(moved.parent)}).value(Settings.model)
        == "moved"
    )
    assert settings_of(roba, env={"XDG_CONFIG_HOME": ""}).value(Settings.model) == "usual"


def test_the_user_file_counts_once_in_its_own_folder(roba):
    roba.user_config('attach = ["a"]')
    assert settings_of(roba, cwd=roba.home / ".config").value(Settings.attach) == ["a"]


def test_each_rung_beats_those_below_and_is_named_as_the_source(roba):
    roba.user_config("""
        model = "config"
        profile.p.model = "profile.p"
        alias.a.flags = ["--model", "alias.a"]
    """)
    env = {"ROBA_MODEL": "env"}
    rungs = [
        settings_of(roba),
        settings_of(roba, "--profile", "p"),
        settings_of(roba, "--profile", "p", env=env),
        settings_of(roba, "a", env=env),
        settings_of(roba, "--model", "CLI", "a", env=env),
    ]
    expected = ["config", "profile.p", "env", "alias.a", "CLI"]
    assert [settings.value(Settings.model) for settings in rungs] == expected
    assert [settings.source(Settings.model).layer for settings in rungs] == expected
    assert rungs[0].source(Settings.effort).layer == "default"


def test_profiles_merge_by_field_and_beat_any_top_level_key(roba):
    roba.user_config('[profile.p]\nmodel = "user"\neffort = "low"\nattach = ["a"]')
    roba.write("roba.toml", 'model = "project"\n[profile.p]\neffort = "high"\nattach = ["b"]')
    merged = {"model": "user", "effort": "high", "attach": ["a", "b"], "profile": "p"}
    assert settings_of(roba, "--profile", "p").as_dict() == merged


def test_vars_merge_by_key_through_every_layer(roba):
    roba.user_config('[vars]\nA = "user"\nB = "user"\n[profile.default.vars]\nC = "profile"')
    roba.write("roba.toml", '[vars]\nB = "project"\nC = "project"\nD = "project"')
    env = {"ROBA_VAR_D": "", "ROBA_VAR_e": "env"}
    found = settings_of(roba, "--var", "e=1", "--var", "e=a=b", env=env).value(Settings.vars)
    assert found == {"A": "user", "B": "project", "C": "profile", "D": "", "e": "a=b"}


def test_the_closer_alias_or_session_replaces_the_other_whole(roba):
    roba.user_config('[alias.a]\nflags = ["--echo"]\n[session]\nx = "1"\ny = "2"')
    roba.write("roba.toml", '[alias.a]\nagent = "closer"\n[session]\nx = "3"')
    roba.distrust()
    config, _ = call_of(roba, "a")
    assert config.settings.as_dict() == {"agent": "closer"}
    assert config.pool.sessions() == {"x": "3", "y": "2"}


@pytest.mark.parametrize(
    ("argv", "variable", "expected"),
    [
        ([], "", {"echo"}),
        ([], "env", {"plain"}),
        (["--profile", "typed"], "env", {"quiet"}),
        (["--no-default-profile"], "env", set()),
        (["--no-default-profile", "--profile", "typed"], "", {"quiet"}),
    ],
)
def test_one_profile_is_active(roba, argv, variable, expected):
    roba.user_config("[profile]\ndefault.echo = true\nenv.plain = true\ntyped.quiet = true")
    settings = settings_of(roba, *argv, env={"ROBA_PROFILE": variable})
    assert settings.as_dict().keys() & {"echo", "plain", "quiet"} == expected


def test_an_unknown_profile_is_the_fault_of_whatever_named_it(roba):
    with pytest.raises(UsageError, match="Did you mean `review`"):
        settings_of(roba, "--profile", "reveiw")
    with pytest.raises(ConfigError, match="ROBA_PROFILE: unknown profile `worker`"):
        settings_of(roba, env={"ROBA_PROFILE": "worker"})


def test_a_starter_serves_only_until_a_file_defines_its_name(roba):
    assert settings_of(roba, "--profile", "review").git_diff
    roba.user_config("[profile.review]\necho = true")
    assert not settings_of(roba, "--profile", "review").git_diff


def test_a_layer_that_names_a_posture_replaces_all_three(roba):
    roba.user_config("""
        readonly = true
        profile.auto.full_auto = true
        profile.both = { writable = true, full_auto = true }
        alias.edit.flags = ["--writable"]
    """)
    assert posture(settings_of(roba, "--profile", "auto")) == ["full_auto"]
    assert posture(settings_of(roba, "--profile", "auto", "--no-writable")) == []
    assert posture(settings_of(roba, "--profile", "both")) == ["writable"]
    assert posture(settings_of(roba, "edit", "--readonly")) == ["readonly"]
    assert posture(settings_of(roba, "review", "42", "--full-auto")) == ["full_auto"]


def test_a_flag_starts_a_list_afresh_but_denials_only_add_up(roba):
    roba.user_config("""
        allow_tool = ["File"]
        deny_tool = ["File"]
        alias.a.flags = ["--allow-tool", "Alias", "--deny-tool", "Alias"]
    """)
    flags = "--allow-tool", "Typed", "--deny-tool", "Typed", "--full-auto"
    settings = settings_of(roba, "a", *flags, env={"ROBA_DENY_TOOL": "Env"})
    assert settings.value(Settings.allow_tool) == ["Alias", "Typed"]
    assert settings.value(Settings.deny_tool) == ["File", "Env", "Alias", "Typed"]


def test_a_flag_cancels_the_configured_setting_that_it_conflicts_with(roba):
    roba.user_config("stream = true\ncontinue = true")
    assert settings_of(roba, "--json", "--fresh").as_dict() == {"json": True, "fresh": True}


def test_a_path_starts_at_its_project_file_or_else_in_the_working_folder(roba, monkeypatch):
    monkeypatch.setenv("HOME", str(roba.home))
    roba.user_config('add_dir = ["user", "~/home"]')
    roba.write("roba.toml", 'add_dir = ["project"]\nalias.a.flags = ["--trace", "alias"]')
    roba.write("sub/file")
    settings = settings_of(roba, "a", cwd="sub")
    expected = [roba.project / "sub/user", roba.home / "home", roba.project / "project"]
    assert [path for path, _ in settings.paths(Settings.add_dir)] == expected
    assert settings.path(Settings.trace) == roba.project / "alias"


def test_a_project_cannot_grant_itself_trust(roba):
    roba.write("roba.toml", 'trusted = ["/**"]')
    with pytest.raises(ConfigError, match="only in the user file"):
        settings_of(roba)
    roba.write("roba.toml", 'alias.a.flags = ["--trust"]')
    with pytest.raises(PolicyError, match="an alias cannot grant trust"):
        settings_of(roba, "a")


def test_a_project_file_that_is_a_device_is_not_read(roba):
    (roba.project / "roba.toml").symlink_to("/dev/zero")
    with pytest.raises(ConfigError, match="not a regular file"):
        settings_of(roba)


@pytest.mark.parametrize("argv", [["r"], ["--profile", "review"]])
def test_an_untrusted_file_may_replace_a_starter_unless_that_widens_the_run(roba, argv):
    file = roba.write("roba.toml", "[alias.r]\n[profile.review]")
    assert not call_of(roba, *argv, "--no-trust")[0].blocked
    roba.user_config("writable = true")
    assert [each.source.file for each in call_of(roba, *argv, "--no-trust")[0].blocked] == [file]


def test_also_allow_keeps_the_lower_layers_in_any_order(roba):
    roba.user_config('allow_tool = ["Edit"]')
    assert settings_of(roba, "--also-allow", "Bash").allow_tool == ["Edit", "Bash"]
    assert settings_of(roba, env={"ROBA_ALSO_ALLOW": "Bash"}).allow_tool == ["Edit", "Bash"]
    both = settings_of(roba, "--also-allow", "Bash", "--allow-tool", "Write")
    assert sorted(both.allow_tool) == ["Bash", "Write"]


def test_a_bad_rule_is_blamed_on_the_flag_that_gave_it(roba):
    assert "--also-allow: " in roba("policy", "check", "Read", "--also-allow", "Nope").err
