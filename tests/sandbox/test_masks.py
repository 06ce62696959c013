"""Which values are masked, and that no way of cutting the output lets one through."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roba.policy.secret_names import is_secret_variable
from roba.sandbox.masks import MaskingStream, Masks, secret_values, variable_values

VALUE = "s3cr3t-v4lue"


@pytest.mark.parametrize(
    "text",
    [
        f"A={VALUE}",
        f"export A = '{VALUE}' # why\r\n",
        f'A="{VALUE}"',
        f"A={VALUE} # why",
        f"# OLD={VALUE}",
        f'A="first line\n{VALUE}\nlast"',
        f'A="first\\n{VALUE}"',
        f"URL=postgres://app:{VALUE}@db/x",
        f'{{"a": {{"b": "{VALUE}", "c": 1}}}}',
        f"db:\n  - pass: {VALUE}",
        f"machine a login b password {VALUE}",
        f"//r.example/:_authToken={VALUE}",
        f"-----BEGIN KEY-----\n{VALUE}\n-----END KEY-----",
        f"<password>{VALUE}</password>",
        f"name,key\nbob,{VALUE}",
        f"keys:\n  - {VALUE}",
        f"DB=Server=db;Pwd={VALUE};Port=1",
        VALUE,
    ],
)
def test_a_value_is_found_in_each_format(text):
    assert VALUE in secret_values(text)


def test_short_and_plain_values_are_left_but_not_a_short_password():
    plain = "DEBUG=true PORT=3000 NODE_ENV=development HOST=localhost AWS_REGION=us-east-1"
    plain += (
        " URL=http://localhost:3000/api DB_PASSWORD=postgres AUTH_DRIVER=session EMPTY= B=${OTHER}"
        " token=$argument API_KEY=$(read-it)"
    )
    text = "# The basic settings\n[section]\n" + plain.replace(" ", "\n")
    assert secret_values(f"{text}\nPASSWORD=hunter2") == {"hunter2": "PASSWORD"}


def test_variables_are_judged_by_name_and_by_a_password_in_a_url():
    secret = "GH_TOKEN PGPASSWORD AWS_ACCESS_KEY_ID OPENAI_API_KEY SENTRY_DSN MYSQL_PWD apiKey"
    plain = "PWD PATH KEYTIMEOUT TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 MAX_TOKENS"
    assert list(filter(is_secret_variable, f"{secret} {plain}".split())) == secret.split()
    assert set(variable_values({"A": f"https://u:{VALUE}@h", "B": "other-value"})) == {VALUE}


def test_escaped_forms_are_masked_too():
    assert b"4lue" not in Masks().add({'a"b/v4lue': "A"}).apply(b'"a\\"b/v4lue" a%22b%2Fv4lue')


@given(st.lists(st.sampled_from(["ab", "abab", "c", "\n", "abcab"])), st.integers(1, 7))
def test_chunks_give_what_the_whole_gives(pieces, size):
    masks, data = Masks().add({"ababc": "A", "abcabab": "B"}), "".join(pieces).encode()
    stream = MaskingStream(masks)
    output = b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size))
    assert output + stream.flush() == masks.apply(data)
