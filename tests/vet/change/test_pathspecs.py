import pytest

from roba.errors import UsageError
from roba.vet.result.coverage import SkipReason
from tests.support.changes import select

EVERYTHING = {"src/a.py", "src/[id].tsx", "src/.env", "vendor/b.py", "c.lock"}


@pytest.fixture(autouse=True)
def files(roba):
    for name in ("same.py", "src/a.py", "vendor/b.py"):
        roba.write(name, "before\n")
    roba.commit()
    for name in EVERYTHING:
        roba.write(name, f"{name}\n")


def covered(roba, **details):
    change = select(roba, **details)
    return {*change.files, *change.skip_reasons}


def test_paths_count_from_the_working_folder(roba):
    assert covered(roba, cwd="src") == covered(roba, paths=["."]) == EVERYTHING
    assert covered(roba, cwd="src", paths=["."]) == {"src/a.py", "src/[id].tsx", "src/.env"}
    assert covered(roba, cwd="src", paths=["[id].tsx", "../c.lock"]) == {"src/[id].tsx", "c.lock"}
    assert covered(roba, paths=["*.py"]) == {"src/a.py", "vendor/b.py"}
    assert covered(roba, paths=[":!src"]) == {"vendor/b.py", "c.lock"}


def test_an_absolute_path_may_lead_through_a_link(roba):
    (roba.folder / "link").symlink_to(roba.project)
    assert covered(roba, paths=[f"{roba.folder}/link/vendor/"]) == {"vendor/b.py"}


def test_an_unchanged_path_is_no_error_and_a_secret_stays_one(roba):
    assert covered(roba, paths=["same.py"]) == set()
    assert select(roba, paths=["src/.env"]).skip_reasons == {"src/.env": SkipReason.SECRET}


def test_a_renamed_file_answers_to_both_names(roba):
    roba.git("mv", "same.py", "moved.py")
    assert covered(roba, paths=["same.py"]) == covered(roba, paths=["moved.py"]) == {"moved.py"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"paths": ["src", "scr"]}, "`scr` matches no file"),
        ({"paths": ["main"]}, "--base"),
        ({"paths": ["../home"]}, "outside the repository"),
        ({"paths": [":(odd)x"]}, "check the paths"),
        ({"excludes": ["/vendor"]}, "check the paths and excludes"),
    ],
)
def test_a_slip_is_no_clean_review(roba, options, words):
    with pytest.raises(UsageError, match=words):
        select(roba, **options)


@pytest.mark.parametrize("spelling", ["vendor", "./vendor/", ":!vendor", ":(exclude)vendor"])
def test_excludes_count_from_the_root_and_are_reported(roba, spelling):
    change = select(roba, cwd="src", excludes=[spelling, "*.lock", ":(icase)SRC/.ENV", "unknown"])
    assert change.skip_reasons == dict.fromkeys(
        ["vendor/b.py", "c.lock", "src/.env"], SkipReason.EXCLUDED
    )
    assert {file.path for file in change.readable} == {"src/a.py", "src/[id].tsx"}


def test_a_survey_takes_every_file_within_the_paths(roba):
    assert covered(roba, scope="repo") == {*EVERYTHING, "same.py"}
    assert covered(roba, scope="repo", paths=["same.py"]) == {"same.py"}
