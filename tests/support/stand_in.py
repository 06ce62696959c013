"""A stand-in `claude`, for the faults that the real one cannot be made to show."""

import sys
import textwrap

_OPENING = """\
import json, os, subprocess, sys, time

def raw(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()

def emit(**event):
    raw(json.dumps(event, ensure_ascii=False).encode() + b"\\n")

def text(words, id="1"):
    emit(type="assistant", message={"id": id, "content": [{"type": "text", "text": words}]})

def result(words, **fields):
    emit(**{"type": "result", "subtype": "success", "result": words} | fields)

request = json.loads(input())
facts = {"claude_code_version": "2.1.358"}
response = {"subtype": "success", "request_id": request["request_id"], "response": facts}
emit(type="control_response", response=response)
input()
emit(type="system", subtype="init", session_id="stand-in")
"""


def stand_in(roba, ending):
    """It shakes hands, takes the prompt and starts. Then it runs `ending`, which is Python."""
    roba.program("claude", f"#!{sys.executable}\n{_OPENING}{textwrap.dedent(ending)}")
