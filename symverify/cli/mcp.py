"""`symverify mcp`: serve agents over standard input and output."""

from argparse import Namespace
from typing import Any

from ..errors import require_extra


def add_subparser(subparsers: Any) -> None:
    """Add the `mcp` command to `subparsers`."""
    parser = subparsers.add_parser(
        "mcp",
        help="serve check, grade and equivalent as MCP tools",
        description="Serves the Model Context Protocol over standard input and output, until the input ends.",
    )
    parser.set_defaults(run=run_command)


def run_command(_: Namespace) -> int:
    """Serve until standard input ends, and return exit status 0."""
    require_extra("mcp")
    from ..harnesses.mcp import create_mcp_server

    create_mcp_server().run("stdio")
    return 0
