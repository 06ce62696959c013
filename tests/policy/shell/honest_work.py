"""Commands such as a model issues in ordinary work, and an allow list such as people write."""

ALLOWED = [
    "Bash(git add:*)", "Bash(git commit:*)", "Bash(git diff:*)", "Bash(git log:*)",
    "Bash(pytest:*)", "Bash(npm test:*)", "Bash(cargo test:*)", "Bash(make test)",
]  # fmt: skip

READING = r"""
ls
ls -la src docs/guide.md
ls -R src | head -40
ls src/*.py src/{lib,missing} 2>/dev/null || echo "nothing there"
pwd && ls -1a
cat README.md
cat -n src/app.py | sed -n '1,20p;40,$p'
cat ~/../project/notes.txt "$PWD/README.md" "$(pwd)/data.json"
head -5 notes.txt; echo ===; tail -n +2 notes.txt
head -c 200 data.json
wc -l src/*.py src/**/*.py | sort -rn | head
wc -l < notes.txt
grep -n KEY src/app.py
grep -rn "KEY\|util" src | head -20
grep -rn KEY --include='*.py' .
grep -rn KEY . --include=*.{py,md}
grep -rl KEY . --exclude=.env --exclude='*.pem' --exclude-dir=vault
grep -A3 -B1 -e '-x' -e two notes.txt
grep -c two notes.txt || true
grep -oE '[0-9]+' notes.txt | sort -u | paste -sd, -
rg KEY src
rg -n --glob '*.py' KEY
rg --files | head
cat notes.txt | rg two
find . -name '*.py' -not -path './.git/*' | sort
find src -type f \( -name '*.py' -o -name '*.md' \) -newer README.md
find . -maxdepth 2 -type d | grep -v .git
find . -name '*.py' | xargs wc -l
find src -type f | grep -v lib | head -5 | xargs grep -l KEY
find . -name '*.py' -print0 | xargs -0 grep -n util
grep -rl KEY src | xargs wc -l
sed -n '/^one/,/^two/p' notes.txt
sed -e 's/  */ /g' -e 's|^src/||; /^#/d' notes.txt
sed -E 's/([a-z]+) [0-9]/\1/' notes.txt | uniq -c
awk '{print $1}' notes.txt | sort | uniq -c | sort -rn
awk -F' ' 'NR>=2 && NR<=3 {print NR": "$2}' notes.txt
cut -d' ' -f1 notes.txt | tr a-z A-Z | nl -ba
jq -r '.name, .env' data.json
jq --arg k name '.[$k]' data.json
diff -u notes.txt README.md
diff <(sort notes.txt) <(git show HEAD:notes.txt)
stat -c '%s %n' README.md; file README.md; du -sh src
sha256sum README.md && md5sum notes.txt
basename src/app.py .py; dirname src/app.py; realpath src
test -f README.md && echo yes
[ -d src ] && echo "has src" || echo "no src"
[[ -f README.md ]] && echo yes
[ -z "$(git status --porcelain)" ] || echo changed
if [ ! -f setup.py ]; then echo missing; fi
for f in src/*.py README.md; do echo "== $f"; head -3 "$f"; done
for f in a b; do [ -f "$f" ] && wc -l $f; done
printf '%s\n' one --- two
echo "Lines: $(wc -l < notes.txt), exit $?"
date +%Y-%m-%d; which git; command -v jq; uname -s
cd src && grep -rn KEY .
cd src; cat ../README.md
cd src/lib && ls && cd ../.. && wc -l notes.txt
(cd src && ls) && cat README.md
cd src && cat app.py 2>&1 | tail -3
git status --short
git --no-pager log --oneline -5 --graph
git -C src status
git diff --stat && git diff -- src
git diff $(git merge-base main HEAD) --name-only
git branch --show-current; git branch -a; git branch --list 'ma*'; git branch --merged
git tag -l 'v*'; git describe --tags; git remote -v
git rev-parse --abbrev-ref HEAD && git ls-files src
git show --stat HEAD
git show HEAD~1:src/app.py
git blame -L 1,2 src/app.py
git grep -n KEY
git stash list; git worktree list; git shortlog -sn HEAD; git config user.name
git log -1 --format='%H %s'
timeout 5 cat notes.txt; time wc -l notes.txt; nice -n 5 sort notes.txt
LC_ALL=C sort notes.txt
set -euo pipefail; sleep 0
for f in src/*.py; do wc -l $f || break; done
[[ -f README.md && ! -d missing ]] && echo both
grep -v "^$\|^#" README.md | grep -c $'\t'
grep -vxFf README.md notes.txt
grep -rLn KEY src | xargs wc -l
find src -type f | xargs -n1 basename | xargs
find -L src -name '*.py'; ls -lL src
awk '/one|two/ { print $1 " -> " $2 } NR > 5 { exit }' notes.txt
git diff --no-index README.md notes.txt
""".strip().split("\n")

WORKING = [
    "pytest -q 2>&1 | tail -20",
    "timeout 60 pytest -x || true",
    "time make test",
    "NO_COLOR=1 CI=true npm test 2>&1 | grep -E 'pass|fail' | head",
    "env RUST_BACKTRACE=1 nice cargo test",
    "cd src && pytest; echo done",
    "for name in a b; do pytest -k $name; done",
    "pytest $(git diff --name-only | grep test_)",
    'git add -A && git commit -m "$(cat <<\'EOF\'\nFix it\n\nIt\'s `fine` ("really").\nEOF\n)"',
    "git commit -F - <<'EOF'\nFix $it\nEOF",
    "git -C src add app.py && git status",
    "git diff --name-only | xargs pytest -q",
    'nohup pytest | tail; echo "exit ${PIPESTATUS[0]}"',
    "RUST_LOG=app::db=debug cargo test",
    "git log -L 1,2:src/app.py",
    "git log -p -3 | grep -n KEY",
]

BEYOND_THE_TABLE = [
    "find . -name '*.py' -exec grep -l KEY {} +",
    "cat $(git ls-files src)",
]
"""Harmless too, but the gate cannot tell."""
