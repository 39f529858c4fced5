"""Classify how the solution set changes between two lines of a derivation."""

from enum import StrEnum

from ..algebra.budget import Budget, EvaluationError
from ..algebra.equivalence import ensure_parsed, is_condition
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from .assumptions import Assuming, parse_assumptions
from .domains import check_implication_on_domain
from .equivalence import SymbolAwareChecker
from .table import build_symbol_table


class Transition(StrEnum):
    """The effect of a step on the set of real solutions."""

    KEEPS = "keeps"
    GAINS = "gains"
    LOSES = "loses"
    UNRELATED = "unrelated"
    UNKNOWN = "unknown"


def transition(before: str | n.Node, after: str | n.Node, assuming: Assuming = None) -> Transition:
    """Classify whether a step keeps, gains or loses real solutions.

    Args:
        before: The earlier equation, inequality or expression, as text or a node.
        after: The later one.
        assuming: One condition on the variables or several, such as "x >= 0" or "n is an integer".

    Returns:
        A `Transition`. It is `UNRELATED` if solutions are both gained and lost. Two expressions give `KEEPS` if
        they are equal and `UNRELATED` if not. An unparsable or undecidable line gives `UNKNOWN` and does not raise.

    Raises:
        ValueError: If `assuming` is unreadable or contradictory.
        TypeError: If `assuming` has the wrong type.
    """
    assumptions = parse_assumptions(assuming)
    checker = SymbolAwareChecker(build_symbol_table("", assumptions))
    try:
        before_node, after_node = checker.bind_symbols(ensure_parsed(before), ensure_parsed(after))
        with Budget():
            if is_condition(before_node) and is_condition(after_node):
                keeps_solutions, adds_no_solutions = (
                    bool(check_implication_on_domain(before_node, after_node, assumptions)),
                    bool(check_implication_on_domain(after_node, before_node, assumptions)),
                )
            elif (check := checker.compare_parses(before_node, after_node, checker.compare)) or check.refuted:
                keeps_solutions = adds_no_solutions = bool(check)
            else:
                return Transition.UNKNOWN
    except (ParseError, EvaluationError):
        return Transition.UNKNOWN
    if keeps_solutions:
        return Transition.KEEPS if adds_no_solutions else Transition.GAINS
    return Transition.LOSES if adds_no_solutions else Transition.UNRELATED
