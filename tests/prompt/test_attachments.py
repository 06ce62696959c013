import base64
import struct
import zlib

import pytest

from roba.errors import UsageError
from roba.system.files import MIB
from tests.support.config import prompt_of


def png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(b"\0\0")), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def attached(roba, pattern, **details):
    lines = prompt_of(roba, "--attach", pattern, **details).splitlines()
    return [line.split(": ")[1] for line in lines if line.startswith(("File: ", "Image: "))]


@pytest.fixture
def project(roba):
    roba.write(".gitignore", "venv\nbuild/\n__pycache__/\nlocal_*\n*.log")
    roba.write("src/app.py"), roba.write("src/local_tracked.py"), roba.commit()
    for name in ("src/new.py", "venv/lib/six.py", "local_settings.py", "build/a.log", "logs/b.log"):
        roba.write(name, "text")
    roba.write("src/__pycache__/a.pyc", b"\0")
    roba.write("venv/checkout/setup.py")
    roba.write("nested/.gitignore", "made.py"), roba.write("nested/made.py")
    roba.write("nested/own.py")
    for repository in ("venv/checkout", "nested"):
        roba.git("init", repository)


SOURCES = ["src/app.py", "src/local_tracked.py", "src/new.py"]


def test_a_wildcard_passes_over_what_git_ignores(roba, project):
    warnings = []
    assert attached(roba, "**/*.py", warnings=warnings) == ["nested/own.py", *SOURCES]
    assert attached(roba, "src/**", warnings=warnings) == SOURCES
    assert attached(roba, "../*/*.py", cwd="logs") == [
        f"../{n}" for n in ["nested/own.py", *SOURCES]
    ]
    assert attached(roba, f"{roba.folder}/proj*/src/**") == SOURCES
    assert warnings == []


def test_what_is_named_outright_is_sent_though_ignored(roba, project):
    assert attached(roba, "local_settings.py") == ["local_settings.py"]
    assert attached(roba, "build/*.log") == ["build/a.log"]
    assert attached(roba, "venv/lib/*") == ["venv/lib/six.py"]
    assert attached(roba, "*.log", cwd="build") == ["a.log"]
    with pytest.raises(UsageError, match=r"git ignores every file that matches logs/\*\.log"):
        attached(roba, "logs/*.log")


def test_a_binary_file_is_refused_by_name_and_left_out_by_a_wildcard(roba):
    roba.write("a.txt", "GIF89a is a format"), roba.write("b.bin", b"\0")
    roba.write("cut.png", png()[:-20])
    assert attached(roba, "*", warnings=(warnings := [])) == ["a.txt"]
    assert "left out b.bin, cut.png" in warnings[0]
    with pytest.raises(UsageError, match=r"cut\.png is binary.*whole PNG"):
        attached(roba, "cut.png")


def test_the_model_gets_an_image_as_one(roba, model):
    roba.write("shot", png())
    assert roba("--attach", "shot", "--attach", "sho?", "what is this?").ok
    content = model.first.body["messages"][0]["content"]
    [source] = [block["source"] for block in content if block["type"] == "image"]
    assert (source["media_type"], base64.b64decode(source["data"])) == ("image/png", png())
    assert "Image: shot\n\nwhat is this?" in model.first.text


@pytest.mark.parametrize(
    ("count", "size", "limit"), [(101, 0, "100 images"), (3, 9 * MIB, "32 MiB")]
)
def test_images_have_limits(roba, count, size, limit):
    for number in range(count):
        roba.write(f"{number}.png", png().ljust(size))
    with pytest.raises(UsageError, match=f"limit of {limit}"):
        attached(roba, "*.png")
