"""Equivalence of final answers. It is more lenient about form than `equivalent`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from ..algebra import interpretations
from ..algebra.answer_components import is_label, split_components
from ..algebra.arithmetic import ZERO
from ..algebra.budget import EvaluationError, consume_budget
from ..algebra.conditions import convert_to_interval, expand_plus_minus, is_set, make_conjunction
from ..algebra.entailment import check_same_solutions
from ..algebra.equivalence import (
    IDENTICAL_CHECK,
    EquivalenceChecker,
    convert_to_clock,
    is_condition,
    make_not_equivalent_check,
    require_all_checks,
    require_any_check,
)
from ..algebra.identity_testing import check_identity, find_constant_ratio
from ..algebra.rounding import extract_numeral
from ..algebra.tree_summary import (
    ARITHMETIC_KINDS,
    NodeKind,
    contains_kind,
    contains_only_kinds,
    get_free_symbols,
    get_symbol_name,
    is_variable,
    substitute_variables,
)
from ..algebra.units.quantity import split_quantity
from ..extraction.task import TaskType, extract_task
from ..symbols.domains import check_identity_on_domain, needs_integers
from ..symbols.equivalence import SymbolAwareChecker
from ..symbols.table import CONVENTIONAL_INTEGERS
from ..syntax import nodes as n
from ..syntax.unit_names import is_unit_word
from ..verdicts import Check, Code
from .aliases import compare_under_other_names
from .arbitrary_constants import compare_up_to_constants, find_arbitrary_constants, iter_parameter_renamings
from .labels import (
    LabelledValue,
    count_solutions,
    extract_conclusion,
    extract_side_conditions,
    get_system_connective,
    group_into_tuples,
    is_inequality,
    label_counted_items,
    match_labels,
    normalize_labels,
    normalize_range,
    parse_labelled_value,
    strip_root_labels,
)
from .options import DEFAULT_OPTIONS, GradingOptions
from .periodic_sets import compare_periodic_sets
from .text_answers import NOT_UNDERSTOOD, are_understood, compare_text_answers
from .tolerance import check_within_tolerance, is_approximately_equal, is_non_terminating, is_rounded_answer
from .unit_matching import check_unit_words, convert_hour_to_clock, iter_comparable_pairs

_ARITHMETIC_KINDS: tuple[NodeKind, ...] = (
    *ARITHMETIC_KINDS,
    n.Mixed,
    n.Quotient,
    n.Power,
    n.Call,
    "sqrt",
    "root",
    "pi",
    "e",
)
_INTEGRATION_CONSTANT = n.Symbol("C")


@dataclass
class AnswerComparison(SymbolAwareChecker):
    """A lenient comparison. In every method, the gold is the left operand."""

    grading_options: GradingOptions = DEFAULT_OPTIONS
    problem: str = ""
    has_conditions: bool = False
    """Whether the gold or the answer has side conditions, such as "where c > 0"."""

    def compare_answers(self, gold: n.Node, answer: n.Node) -> Check:
        """Return the check of `answer` against `gold`, including their side conditions."""
        if _is_arithmetic(gold) and _is_arithmetic(answer) and not contains_kind(n.Listing((gold, answer)), n.Call):
            return self.compare(gold, answer)
        gold, answer = self.bind_symbols(normalize_labels(gold), normalize_labels(answer))
        check = self.compare_parses(gold, answer, self._compare_bound_answers)
        if check or not get_free_symbols(gold, answer):
            return check
        check = compare_under_other_names(gold, answer, check, self.symbol_table, self.compare_answers)
        if check.refuted and _is_estimate_of(gold, answer):
            return Check(Code.AMBIGUOUS, "the gold is an estimate, and the answer rounds to it")
        return check

    def _compare_bound_answers(self, gold: n.Node, answer: n.Node) -> Check:
        if not (
            get_free_symbols(gold, answer)
            or contains_kind(gold, n.Relation, "pmod")
            or contains_kind(answer, n.Relation, "pmod")
        ):
            check = self.compare(gold, answer)
        else:
            gold, answer = extract_conclusion(gold), extract_conclusion(answer)
            family_check = compare_periodic_sets(gold, answer, self.problem)
            check = self._compare_with_conditions(gold, answer) if family_check is None else family_check
            for renamed_answer in (
                () if check or family_check is not None else iter_parameter_renamings(gold, answer, self.problem)
            ):
                check = self._compare_with_conditions(gold, renamed_answer) or check
        return NOT_UNDERSTOOD if check.refuted and not are_understood(gold, answer) else check

    def compare_arrays(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two arrays, interpreting plain i, j and k as unit vectors."""
        left_vector, right_vector = (_rewrite_unit_vectors(side) for side in (left, right))
        return (
            super().compare_arrays(left, right)
            if (left_vector, right_vector) == (left, right)
            else self.compare(left_vector, right_vector)
        )

    def _compare_with_conditions(self, gold: n.Node, answer: n.Node) -> Check:
        gold_conditions, answer_conditions = (
            [condition for condition in extract_side_conditions(side) if not _is_vacuous(condition)]
            for side in (gold, answer)
        )
        self.has_conditions = bool(gold_conditions or answer_conditions)
        if answer_conditions != gold_conditions and not all(
            isinstance(condition, n.Relation) or not contains_kind(condition, n.Number)
            for condition in answer_conditions
        ):
            return Check(Code.UNDECIDED, "the answer goes on after a condition")
        check = self.compare(gold, answer)
        if (
            check
            and gold_conditions
            and answer_conditions
            and gold_conditions != answer_conditions
            and get_free_symbols(*gold_conditions) == get_free_symbols(*answer_conditions)
        ):
            return require_all_checks(
                [check, self.compare(make_conjunction(gold_conditions), make_conjunction(answer_conditions))]
            )
        return check

    def compare(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of any two nodes, with a fast path for the common case of plain numbers."""
        if (
            isinstance(left, n.Tuple)
            and isinstance(right, n.Tuple)
            and all(map(_is_arithmetic, left.items + right.items))
        ):
            return self.compare_ordered(left.items, right.items)
        if not (_is_arithmetic(left) and _is_arithmetic(right)):
            return super().compare(left, right)
        if left == right:
            return IDENTICAL_CHECK
        try:
            consume_budget(1)
            return self.compare_scalars(left, right)
        except EvaluationError as error:
            return error.to_check()

    def compare_objects(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two nodes as text, ranges, single values or lists."""
        left, right = _convert_word_to_product(left, right), _convert_word_to_product(right, left)
        gold_parts, answer_parts = split_components(left), split_components(right)
        if isinstance(left, n.Word) or isinstance(right, n.Word):
            values = [
                (labelled_value.exact_values or [side])[0] if (labelled_value := parse_labelled_value(side)) else side
                for side in (left, right)
            ]
            return compare_text_answers(*values)
        if any(map(is_inequality, gold_parts + answer_parts)):
            return require_any_check(self._iter_range_checks(normalize_range(left), normalize_range(right)))
        if len(gold_parts) == len(answer_parts) == 1:
            return self._compare_single_parts(gold_parts[0], answer_parts[0])
        connectives = {get_system_connective(left), get_system_connective(right)}
        if connectives == {"and", "or"} and n.Listing not in (type(left), type(right)):
            return self.compare_conditions(left, right)
        if "or" in connectives and n.Tuple in (type(left), type(right)):
            return make_not_equivalent_check("one gives every unknown and the other only alternatives")
        gold_parts, answer_parts = (
            label_counted_items(gold_parts, answer_parts),
            label_counted_items(answer_parts, gold_parts),
        )
        check = require_any_check(self._iter_list_checks(gold_parts, answer_parts))
        if check and connectives == {"and", "or"}:
            return Check(Code.AMBIGUOUS, "they agree only if the comma means “or”")
        is_gold_unsolved = is_condition(left) and not all(parse_labelled_value(part) for part in gold_parts)
        if (
            not check
            and is_gold_unsolved
            and get_system_connective(right) == "and"
            and not (isinstance(left, n.Logic) and left.connective == "or")
        ):
            return require_any_check([check, self.compare_conditions(left, right)])
        return check

    def _iter_list_checks(self, gold_parts: list[n.Node], answer_parts: list[n.Node]) -> Iterator[Check]:
        """Yield a check for each interpretation of the lists `gold_parts` and `answer_parts`."""
        if (
            1 in (len(gold_parts), len(answer_parts))
            and all(map(is_condition, gold_parts + answer_parts))
            and len(gold_parts) + len(answer_parts) > 2
        ):
            single_value = parse_labelled_value(min(gold_parts, answer_parts, key=len)[0])
            if not single_value or isinstance(single_value.label, n.Call):  # x² = 4, and x = 2 or x = -2
                yield self.compare_conditions(n.Logic("or", tuple(gold_parts)), n.Logic("or", tuple(answer_parts)))
                return
        has_plus_minus = any(contains_kind(item, n.PlusMinus) for item in gold_parts + answer_parts)
        counted = (
            min(len(gold_parts), len(answer_parts)) > 1
            and not has_plus_minus
            and not any(contains_kind(item, n.Tuple) for item in gold_parts)
        )
        has_linked_signs = has_plus_minus and any(
            isinstance(node, n.PlusMinus) and node.sign == "∓"
            for item in gold_parts + answer_parts
            for node in item.walk()
        )
        solution_counts = count_solutions(gold_parts), count_solutions(answer_parts)
        if (has_linked_signs and any(solution_counts)) or min(solution_counts) > 1:
            yield self._compare_system_solutions(gold_parts, answer_parts, has_linked_signs)
            return
        yield self.compare_unordered(self._expand_members(gold_parts), self._expand_members(answer_parts), counted)
        if has_plus_minus and not has_linked_signs:
            yield self.compare_unordered(
                self._expand_members(gold_parts, linked=False),
                self._expand_members(answer_parts, linked=False),
                match_multiplicity=False,
            )
        if (roots := (strip_root_labels(gold_parts, self.problem), strip_root_labels(answer_parts, self.problem))) != (
            gold_parts,
            answer_parts,
        ):
            yield self.compare_unordered(*roots, counted)
        if (tuples := (group_into_tuples(gold_parts, answer_parts), group_into_tuples(answer_parts, gold_parts))) != (
            gold_parts,
            answer_parts,
        ):
            yield self.compare_unordered(*tuples, match_multiplicity=False)
        are_points = all(isinstance(item, n.Tuple) for item in gold_parts + answer_parts)
        if (
            1 in (len(gold_parts), len(answer_parts))
            and not are_points  # disjoint open intervals never make one interval
            and all(is_set(item) or convert_to_interval(item) for item in gold_parts + answer_parts)
        ):
            yield self.compare_sets(n.Call("union", tuple(gold_parts)), n.Call("union", tuple(answer_parts)))

    def _compare_system_solutions(self, gold_parts: list[n.Node], answer_parts: list[n.Node], linked: bool) -> Check:
        """Return the check of two lists of solutions of a system, in which the values of one solution stay paired."""
        gold_tuples, answer_tuples = (
            self._expand_members(group_into_tuples(parts, other_parts), linked)
            for parts, other_parts in ((gold_parts, answer_parts), (answer_parts, gold_parts))
        )
        check = self.compare_unordered(gold_tuples, answer_tuples, match_multiplicity=False)
        if not (count_solutions(gold_parts) and count_solutions(answer_parts)):
            return check
        members = self._expand_members(gold_parts), self._expand_members(answer_parts)
        label_check = self.compare_unordered(*members, match_multiplicity=False)  # the tuples have no labels
        if check.refuted and label_check and not linked:  # they may be independent lines, such as asymptotes
            return Check(Code.AMBIGUOUS, "they have the same values, but pair them differently")
        return require_all_checks([label_check, check])

    def _expand_members(self, items: list[n.Node], linked: bool = True) -> list[n.Node]:
        members = items[0].items if len(items) == 1 and isinstance(items[0], n.FiniteSet) else items
        return [choice for item in members for choice in expand_plus_minus(item, linked)]

    def _iter_range_checks(self, left: n.Node, right: n.Node) -> Iterator[Check]:
        """Yield a check for each meaning of a comma between inequalities: a list separator, "and" or "or"."""
        if isinstance(left, n.Listing) and isinstance(right, n.Listing):
            yield self.compare_unordered(left.items, right.items, match_multiplicity=True)
        yield super().compare_objects(left, right)
        if n.Listing in (type(left), type(right)):
            left_union, right_union = (
                n.Logic("or", side.items) if isinstance(side, n.Listing) else side for side in (left, right)
            )
            yield super().compare_objects(left_union, right_union)

    def _compare_single_parts(self, left: n.Node, right: n.Node) -> Check:
        if not is_condition(left) and self._is_identity_chain(right):  # 5x + 7x = 12x
            return self.compare(left, right.children()[-1])
        labelled_gold, labelled_answer = (
            parse_labelled_value(left, self.problem),
            parse_labelled_value(right, self.problem),
        )
        if labelled_answer and _has_false_chain(labelled_answer):
            return make_not_equivalent_check("its own chain of equalities is false")
        gold_values = labelled_gold.exact_values + labelled_gold.approximate_values if labelled_gold else [left]
        answer_values = _get_committed_values(labelled_answer) if labelled_answer else [right]
        gold_only_symbols = get_free_symbols(left) - get_free_symbols(right)
        if labelled_gold and labelled_answer and labelled_gold.label and labelled_answer.label:
            if (substitutions := match_labels(labelled_gold.label, labelled_answer.label)) is not None:
                return require_any_check(
                    self._compare_values(
                        gold_value, substitute_variables(answer_value, substitutions), is_labelled=True
                    )
                    for gold_value in gold_values
                    for answer_value in answer_values
                )
            if get_free_symbols(left) != get_free_symbols(right):
                return make_not_equivalent_check(
                    f"one gives {labelled_answer.label} and the other {labelled_gold.label}"
                )
        elif (labelled_gold or labelled_answer) and not any(map(is_condition, gold_values + answer_values)):
            return require_any_check(
                self._compare_values(gold_value, answer_value, is_labelled=True)
                for gold_value in gold_values
                for answer_value in answer_values
            )
        elif is_condition(left) and get_free_symbols(right) and not is_condition(right) and len(gold_only_symbols) == 1:
            return self.compare(
                left, n.make_relation(n.Symbol(*gold_only_symbols), "=", right)
            )  # y + 1 = 2x, and 2x - 1
        if (contains_kind(left, n.PlusMinus) or contains_kind(right, n.PlusMinus)) and not is_condition(left):
            return require_any_check(self._iter_list_checks([left], [right]))
        family_check = self._compare_families(left, right, is_labelled=False)
        return super().compare_objects(left, right) if family_check is None else family_check

    def _is_identity_chain(self, node: n.Node) -> bool:
        """Return whether `node` equates several forms of one expression in variables."""
        return (
            isinstance(node, n.Relation)
            and set(node.signs) == {"="}
            and not node.modulus
            and bool(get_free_symbols(node.operands[0]))
            and not is_label(node.operands[0])
            and all(self.compare(left, right) for left, _, right in node.iter_binary_relations())
        )

    def _compare_values(self, left: n.Node, right: n.Node, is_labelled: bool) -> Check:
        family_check = self._compare_families(left, right, is_labelled)
        return self.compare(left, right) if family_check is None else family_check

    def _compare_families(self, left: n.Node, right: n.Node, is_labelled: bool) -> Check | None:
        """Return the check up to arbitrary constants, or None unless both sides have some.

        The gold of an indefinite integral always has one, even if it is not written.
        """
        if (
            not (get_free_symbols(left) and get_free_symbols(right))
            or contains_kind(left, n.PlusMinus, n.Listing)
            or contains_kind(right, n.PlusMinus)
        ):
            return None
        if is_condition(left) or is_condition(right):
            return self._compare_implicit_curves(left, right)
        constants = find_arbitrary_constants(left, right, self.problem, is_labelled)
        if not constants and "C" not in get_free_symbols(left) and _asks_for_antiderivative(self.problem):
            left = n.Sum((left, _INTEGRATION_CONSTANT))
            right = (
                right
                if find_arbitrary_constants(left, right, "", is_labelled)
                else n.Sum((right, _INTEGRATION_CONSTANT))
            )
            constants = find_arbitrary_constants(left, right, "", is_labelled)
        if not constants:
            return None
        return compare_up_to_constants(left, right, constants, EquivalenceChecker().compare, not self.has_conditions)

    def _compare_implicit_curves(self, left: n.Node, right: n.Node) -> Check | None:
        """Compare families of implicit curves, such as x² + y² = C and x²/2 + y²/2 = C, or return None."""
        if not (constants := find_arbitrary_constants(left, right, self.problem, is_labelled=False)):
            return None
        scale, offset = n.Symbol("?scale"), n.Symbol("?offset")
        match left, right:
            case n.Relation((left_expression, left_constant), ("=",)), n.Relation(
                (right_expression, right_constant), ("=",)
            ):
                if (
                    [get_symbol_name(left_constant)],
                    [get_symbol_name(right_constant)],
                ) == constants and get_free_symbols(left_expression, right_expression).isdisjoint(
                    constants[0] + constants[1]
                ):
                    left_family, right_family = (
                        n.Sum((n.Product((scale, side)), offset)) for side in (left_expression, right_expression)
                    )
                    names = [scale.name, offset.name]
                    if check := compare_up_to_constants(
                        left_family, right_family, (names, names), EquivalenceChecker().compare, True
                    ):
                        return check
        return compare_up_to_constants(left, right, constants, EquivalenceChecker().compare, unrestricted=False)

    def compare_conditions(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two conditions. Multivariate equations may rely on the problem's assumptions."""
        if any(isinstance(side, n.Relation) and "∝" in side.signs for side in (left, right)):
            return Check(Code.UNDECIDED, "a proportionality has no solution set to compare")
        check = super().compare_conditions(left, right)
        are_multivariate_equations = len(get_free_symbols(left)) > 1 and not any(
            map(is_inequality, split_components(left) + split_components(right))
        )
        if not check and are_multivariate_equations:
            conditions = self.symbol_table.get_assumptions(get_free_symbols(left, right)).conditions
            if conditions != self.symbol_table.assumptions.conditions:
                return check_same_solutions(left, right, make_conjunction(list(conditions)))
        return check

    def compare_quantities(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two quantities, allowing for units, number bases and the base of `log`."""
        if contains_kind(left, n.Based) != contains_kind(right, n.Based):
            left, right = _strip_number_base(left), _strip_number_base(right)
        is_plain = not (
            get_free_symbols(left, right)
            or contains_kind(left, n.Quantity, "log")
            or contains_kind(right, n.Quantity, "log")
        )
        if is_plain:
            return super().compare_quantities(left, right)
        if (undecided_check := check_unit_words(left, right)) is not None:
            return undecided_check
        check = require_any_check(
            super(AnswerComparison, self).compare_quantities(*pair) for pair in self._iter_interpretations(left, right)
        )
        if check.refuted and contains_kind(left, "log") != contains_kind(right, "log"):
            base_10_sides = (n.rewrite_tree(side, interpretations.interpret_log_as_base_10) for side in (left, right))
            return (
                Check(Code.AMBIGUOUS, "they agree only if log is to base 10")
                if self.compare_scalars(*base_10_sides)
                else check
            )
        return check

    def _iter_interpretations(self, left: n.Node, right: n.Node) -> Iterator[tuple[n.Node, n.Node]]:
        yield from iter_comparable_pairs(left, right, self.problem)
        if contains_kind(left, "log") and contains_kind(right, "log"):
            yield (
                n.rewrite_tree(left, interpretations.interpret_log_as_base_10),
                n.rewrite_tree(right, interpretations.interpret_log_as_base_10),
            )
        answer_only_symbols, gold_only_symbols = (
            get_free_symbols(right) - get_free_symbols(left),
            get_free_symbols(left) - get_free_symbols(right),
        )
        if (
            len(answer_only_symbols) == len(gold_only_symbols) == 1
            and answer_only_symbols | gold_only_symbols <= CONVENTIONAL_INTEGERS
            and contains_kind(left, "pi")
        ):  # kπ and nπ
            yield left, substitute_variables(right, {min(answer_only_symbols): n.Symbol(min(gold_only_symbols))})

    def compare_times(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two times of day, of which one may be a bare hour."""
        return super().compare_times(convert_hour_to_clock(left), convert_hour_to_clock(right))

    def compare_ratios(self, left: n.Ratio, right: n.Ratio) -> Check:
        """Return the check of two ratios, as clock times if both can be and the problem does not say "ratio"."""
        if convert_to_clock(left) and convert_to_clock(right) and "ratio" not in self.problem:
            return self.compare_times(left, right)
        return super().compare_ratios(left, right)

    def compare_scalars(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two expressions, allowing for rounding."""
        if not get_free_symbols(left, right):
            check = check_identity(left, right)
            return (
                (check_within_tolerance(left, right, self.grading_options, self.problem) or check)
                if check.refuted
                else check
            )
        check = super().compare_scalars(left, right)
        if check.refuted and any(map(_has_decimal_coefficient, (left, right))) and find_constant_ratio(left, right):
            ones: dict[str, n.Node] = dict.fromkeys(get_free_symbols(left, right), n.Number("1"))
            gold_coefficient, coefficient = (_get_coefficient(side, ones) for side in (left, right))
            with suppress(EvaluationError):
                return (
                    check_within_tolerance(gold_coefficient, coefficient, self.grading_options, self.problem) or check
                )
        return check

    def compare_on_domain(self, left: n.Node, right: n.Node) -> Check:
        """Return the check of two expressions, allowing for conventions on which letters are integers or positive."""
        names, both_sides = get_free_symbols(left, right), n.Listing((left, right))
        is_conventional = names <= CONVENTIONAL_INTEGERS and names.isdisjoint(
            self.symbol_table.assumptions.variable_names
        )
        if is_conventional and needs_integers(both_sides):
            if check := check_identity(left, right, integers_only=True):
                return check
            assumptions = replace(self.symbol_table.get_assumptions(names), integer_symbols=names)
            return (check_identity_on_domain(left, right, assumptions) or check) if assumptions.conditions else check
        check = super().compare_on_domain(left, right)
        may_be_magnitudes = (
            check.refuted
            and self.problem
            and len(names) > 1
            and contains_kind(left, "sqrt")
            and contains_kind(right, "sqrt")
            and not contains_kind(both_sides, "abs")
            and not (extract_task(self.problem) or self.symbol_table.assumptions.conditions)
        )
        if may_be_magnitudes and check_identity(left, right, bounds=dict.fromkeys(names, (ZERO, None))):
            return Check(Code.AMBIGUOUS, "they agree only if the variables are positive")
        return check


@dataclass
class _ApproximateComparison(AnswerComparison):
    """The comparison of the two sides of "≈"."""

    def compare_scalars(self, left: n.Node, right: n.Node) -> Check:
        check = check_identity(left, right)
        is_close = check.refuted and not get_free_symbols(left, right) and is_approximately_equal(left, right)
        return Check(Code.ROUNDED, "they are near") if is_close else check


def _is_arithmetic(node: n.Node) -> bool:
    return not get_free_symbols(node) and contains_only_kinds(node, *_ARITHMETIC_KINDS)


def _convert_word_to_product(node: n.Node, other: n.Node) -> n.Node:
    """Return a two-letter unit symbol, such as mg, as a product if `other` is a formula in one of its letters."""
    match node:
        case n.Word(text) if len(text) == 2 and is_unit_word(text) and not get_free_symbols(other).isdisjoint(text):
            return n.Product(tuple(map(n.Symbol, text)))
    return node


def _is_estimate_of(gold: n.Node, answer: n.Node) -> bool:
    """Return whether `gold` gives only an approximate value, as "T ≈ 5·10³" does, which `answer` is close to."""
    labelled_gold, labelled_answer = parse_labelled_value(gold), parse_labelled_value(answer)
    if not labelled_gold or labelled_gold.exact_values:
        return False
    answer_value = _get_committed_values(labelled_answer)[0] if labelled_answer else answer
    return bool(_ApproximateComparison().compare(answer_value, labelled_gold.approximate_values[0]))


def _has_decimal_coefficient(node: n.Node) -> bool:
    """Return whether `node` is a decimal times variables, as 0.37Q is."""
    return (
        isinstance(node, n.Product)
        and bool(extract_numeral(node.factors[0], decimal_only=True))
        and all(map(is_variable, node.factors[1:]))
    )


def _get_coefficient(monomial: n.Node, ones: dict[str, n.Node]) -> n.Node:
    return monomial.children()[0] if _has_decimal_coefficient(monomial) else substitute_variables(monomial, ones)


def _has_false_chain(answer: LabelledValue) -> bool:
    first_value, *later_values = answer.exact_values + answer.approximate_values
    comparisons = (
        (
            _ApproximateComparison()
            if index >= len(answer.exact_values) or extract_numeral(value, decimal_only=True)
            else AnswerComparison(),
            value,
        )
        for index, value in enumerate(later_values, 1)
    )
    return require_all_checks(comparison.compare(first_value, value) for comparison, value in comparisons).refuted


def _get_committed_values(answer: LabelledValue) -> list[n.Node]:
    """Return the value of the chain `answer`, and its rounded decimal if the value is non-terminating.

    If the chain converts between units, the last unit is used.
    """
    if not answer.exact_values:
        return answer.approximate_values[-1:]
    exact_value, last_value = answer.exact_values[0], (answer.exact_values + answer.approximate_values)[-1]
    if exact_value is last_value or get_free_symbols(exact_value) or isinstance(exact_value, n.Tuple | n.Matrix):
        return [exact_value]
    if (
        split_quantity(exact_value).unit
        and split_quantity(last_value).unit
        and AnswerComparison().compare(exact_value, answer.exact_values[-1])
    ):
        exact_value = answer.exact_values[-1]
    try:
        return (
            [exact_value, last_value]
            if is_rounded_answer(exact_value, last_value, min_digits=2) and is_non_terminating(exact_value)
            else [exact_value]
        )
    except EvaluationError:
        return [exact_value]


def _strip_number_base(node: n.Node) -> n.Node:
    """Return `node` without its base. A base on only one side is implied on the other."""
    if isinstance(node, n.Negative):
        return n.Negative(_strip_number_base(node.operand))
    return n.Number(node.digits) if isinstance(node, n.Based) else node


def _is_vacuous(condition: n.Node) -> bool:
    """Return whether `condition` restricts nothing, as in "for all x" and "c ∈ ℝ"."""
    if isinstance(condition, n.Relation):
        return condition.signs == ("∈",) and condition.operands[1] in (n.Symbol("ℝ"), n.Symbol("R"))
    return not contains_kind(condition, n.Number) and not any(
        word in str(condition) for word in ("integer", "positive", "negative")
    )


def _asks_for_antiderivative(problem: str) -> bool:
    task = re.search(r"(?i)\\int|∫|integra|antider", problem) and extract_task(problem)
    return bool(task and task.task_type is TaskType.INTEGRATE and task.is_only_formula)


def _rewrite_unit_vectors(node: n.Node) -> n.Node:
    if not (isinstance(node, n.Sum) and {"j"} <= get_free_symbols(node) <= {"j", "k"}):
        return node
    axes = [n.Symbol(name) for name in "ijk"]
    return n.rewrite_tree(node, lambda descendant: n.Call("hat", (descendant,)) if descendant in axes else descendant)
