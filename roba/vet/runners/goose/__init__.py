"""The goose protocol: a runner, and the MCP server that gives goose roba's tools."""
