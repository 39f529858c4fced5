"""The functions, sequences, matrices and vectors that the text defines by name."""

from dataclasses import dataclass

from ..algebra.arithmetic import Value, is_integer
from ..algebra.budget import UnsupportedError, consume_budget
from ..algebra.calculus import compute_derivative
from ..algebra.evaluation import evaluate_expression, make_literal
from ..algebra.matrices import get_entries
from ..algebra.tree_summary import (
    contains_kind,
    get_free_symbols,
    get_function_symbol,
    get_symbol_name,
    is_variable,
    substitute_variables,
    summarize_tree,
)
from ..extraction.claims import PROBLEM_STEP, Claim
from ..extraction.discourse import DiscourseRole
from ..syntax import nodes as n
from .relations import BinaryRelation

_TRANSIENT_ROLES = (DiscourseRole.HYPOTHESIS, DiscourseRole.CITED, DiscourseRole.LOCALLY_DERIVED)
_MAX_EXPANDED_NODE_COUNT = 400  # a name is not replaced by a larger body


@dataclass(frozen=True, slots=True)
class Definition:
    """The parameters and body of a defined name, with the claim that defines it."""

    parameters: tuple[str, ...]
    body: n.Node
    claim: Claim
    index_offset: Value = 0
    """The offset of a recurrence's index, such as the 1 in `a_{n+1}`."""


def _split_application(node: n.Node) -> tuple[str, tuple[n.Node, ...]] | None:
    if isinstance(node, n.Apply):
        return get_function_symbol(node), node.args
    return (get_symbol_name(node.base) + "_", (node.index,)) if isinstance(node, n.Indexed) else None


def is_function_definition(left: n.Node, right: n.Node) -> bool:
    """Return whether `left = right` has the form `f(x, y) = <expression in x and y>`."""
    if not isinstance(left, n.Apply) or not all(isinstance(arg, n.Symbol) and arg.name.islower() for arg in left.args):
        return False
    is_explicit = get_function_symbol(left) not in get_free_symbols(right) and not contains_kind(
        right, n.Dots, n.PlusMinus, n.Word
    )
    return (
        is_explicit
        and len(set(left.args)) == len(left.args)
        and bool(get_free_symbols(*left.args) & get_free_symbols(right))
    )


