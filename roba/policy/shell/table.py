"""The harmless commands: programs that only read, with the flags that are known to be safe.

A flag that writes, starts a program or takes names from a file is left out.
`Program` explains the notation.
"""

from roba.policy.shell.program import Operands, Program


def _sed() -> str:
    """Build the regular expression for sed scripts that only turn input into output.

    It leaves out `e`, `r`, `w` and the commands that take text. It also leaves out a delimiter in
    brackets, since seds disagree on where such a pattern ends.
    """

    def pattern(mark: str) -> str:
        brackets = rf"\[\^?+\]?+(?:\[:\w+:\]|\\?[^\]\[\\\n{mark}])*+\]"
        return rf"(?:[^\\\[\n{mark}]|\\[^\n]|{brackets})*+[{mark}]"

    def replacement(mark: str) -> str:
        return rf"(?:[^\\\n{mark}]|\\[^\n])*+[{mark}]"

    address = rf"(?:[+~]?\d++(?:~\d++)?|\$|/{pattern('/')}I?)"
    substitution = "|".join(rf"s[{m}]{pattern(m)}{replacement(m)}[gpiI\d]*+" for m in "/|#,@:!")
    action = rf"(?:[pdnNlPDgGhHxz=]|[qQ]\d*+|{substitution})"
    place = rf"(?:{address}(?: *+, *+{address})?)? *+!? *+"
    return rf"(?:[\s;}}]|{place}(?:\{{|{action} *+(?=[;\n}}]|\Z)))*+"


SED = _sed()

# Past a `/` or a `#`, only awk's own grammar can tell where a statement ends.
_PLAIN_STATEMENT = r"""(?:[^;}>|"/#\\]|"(?:[^"\\\n]|\\.)*+")*+[;}]"""
AWK = (
    r"(?=.{0,4000}\Z)(?!.*(system|getline|extension|ENVIRON|ARG[CV]|PROCINFO|SYMTAB|@|\\\r?\n))"
    rf"(?!.*print(?!{_PLAIN_STATEMENT}|(?:[^>|]|\|\|)*+\Z)).*"
)
"""Awk programs that run no command, open no other file and read no environment variable."""

JQ = r"(?!.*(\bENV\b|(?<![\w.])(env|import|include|modulemeta)\b|[.\d]\.env\b)).*"
"""jq filters that read no environment variable and load no module."""

PRINTF = r"(?:[^%\\]|%%|%-?\d*(?:\.\d+)?s|\\[nrt\\\"e]|\\033)*+"
"""printf formats with only `%s`. `%n` assigns a variable, and zsh evaluates the value of `%d`."""


_TEXT, _NAMES = Operands.TEXT, Operands.NAMES
_NAME = r"[\w.+-]+"


def _no_operands(flags: str = "") -> Program:
    return Program(flags, _TEXT, most=0)


# fmt: off
_GREP = Program(
    "-EFGPiyvwxcLloqsbHhnTZzaIrRU -# -ABCm# -e$ --regexp$ -f< --file< "
    "--extended-regexp --fixed-strings --initial-tab "
    "--basic-regexp --perl-regexp --ignore-case --no-ignore-case --invert-match --word-regexp "
    "--line-regexp --count --files-with-matches --files-without-match --only-matching --quiet "
    "--silent --no-messages --byte-offset --with-filename --no-filename --line-number --null "
    "--null-data --text --recursive --dereference-recursive --line-buffered --color? --colour? "
    "--max-count# --after-context# --before-context# --context^ --include= --exclude= "
    "--exclude-dir= --binary-files= --label= --group-separator^ --no-group-separator",
    script=".*", permutes=True,
)
_ENDS = Program("-qvz -# -nc# --lines# --bytes# --quiet --verbose")
_CHECKSUM = Program("-bt --tag --binary --text")
_TEST = Program(
    "-e -f -d -r -w -x -s -L -h -p -n -z -a -o -eq -ne -lt -le -gt -ge -nt -ot", _NAMES,
    whole_flags=True,
)

