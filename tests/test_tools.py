"""Tests of the agent tools, called directly and through the documented MCP server configuration."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from recipes import CODE_BLOCKS_BY_HEADING

from symverify import tools


def test_replies_are_short_and_name_the_step():
    assert tools.check("6 * 7 = 42.\n\n42 + 3 = 46.\n\nThe answer is 46.") == {
        "verdict": "invalid",
        "errors": [{"step": 2, "claim": "42 + 3 = 46", "reason": "42 + 3 is 45, not 46"}],
        "steps": 3,
        "steps_confirmed": 1,
        "answer": "46",
    }
    reply = tools.check("\n\n".join(f"{k} * 3 = {3 * k + 1}" for k in range(2, 202)))
    assert (len(reply["errors"]), reply["more_errors"], len(json.dumps(reply)) < 1000) == (5, 195, True)


def test_unrefuted_solution_is_not_reported_as_valid():
    assert tools.check("Pens cost more than inks.")["verdict"] == "nothing refuted"


def test_mcp_server_responds_to_the_sdk_client():
    mcp = pytest.importorskip("mcp")
    calls = [
        ("check", {"solution": "So 6x = 64.", "problem": "Solve 6x + 11 = 53."}),
        ("grade", {"response": r"\boxed{\lim_{x \to 0} \frac{\sin x}{x}}", "gold": "1"}),  # starts a solver process
        ("grade", {"response": "It is 0.5.", "gold": 0.5}),
        ("grade", {"response": "1 <= x <= 2", "gold": "[1, 2]"}),
        ("equivalent", {"left": "x", "right": "√(x²)"}),
        ("grade", {"response": "1", "gold": "1", "form": "tidy"}),
    ]

    async def run_client():
        server_config = json.loads(CODE_BLOCKS_BY_HEADING["MCP"][0][1])["mcpServers"]["symverify"]
        command = mcp.StdioServerParameters(**server_config, env={"PATH": str(Path(sys.executable).parent)})
        async with mcp.Client(command) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    listed_tools, (*results, error_result) = asyncio.run(run_client())
    assert {tool.name: tool.input_schema["required"] for tool in listed_tools} == {
        "check": ["solution"],
        "grade": ["response", "gold"],
        "equivalent": ["left", "right"],
    }
    replies = [json.loads(result.content[0].text) for result in results]
    assert [reply["verdict"] for reply in replies] == ["invalid", "valid", "valid", "valid", "invalid"]
    assert replies[-1]["counterexample"] == {"x": "-1"}
    assert (error_result.is_error, "form must be one of" in error_result.content[0].text) == (True, True)
