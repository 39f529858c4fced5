"""Equivalence of two formulas under a symbol table."""

from collections.abc import Callable
from dataclasses import dataclass

from ..algebra.budget import EvaluationError, run_with_budget
from ..algebra.equivalence import EquivalenceChecker, ensure_parsed, make_parse_error_check, require_all_checks
from ..algebra.identity_testing import check_identity
from ..algebra.interpretations import interpret_capitals_as_product, make_constant_shadowing_rule
from ..algebra.tree_summary import contains_kind, get_free_symbols, substitute_variables
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..verdicts import Check, Code
from .ambiguity import (
    expand_complex_symbols,
    find_opaque_operations,
    find_unknown_function,
    has_subscript,
    iter_alternative_parses,
)
from .assumptions import NO_ASSUMPTIONS, Assuming, parse_assumptions
from .declarations import convert_subscript_to_name
from .domains import (
    check_identity_on_domain,
    check_implication_on_domain,
    is_integer_congruence,
    needs_integers,
    select_connected_conditions,
)
from .noncommutative import expand_noncommutative
from .table import EMPTY_SYMBOL_TABLE, SymbolTable, build_symbol_table

_REQUIRES_COMMUTATIVITY = Check(Code.UNDECIDED, "they agree if the letters commute, which matrices need not")


def equivalent(left: str | n.Node, right: str | n.Node, assuming: Assuming = None) -> Check:
    """Check whether two expressions, equations, inequalities, sets, tuples or matrices are equivalent.

    Variables are real by default and decimals are exact. Expressions are compared wherever both are defined.

    Args:
        left: A formula, as text or a parsed node.
        right: The formula to compare with `left`.
        assuming: One condition on the variables or several, such as "x > 0" or "n is an integer".

    Returns:
        A `Check`. A formula that is unparsable, too large or undecidable gives an unknown verdict and does not raise.

    Raises:
        ValueError: If `assuming` is unreadable or contradictory.
        TypeError: If `assuming` has the wrong type.
    """
    checker = SymbolAwareChecker(build_symbol_table("", parse_assumptions(assuming)))
    try:
        left_node, right_node = ensure_parsed(left), ensure_parsed(right)
    except ParseError as error:
        return make_parse_error_check(error)
    return run_with_budget(checker.compare_parses, left_node, right_node, checker.compare)


@dataclass
class SymbolAwareChecker(EquivalenceChecker):
    """An equivalence checker that takes the meaning and the domain of each symbol from `symbol_table`."""

    symbol_table: SymbolTable = EMPTY_SYMBOL_TABLE

    def bind_symbols(self, left: n.Node, right: n.Node) -> tuple[n.Node, n.Node]:
        """Return `left` and `right` with the meanings of their symbols that are certain."""
        both_sides = self.symbol_table.shadow_declared_constants(n.Listing((left, right)))
        if contains_kind(both_sides, n.Indexed) and not contains_kind(both_sides, n.Iterated, n.Integral, n.Derivative):
            both_sides = n.rewrite_tree(both_sides, convert_subscript_to_name)
        left, right = both_sides.children()
        return left, right

    def compare_parses(self, left: n.Node, right: n.Node, compare: Callable[[n.Node, n.Node], Check]) -> Check:
        """Return the result of `compare`, which is a refutation only if it is one under every plausible parse."""
        left, right = self.bind_symbols(left, right)
        check = compare(left, right)
        if contains_kind(n.Listing((left, right)), "i"):
            check = self._compare_with_i_as_index(left, right, compare, check)
        if check or not get_free_symbols(left, right):
            return check
        opaque_operations = find_opaque_operations(left) ^ find_opaque_operations(right)
        for parse in iter_alternative_parses(left, right, self.symbol_table):
            alternative_check = compare(parse.left, parse.right)
            if alternative_check and parse.is_certain:
                return alternative_check
            if alternative_check:
                check = Check(Code.AMBIGUOUS, f"they agree only if {parse.condition}")
            elif check.refuted and not alternative_check.refuted and parse.is_certain:
                check = alternative_check
            if parse.is_certain:
                opaque_operations &= find_opaque_operations(parse.left) | find_opaque_operations(parse.right)
        if check.refuted and opaque_operations:
            return Check(Code.UNDECIDED, f"{min(map(str, opaque_operations))} cannot be evaluated")
        if check.refuted and (name := find_unknown_function(left, right) or find_unknown_function(right, left)):
            return Check(Code.UNDECIDED, f"{name} may be a function that is not known")
        return check

    def _compare_with_i_as_index(
        self, left: n.Node, right: n.Node, compare: Callable[[n.Node, n.Node], Check], check: Check
    ) -> Check:
        """Return `check`, for which i is the imaginary unit, revised if i may be an index."""
        subscript_count = sum(has_subscript(side, "i") for side in (left, right))
        if check:
            is_index = subscript_count == 2 and not self.symbol_table.mentions_complex_numbers
            if not (is_index or self.symbol_table.is_used_as_variable("i")):
                return check
        elif not subscript_count:
            return check
        shadow_i = make_constant_shadowing_rule(frozenset("i"))
        index_check = compare(n.rewrite_tree(left, shadow_i), n.rewrite_tree(right, shadow_i))
        if check and index_check.refuted:
            return Check(Code.AMBIGUOUS, "they agree only if i is the imaginary unit, and not an index")
        return check or index_check or check

    def compare_solutions(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of whether two conditions have the same solutions under the caller's assumptions."""
        assumptions = self.symbol_table.assumptions
        if assumptions == NO_ASSUMPTIONS and not any(map(is_integer_congruence, left.walk() + right.walk())):
            return super().compare_solutions(left, right)

        def check_direction(premise: n.Node, conclusion: n.Node) -> Check:
            try:
                return check_implication_on_domain(premise, conclusion, assumptions)
            except EvaluationError as error:
                return error.to_check()

        check = require_all_checks(check_direction(*pair) for pair in ((left, right), (right, left)))
        return Check(check.code, "they have the same solutions") if check else check

    def compare_scalars(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two expressions, allowing for symbols that are matrices."""
        if not get_free_symbols(left, right):
            return super().compare_scalars(left, right)
        if self.symbol_table.assumptions.matrix_symbols:
            left, right = (n.rewrite_tree(side, interpret_capitals_as_product) for side in (left, right))
        if not (matrices := self.symbol_table.find_noncommuting_symbols(get_free_symbols(left, right))):
            return self.compare_on_domain(left, right)
        check = self.compare_on_domain(*(substitute_variables(side, {"I": n.Number("1")}) for side in (left, right)))
        return check and (
            check_identity(expand_noncommutative(left, matrices), expand_noncommutative(right, matrices))
            or _REQUIRES_COMMUTATIVITY
        )

    def compare_on_domain(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two commutative expressions on the domain of their variables."""
        left, right = expand_complex_symbols(left, right, self.symbol_table)
        names, both_sides = get_free_symbols(left, right), n.Listing((left, right))
        check = super().compare_scalars(left, right)
        if check and not needs_integers(both_sides):
            return check
        is_linear = not contains_kind(both_sides, n.Call, n.Power, n.Cases)
        assumptions = self.symbol_table.assumptions if is_linear else self.symbol_table.get_assumptions(names)
        if not (names & assumptions.integer_symbols or select_connected_conditions(assumptions, names)):
            return check
        domain_check = check_identity_on_domain(left, right, assumptions)
        is_stated_by_caller = not names.isdisjoint(self.symbol_table.assumptions.variable_names)
        return check if domain_check.refuted and not (check or check.refuted or is_stated_by_caller) else domain_check
