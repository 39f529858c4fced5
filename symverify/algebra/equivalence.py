"""Decide the equivalence of two mathematical objects, with one comparison method for each type."""

from collections.abc import Callable, Iterable, Sequence

from ..syntax import nodes as n
from ..syntax.errors import LimitError, ParseError
from ..syntax.parser import parse
from ..verdicts import Check, Code
from . import interpretations
from .budget import EvaluationError, consume_budget
from .conditions import convert_to_interval, expand_plus_minus, is_set, make_membership_condition
from .entailment import check_same_solutions
from .identity_testing import check_identity
from .matrices import expand_matrix_operations, expand_vector_components, get_entries, get_shape
from .tree_summary import NUMBER_SETS, Degrees, contains_kind, get_free_symbols
from .units.compatibility import find_unit_conflict
from .units.parser import parse_unit
from .units.quantity import QuantityExpression, iter_converted_pairs, split_quantity

IDENTICAL_CHECK = Check(Code.SAME, "they are written alike")
ELEMENT_PLACEHOLDER = n.Symbol("□")
_CONVERSE_OPERATORS = dict(zip("⊃⊇⊅⊉∋∌", "⊂⊆⊄⊈∈∉", strict=True))
_CODES_BY_ASCENDING_STRENGTH = (Code.ROUNDED, Code.SAMPLED, Code.PROVED, Code.COMPUTED)


def ensure_parsed(formula: str | n.Node) -> n.Node:
    """Return `formula` as a node. Raises `ParseError` if it is invalid text, or None."""
    return formula if isinstance(formula, n.Node) else parse("" if formula is None else str(formula))


def make_parse_error_check(error: ParseError) -> Check:
    """Return the unknown check that reports `error`."""
    return Check(Code.TOO_LARGE if isinstance(error, LimitError) else Code.UNREADABLE, error.reason)


def make_not_equivalent_check(reason: str) -> Check:
    """Return a refutation with `reason`."""
    return Check(Code.NOT_EQUIVALENT, reason)


def require_all_checks(checks: Iterable[Check]) -> Check:
    """Return the first refuted check, or else the first unknown one, or else the weakest confirmed one."""
    seen_checks = []
    for check in checks:
        if check.refuted:
            return check
        seen_checks.append(check)
    unknown_checks = [check for check in seen_checks if not check]
    return next(
        iter(
            unknown_checks
            or (check for code in _CODES_BY_ASCENDING_STRENGTH for check in seen_checks if check.code is code)
        ),
        IDENTICAL_CHECK,
    )


def require_any_check(checks: Iterable[Check]) -> Check:
    """Return the first confirmed check, or else the first unknown one, or else the first refuted one."""
    seen_checks = []
    for check in checks:
        if check:
            return check
        seen_checks.append(check)
    return next((check for check in seen_checks if not check.refuted), seen_checks[0])


def is_condition(node: n.Node) -> bool:
    """Return whether `node` is a relation, or a list or logical combination of relations."""
    if isinstance(node, n.Listing | n.Logic):
        return all(map(is_condition, node.children()))
    return isinstance(node, n.Relation)


def _orient_set_relation(node: n.Node) -> n.Node:
    """Rewrite B ⊃ A as A ⊂ B."""
    if isinstance(node, n.Relation) and all(operator in _CONVERSE_OPERATORS for operator in node.signs):
        return n.Relation(
            node.operands[::-1], tuple(_CONVERSE_OPERATORS[operator] for operator in reversed(node.signs))
        )
    return node


def _are_vectors(node: n.Node, other: n.Node) -> bool:
    if isinstance(node, n.Statement) or isinstance(other, n.Statement) or not contains_kind(node, n.Call):
        return False
    return contains_kind(node, "cross") or (
        contains_kind(node, "vec", "bold", "hat") and get_entries(other) is not None
    )


def _convert_to_vectors(left: n.Node, right: n.Node) -> tuple[n.Node, n.Node]:
    """Return both operands in components. A pair gets a zero third component, to match a vector in i and j."""
    sides = expand_vector_components(left), expand_vector_components(right)
    is_planar = any(len(get_entries(side) or ()) == 2 for side in sides)
    left_vector, right_vector = (
        n.Tuple((*components, n.Number("0"))) if is_planar and len(components := get_entries(side) or ()) == 2 else side
        for side in sides
    )
    return left_vector, right_vector


