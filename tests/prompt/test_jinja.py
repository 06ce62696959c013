import pytest

from roba.errors import ConfigError
from roba.prompt.jinja import Page


def test_a_value_stays_text_inside_a_fence_that_it_cannot_close(roba):
    page = Page(roba.write("page.j2", "\ufeffSee:\r\n{{ text | fenced('md') }}\r\n".encode()))
    assert page.render(text="``` {{ 1 }}") == "See:\n````md\n``` {{ 1 }}\n````"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% if %}", "line 2"),
        ("{{ txet }}", "'txet' is undefined. Its variables are text."),
        ("{{ text.__class__ }}", "unsafe"),
        ("{{" + "(" * 5000 + ")" * 5000 + "}}", "nested too deeply"),
    ],
    ids=["syntax", "name", "sandbox", "nesting"],
)
def test_a_faulty_page_is_a_config_error_that_names_it(roba, source, message):
    with pytest.raises(ConfigError, match=f"page.j2.*{message}"):
        Page(roba.write("page.j2", source)).render(text="")
