"""Decide whether each tool call is allowed. Nothing here starts a process.

`policy.build_policy` turns the settings into a `Policy` of parsed rules. `gate.decide` takes a call
and returns a `Decision`. It passes file tools to `file_gate`, and command lines to `shell`. For a
denial, `remedies` then finds the flags that would permit the call.
"""
