"""Check facts about numbers that are stated in prose, such as "7 is prime"."""

import math
from collections.abc import Callable

import gmpy2

from ...algebra.arithmetic import Value, format_value, is_integer
from ...algebra.budget import UnsupportedError, consume_budget
from ...algebra.evaluation import evaluate_expression, make_literal
from ...algebra.tree_summary import Percent, WithUnit, contains_kind, get_free_symbols, get_symbol_name
from ...extraction.claims import Claim
from ...syntax import nodes as n
from ...verdicts import Check, Code
from ..relations import BinaryRelation, RelationChain
from ..results import ASSUMED_CHECK, AnalysisResult, Conflict, ConflictKind
from .arithmetic import check_calculation

TruthResult = tuple[bool, str]
"""A truth value and the reason for it."""


def _test_prime(number: Value) -> TruthResult:
    if number < 2:
        raise UnsupportedError("conventions differ below 2")
    consume_budget(number.bit_length() ** 2 // 16)
    if gmpy2.is_prime(number):
        return True, f"{number} is prime"
    factor = next((candidate for candidate in range(2, min(number, 10**5)) if number % candidate == 0), None)
    return False, f"{number} = {factor} × {number // factor}" if factor else f"{number} fails a primality test"


def _test_perfect_power(number: Value, degree: int) -> TruthResult:
    if number < 0:
        raise UnsupportedError("the number is negative")
    root, is_exact = gmpy2.iroot(number, degree)
    bounds_text = f"{number} lies between {root}^{degree} and {root + 1}^{degree}"
    return is_exact, f"{number} = {root}^{degree}" if is_exact else bounds_text


def _test_power_of_base(number: Value, base: Value) -> TruthResult:
    if number < 1 or base < 2:
        raise UnsupportedError("conventions differ below 2")
    cofactor, exponent = gmpy2.remove(number, base)
    return cofactor == 1, f"{number} = {base}^{exponent}" if cofactor == 1 else f"{number} has the factor {cofactor}"


def _factorize_integer(number: Value) -> dict[int, int]:
    if not 0 < number < 10**10:
        raise UnsupportedError("the number is too large to factorise")
    exponents, prime = {}, 1
    while number > 1:
        consume_budget(1)
        prime = gmpy2.next_prime(prime) if prime**2 < number else number
        number, exponents[prime] = gmpy2.remove(number, prime)
    return {prime: exponent for prime, exponent in exponents.items() if exponent}


def _count_divisors(number: Value) -> int:
    return math.prod(exponent + 1 for exponent in _factorize_integer(number).values())


def _test_list_complete(expected_count: int, listed_count: Value) -> TruthResult:
    if listed_count < expected_count:  # 1 and the number itself, or the larger of each pair, are often omitted
        raise UnsupportedError(f"it lists {listed_count} of the {expected_count}")
    return True, "none is left out"


_PROPERTY_TESTS: dict[str, Callable[..., TruthResult]] = {
    "prime": _test_prime,
    "composite": lambda number: (not (primality := _test_prime(number))[0], primality[1]),
    "square": lambda number: _test_perfect_power(number, 2),
    "cube": lambda number: _test_perfect_power(number, 3),
    "power": _test_power_of_base,
    "divisors": lambda number, listed_count: _test_list_complete(_count_divisors(number), listed_count),
    "primes": lambda number, listed_count: _test_list_complete(len(_factorize_integer(number)), listed_count),
    "integer": lambda number: (True, f"it is {number}"),
}


def check_prose_fact(claim: Claim, fact: n.Node) -> AnalysisResult | None:
    """Evaluate the prose `fact` and return a confirmation or a conflict, or None if it has variables.

    Raise `EvaluationError` if it cannot be evaluated.
    """
    fact = n.rewrite_tree(fact, _expand_counting_function)
    predicates = [subnode for subnode in fact.walk() if isinstance(subnode, n.Relation | n.Apply)]
    if any(
        get_free_symbols(*(subnode.args if isinstance(subnode, n.Apply) else subnode.operands))
        for subnode in predicates
    ):
        return None
    if len(predicates) == 1 and isinstance(predicates[0], n.Relation) and not _has_negation(fact):
        result = check_calculation(_make_binary_relation(claim, predicates[0]))
        for conflict in result.conflicts:
            conflict.code = Code.FALSE_FACT
        return result
    is_true, reason = _evaluate_fact(claim, fact)
    if is_true:
        return AnalysisResult(claim, Check(Code.COMPUTED, reason))
    return AnalysisResult(
        claim, ASSUMED_CHECK, conflicts=[Conflict(ConflictKind.SELF_CONTAINED, Code.FALSE_FACT, reason)]
    )


def _has_negation(fact: n.Node) -> bool:
    return any(isinstance(subnode, n.Logic) and subnode.connective == "not" for subnode in fact.walk())


def _expand_counting_function(node: n.Node) -> n.Node:
    match node:
        case n.Apply(n.Word("numdivisors"), (number,)) if not get_free_symbols(number) and is_integer(
            value := evaluate_expression(number)
        ):
            return n.Sum((n.Number(str(_count_divisors(value.numerator))),))
        case n.Apply(n.Word("digitsum"), (number,)) if not get_free_symbols(number) and is_integer(
            value := evaluate_expression(number)
        ):
            return n.Sum(tuple(map(n.Number, str(abs(value))[:1000]))) if abs(value) < 10**999 else make_literal(value)
    return node


def _make_binary_relation(claim: Claim, relation_node: n.Relation) -> BinaryRelation:
    left, right = relation_node.operands
    return BinaryRelation(
        left, relation_node.signs[0], right, claim, (left, right), RelationChain([left, right], claim)
    )


def _evaluate_fact(claim: Claim, fact: n.Node) -> TruthResult:
    match fact:
        case n.Logic("not", (negated,)):
            is_true, reason = _evaluate_fact(claim, negated)
            return not is_true, reason
        case n.Logic(connective, operands):
            truths, last_error = [], None
            for operand in operands:
                try:
                    truths.append(_evaluate_fact(claim, operand))
                except UnsupportedError as error:
                    last_error = error
            if last_error and all(truth[0] != (connective == "or") for truth in truths):
                raise last_error
            deciding_truths = [truth for truth in truths if truth[0] == (connective == "or")][:1] or truths
            return deciding_truths[0][0], " and ".join(reason for _, reason in deciding_truths[:3])
        case n.Relation() if not contains_kind(fact, WithUnit, Percent):
            result = check_calculation(_make_binary_relation(claim, fact))
            return bool(result.check), result.conflicts[0].reason if result.conflicts else result.check.reason
        case n.Apply(function, args):
            values = [evaluate_expression(arg) for arg in args]
            if all(map(is_integer, values)):
                return _PROPERTY_TESTS[get_symbol_name(function)](*(value.numerator for value in values))
            if get_symbol_name(function) == "integer":
                return False, f"{args[0]} is {format_value(values[0])}"
    raise UnsupportedError("this is a property of integers")
