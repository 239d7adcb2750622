"""Drives `oncue mcp` with the official MCP client SDK: check.py PATH_TO_ONCUE MODELS_FOLDER."""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import TextContent

# Variables that start like these could lead the server to the files of whoever runs the check.
USERS_VARIABLES = ("CLAUDE_", "CODEX_", "GEMINI_", "ONCUE_", "XDG_")
TOOLS = {
    "propose_memories",
    "dismiss_proposals",
    "search_memories",
    "write_memory",
    "read_memory",
    "list_topics",
    "list_memories_without_cues",
    "add_cues",
}


@dataclass
class Home:
    """A scratch folder that stands in for everything of the user's."""

    binary: Path
    models: Path
    root: Path

    def environment(self) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(USERS_VARIABLES)
        }
        return inherited | {
            "HOME": str(self.root),
            "HF_HUB_OFFLINE": "1",
            "ONCUE_HOME": str(self.root / "home"),
            "ONCUE_MODELS": str(self.models),
        }

    def run(self, *arguments: str) -> None:
        command = [str(self.binary), *arguments]
        subprocess.run(command, env=self.environment(), stdout=subprocess.DEVNULL, check=True)

    @asynccontextmanager
    async def server_in(self, project: str) -> AsyncIterator[ClientSession]:
        folder = self.root / project
        folder.mkdir()
        server = StdioServerParameters(
            command=str(self.binary), args=["mcp"], cwd=folder, env=self.environment()
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            greeting = await session.initialize()
            assert "write_memory" in (greeting.instructions or "")
            yield session


def main() -> None:
    binary, models = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(binary, models, Path(scratch))
        try:
            # A daemon that is still loading might miss the deadline of `write_memory`.
            home.run("daemon", "start", "--wait")
            asyncio.run(check(home))
        finally:
            home.run("daemon", "stop")
    print("The MCP tools work")


async def check(home: Home) -> None:
    async with home.server_in("shop") as shop:
        listing = await shop.list_tools()
        names = {tool.name for tool in listing.tools}
        assert names == TOOLS
        assert "propose_memories" in str((await shop.get_prompt("learn")).messages)

        await check_writing_and_finding(shop)
        await check_adding_cues(shop)
        await check_bad_input(shop)

    async with home.server_in("blog") as blog:
        found = await call(blog, "search_memories", query="sessions")
        assert "Canary first" in found, found
        assert "900s" not in found, found


async def check_writing_and_finding(shop: ClientSession) -> None:
    saved = await call(shop, "write_memory", content="Sessions last 900s", when="login")
    note_id = saved.split()[1]
    assert "/shop" in await call(shop, "read_memory", id=note_id)

    # `global` is a keyword of Python's.
    everywhere = {"global": True}
    await call(shop, "write_memory", content="Canary first", when="deploys", **everywhere)

    found = await call(shop, "search_memories", query="how soon are people signed out?")
    assert "900s" in found.splitlines()[0], found
    assert "login (1)" in await call(shop, "list_topics")
    assert "Canary first" in await call(shop, "list_topics", topic="deploy")


async def check_adding_cues(shop: ClientSession) -> None:
    lines = (await call(shop, "list_memories_without_cues")).splitlines()
    ids = [line.removeprefix("- [").split(",")[0] for line in lines]
    assert len(ids) == 2, lines

    too_many = [{"id": ids[0], "cues": list("123456789")}]
    assert "limit of 8" in await error_of(shop, "add_cues", notes=too_many)

    await call(shop, "add_cues", notes=[{"id": id, "cues": ["running make"]} for id in ids])
    await call(shop, "write_memory", content="Lint", when="work is done", cues=["a"], at_end=True)
    assert await call(shop, "list_memories_without_cues") == "No notes."
    assert "cue: running make" in await call(shop, "read_memory", id=ids[0])


async def check_bad_input(shop: ClientSession) -> None:
    assert "so broad" in await call(shop, "write_memory", content="Be brief", when="always")
    assert "condition" in await error_of(shop, "write_memory", content="When?")
    assert "cannot be an id" in await error_of(shop, "read_memory", id="../config")


async def call(session: ClientSession, tool: str, **arguments: object) -> str:
    result = await session.call_tool(tool, arguments)
    assert not result.is_error, result
    return text_of(result.content[0])


async def error_of(session: ClientSession, tool: str, **arguments: object) -> str:
    result = await session.call_tool(tool, arguments)
    assert result.is_error, result
    return text_of(result.content[0])


def text_of(block: object) -> str:
    assert isinstance(block, TextContent), block
    return block.text


if __name__ == "__main__":
    main()