class DefinitionTable:
    """The definitions in scope, by kind and name."""

    def __init__(self) -> None:
        self.functions: dict[str, Definition] = {}
        self.arrays: dict[str, Definition] = {}
        self.curves: dict[str, Definition] = {}
        """The variables that are defined in terms of one other, such as `y = x^2`, and so have a derivative."""
        self.recurrences: dict[str, Definition] = {}
        self.tentative_claims: set[Claim] = set()
        """The claims that define a name that has had another meaning, or that hold only in one case."""
        self._redefined_names: set[str] = set()

    def record_definition(self, relation: BinaryRelation, is_restatement: bool) -> None:
        """Record the definition that `relation` makes, if any.

        `is_restatement` is true if `relation` was confirmed by, or compared with, the current definition.
        """
        (left, _), right, claim = relation.source_sides, relation.right, relation.claim
        if isinstance(left, n.Apply) and is_function_definition(left, relation.source_sides[1]):
            # For a function that is already defined, f(x) = x is an equation to solve.
            if not (isinstance(right, n.Symbol) and get_function_symbol(left) in self.functions):
                is_usable = not any(symbol.endswith("(") for symbol in get_free_symbols(right))
                self._update_definition(
                    self.functions,
                    get_function_symbol(left),
                    tuple(map(get_symbol_name, left.args)),
                    relation,
                    is_restatement,
                    is_usable,
                )
        elif is_variable(left):
            name, right_symbols = get_symbol_name(left), get_free_symbols(right)
            self._update_definition(
                self.arrays, name, (), relation, is_restatement, bool(get_entries(right)) and name not in right_symbols
            )
            self._update_definition(
                self.curves,
                name,
                tuple(right_symbols),
                relation,
                is_restatement,
                len(right_symbols) == 1 and name not in right_symbols,
            )
        else:
            if claim.step == PROBLEM_STEP:  # a function that the problem defines only implicitly is an unknown
                self._redefined_names |= {name for name in relation.symbols if name.endswith("(")}
            self._record_recurrence(relation)

    def _update_definition(
        self,
        table: dict[str, Definition],
        name: str,
        parameters: tuple[str, ...],
        relation: BinaryRelation,
        is_restatement: bool,
        is_usable: bool,
    ) -> None:
        claim, previous = relation.claim, table.pop(name, None)
        is_conditional = claim.is_conditional or claim.role in _TRANSIENT_ROLES or isinstance(relation.right, n.Symbol)
        if previous and not is_restatement and previous.body != relation.right and is_usable:
            self._redefined_names.add(name)
        if is_usable and not claim.is_conditional:
            table[name] = Definition(parameters, relation.right, claim)
            if name in self._redefined_names or (is_conditional and claim.step != PROBLEM_STEP):
                self.tentative_claims.add(claim)
        if claim.is_conditional and table is self.functions:
            self._redefined_names.add(name)

    def _record_recurrence(self, relation: BinaryRelation) -> None:
        match _split_application(relation.left):
            case name, (n.Symbol(index_symbol),):
                index_offset = 0
            case name, (n.Sum((n.Symbol(index_symbol), n.Number() as offset_node)),):
                index_offset = evaluate_expression(offset_node)
            case _:
                return
        right, claim, previous = relation.right, relation.claim, self.recurrences.get(name)
        if index_symbol not in get_free_symbols(right):
            return
        self.functions.pop(name, None)
        if not (previous and previous.claim.step == PROBLEM_STEP != claim.step):
            # Two recurrences for one sequence usually hold for different indices.
            is_usable = (
                not previous
                and get_free_symbols(right) <= {index_symbol, name}
                and index_symbol in "nkm"
                and not contains_kind(right, n.Dots)
            )
            self.recurrences[name] = Definition((index_symbol,), right if is_usable else n.Blank(), claim, index_offset)
            self.tentative_claims |= (
                {claim} if claim.step != PROBLEM_STEP and claim.role is not DiscourseRole.DEFINITION else set()
            )

    def expand_sequence_term(self, node: n.Node) -> tuple[n.Node, Claim] | None:
        """Return the expression that a recurrence gives for a term such as `a_5`, with its claim, or None."""
        match _split_application(node):
            case name, (n.Number() as index_node,) if (
                recurrence := self.recurrences.get(name)
            ) and recurrence.body != n.Blank():
                if is_integer(index := evaluate_expression(index_node)) and index > 1:
                    return substitute_variables(
                        recurrence.body, {recurrence.parameters[0]: make_literal(index - recurrence.index_offset)}
                    ), recurrence.claim
        return None

    def expand_definitions(self, relation: BinaryRelation) -> BinaryRelation:
        """Return `relation` with defined names replaced by their bodies, and with derivatives evaluated."""
        has_arrays = self.arrays and contains_kind(relation.both_sides, n.Matrix, n.Tuple, "det")
        has_arrays = has_arrays and not (is_variable(relation.left) and get_entries(relation.right))
        has_derivatives = contains_kind(relation.both_sides, n.Derivative, "'") or "d" in relation.symbols
        if not (has_arrays or has_derivatives or (self.functions and contains_kind(relation.both_sides, n.Apply))):
            return relation
        used_claims: list[Claim] = []

        def expand_node(node: n.Node) -> n.Node:
            body = (
                (self._expand_array(node, used_claims) if has_arrays else None)
                or self._expand_function(node, used_claims)
                or self._expand_derivative(node, used_claims)
            )
            if body is None:
                return node
            consume_budget(summarize_tree(body).node_count)
            return (
                n.set_source_info(body.copy(), span=node.span, bracket="(")
                if summarize_tree(body).node_count <= _MAX_EXPANDED_NODE_COUNT
                else node
            )

        left, right = (n.rewrite_tree(side, expand_node) for side in (relation.left, relation.right))
        if (left, right) == (relation.left, relation.right):
            return relation
        expanded_relation = relation.replace_sides(left, right)
        expanded_relation.definitions = tuple(used_claims)
        return expanded_relation

    def _expand_array(self, node: n.Node, used_claims: list[Claim]) -> n.Node | None:
        if not is_variable(node):
            return None
        name = get_symbol_name(node)
        candidates = [self.arrays.get(name)] if name in self.arrays else [self.arrays.get(symbol) for symbol in name]
        definitions = [definition for definition in candidates if definition]
        if len(definitions) < len(candidates) or (
            len(definitions) > 1 and not all(isinstance(definition.body, n.Matrix) for definition in definitions)
        ):
            return None
        used_claims += [definition.claim for definition in definitions]
        return (
            definitions[0].body
            if len(definitions) == 1
            else n.Product(tuple(definition.body for definition in definitions))
        )

    def _expand_function(self, node: n.Node, used_claims: list[Claim]) -> n.Node | None:
        if not isinstance(node, n.Apply):
            return None
        name, derivative_order = get_function_symbol(node), 0
        while name not in self.functions and name[-2:] in ("'(", "′("):
            name, derivative_order = name[:-2] + "(", derivative_order + 1
        definition = self.functions.get(name)
        if not definition or len(definition.parameters) != len(node.args) or (derivative_order and len(node.args) > 1):
            return None
        used_claims.append(definition.claim)
        body = compute_derivative(definition.body, definition.parameters[0], derivative_order)
        return substitute_variables(body, dict(zip(definition.parameters, node.args, strict=True)))

    def _expand_derivative(self, node: n.Node, used_claims: list[Claim]) -> n.Node | None:
        match node:
            case n.Derivative(body, n.Symbol(variable), order):
                pass
            case n.Quotient(
                n.Product((n.Symbol("d"), n.Symbol() as body)), n.Product((n.Symbol("d"), n.Symbol(variable)))
            ):
                order = 1
            case n.Call("'", (n.Symbol(name) as body,)) if name in self.curves and name.islower():
                variable, order = self.curves[name].parameters[0], 1
            case n.Call("'", (body,)) if used_claims and len(get_free_symbols(body)) == 1:  # the second prime of y''
                variable, order = min(get_free_symbols(body)), 1
            case _:
                return None
        if is_variable(body) and (curve := self.curves.get(get_symbol_name(body))) and curve.parameters == (variable,):
            used_claims.append(curve.claim)
            body = curve.body
        # Any other symbol may depend on `variable`.
        if get_free_symbols(body) - {variable} or (isinstance(body, n.Symbol) and body.name != variable):
            return None if isinstance(node, n.Derivative) else n.Derivative(body, n.Symbol(variable), order)
        try:
            return compute_derivative(body, variable, order)
        except UnsupportedError:
            return None
