"""Drives `oncue mcp` with the official MCP client SDK: check.py PATH_TO_ONCUE."""

import asyncio
import os
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


@asynccontextmanager
async def server_in(project, environment):
    project.mkdir()
    command = str(Path(sys.argv[1]).resolve())
    server = StdioServerParameters(command=command, args=["mcp"], cwd=project, env=environment)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        assert "write_memory" in (await session.initialize()).instructions
        yield session


async def call(session, tool, fails=False, **arguments):
    result = await session.call_tool(tool, arguments)
    assert bool(result.is_error) == fails, result
    return result.content[0].text


async def check(folder, environment):
    async with server_in(folder / "shop", environment) as shop:
        names = {tool.name for tool in (await shop.list_tools()).tools}
        assert names == {"search_memories", "write_memory", "read_memory", "list_topics"}
        saved = await call(shop, "write_memory", content="Sessions last 900s", when="login")
        await call(shop, "write_memory", content="Canary first", when="deploys", **{"global": True})
        found = await call(shop, "search_memories", query="how soon are people signed out?")
        assert "900s" in found.splitlines()[0], found
        assert "/shop" in await call(shop, "read_memory", id=saved.split()[1])
        assert "login (1)" in await call(shop, "list_topics")
        assert "Canary first" in await call(shop, "list_topics", topic="deploy")
        assert "so broad" in await call(shop, "write_memory", content="Be brief", when="always")
        assert "condition" in await call(shop, "write_memory", fails=True, content="When?")
        assert "cannot be an id" in await call(shop, "read_memory", fails=True, id="../config")
    async with server_in(folder / "blog", environment) as blog:
        found = await call(blog, "search_memories", query="sessions")
        assert "Canary first" in found and "900s" not in found, found


with tempfile.TemporaryDirectory() as scratch:
    variables = os.environ | {"ONCUE_HOME": f"{scratch}/home"}
    variables.pop("CLAUDE_PROJECT_DIR", None)
    try:
        asyncio.run(check(Path(scratch), variables))
    finally:
        os.spawnve(os.P_WAIT, sys.argv[1], ["oncue", "daemon", "stop"], variables)
print("The MCP tools work")
