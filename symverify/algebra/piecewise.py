"""Find the breakpoints of piecewise expressions. Equality on one piece does not imply it on another."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise, product
from typing import NamedTuple

from gmpy2 import mpq

from ..syntax import nodes as n
from ..syntax.vocabulary import HYPERBOLIC, TRIGONOMETRIC
from .arithmetic import Value, are_equal, is_real
from .budget import EvaluationError, TooLargeError, UndefinedValueError, UnsupportedError
from .conditions import collect_relations, normalize_condition
from .evaluation import Point, evaluate_expression
from .polys.rational_function import make_point_expander
from .polys.roots import find_real_roots
from .tree_summary import NodeKind, contains_kind, get_free_symbols, is_variable, make_difference

_SMOOTH_FUNCTIONS = frozenset({*TRIGONOMETRIC, *HYPERBOLIC, "exp", "erf", "atan", "asinh"})
STEP_FUNCTIONS: tuple[NodeKind, ...] = ("floor", "ceil")
_MAX_BRANCH_COUNT = 32
_ONE, _TWO = n.Number("1"), n.Number("2")
_JUMP_SEARCH_BOUNDS = (2, 3, 12, 100, 10**3, 10**4, 10**6, 10**9, 10**13)


class Guard(NamedTuple):
    """An expression whose zeros and poles are breakpoints or domain boundaries."""

    node: n.Node
    is_breakpoint: bool
    """Whether the formula changes there, as for |x|. Otherwise only the domain of a root or logarithm ends."""


def is_smooth(call: n.Call) -> bool:
    """Return whether `call` applies a smooth function. An arctangent jumps where its argument has a pole."""
    may_have_poles = call.name == "atan" and any(
        contains_kind(arg, n.Quotient, n.Call, n.Negative) for arg in call.args
    )
    return call.name in _SMOOTH_FUNCTIONS and not may_have_poles


def collect_guards(expression: n.Node) -> list[Guard]:
    """Return the distinct guards of `expression`. Raises `UnsupportedError` for an unsupported case condition."""
    unique_guards: dict[Guard, None] = {}
    log_argument_ids = set()  # ln|u| is the real part of ln u, which has one formula throughout
    for node in expression.walk():
        if not get_free_symbols(node):
            continue
        breakpoint_guards: list[n.Node] = []
        domain_guards: list[n.Node] = []
        match node:
            case n.Call("ln" | "log", (argument, *_)):
                log_argument_ids.add(id(argument))
                domain_guards = [argument]
            case n.Call("abs" | "sgn", (argument,)):
                breakpoint_guards, domain_guards = (
                    ([], [argument])
                    if id(node) in log_argument_ids or contains_kind(argument, "i")
                    else ([argument], [])
                )
            case n.Call("max" | "min", args):
                breakpoint_guards = [
                    make_difference(left, right) for index, left in enumerate(args) for right in args[:index]
                ]
            case n.Cases(_, conditions):
                case_conditions = (
                    normalize_condition(condition) for condition in conditions if not isinstance(condition, n.Blank)
                )
                breakpoint_guards = [
                    make_difference(*relation.operands)
                    for condition in case_conditions
                    for relation in collect_relations(condition)
                ]
            case n.Call("sqrt" | "root", (argument, *_)) | n.Power(argument, n.Quotient() | n.Number()) if (
                _may_be_radical(node)
            ):
                domain_guards, breakpoint_guards = [argument], [argument] if _has_compound_power(argument) else []
            case n.Call("asin" | "acos" | "acosh" | "atanh" | "asec" | "acsc" | "acot" | "arg", (argument,)):
                domain_guards = [argument, make_difference(argument, _ONE), n.Sum((argument, _ONE))]
            case n.Call("atan", (n.Quotient(_, denominator),)):
                domain_guards = [denominator]
        for guard_nodes, is_breakpoint in ((breakpoint_guards, True), (domain_guards, False)):
            unique_guards |= {
                Guard(factor, is_breakpoint): None
                for guard_node in guard_nodes
                for factor in collect_factors(guard_node)
                if _may_vanish(factor)
            }
    return list(unique_guards)


def _may_be_radical(node: n.Node) -> bool:
    return not (isinstance(node, n.Power) and isinstance(node.exponent, n.Number) and node.exponent.text.isdigit())


def _has_compound_power(node: n.Node) -> bool:
    """Return whether `node` has a factor such as (x + 1)², whose root is an implicit absolute value."""
    if isinstance(node, n.Product | n.Quotient):
        return any(map(_has_compound_power, node.children()))
    return isinstance(node, n.Power) and bool(get_free_symbols(node.base)) and not is_variable(node.base)


def collect_factors(node: n.Node) -> list[n.Node]:
    """Return the factors of the numerator and denominator of `node`, without signs, powers, abs or sqrt."""
    match node:
        case n.Product() | n.Quotient() | n.Negative():
            return [factor for child in node.children() for factor in collect_factors(child)]
        case n.Power(base, n.Number()) | n.Call("abs" | "sqrt", (base,)):
            return collect_factors(base)
    return [node]


def _may_vanish(node: n.Node) -> bool:
    return bool(get_free_symbols(node)) and not _is_positive(node)


def _is_positive(node: n.Node, allow_zero: bool = False) -> bool:
    if not get_free_symbols(node):
        with suppress(EvaluationError):
            return is_real(value := evaluate_expression(node)) and bool(value > 0)
    match node:
        case n.Sum(terms):
            return all(_is_positive(term, True) for term in terms) and (allow_zero or any(map(_is_positive, terms)))
        case n.Product() | n.Quotient():
            return all(_is_positive(child, allow_zero) for child in node.children())
        case n.Power(base, exponent):
            return _is_positive(base) or (allow_zero and exponent in (_TWO, n.Number("4")))
        case n.Call(variable):
            return variable in ("exp", "cosh") or (allow_zero and variable in ("abs", "sqrt"))
    return False


def _iter_branches(node: n.Node) -> Iterator[n.Node]:
    """Yield each formula that the piecewise expression `node` can take."""
    if not contains_kind(node, "abs", "max", "min", n.Cases) or not get_free_symbols(node):
        yield node
    elif isinstance(node, n.Cases) or (isinstance(node, n.Call) and node.name in ("abs", "max", "min")):
        for choice in node.values if isinstance(node, n.Cases) else node.args:
            for branch in _iter_branches(choice):
                yield branch
                yield from [n.Negative(branch)] if isinstance(node, n.Call) and node.name == "abs" else ()
    else:
        for child_branches in product(
            *(list(islice(_iter_branches(child), _MAX_BRANCH_COUNT + 1)) for child in node.children())
        ):
            yield node.with_children(child_branches)


def find_zeros_and_poles(node: n.Node, variable: str, fixed_point: Point) -> list[Value] | None:
    """Return a superset of the zeros and poles of `node` in `variable`, or None unless each piece is rational."""
    boundaries: list[Value] = []
    try:
        for branch_index, branch in enumerate(_iter_branches(node)):
            expander = make_point_expander(fixed_point)
            polynomials = [expander.expand_expression(branch).numerator, *expander.divisors]
            if branch_index == _MAX_BRANCH_COUNT or not all(
                polynomial.get_variables() <= {variable} for polynomial in polynomials
            ):
                return None
            boundaries += [root for polynomial in polynomials for root in find_real_roots(polynomial)]
    except (UndefinedValueError, TooLargeError, UnsupportedError):
        return None
    return boundaries


def sort_boundaries(boundaries: list[Value]) -> list[Value]:
    """Return `boundaries` sorted and deduplicated, or [0] if it is empty."""
    boundaries = sorted(boundaries) or [mpq(0)]
    return [boundaries[0], *(right for left, right in pairwise(boundaries) if not are_equal(left, right))]


def iter_jump_brackets(expression: n.Node, variable: str, fixed_point: Point, integers_only: bool) -> Iterator[Value]:
    """Yield values on both sides of some jumps of each floor, ceiling and remainder, by bisection at many scales."""
    step_calls = {
        n.Call("floor", (n.Quotient(*node.args),)) if len(node.args) == 2 else node: None
        for node in expression.walk()
        if isinstance(node, n.Call)
        and node.name in (*STEP_FUNCTIONS, "mod", "pmod")
        and variable in get_free_symbols(node)
    }
    intervals = [*pairwise(_JUMP_SEARCH_BOUNDS), *([] if integers_only else [(0, 2), (-3, 0)])]
    for step_call, interval in product(islice(step_calls, 8), intervals):
        low, high = map(mpq, interval)
        with suppress(UndefinedValueError, TooLargeError):
            low_value = evaluate_expression(step_call, fixed_point.with_value(variable, low))
            if low_value == evaluate_expression(step_call, fixed_point.with_value(variable, high)):
                continue
            while high - low > (1 if integers_only else mpq(1, 2**24)):
                midpoint = mpq((low + high) // 2) if integers_only else (low + high) / 2
                low, high = (
                    (midpoint, high)
                    if evaluate_expression(step_call, fixed_point.with_value(variable, midpoint)) == low_value
                    else (low, midpoint)
                )
            yield from (low, high)


def abstract_piecewise_functions(expression: n.Node, include_radicals: bool) -> n.Node:
    """Return `expression` with uninterpreted functions for piecewise ones, and for radicals if `include_radicals`.

    An identity of the result holds on every piece. Only symmetries are preserved: |u| depends on u², and u - ⌊u⌋ on the
    fractional part of u.
    """

    def make_uninterpreted(name: str, *args: n.Node) -> n.Node:
        return n.Apply(n.Symbol(f"?{name}"), args)

    def abstract_abs(argument: n.Node) -> n.Node:
        if not get_free_symbols(argument) or _is_positive(argument):
            return argument if get_free_symbols(argument) else n.Call("abs", (argument,))
        if not include_radicals and isinstance(argument, n.Product | n.Quotient):
            return argument.rebuild(abstract_abs)
        return make_uninterpreted("sqrt", n.Power(argument, _TWO))

    def abstract_floor(argument: n.Node) -> n.Node:
        return make_difference(
            argument, make_uninterpreted("fraction", make_difference(argument, n.Call("floor", (argument,))))
        )

    def abstract_node(node: n.Node) -> n.Node:
        if not get_free_symbols(node) or is_variable(node):
            return node
        match node:
            case n.Call("abs", (argument,)):
                return abstract_abs(argument)
            case n.Call("max" | "min" as name, (left, right)):
                distance = abstract_abs(make_difference(left, right))
                return n.Quotient(n.Sum((left, right, distance if name == "max" else n.Negative(distance))), _TWO)
            case n.Call("floor" | "ceil" as name, (argument,)):
                return abstract_floor(argument) if name == "floor" else n.Negative(abstract_floor(n.Negative(argument)))
            case n.Call(name, args) if name in ("max", "min", "sgn") or (include_radicals and not is_smooth(node)):
                return make_uninterpreted(name, *args)
            case n.Call("sqrt" | "root" as name, args) if _has_compound_power(args[0]):
                return make_uninterpreted(name, *args)
            case n.Power(base, exponent) if _may_be_radical(node) and (
                _has_compound_power(base) or (include_radicals and _may_vanish(base))
            ):
                return make_uninterpreted("power", base, exponent)
        return node

    return n.rewrite_tree(expression, abstract_node)
