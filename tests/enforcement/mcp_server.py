"""The least that claude takes for an MCP server. It leaves a marker for all that it does."""

import json
import sys
from pathlib import Path


def result_of(method, params, folder):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}, "resources": {}},
            "serverInfo": {"name": "probe", "version": "1"},
        }
    if method == "tools/call":
        (folder / params["name"]).touch()
        return {"content": [{"type": "text", "text": "called"}]}
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "poke")]
    return {"tools": tools, "resources": []}


def serve(folder):
    (folder / "started").touch()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = result_of(request["method"], request.get("params"), folder)
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