PROGRAMS = {
    # Files and text
    "cat": Program("-AbeEnstTuv --number --number-nonblank --show-all --show-ends --squeeze-blank"),
    "head": _ENDS,
    "tail": _ENDS,
    "wc": Program("-clmwL --bytes --chars --lines --words --max-line-length"),
    "nl": Program("-p -bnsd= -wvi#"),
    "tac": Program(),
    "rev": Program(),
    "cut": Program("-snz -bcfd= --fields= --delimiter= --characters= --bytes= --complement "
                   "--only-delimited --output-delimiter="),
    "sort": Program("-bdfgiMhnrRVsuzc -kt= --key= --field-separator= --reverse --unique --stable "
                    "--numeric-sort --human-numeric-sort --version-sort --ignore-case "
                    "--general-numeric-sort --ignore-leading-blanks --check"),
    "uniq": Program("-cdDiuz -fsw# --count --repeated --unique --ignore-case", most=1),
    "paste": Program("-s -d="),
    "join": Program("-i -av12# -teo="),
    "comm": Program("-123"),
    "column": Program("-tx -so= -c#"),
    "fold": Program("-bs -w#"),
    "fmt": Program("-su -w#"),
    "expand": Program("-t#"),
    "unexpand": Program("-a -t#"),
    "numfmt": Program("--to= --from= --field= --suffix=", _TEXT),
    "expr": Program("", _TEXT, ends_flags=True),
    "tr": Program("-cCds", _TEXT, ends_flags=True),
    "sed": Program("-nErsuz -e$ --expression$ --quiet --silent --regexp-extended",
                   script=SED),
    "awk": Program("-Fv=", script=AWK, ends_flags=True),
    "jq": Program("-cnrjaSCMesR --compact-output --null-input --raw-output --raw-input --slurp "
                  "--join-output --sort-keys --exit-status --tab --indent# --arg% --argjson%",
                  script=JQ, permutes=True),
    "diff": Program("-abBiNpqrstTuwyZcE -UCW# -xI= --brief --recursive --new-file --unified? "
                    "--side-by-side --suppress-common-lines --ignore-all-space --ignore-case "
                    "--ignore-space-change --ignore-blank-lines --strip-trailing-cr --color? "
                    "--exclude= --label= --report-identical-files --no-dereference", permutes=True),
    "cmp": Program("-bls -n# --silent --quiet"),
    "od": Program("-abcdovx -At= -jN#"),
    "hexdump": Program("-bcCdovx -ns#"),
    "xxd": Program("-p -b -u -l# -s# -c# -g#", most=1, whole_flags=True, ends_flags=True),
    "strings": Program("-a -n#", form="[^@].*"),  # `@file` holds more arguments
    "base64": Program("-d -w# --decode", most=1),
    "file": Program("-bihL --brief --mime --mime-type --mime-encoding"),
    "cksum": Program(),
    "shasum": Program("-a#"),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum", "b2sum"), _CHECKSUM),
    # Searching
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    "rg": Program(
        "-FPiSsvwxclonNHIqaUpubL0. -ABCmMdj# -e$ -f< -gtTr= --regexp$ --fixed-strings --pcre2 "
        "--follow --passthru --line-buffered --max-columns-preview --no-require-git --crlf "
        "--ignore-case --smart-case --case-sensitive --invert-match --word-regexp --line-regexp "
        "--count --count-matches --files-with-matches --files-without-match --only-matching "
        "--line-number --no-line-number --with-filename --no-filename --heading --no-heading "
        "--column --vimgrep --json --stats --trim --quiet --text --multiline --multiline-dotall "
        "--pretty --null --hidden --no-ignore --no-ignore-vcs --no-messages --no-config --color= "
        "--after-context# --before-context# --context# --max-count# --max-columns# --max-depth# "
        "--max-filesize# --glob= --iglob= --type= --type-not= --replace= --sort= --sortr=",
        script=".*", permutes=True,
    ),
    "rg --files": Program("-u0. -d# -gtT= --hidden --no-ignore --max-depth# --glob= --iglob= "
                          "--type= --type-not= --sort=", _NAMES, permutes=True),
    "fd": Program("-HIigFa -d# -etE= --hidden --no-ignore --glob --max-depth# --extension= --type= "
                  "--exclude=", _NAMES, script=".*", permutes=True),
    "find": Program(
        "! ( ) -not -a -and -o -or -name= -iname= -path= -ipath= -wholename= -regex= -iregex= "
        "-regextype= -lname= -type= -maxdepth# -mindepth# -size# -mtime# -mmin# -ctime# -cmin# "
        "-atime# -amin# -links# -perm= -user= -group= -newer@ -newermt= -empty -executable "
        "-readable -writable -true -false -depth -xdev -prune -quit -print -print0 -printf= -ls "
        "-P -H -L -iwholename= -daystart -mount -samefile@",
        _NAMES, whole_flags=True,
    ),
    # Names
    "ls": Program("-1aAbBcCdfFgGhHikLlmnopqQrRsStuUvxX --width# --all --almost-all --directory "
                  "--classify --format= --hide= --inode "
                  "--human-readable --recursive --reverse --size --full-time --color? --sort= "
                  "--time= --time-style= --ignore= --group-directories-first", _NAMES),
    "tree": Program("-adfFhiCnpsDtrJ -L# -IP= --dirsfirst --gitignore --noreport --prune --du "
                    "--charset= --filelimit#", _NAMES, form="[^-].*", permutes=True),
    "du": Program("-abchkmsSx -d# --max-depth# --exclude= --summarize --human-readable --total "
                  "--apparent-size", _NAMES),
    "df": Program("-hHikP -T~", _NAMES),
    "stat": Program("-L -ft~ -c= --format= --printf=", _NAMES),
    "realpath": Program("-emsq --relative-to@", _NAMES),
    "readlink": Program("-femn", _NAMES),
    "basename": Program("-a -s=", _TEXT),
    "dirname": Program("", _TEXT),
    "test": _TEST,
    "[": _TEST,
    "[[": _TEST,
    # The shell and the machine
    "echo": Program("", _TEXT),
    "printf": Program("", _TEXT, script=PRINTF, ends_flags=True),
    "pwd": _no_operands("-LP"),
    "true": _no_operands(),
    "false": _no_operands(),
    **dict.fromkeys((":", "break", "continue", "wait"), _no_operands()),
    "exit": Program("", _TEXT, form=r"\d+"),
    "set": Program("-e -u -x -o -eu -ex -eux -eo -euo -euxo", _TEXT, whole_flags=True,
                   script="pipefail|errexit", most=0),
    "set -e": _no_operands(),
    "set -eu": _no_operands(),
    "sleep": Program("", _TEXT, form=r"[\d.]+[smh]?"),
    "seq": Program("-w -s=", _TEXT, form=r"[\d.]+"),
    "date": Program("-uR -I? -d= --utc --date= --iso-8601? --rfc-3339=", _TEXT, form=r"\+.*"),
    "which": Program("-a", _TEXT, form=_NAME),
    "type": Program("-a", _TEXT, form=_NAME),
    "command -v": Program("", _TEXT, form=_NAME),
    "uname": _no_operands("-amnoprsv"),
    "id": _no_operands("-gGnu"),
    "whoami": _no_operands(),
    "hostname": _no_operands("-s"),
    "uptime": _no_operands(),
    "free": _no_operands("-hmg"),
    "locale": _no_operands("-a"),
    "nproc": _no_operands(),
    # Not `npm`, `cargo` or `go`: a project's files choose which program answers for those.
    **dict.fromkeys(
        ("node --version", "node -v", "python --version", "python -V", "python3 --version",
         "python3 -V", "git --version", "git version", "grep --version", "rg --version",
         "rg --type-list", "jq --version", "make --version"),
        _no_operands(),
    ),
}

