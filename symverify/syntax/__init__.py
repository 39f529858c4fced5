"""Parse formula text into typed nodes, and convert nodes to text or SymPy."""

from typing import Any

from . import nodes
from .printer import Printer
from .vocabulary import Notation


def _convert_to_text(node: nodes.Node, notation: Notation) -> str:
    return Printer(notation).format_node(node)


def _convert_to_sympy(node: nodes.Node) -> Any:
    from .sympy_converter import to_sympy

    return to_sympy(node)


# The converters import `nodes`, so they are registered here to avoid an import cycle. SymPy is imported on first use.
nodes.NODE_CONVERTERS.update(text=_convert_to_text, sympy=_convert_to_sympy)
