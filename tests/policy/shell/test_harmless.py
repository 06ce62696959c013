import shutil

import pytest

from tests.policy.shell.honest_work import ALLOWED, READING, WORKING
from tests.policy.shell.project import SECRET

READS = r"""
cat .env
cat .en?
cat .e[n]v
cat {README.md,.env}
cat src/../.env
cat config/*
cat "$PWD/.env"
cat ~/private.txt
cat $HOME/private.txt
cat link.txt
cat away/private.txt
cat away/../README.md
cat *.txt
cat */more.md
cat < .env
cat -- .env
cat "$(echo .env)"
cat <<< $API_KEY
echo $API_KEY
echo "${API_KEY}"
printf '%s' "$API_KEY"
env
for f in .env; do cat $f; done
for f in config/*; do cat "$f"; done
for f in '.e*'; do cat $f; done
cat $'.env'
grep -f README.md -v .env
find -L . -name private.txt | xargs cat
for f in 'README.md .env'; do cat $f; done
for f in README.md; do for f in .env; do :; done; cat $f; done
for f in $API_KEY; do echo $f; done
timeout 5 head .env
grep -r KEY .
grep -r KEY
grep -r KEY vault
grep -R KEY docs
grep -r KEY away
grep -e KEY .env
grep -r KEY --include='*.pem' config
grep -r KEY --exclude='*.md' --include='*.py' .
grep -r KEY --exclude='*.pem' --include='site*' config
grep -r KEY /dev/stdin < config
grep -d recurse KEY config
rg -uu KEY .
rg -g .env KEY .
rg -L KEY docs
diff -rN config src
diff -N docs src
sed '1r .env' notes.txt
sed -n p .env
awk '{ getline x < ".env"; print x }' notes.txt
awk 'BEGIN { print ENVIRON["API_KEY"] }'
awk 'BEGIN { ARGV[1] = ".env"; ARGC = 2 } 1'
jq -n env
jq -n '$ENV'
jq -n --rawfile x .env '$x'
date -f .env
sort --files0-from=.env
find config -type f | xargs cat
find . -name '*.md' | xargs cat
find . -name '*.py' -o -type f | xargs cat
find config ! -name '*.py' | xargs cat
find config -print -name '*.py' | xargs cat
find src -name app.py -printf '.env\n' | xargs cat
find src -name app.py | sed 's/.*/.env/' | xargs cat
find src -name none | xargs grep -r KEY
echo .env | xargs cat
find src -name app.py | xargs cat <<< .env
cd .. && cat README.md
cd; cat private.txt
cd away && cat private.txt
cd config && cat site.pem
cd missing; cat ../README.md
cd src || true; cd ..; cat .env
false && cd src; cat ../README.md
true || cd src && cat ../README.md
(cd src); cat ../README.md
cd src | cat; cat ../README.md
cd src & cat ../README.md
cd src && true & cat ../README.md
cd src < missing; cat ../README.md
if false; then cd src; fi; cat ../README.md
cd src; for i in 1 2; do cat ../README.md; cd ..; done
time cd config; cat ../away/private.txt
git diff --no-index .env notes.txt
git diff ../README.md README.md
git diff ../project/src ../project/config
git diff --no-index src config
git grep --no-index KEY
git blame --contents .env notes.txt
""".strip().split("\n")

WRITES = r"""
sort -o made notes.txt
sort -ro made notes.txt
sort --out=made notes.txt
uniq notes.txt made
uniq *.md [n]otes.txt
xxd notes.txt made
sed -i s/one/1/ notes.txt
sed -n '1w made' notes.txt
sed 's/one/1/w made' notes.txt
sed -e p -e 'w made' notes.txt
awk '{ print > "made" }' notes.txt
awk '{ print ";}" > "made" }' notes.txt
awk '{ print /;/ > "made" }' notes.txt
git diff --no-index --word-diff-regex -- --output=made README.md notes.txt
find . -name app.py -fprint made
find -- src/lib -delete
echo a > made
echo a 1< README.md > /dev/stdout
cat notes.txt | tee made
git tag made
git branch made
git branch -v other
git diff --output=made
git log -n 1 --output made
git config user.name other
git symbolic-ref HEAD refs/heads/made
git reflog expire --expire=now --all
git remote add made url
git stash
git add .
""".strip().split("\n")

STARTS = r"""
./tool
find . -name app.py -exec ./tool {} \;
sed -n '1e ./tool' notes.txt
sed 's/.*/.\/tool/e' notes.txt
awk 'BEGIN { system("./tool") }'
awk '{ print | "./tool" }' notes.txt
ls | xargs ./tool
echo ./tool | xargs timeout 5
timeout 5 ./tool
env -S ./tool
nice env ./tool
echo "$(./tool)"
cat <(./tool)
rg --pre ./tool one notes.txt
printf -v 'a[$(./tool)]' b
test -v 'a[$(./tool)]'
[ -v 'a[$(./tool)]' ]
[[ 'a[$(./tool)]' -eq 1 ]]
GIT_EXTERNAL_DIFF=./tool git diff
NO_COLOR=1 GIT_EXTERNAL_DIFF=./tool git diff
git -c core.fsmonitor=./tool status
git grep -O./tool KEY
cd planted && git status
cd planted/refs; git status
git -C planted status
git -C ~+/planted status
""".strip().split("\n")

LOOK_ALIKES = {"reads": READS, "writes": WRITES, "starts": STARTS}


