import pytest

from roba.config.editing import appended, rewrite, with_trust, without_trust

SAVED = '# mine\nmodel = "haiku"  # cheap\n\n# for quiet days\n[profile.a]\nquiet = true\n'


@pytest.mark.parametrize(
    "saved",
    [
        SAVED,
        "\ufeff" + SAVED.replace("\n", "\r\n"),
        SAVED.replace("\n", "\r\n", 4),
        SAVED.partition("\n\n")[2],
        "\n\n" + SAVED.rstrip(),
    ],
)
def test_an_edit_adds_its_lines_and_changes_no_other_byte(tmp_path, saved):
    target, link = tmp_path / "dotfiles.toml", tmp_path / "roba.toml"
    target.write_bytes(saved.encode())
    target.chmod(0o640)
    link.symlink_to(target)
    rewrite(link, lambda text: with_trust(text, "/a"))
    end = "\r\n" if "\r" in saved else "\n"
    edited = target.read_bytes().decode()
    before, added, after = edited.partition(f'trusted = [{end}    "/a",{end}]{end}')
    assert added
    assert saved in (before + after, before + after.removeprefix(end))
    assert f"# for quiet days{end}[profile.a]" in edited
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    rewrite(link, lambda text: appended(without_trust(text, "/a"), "[profile.b]"))
    edited = target.read_bytes().decode()
    assert edited.endswith(f"\n{end}[profile.b]{end}")
    assert (edited.startswith("\ufeff"), "/a" in edited) == (saved.startswith("\ufeff"), False)
