"""Microsoft's Playwright MCP server, unmodified, as the agent under `guard --cdp`."""

import asyncio
import re
import subprocess

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from support import browser
from support.paths import CHECKOUT
from support.watched import CLAIM, NOTE, RIGHT, WRONG, watched

VERSION = "0.0.86"


@pytest.fixture(scope="session")
def playwright_mcp():
    folder = CHECKOUT / ".cache" / f"playwright-mcp-{VERSION}"
    command = folder / "node_modules" / "@playwright" / "mcp" / "cli.js"
    if not command.exists():
        install = ["npm", "install", "--ignore-scripts", "--prefix", folder, f"@playwright/mcp@{VERSION}"]
        subprocess.run(install, check=True, timeout=600)
    return command


async def add_claims(server, url, via):
    """Adds the claim for the wrong member, then for the right one. Returns the page after the first."""
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, **arguments):
            result = await session.call_tool(f"browser_{tool}", arguments)
            text = "".join(part.text for part in result.content)
            assert not result.is_error, text
            return text

        pages = []
        for member in (WRONG, RIGHT):
            await call("navigate", url=f"{url}/member/{member}?via={via}")
            refs = dict(re.findall(r'"([^"]+)".*?\[ref=(\w+)\]', await call("snapshot")))
            await call("type", target=refs["Amount"], text="19.95")
            await call("type", target=refs["Note"], text=NOTE)
            await call("click", target=refs["Add claim"])
            pages.append(await call("snapshot"))
        return pages[0]


@pytest.mark.parametrize("via", ["form", "fetch"])
def test_its_wrong_save_is_refused_in_words_that_it_reads_and_its_right_one_is_verified(
    user, playwright_mcp, via
):
    with browser.chromium() as endpoint, watched(user, endpoint) as agent:
        agent.guard()
        arguments = [str(playwright_mcp), "--cdp-endpoint", endpoint]
        server = StdioServerParameters(command="node", args=arguments, env=user.env, cwd=user.cwd)
        assert "OpenAdapt blocked this save" in asyncio.run(add_claims(server, agent.app.url, via))
        assert [item["code"] for item in agent.ends(0)["blocked"]] == ["identity_mismatch"]
        assert agent.app.claims() == [CLAIM]
