import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roba.config.pool import Alias
from roba.config.source import Source
from roba.errors import ConfigError, UsageError
from roba.prompt.template import LENGTH_LIMIT, Template

AWKWARD = "a  b'c\"d; $(echo RAN) `echo RAN` ${x} $HOME * \\ )\n#é"


def template_of(text, args=("x",)):
    return Template(Alias("verb", Source("alias.verb"), args=args, template=text))


def expand(text, *words, args=("x",), shell="sh"):
    def run(script, _label):
        argv = [shell, "-c", script, "sh", *words]
        return subprocess.run(argv, env={"V": "set"}, capture_output=True, text=True).stdout

    return template_of(text, args).expand(words, lambda written: written, run)


@pytest.mark.parametrize(
    ("text", "words", "prompt"),
    [
        ("${x} ${1} ${ x } ${2}", ["a", "b"], "a a a b"),
        ("<${@}>", ["a", "b c"], "<a b c>"),
        ("${x}<${2}>", ["a"], "a<>"),
        ("${x}", ["a", "and", "more"], "a\n\nand more"),
        ("$$5 $5 $HOME $${x} $$(no) ${{ ci }} ${ $", [""], "$5 $5 $HOME ${x} $(no) ${{ ci }} ${ $"),
        ("${x}", ["$(echo RAN) ${1} $$"], "$(echo RAN) ${1} $$"),
        ("$(echo '$${x} $(echo RAN)')", [""], "${x} $(echo RAN)"),
        ("<$(printf 'a\\n\\n')>", [""], "<a\n>"),
        ("$(echo $V $${V} $$(echo in) $(echo side))", [""], "set set in side"),
        ("$(printf '<%s>' ${@})", ["a b", "c"], "<a b><c>"),
        ("$(printf '<%s>' \"${@}\" ${3})", ["a b", "c"], "<a b c><>"),
        ("$(echo ${10})", list("abcdefghij"), "j"),
        ("$(echo ')' \")\" \\)) after", [""], ") ) ) after"),
        ("$(echo a # it's )\n) after", [""], "a after"),
        ("$(case ${x} in (a) echo yes;; esac)", ["a"], "yes"),
        ("$(echo $((${x} * (1 + 2))) $$((1<<2)))", ["2"], "6 4"),
        ("$((${x} * (1 + 2))) times", ["2"], "6 times"),
        ('$(echo "$$${x}" $$${x})', ["5"], "$5 $5"),
        ("$(cat <<'THE-END'\nit's )\nTHE-END\n) after", [""], "it's ) after"),
        ("$(cat <<E\nE\necho ${x})", ["a  b"], "a  b"),
        ("$(cat <<A - <<-B\n'\nA\n\t${x}\n\tB)", ["b"], "b"),
    ],
)
def test_a_template_expands(text, words, prompt):
    assert expand(text, *words) == prompt


PLACES = [
    "printf %s ${x}",
    'printf %s "${x}"',
    "printf %s '${x}'",
    "printf %s ${@}",
    "printf %s '${@}'",
    'printf %s "$(printf %s ${x})"',
    "printf %s \"$$(printf %s '${1}')\"",
    'printf %s "`printf %s ${x}`"',
    "f() { printf %s ${x}; }; f other",
    "# don't\nprintf %s ${x}",
    "cat <<END\n${x}\nEND\n",
]


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("command", PLACES)
def test_an_argument_arrives_as_one_unchanged_word_however_it_is_quoted(command, shell):
    assert expand(f"<$({command})>", AWKWARD, shell=shell) == f"<{AWKWARD}>"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("${y}", "`${y}` is not in `args`"),
        ("$(echo ${HOME})", "write `$${HOME}`"),
        ("${0}", "`${0}` is not in `args`"),
        ("costs $(5", "`$(5` is not closed"),
        ("$(echo 'a)", "is not closed"),
        ("$(echo \\", "is not closed"),
        ("$(cat <<'E'\n${x}\nE\n)", "quoted here-document"),
        ("$(echo " * 33 + ")" * 33, "nested more than 32 deep"),
        ("x" * (LENGTH_LIMIT + 1), "longer than 100,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_template_is_refused_with_its_place(text, message):
    with pytest.raises(ConfigError, match=rf"\[alias.verb\].*{re.escape(message)}"):
        template_of(text)


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "<x> is missing. Usage: roba verb <x>"), (["a[$(id)]"], "must be a whole number")],
)
def test_a_bad_argument_stops_the_call_before_any_command_runs(words, message):
    with pytest.raises(UsageError, match=message):
        template_of("$(first) $((${x} + 1))").expand(words, str, lambda *_: pytest.fail("it ran"))


def test_a_preview_names_the_arguments_and_keeps_the_commands():
    assert template_of("${@}: $(cat ${x}) $((1))").preview() == "<args...>: $(cat <x>) $((1))"


TOKENS = ["$(", "$((", "$$", "${x}", "${@}", "${", "<<E", "<<'E'", "\nE\n", *"$(){}'\"`\\# \nx"]


@given(st.lists(st.sampled_from(TOKENS), max_size=14).map("".join))
def test_any_template_is_refused_or_keeps_arguments_out_of_its_scripts(text):
    scripts = []
    try:
        template = template_of(f"$({text})")
    except ConfigError:
        return
    template.expand(["90210"], str, lambda script, *_: scripts.append(script) or "")
    assert scripts
    assert "90210" not in "".join(scripts)


def nested(inner):
    return st.one_of(
        st.lists(inner, min_size=2, max_size=3).map(
            lambda words: tuple("".join(half) for half in zip(*words, strict=True))
        ),
        inner.map(lambda word: (f'"$(printf %s {word[0]})"', word[1])),
        inner.map(lambda word: (f'"$$( (printf %s {word[0]}) # \')\n)"', word[1])),
    )


SPELLINGS_AND_MEANINGS = [
    *((spelling, AWKWARD) for spelling in ("${x}", '"${x}"', "'${x}'", "${@}")),
    ('"(\'${1}\\""', f"('{AWKWARD}\""),
    ("'\\${x}\")'", f'\\{AWKWARD}")'),
    ("$$${x}", f"${AWKWARD}"),
    ("\\)", ")"),
    ("a#", "a#"),
    ("$((1+(2)))", "3"),
]


@given(st.recursive(st.sampled_from(SPELLINGS_AND_MEANINGS), nested, max_leaves=8))
def test_the_shell_reads_a_generated_word_as_it_was_meant(word):
    spelling, meaning = word
    assert expand(f"$(printf '<%s>' {spelling})", AWKWARD) == f"<{meaning}>"


@given(st.text())
def test_doubling_each_dollar_makes_any_text_literal(text):
    assert expand(text.replace("$", "$$"), args=()) == text.rstrip()
