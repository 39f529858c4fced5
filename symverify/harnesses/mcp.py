"""A Model Context Protocol server for agents."""

import json
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, getdoc, signature
from typing import Annotated, Any, get_args

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import GetPydanticSchema

from .. import __version__
from ..tools import TOOLS


def create_mcp_server() -> MCPServer:
    """Return an MCP server that exposes each function in `TOOLS` as a read-only tool."""
    mcp_server = MCPServer("symverify", version=__version__, log_level="WARNING")
    read_only = ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)
    for tool in TOOLS:
        mcp_server.add_tool(_wrap_tool(tool), description=getdoc(tool), annotations=read_only, structured_output=False)
    return mcp_server


def _wrap_tool(tool: Callable[..., dict[str, Any]]) -> Callable[..., str]:
    """Return a handler that passes string arguments to `tool` unchanged and serialises its reply as one JSON line."""

    @wraps(tool)
    def call_tool(**arguments: Any) -> str:
        try:
            return json.dumps(tool(**arguments), ensure_ascii=False)
        except ValueError as error:  # the SDK shows the model only a ToolError's message
            raise ToolError(str(error)) from None

    tool_signature = signature(tool)
    parameters = [_disable_json_decoding(parameter) for parameter in tool_signature.parameters.values()]
    call_tool.__signature__ = tool_signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return call_tool


def _disable_json_decoding(parameter: Parameter) -> Parameter:
    """Annotate `parameter` as `str` if its type is a union with `str`, and keep the union's validation and schema.

    mcp 2.2 decodes a string argument as JSON unless its annotation is exactly `str`, so the interval "[1, 2]" would
    become a list.
    """
    if str not in get_args(parameter.annotation):
        return parameter
    union_schema = GetPydanticSchema(lambda _, generate_schema: generate_schema(parameter.annotation))
    return parameter.replace(annotation=Annotated[str, union_schema])