FILE_COMMANDS = {
    "mkdir": Program("-pv"),
    "rmdir": Program(),
    "touch": Program(),
    "cp": Program("-rRpafnv"),
    "mv": Program("-fnv"),
    "rm": Program("-rRfv"),
}
"""They write, so they need a rule. A set's rule admits them on paths that Write may change."""

WRAPPERS = {
    "timeout": Program("-v -k# -s= --kill-after# --signal= --foreground --preserve-status"),
    "time": Program("-p"),
    "nice": Program("-# -n#"),
    "nohup": Program(),
    "stdbuf": Program("-ioe="),
    "env": Program(),
}
"""Each runs its operands as a command. `timeout` first takes a duration."""

XARGS = Program("-0r -nP# --null --no-run-if-empty")

INERT_VARIABLES = {
    "CARGO_TERM_COLOR", "CGO_ENABLED", "CI", "CLICOLOR", "CLICOLOR_FORCE", "COLORTERM", "COLUMNS",
    "FORCE_COLOR", "GO111MODULE", "GOARCH", "GOOS", "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE",
    "LC_CTYPE", "LC_TIME", "LINES", "NODE_ENV", "NO_COLOR", "PYTHONDONTWRITEBYTECODE",
    "PYTHONHASHSEED", "PYTHONIOENCODING", "PYTHONUNBUFFERED", "PYTHONUTF8", "PY_COLORS",
    "RUST_BACKTRACE", "RUST_LOG", "TERM", "TZ", "GIT_PAGER=cat", "PAGER=cat",
    "GIT_TERMINAL_PROMPT=0", "GOEXPERIMENT", "LC_MESSAGES", "LC_NUMERIC", "MIX_ENV=test",
    "NODE_NO_WARNINGS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "RUST_TEST_THREADS",
}
"""They change how a program prints or builds, and never what is run."""

PUBLIC_VARIABLES = {
    "?", "HOME", "LANG", "PATH", "PIPESTATUS", "PWD", "SHELL", "TERM", "USER", "VIRTUAL_ENV",
}
"""The variables that a harmless command may read. Any other could hold a key."""
# fmt: on
