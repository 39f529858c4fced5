"""The meanings that the problem and the solution give to their symbols and notation."""

from collections.abc import Set
from functools import cached_property

from ..algebra.tree_summary import contains_kind, get_free_symbols
from ..extraction.claims import PROBLEM_STEP
from ..extraction.document import Document
from ..extraction.task import Task, TaskType, extract_task
from ..symbols.table import SymbolTable
from ..syntax import nodes as n
from ..syntax.unit_names import is_unit_word
from . import notation_rewrites
from .relations import BinaryRelation
from .similarity import has_same_value

_REWRITE_TASK_TYPES = (TaskType.EVALUATE, TaskType.SIMPLIFY, TaskType.EXPAND, TaskType.FACTORISE)


class DocumentSymbolTable(SymbolTable):
    """The symbol table of a problem together with its solution, and the problem's task."""

    def __init__(self, document: Document, is_rewrite_chain: bool = False) -> None:
        """Set `is_rewrite_chain` if the solution's first line rewrites one expression, and is no equation to solve."""
        super().__init__(document.full_text)
        self._has_match, self._is_rewrite_chain = document.has_match, is_rewrite_chain
        self.task: Task | None = extract_task(document.source_texts[PROBLEM_STEP]) if document.problem else None

    @cached_property
    def task_expression(self) -> n.Node | None:
        """The expression that the problem asks to evaluate or rewrite, or None."""
        is_rewrite_task = (
            self.task and self.task.task_type in _REWRITE_TASK_TYPES and isinstance(self.task.formula, n.Expression)
        )
        return self.bind_symbols(self.task.formula) if self.task and is_rewrite_task else None

    def is_intended_identity(self, relation: BinaryRelation) -> bool:
        """Return whether `relation` is intended as two forms of one expression."""
        if (relation.claim.is_universal and len(relation.symbols) == 1) or (
            self._is_rewrite_chain and not relation.is_continuation
        ):
            return True
        task_expression = self.task_expression if self.task and self.task.is_only_formula else None
        return (
            task_expression is not None
            and bool(task_expression.children())
            and has_same_value(task_expression, relation.left)
        )

    def _is_unit(self, symbol: str) -> bool:
        """Return whether `symbol` is a unit name that occurs only after numbers."""
        return is_unit_word(symbol) and not self._has_match(rf"(?<![a-zA-Z\\/'])(?<!\d ){symbol}(?![a-zA-Z])")

    def bind_symbols(self, node: n.Node, solved_symbols: Set[str] = frozenset()) -> n.Node:
        """Return `node` with its notation resolved for this document.

        For example, e, i and π become variables, and a trailing symbol becomes a unit, if the text uses them so.
        `solved_symbols` are the symbols that the known equations determine.
        """
        match node:
            case n.Relation(
                (*sides, previous_side, n.Product((n.Number() as magnitude, n.Symbol(symbol) as unit_node)) as result),
                operators,
            ):
                if (
                    magnitude.span[1] < unit_node.span[0]
                    and not get_free_symbols(previous_side)
                    and previous_side.children()
                    and self._is_unit(symbol)
                ):
                    quantity = n.set_source_info(n.Quantity(magnitude, symbol), span=result.span)
                    node = n.set_source_info(n.Relation((*sides, previous_side, quantity), operators), span=node.span)
            case n.Relation((n.Word("原式"), *sides), operators) if self.task_expression:  # "the given expression"
                node = n.set_source_info(
                    n.Relation(
                        (n.set_source_info(self.task_expression.copy(), span=node.operands[0].span), *sides), operators
                    ),
                    span=node.span,
                )
        if contains_kind(node, "between"):
            node = n.rewrite_tree(node, notation_rewrites.expand_evaluation_bounds)
        if contains_kind(node, n.Interval):
            node = n.rewrite_tree(node, notation_rewrites.convert_intervals_to_matrix)
        if (
            contains_kind(node, *notation_rewrites.COMPLEX_FUNCTIONS)
            and not get_free_symbols(node) <= solved_symbols
            and self.may_have_non_real_symbols
        ):
            node = n.rewrite_tree(node, notation_rewrites.abstract_complex_function)
        if "P(" in get_free_symbols(node):
            node = n.rewrite_tree(node, notation_rewrites.abstract_probability)
        return self.shadow_used_constants(node)
