"""Starts the MCP server that the arguments name, makes the calls on stdin, and prints what it saw."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def main(calls):
    async with Client(StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])) as client:
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        results = [await client.call_tool(name, arguments) for name, arguments in calls]
    results = [{"is_error": it.is_error, "text": it.content[0].text} for it in results]
    print(json.dumps({"tools": tools, "results": results}))


asyncio.run(main(json.load(sys.stdin)))
