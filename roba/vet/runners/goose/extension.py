"""The MCP server that goose starts. It lists a pass's tools, and hands every call back to roba."""

import json
import sys
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from roba.vet.runners.goose import mailbox


async def serve(folder: Path) -> None:
    """Serve the tools listed in `folder` over stdio, until goose closes the connection."""

    tools = [types.Tool(**tool) for tool in json.loads((folder / "tools.json").read_bytes())]

    async def list_tools(*_: Any) -> types.ListToolsResult:
        (folder / mailbox.READY).touch()
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        text, failed = mailbox.ask(folder, call.name, call.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    server = Server("roba", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(serve, Path(sys.argv[1]))