class EquivalenceChecker:
    """Compare two nodes by type. Only `compare` converts an `EvaluationError` to an unknown check."""

    def compare(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of whether `left` and `right` are equivalent."""
        if left == right:
            return IDENTICAL_CHECK
        try:
            consume_budget(1)
            if _are_vectors(left, right) or _are_vectors(right, left):
                left, right = _convert_to_vectors(left, right)
            return self.compare_objects(expand_matrix_operations(left), expand_matrix_operations(right))
        except EvaluationError as error:
            return error.to_check()

    def compare_objects(self, left: n.Node, right: n.Node) -> Check:
        """Return the result of the comparison method for the types of `left` and `right`."""
        if is_condition(left) and is_condition(right):
            return self.compare_conditions(left, right)
        if is_condition(left) or is_condition(right):
            condition, other = (left, right) if is_condition(left) else (right, left)
            return self.compare_condition_with_set(condition, other)
        members = self.get_members(left), self.get_members(right)
        if members[0] is not None and members[1] is not None:
            return self.compare_unordered(
                members[0], members[1], isinstance(left, n.Listing) and isinstance(right, n.Listing)
            )
        if is_set(left) or is_set(right):
            return self.compare_sets(left, right)
        if members != (None, None):
            return self.compare_unordered(members[0] or [left], members[1] or [right], match_multiplicity=False)
        if get_entries(left) or get_entries(right):
            return self.compare_arrays(left, right)
        if isinstance(left, n.Ratio) and isinstance(right, n.Ratio):
            return self.compare_ratios(left, right)
        if isinstance(left, n.Statement) or isinstance(right, n.Statement):
            return Check(Code.UNDECIDED, "these statements cannot be compared")
        return self.compare_quantities(left, right)

    def compare_conditions(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of whether `left` and `right` have the same solutions."""
        return (
            IDENTICAL_CHECK
            if n.rewrite_tree(left, _orient_set_relation) == n.rewrite_tree(right, _orient_set_relation)
            else self.compare_solutions(left, right)
        )

    def compare_solutions(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of mutual implication over the real numbers. A subclass may restrict the domain."""
        return check_same_solutions(left, right)

    def get_members(self, node: n.Node) -> list[n.Node] | None:
        """Return the items of a finite set or bare list with each ± expanded, or None for another `node`."""
        if isinstance(node, n.FiniteSet | n.Listing):
            return [choice for item in node.items for choice in expand_plus_minus(item)]
        if node == n.Symbol("∅"):
            return []
        return expand_plus_minus(node) if contains_kind(node, n.PlusMinus) else None

    def compare_unordered(self, left: Sequence[n.Node], right: Sequence[n.Node], match_multiplicity: bool) -> Check:
        """Return the check of two collections in any order. With `match_multiplicity`, they are multisets."""
        if match_multiplicity and len(left) != len(right):
            return make_not_equivalent_check(f"one has {len(left)} items and the other {len(right)}")
        if not match_multiplicity:
            left, right = list(dict.fromkeys(left)), list(dict.fromkeys(right))
        forward_check = self._match_items(left, right, match_multiplicity, self.compare)
        if match_multiplicity or forward_check.refuted:
            return forward_check
        return require_all_checks(
            [
                forward_check,
                self._match_items(right, left, match_multiplicity, lambda item, other: self.compare(other, item)),
            ]
        )

    def _match_items(
        self,
        items: Sequence[n.Node],
        candidates: Sequence[n.Node],
        consume_matches: bool,
        compare_items: Callable[[n.Node, n.Node], Check],
    ) -> Check:
        unmatched, checks = list(candidates), []
        for item in items:
            consume_budget(len(unmatched))
            attempts: list[Check] = []
            for index in [unmatched.index(item)] if item in unmatched else range(len(unmatched)):
                attempts.append(compare_items(item, unmatched[index]))
                if attempts[-1]:
                    del unmatched[index : index + consume_matches]
                    break
            checks.append(require_any_check(attempts) if attempts else make_not_equivalent_check(""))
            if checks[-1].refuted:
                return make_not_equivalent_check(f"{item} is in only one of them")
        return require_all_checks(checks)

    def compare_ordered(self, left: Sequence[n.Node], right: Sequence[n.Node]) -> Check:
        """Return the check of two sequences, item by item."""
        if len(left) != len(right):
            return make_not_equivalent_check(f"one has {len(left)} items and the other {len(right)}")
        return require_all_checks(map(self.compare, left, right))

    def compare_arrays(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two operands of which at least one is a matrix or tuple."""
        left_entries, right_entries = get_entries(left), get_entries(right)
        if left_entries is None or right_entries is None:
            other = right if left_entries else left
            if contains_kind(other, n.Matrix, n.Tuple) or get_free_symbols(other):
                return Check(Code.UNDECIDED, "one side could not be worked out")
            return make_not_equivalent_check("one is a single number and the other is not")
        are_vectors = 1 in get_shape(left) and 1 in get_shape(right) and n.Tuple in (type(left), type(right))
        return (
            self.compare_ordered(left_entries, right_entries)
            if are_vectors or get_shape(left) == get_shape(right)
            else make_not_equivalent_check("their shapes differ")
        )

    def compare_sets(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two operands as sets of real numbers."""
        left_interval, right_interval = convert_to_interval(left), convert_to_interval(right)
        if left_interval and right_interval:
            endpoint_check = self.compare_ordered(left_interval.children(), right_interval.children())
            if left_interval.closed == right_interval.closed or endpoint_check.refuted:
                return endpoint_check
        for side in (left, right):
            may_be_a_set = get_free_symbols(side) or contains_kind(side, n.FiniteSet, n.Tuple, *NUMBER_SETS)
            if not (is_set(side) or convert_to_interval(side) or may_be_a_set):
                return make_not_equivalent_check("one is a set and the other is not")
        return self.compare_solutions(
            make_membership_condition(ELEMENT_PLACEHOLDER, left), make_membership_condition(ELEMENT_PLACEHOLDER, right)
        )

    def compare_condition_with_set(self, condition: n.Node, other: n.Node) -> Check:
        """Return the check of `condition` against the set `other`. An inequality is equivalent to its interval."""
        if not (is_set(other) or convert_to_interval(other)):
            if contains_kind(other, *NUMBER_SETS):
                return Check(Code.UNDECIDED, f"{other} may name a set")
            return make_not_equivalent_check("one is a statement and the other is not")
        element_variables = get_free_symbols(condition) - get_free_symbols(other)
        if len(element_variables) != 1:
            return Check(Code.UNDECIDED, "it is not clear which variable the set is of")
        return self.compare_solutions(condition, make_membership_condition(n.Symbol(*element_variables), other))

    def compare_ratios(self, left: n.Ratio, right: n.Ratio) -> Check:
        """Return the check of two ratios, after scaling each by the last nonzero term of the other."""
        zero = n.Number("0")
        nonzero_masks = [[not self.compare_scalars(item, zero) for item in ratio.items] for ratio in (left, right)]
        if nonzero_masks[0] != nonzero_masks[1] or not any(nonzero_masks[0]):
            return make_not_equivalent_check(f"{right} is not in the ratio {left}")
        pivot = len(nonzero_masks[0]) - 1 - nonzero_masks[0][::-1].index(True)
        cross_products = (
            [n.Product((item, other_ratio.items[pivot])) for item in ratio.items]
            for ratio, other_ratio in ((left, right), (right, left))
        )
        return self.compare_ordered(*cross_products)

    def compare_quantities(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two scalars. If both have units, they must be equal after conversion."""
        if isinstance(left, n.Clock) or isinstance(right, n.Clock):
            return self.compare_times(left, right)
        if contains_kind(left, n.Quantity) or contains_kind(right, n.Quantity):
            check = self.compare_with_units(split_quantity(left), split_quantity(right))
            if check is not None:
                return check
        rewrites: list[Callable[[n.Node], n.Node]] = [lambda side: side]
        if contains_kind(left, Degrees) != contains_kind(right, Degrees):
            rewrites.append(lambda side: n.rewrite_tree(side, interpretations.convert_degrees_to_radians))
        if any(len(name) > 1 and name.isupper() for name in get_free_symbols(left) ^ get_free_symbols(right)):
            rewrites.append(lambda side: n.rewrite_tree(side, interpretations.interpret_capitals_as_product))
        return require_any_check(self.compare_scalars(rewrite(left), rewrite(right)) for rewrite in rewrites)

    def compare_with_units(self, left: QuantityExpression, right: QuantityExpression) -> Check | None:
        """Return the check of two quantities, or None if they must be compared as unitless values."""
        if not (left.unit and right.unit):
            scaled_amounts = [side.apply_scale() for side in (left, right)]
            is_dimensionless = (left.unit or right.unit)[:1] in ("", "%", "°")
            return (
                None if is_dimensionless and left.scale == right.scale == 1 else self.compare_scalars(*scaled_amounts)
            )
        if unit_conflict := find_unit_conflict(left.unit, right.unit):
            return Check(*unit_conflict)
        if (left.unit[0] in "%°") != (right.unit[0] in "%°") and not (parse_unit(left.unit) and parse_unit(right.unit)):
            return None
        return require_any_check(self.compare_scalars(*pair) for pair in iter_converted_pairs(left, right))

    def compare_times(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two operands of which at least one is a time of day."""
        left_time, right_time = convert_to_clock(left), convert_to_clock(right)
        if not (left_time and right_time):
            return self.compare_scalars(
                *(
                    n.Ratio((n.Number(str(side.hour)), n.Number(str(side.minute))))
                    if isinstance(side, n.Clock)
                    else side
                    for side in (left, right)
                )
            )
        equal_without_meridiem = not (left_time.half and right_time.half) and (left_time.hour, left_time.minute) == (
            right_time.hour,
            right_time.minute,
        )
        if equal_without_meridiem or interpretations.convert_to_base_units(
            left_time
        ) == interpretations.convert_to_base_units(right_time):
            return Check(Code.COMPUTED, "they are the same time of day")
        return make_not_equivalent_check(f"{left_time} is not {right_time}")

    def compare_scalars(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two scalar expressions. Integrals over one range are first compared by integrand."""
        if (
            isinstance(left, n.Integral)
            and isinstance(right, n.Integral)
            and left.children()[1:] == right.children()[1:]
        ):
            integrand_check = self.compare(left.body, right.body)
            if integrand_check or left.lower is None:
                return integrand_check
        return check_identity(left, right)


def convert_to_clock(node: n.Node) -> n.Clock | None:
    """Return the time of day that `node` can denote, as the ratio 4:30 can, or None."""
    match node:
        case n.Ratio((n.Number(hour), n.Number(minute))) if (hour + minute).isdigit() and len(hour) <= 2 == len(minute):
            return n.Clock(int(hour), int(minute), "") if int(hour) <= 24 and int(minute) < 60 else None
    return node if isinstance(node, n.Clock) else None
