"""Test whether two expressions are the same function, by sampling seeded points on each piece."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, pairwise, product, repeat
from math import prod
from types import MappingProxyType

from gmpy2 import mpq

from ..syntax import nodes as n
from ..syntax.vocabulary import ANGLE_VALUED_FUNCTIONS
from ..verdicts import Check, Code
from . import piecewise
from .arithmetic import Value, approximate_rational, are_equal, format_value, is_exact, is_real
from .backends.client import call_solver
from .budget import EvaluationError, PrecisionError, TooLargeError, UndefinedValueError, UnsupportedError
from .calculus import expand_derivative
from .conditions import make_conjunction
from .evaluation import Point, evaluate_expression, evaluate_extended_real, make_literal
from .tree_summary import NodeKind, contains_kind, get_free_symbols, is_variable, summarize_tree

Bounds = Mapping[str, tuple[Value | None, Value | None]]
"""Maps each variable to the open interval that contains it."""
Samples = Iterable[tuple[Point, bool]]
"""Sample points, each paired with whether it is generic, so that equality there is evidence of an identity."""

UNBOUNDED: Bounds = MappingProxyType({})
_SIMPLE_VALUES = tuple(map(mpq, "1 2 3 0 -1 -2 1/2 5 -3 4 7 -1/2 10 3/2".split()))
_SMOOTH_NODE_TYPES = (n.Sum, n.Negative, n.Product, n.Quotient, n.Quantity, n.Apply, n.Indexed)
_SAMPLE_INTERVALS = ((1, 3), (0, 1), (-1, 0), (-4, 4), (-9, -1), (-1, 1), (5, 40), (-40, 40))
_INTEGER_FUNCTIONS: tuple[NodeKind, ...] = ("mod", "pmod", "gcd", "lcm")
_MIN_GENERIC_SAMPLES = 3
_MAX_GRID_CELLS = 600
_TOO_FEW_SAMPLES_CHECK = Check(Code.UNDECIDED, "there are too few points at which both can be worked out")


def list_variables(*nodes: n.Node) -> list[str]:
    """Return the sorted free variables of `nodes`, without function and sequence names."""
    return sorted(name for name in get_free_symbols(*nodes) if name[-1] not in "(_")


@lru_cache(maxsize=256)
def _generate_generic_fraction(index: int, seed: int) -> Value:
    """Return a deterministic pseudorandom rational between 0 and 1."""
    return mpq(random.Random(index * 1009 + seed).randrange(2**20, 2**30), 2**30 + 3)


def make_generic_point(symbols: list[str], seed: int, low: Value = 1, high: Value = 3) -> Point:
    """Return a seeded point with a pseudorandom rational between `low` and `high` for each of `symbols`."""
    return Point(
        {name: low + (high - low) * _generate_generic_fraction(index, seed) for index, name in enumerate(symbols)}, seed
    )


def make_integer_point(symbols: list[str], seed: int) -> Point:
    """Return a seeded point with an integer of at least 2 for each of `symbols`."""
    return Point(
        {
            name: mpq(2 + int(_generate_generic_fraction(index, seed) * (6 + 2 * seed)))
            for index, name in enumerate(symbols)
        },
        seed,
    )


def iter_simple_points(symbols: list[str], point_count: int = len(_SIMPLE_VALUES)) -> Iterator[Point]:
    """Yield `point_count` points that are easy to verify manually, simplest first."""
    for seed in range(point_count):
        stride = 1 + seed // len(_SIMPLE_VALUES)
        yield Point(
            {name: _SIMPLE_VALUES[(seed + index * stride) % len(_SIMPLE_VALUES)] for index, name in enumerate(symbols)},
            seed,
        )


def _is_analytic(node: n.Node) -> bool:
    """Return whether `node` is analytic and has no branches, so that its values in one region determine the rest."""
    if not get_free_symbols(node):
        return not contains_kind(node, n.Iterated, n.Integral)
    if isinstance(node, n.Power) and get_free_symbols(node.base):
        unsigned_exponent = node.exponent.operand if isinstance(node.exponent, n.Negative) else node.exponent
        return isinstance(unsigned_exponent, n.Number) and unsigned_exponent.text.isdigit() and _is_analytic(node.base)
    if isinstance(node, n.Power):
        return not contains_kind(node.base, n.Negative, n.Sum) and _is_analytic(node.exponent)
    if is_variable(node):
        return True
    is_smooth = isinstance(node, _SMOOTH_NODE_TYPES) or (isinstance(node, n.Call) and piecewise.is_smooth(node))
    return is_smooth and all(map(_is_analytic, node.children()[isinstance(node, n.Apply | n.Indexed) :]))


def _derive_probe_values(combined: n.Node) -> list[Value]:
    """Return values derived from the constants of `combined`, near which its behaviour may change."""
    magnitudes = set()
    for subnode in combined.walk():
        if isinstance(subnode, n.Number | n.Power) and not get_free_symbols(subnode):
            with suppress(EvaluationError):
                magnitudes.add(abs(approximate_rational(evaluate_expression(subnode))))
    largest = sorted(magnitude for magnitude in magnitudes if magnitude > 3 or 0 < magnitude < mpq(1, 3))[-4:]
    return [
        sign * magnitude for magnitude in [*largest, *(1 / magnitude for magnitude in largest[-1:])] for sign in (1, -1)
    ]


def _iter_generic_samples(symbols: list[str]) -> Samples:
    return ((make_generic_point(symbols, seed), True) for seed in range(_MIN_GENERIC_SAMPLES))


def _iter_scattered_samples(symbols: list[str], combined: n.Node) -> Samples:
    """Yield samples at integers, at both signs, and at small and large magnitudes."""
    yield from ((make_integer_point(symbols, seed), seed > 3) for seed in range(8))
    for seed, (low, high) in enumerate(_SAMPLE_INTERVALS):
        yield make_generic_point(symbols, seed, low, high), True
    if 1 < len(symbols) <= 3:
        for values in product(map(mpq, ("2", "-1", "1/2")), repeat=len(symbols)):
            yield Point(dict(zip(symbols, values, strict=True)), 0), False
    else:
        yield from ((point, False) for point in islice(iter_simple_points(symbols), 3, 7))
    for seed, landmark in enumerate(_derive_probe_values(combined)):
        yield make_generic_point(symbols, seed, landmark, 3 * landmark), True
        yield Point(dict.fromkeys(symbols, landmark), seed), False
        if contains_kind(
            combined, *ANGLE_VALUED_FUNCTIONS
        ):  # An inverse trigonometric function changes branch only after a period.
            yield make_generic_point(symbols, seed, 7 * landmark, 40 * landmark), True


def _iter_integer_samples(symbols: list[str], combined: n.Node) -> Samples:
    yield from ((make_integer_point(symbols, seed), seed > 3) for seed in range(12))
    if contains_kind(combined, *piecewise.STEP_FUNCTIONS, *_INTEGER_FUNCTIONS, "abs", "max", "min", n.Cases):
        landmarks = (
            abs(landmark) // 1 + step for landmark in _derive_probe_values(combined)[::2] for step in (-1, 0, 1, 7)
        )
        for name, value in product(symbols[:3], [*range(2, 40), *landmarks]):
            yield make_integer_point(symbols, int(value) % 9).with_value(name, mpq(max(value, 2))), False
        yield from _iter_discontinuity_samples(symbols, combined, integers_only=True)


def _iter_discontinuity_samples(symbols: list[str], combined: n.Node, integers_only: bool) -> Samples:
    base_point = make_integer_point(symbols, 2) if integers_only else make_generic_point(symbols, 2)
    for name in symbols[:3]:
        yield from (
            (base_point.with_value(name, x), False)
            for x in piecewise.iter_jump_brackets(combined, name, base_point, integers_only)
        )


def _sample_intervals(boundaries: list[Value], seed: int) -> list[tuple[Value, bool]]:
    """Return a value in each interval between and beyond `boundaries`, and each exact boundary."""
    boundaries = piecewise.sort_boundaries(boundaries)
    endpoints = list(map(approximate_rational, [boundaries[0] - 2, *boundaries, boundaries[-1] + 2]))
    interior_samples = [
        (low + (high - low) * _generate_generic_fraction(index, seed), True)
        for index, (low, high) in enumerate(pairwise(endpoints))
    ]
    return interior_samples + [(boundary, False) for boundary in boundaries if is_exact(boundary)]


def _sample_pieces(symbols: list[str], combined: n.Node, bounds: Bounds) -> tuple[Samples, bool]:
    """Return samples on the pieces of `combined`, and whether they cover every piece.

    If each breakpoint depends on one variable, the pieces form a grid that can be covered. Otherwise the samples lie on
    axis-parallel lines.
    """
    guards, base_point = piecewise.collect_guards(combined), make_generic_point(symbols, 1)
    breakpoint_guards = [guard for guard in guards if guard.is_breakpoint]
    is_complete = all(
        len(get_free_symbols(guard.node)) == 1 and get_free_symbols(guard.node) <= set(symbols)
        for guard in breakpoint_guards
    )
    axes = []
    for seed, name in enumerate(symbols):
        fixed_point = Point(
            {other: value for other, value in base_point.values.items() if other != name}, real_only=True
        )
        boundaries = [bound for bound in bounds.get(name, ()) if bound is not None]
        for guard in (guard for guard in guards if name in get_free_symbols(guard.node)):
            guard_boundaries = piecewise.find_zeros_and_poles(guard.node, name, fixed_point)
            is_resolved = guard_boundaries is not None and (
                all(map(is_exact, guard_boundaries)) or not contains_kind(combined, n.Cases, "sgn")
            )
            boundaries, is_complete = (
                boundaries + (guard_boundaries or []),
                is_complete and (is_resolved or not guard.is_breakpoint),
            )
        axes.append(_sample_intervals(boundaries, seed) if boundaries else [(base_point.values[name], True)])
    if breakpoint_guards and is_complete and prod(map(len, axes)) <= _MAX_GRID_CELLS:
        cells = (tuple(zip(*cell, strict=True)) for cell in product(*axes))
        return (
            (Point(dict(zip(symbols, values, strict=True)), 1), all(generic_flags)) for values, generic_flags in cells
        ), True
    line_samples = (
        (base_point.with_value(name, x), is_generic)
        for name, axis in zip(symbols, axes, strict=True)
        for x, is_generic in axis
    )
    return line_samples, not breakpoint_guards


def _has_alternating_power(node: n.Node) -> bool:
    """Return whether `node` has a power such as (-1)^n, whose sign at generic points depends on their numerators."""
    return any(
        isinstance(subnode, n.Power)
        and get_free_symbols(subnode.exponent)
        and not get_free_symbols(subnode.base)
        and contains_kind(subnode.base, n.Negative)
        for subnode in node.walk()
    )


def _contains_limit(node: n.Node) -> bool:
    return contains_kind(node, n.Iterated) and any(
        isinstance(subnode, n.Iterated) and subnode.kind == "lim" for subnode in node.walk()
    )


def _move_into_bounds(point: Point, bounds: Bounds) -> Point:
    for name, (low, high) in bounds.items():
        x = point.values.get(name)
        if x is None or ((low is None or x > low) and (high is None or x < high)):
            continue
        if low is None or high is None:
            point = point.with_value(name, high - abs(x) - mpq(1, 7) if low is None else low + abs(x) + mpq(1, 7))
        else:
            point = point.with_value(name, low + (high - low) / (abs(x) + mpq(8, 7)))
    return point


def evaluate_pair(left: n.Node, right: n.Node, point: Point) -> tuple[Value, Value] | None:
    """Return both values at `point`, or None if either is undefined or too large.

    Variables are real, and so are roots unless i occurs: this sets `point.real_only` accordingly.
    """
    point.real_only = not (contains_kind(left, "i") or contains_kind(right, "i"))
    try:
        return evaluate_expression(left, point), evaluate_expression(right, point)
    except (UndefinedValueError, TooLargeError):
        return None


def check_identity(left: n.Node, right: n.Node, integers_only: bool = False, bounds: Bounds = UNBOUNDED) -> Check:
    """Return the check of whether `left` equals `right` wherever both are defined within `bounds`.

    `integers_only` restricts the variables to integers from 2. Raises `EvaluationError` if evaluation fails.
    """
    if contains_kind(left, n.Derivative) or contains_kind(right, n.Derivative):
        left, right = (n.rewrite_tree(side, expand_derivative) for side in (left, right))
    if not get_free_symbols(left, right):
        return _compare_constants(left, right)
    symbols, combined = list_variables(left, right), n.Listing((left, right))

    def compare_samples(
        samples: Samples, sampled_left: n.Node = left, sampled_right: n.Node = right, *, extra_samples: Samples = ()
    ) -> Check:
        """Compare at `extra_samples`, then at `samples`. Only `samples` must be decided within the precision limit."""
        agreement_count = generic_count = 0
        precision_error = None
        for (point, is_generic), is_required in chain(zip(extra_samples, repeat(False)), zip(samples, repeat(True))):
            try:
                values = evaluate_pair(sampled_left, sampled_right, point := _move_into_bounds(point, bounds))
                if values is None:
                    continue
                is_equal = are_equal(*values)
            except PrecisionError as error:  # Another point can still refute the identity.
                precision_error = error if is_required else precision_error
                continue
            if not is_equal:
                is_original_pair = sampled_left is left and sampled_right is right
                return (
                    make_counterexample_check(left, right, point, integers_only, bounds)
                    if is_original_pair
                    else _TOO_FEW_SAMPLES_CHECK
                )
            agreement_count, generic_count = agreement_count + 1, generic_count + is_generic
        if precision_error:
            return precision_error.to_check()
        return (
            Check(Code.SAMPLED, f"the two agree at {agreement_count} seeded points")
            if generic_count >= _MIN_GENERIC_SAMPLES
            else _TOO_FEW_SAMPLES_CHECK
        )

    def compare_abstracted(samples: Samples, include_radicals: bool) -> Check:
        abstracted = piecewise.abstract_piecewise_functions(combined, include_radicals)
        return (
            compare_samples(samples, *abstracted.children())
            if summarize_tree(abstracted).node_count < 20 * summarize_tree(combined).node_count
            else _TOO_FEW_SAMPLES_CHECK
        )

    if not integers_only and _is_analytic(left) and _is_analytic(right):
        return compare_samples(_iter_generic_samples(symbols))
    if contains_kind(combined, n.Integral, "oo") or _contains_limit(combined):
        return _compare_calculus_expressions(symbols, combined, compare_samples)
    if not (contains_kind(combined, n.Cases, n.Iterated, n.Dots) or _has_alternating_power(combined)):
        with suppress(UnsupportedError):
            if check := compare_abstracted(_iter_generic_samples(symbols), include_radicals=True):
                return check
    if integers_only:
        return compare_samples(_iter_integer_samples(symbols, combined))
    piece_samples, is_complete = _sample_pieces(symbols, combined, bounds)
    if not (check := compare_samples(piece_samples, extra_samples=_iter_scattered_samples(symbols, combined))):
        return check
    if contains_kind(combined, *_INTEGER_FUNCTIONS):
        return compare_samples(_iter_integer_samples(symbols, combined)) if is_complete else _TOO_FEW_SAMPLES_CHECK
    has_step_function = any(
        isinstance(subnode, n.Call) and subnode.name in piecewise.STEP_FUNCTIONS and get_free_symbols(subnode)
        for subnode in combined.walk()
    )
    if (
        has_step_function
        and (jump_check := compare_samples(_iter_discontinuity_samples(symbols, combined, integers_only=False))).refuted
    ):
        return jump_check
    if is_complete and not has_step_function:
        return check
    if not contains_kind(combined, n.Cases) and (
        check := compare_abstracted(_iter_scattered_samples(symbols, combined), include_radicals=False)
    ):
        return check
    return _compare_with_z3(left, right, bounds)


def _compare_constants(left: n.Node, right: n.Node) -> Check:
    left_value, right_value = evaluate_extended_real(left), evaluate_extended_real(right)
    if not are_equal(left_value, right_value):
        left_text, right_text = format_value(left_value), format_value(right_value)
        if left_text.removesuffix(".0…").rstrip("…") == right_text.removesuffix(".0…").rstrip("…"):
            return Check(Code.NOT_EQUIVALENT, f"{left} and {right} differ by {format_value(left_value - right_value)}")
        return Check(Code.NOT_EQUIVALENT, f"{left_text} is not {right_text}")
    are_exact = is_exact(left_value) and is_exact(right_value)
    return Check(Code.COMPUTED, f"both are {format_value(left_value)}, {'exactly' if are_exact else 'to 48 digits'}")


def _compare_calculus_expressions(
    symbols: list[str], combined: n.Node, compare_samples: Callable[[Samples], Check]
) -> Check:
    """Compare at few points, since each is expensive. A series is sampled where it is likely to converge."""
    check = compare_samples(
        (make_generic_point(symbols, seed, 0, mpq(1, 2)), True) for seed in range(_MIN_GENERIC_SAMPLES)
    )
    if not (check and (contains_kind(combined, n.Integral) or _contains_limit(combined))):
        return check
    for seed, value in enumerate(
        [mpq(-1), mpq(2), mpq(-3), *(2 * landmark for landmark in _derive_probe_values(combined)[:2])]
    ):
        with suppress(UnsupportedError):
            point = Point({name: value + index for index, name in enumerate(symbols)}, seed)
            if (distant_check := compare_samples([(point, False)])).refuted:
                return distant_check
    if contains_kind(combined, *piecewise.STEP_FUNCTIONS, "max", "min", n.Cases) or any(
        guard.is_breakpoint for guard in piecewise.collect_guards(combined)
    ):
        return Check(Code.UNDECIDED, "an integral or a limit of a function with pieces is not compared on each")
    return check


def _compare_with_z3(left: n.Node, right: n.Node, bounds: Bounds) -> Check:
    try:
        model = call_solver(
            "z3_backend:find_model",
            make_conjunction([n.make_relation(left, "≠", right), *convert_bounds_to_conditions(bounds)]),
        )
    except UnsupportedError:
        return Check(Code.UNDECIDED, "the two agree where they were tried, but not every piece could be tried")
    if model is None:
        return Check(Code.PROVED, "the two agree on every piece")
    assignment_text = ", ".join(f"{name} = {value}" for name, value in model.items())
    return Check(Code.NOT_EQUIVALENT, f"at {assignment_text}, {left} is not {right}", counterexample=model)


def extract_bounds(conditions: Iterable[n.Relation], symbols: frozenset[str]) -> Bounds:
    """Return the bounds that `conditions` such as 0 < x < 1 put on the individual variables in `symbols`."""
    bounds: dict[str, list[Value | None]] = {}
    for left, operator, right in (
        relation for condition in conditions for relation in condition.iter_binary_relations()
    ):
        for subject, bound, is_upper in ((left, right, operator in "<≤"), (right, left, operator in ">≥")):
            if isinstance(subject, n.Symbol) and subject.name in symbols and not get_free_symbols(bound):
                with suppress(EvaluationError):
                    bounds.setdefault(subject.name, [None, None])[is_upper] = approximate_rational(
                        evaluate_expression(bound)
                    )
    return {name: (low, high) for name, (low, high) in bounds.items() if low is None or high is None or low < high}


def convert_bounds_to_conditions(bounds: Bounds) -> list[n.Node]:
    """Return `bounds` as a list of strict inequalities."""
    return [
        n.make_relation(n.Symbol(name), operator, make_literal(bound))
        for name, interval in bounds.items()
        for operator, bound in zip("><", interval, strict=True)
        if bound is not None
    ]


def make_counterexample_check(
    left: n.Node, right: n.Node, known_point: Point, positive_integers: bool = False, bounds: Bounds = UNBOUNDED
) -> Check:
    """Return a refutation at the simplest point where `left` and `right` differ, falling back to `known_point`.

    Raises `UndefinedValueError` if they do not differ at any of those points.
    """
    candidate_points = (
        point for point in iter_simple_points(sorted(known_point.values)) if _move_into_bounds(point, bounds) is point
    )
    if positive_integers:
        candidate_points = (
            point
            for point in candidate_points
            if all(value > 0 and value.denominator == 1 for value in point.values.values())
        )
    for point in (*candidate_points, known_point):
        values = evaluate_pair(left, right, point)
        if (
            values
            and not are_equal(*values)
            and (point is known_point or all(map(is_real, values)) or not point.real_only)
        ):
            if any(name[-1] in "(_" for name in get_free_symbols(left, right)):
                return Check(Code.NOT_EQUIVALENT, f"{left} and {right} differ for some functions or sequences")
            reason = f"at {point}, {left} is {format_value(values[0])} but {right} is {format_value(values[1])}"
            return Check(Code.NOT_EQUIVALENT, reason, counterexample=point.format_values())
    raise UndefinedValueError("the sides do not differ at the given point")


def find_constant_ratio(left: n.Node, right: n.Node) -> Value | None:
    """Return the nonzero constant c for which `left` = c * `right` everywhere, or None if none is found."""
    symbols = list_variables(left, right)
    ratios: list[tuple[Value, bool]] = []
    if (
        contains_kind(left, n.Integral, "oo")
        or contains_kind(right, n.Integral, "oo")
        or _contains_limit(n.Listing((left, right)))
    ):
        return None
    is_smooth = _is_analytic(left) and _is_analytic(right)
    for point, is_generic in (
        _iter_generic_samples(symbols) if is_smooth else _iter_scattered_samples(symbols, n.Listing((left, right)))
    ):
        values = evaluate_pair(left, right, point)
        if values is None and (evaluate_pair(left, left, point) or evaluate_pair(right, right, point)):
            return None
        if values is None or values[0] == values[1] == 0:
            continue
        if 0 in values or (ratios and not are_equal(ratios[0][0], values[0] / values[1])):
            return None
        ratios.append((values[0] / values[1], is_generic))
    if sum(is_generic for _, is_generic in ratios) < _MIN_GENERIC_SAMPLES:
        return None
    ratio = ratios[0][0]
    if is_smooth or not contains_kind(
        n.Listing((left, right)), "abs", "sgn", "sqrt", "max", "min", n.Cases, *piecewise.STEP_FUNCTIONS
    ):
        return ratio
    return ratio if is_real(ratio) and check_identity(left, n.Product((make_literal(ratio), right))) else None