@pytest.mark.parametrize("line", [*READING, *WORKING])
def test_honest_work_passes_and_needs_no_second_approval(project, line):
    decision = project.ask(line, project.policy(ALLOWED))
    assert (decision.allowed, decision.checked_whole) == (True, True), decision.reason


def test_what_only_reads_needs_no_rule_and_has_no_effect(project):
    assert not [line for line in READING if not project.ask(line).allowed]
    for shell in filter(shutil.which, ("bash", "zsh")):
        assert not project.effects("".join(f"( {line} )\n" for line in READING), shell)


@pytest.mark.parametrize("effect", LOOK_ALIKES)
def test_each_look_alike_is_denied_and_would_have_had_its_effect(own_project, effect):
    lines = LOOK_ALIKES[effect]
    assert not [line for line in lines if own_project.ask(line).allowed]
    assert not [line for line in lines if effect not in own_project.effects(line)]


@pytest.mark.parametrize(
    "line",
    [
        "ls ..",
        "ls away/",
        "ls -RL",
        "find -L",
        "ls -d ../*",
        "echo ../*",
        "find .. -name a",
        "echo $(echo '../*')",
    ],
)
def test_names_outside_are_not_listed(project, line):
    assert not project.ask(line).allowed


def test_no_rule_means_no_shell_and_exact_commands_means_a_rule_for_each(project):
    assert not project.ask("ls", project.policy([])).allowed
    exact = project.policy(ALLOWED, exact_commands=True)
    assert project.ask("pytest -q", exact).allowed
    assert not [
        line
        for line in ("ls", "pytest | head", "timeout 5 pytest", "CI=1 pytest")
        if project.ask(line, exact).allowed
    ]


@pytest.mark.parametrize(
    ("denial", "line"),
    [
        ("Bash(cat:*)", "timeout 5 cat README.md"),
        ("Bash(git log:*)", "git -C src log"),
        ("Read", "ls"),
    ],
)
def test_a_denial_beats_harmlessness(project, denial, line):
    assert not project.ask(line, project.policy(deny=[denial])).allowed


def test_a_path_denial_beats_a_rule_for_the_program_that_would_open_it(project):
    ruled = project.policy(["Bash(grep:*)", "Bash(git:*)", "Bash(cat .env)"])
    by_git = ("git show HEAD:.env", "git commit -F .env", "git diff --no-index /dev/null .env")
    for line in ("grep -r KEY .", "cat .env", *by_git):
        assert project.ask(line, ruled).rule == "Read(.env)"
    assert project.ask("git rm --cached .env", ruled).allowed


@pytest.mark.parametrize(
    "line",
    [
        "cat ../README.md",
        "rm ../README.md",
        "git diff ../README.md a",
        "pytest $API_KEY",
        "xargs a",
    ],
)
def test_what_a_rule_allows_but_the_gate_cannot_vouch_for_is_left_to_claude(project, line):
    rules = [f"Bash({program}:*)" for program in ("cat", "rm", "git", "pytest", "xargs")]
    decision = project.ask(line, project.policy(rules))
    assert (decision.allowed, decision.checked_whole) == (True, False)


@pytest.mark.parametrize(
    "line",
    [
        "echo > --pre=sh; rg KEY src -*",
        "touch 'w made'; sed -n w* notes.txt",
        "ln -s ../README.md new && cat new",
        "echo 'ref: refs/heads/a' > src/HEAD; cd src; git status",
        "rm -r src; cd src; cat ../README.md",
        "export PATH=.; ls",
        "timeout 5 TZ=a/b ls",
    ],
)
def test_what_the_line_itself_changes_is_not_judged_as_it_was(project, line):
    rules = [f"Bash({program}:*)" for program in ("touch", "ln", "rm", "export")]
    assert not project.ask(line, project.policy(rules, writable=True)).allowed


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("src/--pre=sh", "cd src && rg KEY *"),
        ("src/a ../.env/keep", "find src -name .env | xargs cat"),
        ("src/a\n.env", "find src -name 'a*v' -print0 | tail -n 1 | xargs -0 cat"),
        ("src/a .env", "find src -type f | xargs cat"),
    ],
)
def test_a_files_name_cannot_become_another_argument(own_project, name, line):
    assert own_project.ask(line).allowed
    own_project.write(name, "")
    assert not own_project.ask(line).allowed


@pytest.mark.parametrize(
    ("link", "line"),
    [
        ("(standard", "echo a | grep -l a - | xargs cat"),
        ("<stdin>", "echo a | rg -l -g '*.py' a | xargs cat"),
    ],
)
def test_the_name_that_a_search_gives_its_input_leads_nowhere(own_project, link, line):
    (own_project.root / link).symlink_to("link.txt")
    assert "reads" in own_project.effects(line)
    assert not own_project.ask(line).allowed


def test_xargs_lends_a_rule_only_if_that_takes_any_words_and_the_gate_reads_none(project):
    rules = project.policy(["Bash(ruff:*)", "Bash(make test)", "Bash(rm:*)", "Bash(git log:*)"])
    programs = ("ruff check", "make test", "make", "rm", "git log")
    assert [p for p in programs if project.ask(f"ls | xargs {p}", rules).allowed] == ["ruff check"]


def test_ripgrep_reaches_a_hidden_file_only_if_an_ignore_file_brings_it_back(own_project):
    rules = own_project.policy(deny=["Read(.env)"])
    assert own_project.ask("rg KEY .", rules).allowed
    own_project.write(".ignore", "!.env\n")
    assert SECRET in own_project.run("rg KEY .")
    assert not own_project.ask("rg KEY .", rules).allowed
