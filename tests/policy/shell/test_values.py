"""Deny rules judge a glob or a variable by its values, where those are known."""

import pytest

DENIALS = ["Bash(*gcloud*)", "Bash(git push --force:*)"]
FORCE = ["Bash(git push --force:*)"]


@pytest.mark.parametrize(
    "line",
    [
        "ls *.txt",
        "cd src && wc -l *.py | sort",
        "ls src/*.{py,js}",
        'for f in src/*.py; do wc -l "$f"; done',
        "PY=python3; $PY -m pytest",
        "cd src && PY='python3 -B' && $PY -m pytest",
        'export PY=python3; "$PY" -m pytest',
        "G=git; $G status",
        "for f in src/*.py; do wc -l $f; done",
        'ls $HOME "$PWD"; echo "status: $?"',
        "mkdir -p out && cp src/*.py out",
    ],
)
def test_values_that_match_no_denial_pass(project, line):
    assert project.ask(line, project.policy(["Bash"], DENIALS)).allowed


@pytest.mark.parametrize(
    "line",
    [
        "G=git; $G push --force",
        "G='git push'; $G --force",
        "G=; $G git push --force",
        "G=ls; G=git; $G push --force",
        "G=gi; G+=t; $G push --force",
        "G=ls; G=$(echo git); $G push --force",
        "false && G=echo; $G git push --force",
        "(G=echo); $G git push --force",
        "G=echo | true; $G git push --force",
        "G=echo & $G git push --force",
        "G=echo true; $G git push --force",
        "G=ls; read G <<< git; $G push --force",
        "G=ls; R=read; $R G <<< git; $G push --force",
        "G=ls; printf -v G git; $G push --force",
        "G=echo; unset G; $G git push --force",
        "G=git,push; IFS=,; $G --force",
        "G=ls; for G in git; do true; done; $G push --force",
        "G=ls; for i in 1 2; do $G push --force; G=git; done",
        "_=ls; echo git; $_ push --force",
        "X='git push --force'; sh -c \"$X\"",
        "git {push,--force}",
        "touch push; git pus? --force",
        "$UNSET push --force",
        "HOME=git; $HOME push --force",
        "PWD=push; git $PWD --force",
        "X=push; mkdir $X; git pus? --force",
    ],
)
def test_whatever_may_match_stays_denied(project, line):
    assert not project.ask(line, project.policy(["Bash"], FORCE)).allowed


def test_a_glob_is_denied_once_a_file_makes_it_match(own_project):
    rules = own_project.policy(["Bash"], DENIALS)
    assert not own_project.ask("python3 make.py; ls *.txt", rules).allowed
    own_project.write("gcloud.txt", "")
    assert not own_project.ask("ls *.txt", rules).allowed
    assert not own_project.ask("for f in *.txt; do ls $f; done", rules).allowed
