"""In each language, a one-line edit brings its whole function, its caller and its callee."""

import pytest

from tests.support.changes import finder_prompt

BRACES = "{head} {{\n{body}\n}}"
IN_A_CLASS = "class Shop {{\n{}\n}}\n"
# The form of a function, of its head, and of a file.
LANGUAGES = {
    "py": ("@traced\n{head}:\n{body}", "def {}()", "{}\n"),
    "go": (BRACES, "func {}()", "package shop\n\n{}\n"),
    "js": (BRACES, "export const {} = () =>", "{}\n"),
    "ts": (BRACES, "  private {}(): void", IN_A_CLASS),
    "tsx": (BRACES, "export function {}()", "{}\n"),
    "rs": (BRACES, "pub fn {}()", "{}\n"),
    "java": (BRACES, "  void {}()", IN_A_CLASS),
    "rb": ("{head}\n{body}\nend", "def {}", "{}\n"),
    "c": (BRACES, "static char *\n{}(void)", "{}\n"),
    "cpp": (BRACES, "void Shop::{}()", "{}\n"),
    "cs": ("{head}\n  {{\n{body}\n  }}", "  public void {}()", IN_A_CLASS),
    "kt": (BRACES, "  fun {}()", IN_A_CLASS),
    "php": (BRACES, "function {}()", "<?php\n{}\n"),
    "swift": (BRACES, "  private func {}()", IN_A_CLASS),
    "lua": ("{head}\n{body}\nend", "local function {}()", "{}\n"),
    "sh": (BRACES, "{}()", "{}\n"),
}


def source(ending, **functions):
    form, head, file = LANGUAGES[ending]
    call = "" if ending == "sh" else "();"
    bodies = {
        name: "\n".join(f"    {each}{call}" for each in calls) for name, calls in functions.items()
    }
    return file.format(
        "\n\n".join(form.format(head=head.format(n), body=b) for n, b in bodies.items())
    )


def steps(name, count=12):
    return [f"{name}_step{number}" for number in range(count)]


@pytest.mark.parametrize("ending", LANGUAGES)
def test_an_edit_comes_with_its_function_its_caller_and_its_callee(roba, ending):
    def write_shop(middle):
        total = [*steps("early"), middle, *steps("late")]
        functions = {"first": steps("first", 400), "total": total, "last": steps("last", 400)}
        roba.write(f"shop.{ending}", source(ending, **functions))

    write_shop("gross")
    roba.write(f"till.{ending}", source(ending, checkout=["ring", "total"], idle=steps("idle")))
    roba.write(f"tax.{ending}", source(ending, net=["deduct"]))
    roba.commit()
    write_shop("net")
    prompt = finder_prompt(roba, max_file_ctx_bytes=4000)
    for shown in (*steps("early"), *steps("late"), "checkout", "ring", "deduct"):
        assert shown in prompt
    for unshown in ("first_step390", "last_step9", "idle_step9"):
        assert unshown not in prompt
