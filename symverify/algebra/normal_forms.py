"""Test whether an answer is in a normal form. The callers decide which forms a problem requires."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import reduce

import gmpy2

from ..forms import Form
from ..syntax import nodes as n
from .answer_components import get_final_values, split_components
from .arithmetic import is_exact, is_integer
from .backends.client import call_solver
from .budget import EvaluationError, UnsupportedError
from .evaluation import Point, evaluate_expression
from .polys.polynomial import Polynomial
from .polys.rational_function import expand_cached, make_point_expander
from .polys.roots import find_roots
from .rounding import extract_numeral, is_reduced_number
from .tree_summary import NodeKind, contains_kind, get_free_symbols, has_only_natural_exponents, is_variable

OPERATOR_KINDS: tuple[NodeKind, ...] = (n.Integral, n.Iterated, n.Derivative, "det", "between")
"""The node kinds that denote an unevaluated operation."""
_ZERO, _ONE = n.Number("0"), n.Number("1")
_SQUARES = [root * root for root in range(2, 100)]


class Simplification(Enum):
    """A normal form that every subexpression of an answer must have. Unlike a `Form`, users cannot request it."""

    OPERATORS_APPLIED = auto()
    """No node of a kind in `OPERATOR_KINDS`."""
    REDUCED = auto()
    """No numeric fraction that cancels, and no square factor in a numeric radicand."""
    TERMS_COLLECTED = auto()
    """No like terms or double negation."""
    ZEROS_REMOVED = auto()
    """No zero term or zero factor."""
    SUMS_FLATTENED = auto()
    """No bracketed sum as a term of another sum."""
    FACTORS_MULTIPLIED = auto()
    """No `2·3x`, `x·x`, `x^0`, `x/1` or unevaluated constant without a power."""
    COEFFICIENTS_NORMALIZED = auto()
    """No coefficient of 1, and no unevaluated constant with a power, as in `2^10 x`."""
    CONSTANT_DENOMINATORS = auto()
    """No variable in a denominator."""


class EquationForm(Enum):
    """A property of a named form of an equation, such as vertex form. Unlike a `Form`, users cannot request it."""

    VARIABLES_ON_ONE_SIDE = auto()
    """As in `2x + 3y = 5`."""
    VARIABLES_OCCUR_ONCE = auto()
    """No variable occurs twice on one side, as in `y = (x - 3)^2 + 2`."""
    SLOPE_FACTORED = auto()
    """One side is a multiple of a sum, as in `y - 1 = 4(x - 2)`."""


NormalForm = Form | Simplification | EquationForm


def has_form(answer: n.Node, form: NormalForm) -> bool:
    """Return whether `answer` is in `form`. In a chain of equalities, only the last side is tested.

    Raises `EvaluationError` if the test is undecidable or exceeds the budget.
    """
    if isinstance(form, Simplification):
        return not any(map(_VIOLATION_TESTS[form], _walk_results(answer)))
    if isinstance(form, EquationForm):
        return all(_has_equation_form(component, form) for component in split_components(answer))
    if form is Form.SOLVED:
        return all(map(_is_solved, split_components(answer)))
    return form is Form.ANY or all(map(_FORM_TESTS[form], get_final_values(answer)))


def lacks_gold_form(gold: n.Node, prediction: n.Node, form: NormalForm) -> bool:
    """Return whether `gold` is in `form` and `prediction` is not. Return False if either test is undecidable."""
    try:
        return not has_form(prediction, form) and has_form(gold, form)
    except EvaluationError:
        return False


def is_polynomial(node: n.Node) -> bool:
    """Return whether `node` is written as a polynomial, expanded or not."""
    return (
        has_only_natural_exponents(node)
        and not contains_kind(node, n.Call, n.Apply, n.Relation, *OPERATOR_KINDS)
        and has_form(node, Simplification.CONSTANT_DENOMINATORS)
    )


def _has_equation_form(node: n.Node, form: EquationForm) -> bool:
    sides = node.operands[-2:] if isinstance(node, n.Relation) else (node,)
    if form is EquationForm.VARIABLES_ON_ONE_SIDE:
        return sum(bool(get_free_symbols(side)) for side in sides) == 1
    if form is EquationForm.SLOPE_FACTORED:
        return any(not isinstance(side, n.Sum) and contains_kind(side, n.Sum) for side in sides)
    symbols_by_side = ([symbol for symbol in side.walk() if is_variable(symbol)] for side in sides)
    return all(len(set(symbols)) == len(symbols) for symbols in symbols_by_side)


def _walk_results(node: n.Node) -> Iterator[n.Node]:
    """Yield the subexpressions of `node`, skipping all but the last operand of each relation."""
    if isinstance(node, n.Relation):
        yield from _walk_results(node.operands[-1])
        return
    yield node
    for child in node.children():
        yield from _walk_results(child)


def is_numeral(node: n.Node) -> bool:
    """Return whether `node` is a numeric literal, or a fraction or ratio of literals, ignoring signs and units."""
    match node:
        case n.Negative(operand) | n.PlusMinus(operand) | n.Quantity(operand):
            return is_numeral(operand)
        case n.Quotient() | n.Ratio():
            return all(isinstance(_strip_signs(operand), n.Number) for operand in node.children())
    return isinstance(node, n.Mixed | n.Based | n.Clock) or bool(extract_numeral(node))


def _strip_signs(node: n.Node) -> n.Node:
    return _strip_signs(node.operand) if isinstance(node, n.Negative | n.PlusMinus) else node


def _is_rational(node: n.Node) -> bool:
    with suppress(EvaluationError):
        return is_exact(evaluate_expression(node))
    return False


def _is_number(node: n.Node) -> bool:
    """Return whether `node` is a constant whose rational subexpressions are numerals: 1 + 2√3, but not 1 + √4."""
    if is_numeral(node):
        return True
    if get_free_symbols(node) or contains_kind(node, *OPERATOR_KINDS) or _is_rational(node):
        return False
    has_uncombined_rationals = isinstance(node, n.Sum | n.Product) and sum(map(_is_rational, node.children())) > 1
    return not has_uncombined_rationals and all(map(_is_number, node.children()))


def _convert_to_polynomial(node: n.Node) -> Polynomial:
    numerator, denominator = make_point_expander(Point()).expand_expression(node)
    if denominator.get_degree():
        raise UnsupportedError("this is not a polynomial")
    return numerator.scale_by(1 / denominator.terms[()])


def _compute_content(*polynomials: Polynomial) -> int:
    """Return the GCD of the coefficients of `polynomials`, or 1 unless all are integers."""
    coefficients = [value for polynomial in polynomials for value in polynomial.terms.values()]
    return (
        int(reduce(gmpy2.gcd, (value.numerator for value in coefficients), 0))
        if all(map(is_integer, coefficients))
        else 1
    )


def _is_in_lowest_terms(node: n.Node) -> bool:
    match node:
        case n.Mixed(_, numerator, denominator):
            return _is_in_lowest_terms(n.Quotient(numerator, denominator)) and bool(
                evaluate_expression(numerator) < evaluate_expression(denominator)
            )
        case n.Ratio(items):
            are_integers = all(isinstance(item, n.Number) and item.text.isdigit() for item in items)
            return _compute_content(*map(_convert_to_polynomial, items)) == 1 and (
                are_integers or not all(map(_is_rational, items))
            )
        case n.Quotient(numerator, denominator) if _is_rational(node):
            unsigned_fraction = n.Quotient(_strip_signs(numerator), _strip_signs(denominator))
            return is_reduced_number(unsigned_fraction) and unsigned_fraction.denominator != n.Number("1")
        case n.Quotient(numerator, denominator) if get_free_symbols(node):
            if any(
                isinstance(operand, n.Quotient) for side in (numerator, denominator) for operand in _flatten_terms(side)
            ):
                return False
            has_common_factor = get_free_symbols(numerator) & get_free_symbols(denominator) and not call_solver(
                "sympy_backend:are_coprime", numerator, denominator
            )
            return (
                not has_common_factor
                and _compute_content(_convert_to_polynomial(numerator), _convert_to_polynomial(denominator)) == 1
            )
        case n.Number(text):
            return text.isdigit()
    return not _is_rational(node) and all(_is_in_lowest_terms(_strip_signs(child)) for child in node.children())


def _flatten_terms(node: n.Node) -> list[n.Node]:
    node = _strip_signs(node)
    return [term for child in node.terms for term in _flatten_terms(child)] if isinstance(node, n.Sum) else [node]


def _collect_factors(node: n.Node) -> list[n.Node]:
    match node := _strip_signs(node):
        case n.Product() | n.Quotient():
            return [factor for child in node.children() for factor in _collect_factors(child)]
        case n.Power(base, exponent) if isinstance(_strip_signs(exponent), n.Number):
            return _collect_factors(base)
    return [node]


def _is_expanded(node: n.Node) -> bool:
    """Return whether `node` has no product to distribute and no like terms."""
    terms = [term.numerator if isinstance(term, n.Quotient) else term for term in _flatten_terms(node)]
    if any(
        isinstance(factor, n.Sum) and get_free_symbols(factor) for term in terms for factor in _collect_factors(term)
    ):
        return isinstance(node, n.Quotient) and not get_free_symbols(node.denominator) and _is_expanded(node.numerator)
    if not get_free_symbols(node):
        return _is_number(node)
    return not _has_like_terms(_flatten_terms(node))


def _has_like_terms(terms: list[n.Node]) -> bool:
    return len(set(map(_compute_like_term_key, terms))) < len(terms)


def _compute_like_term_key(term: n.Node) -> Hashable:
    """Return a key that like terms share. It differs for x and √2·x, and for 1/(x + 1) and 1/(x - 1)."""
    monomials = tuple(frozenset(side.terms) for side in expand_cached(term)[0]) if get_free_symbols(term) else ()
    distinguishing_factors = frozenset(
        (factor, is_divisor)
        for factor, is_divisor in _split_fraction(term)
        if (is_divisor and contains_kind(factor, n.Sum) if get_free_symbols(factor) else not _is_rational(factor))
    )
    return monomials, distinguishing_factors


def _split_fraction(node: n.Node, is_divisor: bool = False) -> list[tuple[n.Node, bool]]:
    """Return each unsigned factor of `node`, paired with whether it is in the denominator."""
    match node := _strip_signs(node):
        case n.Product(factors):
            return [pair for factor in factors for pair in _split_fraction(factor, is_divisor)]
        case n.Quotient(numerator, denominator):
            return _split_fraction(numerator, is_divisor) + _split_fraction(denominator, not is_divisor)
    return [(node, is_divisor)]


def _is_factored(node: n.Node) -> bool:
    """Return whether each factor is irreducible over the rationals. A constant must be a prime factorization."""
    if not get_free_symbols(node):
        return _is_prime_factorization(node)
    return all(
        _is_irreducible(factor)
        for factor in _collect_factors(node)
        if isinstance(factor, n.Sum) and get_free_symbols(factor)
    )


def _is_irreducible(factor: n.Node) -> bool:
    polynomial = _convert_to_polynomial(factor)
    if _compute_content(polynomial) > 1 or len(polynomial.terms) < len(
        [term for term in _flatten_terms(factor) if get_free_symbols(term)]
    ):
        return False
    if polynomial.get_degree() == 1 or not all(map(is_exact, polynomial.terms.values())):
        return True
    if len(polynomial.get_variables()) == 1 and polynomial.get_degree() <= 3:
        return not any(map(is_exact, find_roots(polynomial)))
    return bool(call_solver("sympy_backend:is_irreducible", factor))


def _is_prime_factorization(node: n.Node) -> bool:
    factor_texts = [
        factor.text if isinstance(factor, n.Number) and factor.text.isdigit() else "0"
        for factor in _collect_factors(node)
    ]
    return not contains_kind(node, n.Quotient) and all(
        len(text) < 300 and gmpy2.is_prime(int(text)) for text in factor_texts
    )


def _is_solved(node: n.Node) -> bool:
    """Return whether the variable is isolated on one side of each relation and occurs on no other side."""
    if isinstance(node, n.SetBuilder):
        return not is_variable(node.element) or all(map(_is_solved, split_components(node.condition)))
    if not isinstance(node, n.Relation):
        return all(_is_solved(child) for child in node.children() if contains_kind(child, n.Relation, n.SetBuilder))
    for index, side in enumerate(node.operands):
        others = node.operands[:index] + node.operands[index + 1 :]
        subjects = side.items if isinstance(side, n.Tuple) else (side,)
        are_names = all(is_variable(subject) or isinstance(subject, n.Apply | n.Indexed) for subject in subjects)
        if are_names and not any(
            is_variable(subject) and get_free_symbols(subject) & get_free_symbols(*others) for subject in subjects
        ):
            return all(map(_is_solved, others))
    return not get_free_symbols(node)


def _is_reducible(node: n.Node) -> bool:
    match node:
        case n.Quotient(numerator, n.Number() as denominator) if isinstance(_strip_signs(numerator), n.Number):
            return _compute_content(_convert_to_polynomial(numerator), _convert_to_polynomial(denominator)) > 1
        case n.Call("sqrt", (n.Number() as radicand,)) | n.Power(n.Number() as radicand, n.Quotient(_, n.Number("2"))):
            value = evaluate_expression(radicand)
            return any(value % square == 0 for square in _SQUARES)
    return False


def _has_uncollected_terms(node: n.Node) -> bool:
    match node:
        case n.Negative(operand) if get_free_symbols(operand):  # -(-x - 1)
            terms = operand.terms if isinstance(operand, n.Sum) else (operand,)
            return all(isinstance(term, n.Negative) for term in terms)
        case n.Sum(terms):
            return _has_like_terms(list(terms))
    return False


def _has_zero_operand(node: n.Node) -> bool:
    return (
        isinstance(node, n.Sum | n.Product)
        and bool(get_free_symbols(node))
        and _ZERO in map(_strip_signs, node.children())
    )


def _has_nested_sum(node: n.Node) -> bool:
    terms = map(_strip_signs, node.terms) if isinstance(node, n.Sum) else ()
    return any(isinstance(term, n.Sum) and get_free_symbols(term) for term in terms)


def _flatten_product(node: n.Node) -> list[n.Node]:
    node = _strip_signs(node)
    if not isinstance(node, n.Product):
        return [node]
    return [factor for child in node.factors for factor in _flatten_product(child)]


def _get_base(node: n.Node) -> n.Node:
    return node.base if isinstance(node, n.Power) else node


def _is_unevaluated_constant(node: n.Node) -> bool:
    return not get_free_symbols(node) and bool(node.children()) and not has_form(node, Form.NUMBER)


def _has_unmultiplied_factors(node: n.Node) -> bool:
    if not get_free_symbols(node):
        return not contains_kind(node, n.Power) and _is_unevaluated_constant(node)
    match node:
        case n.Product():
            factors = _flatten_product(node)
            symbols = [base for base in map(_get_base, factors) if isinstance(base, n.Symbol)]
            numeral_count = sum(isinstance(factor, n.Number) for factor in factors)
            return numeral_count > 1 or len(set(symbols)) < len(symbols)
        case n.Quotient(_, denominator):
            return _strip_signs(denominator) == _ONE
        case n.Power(_, exponent):
            return _strip_signs(exponent) == _ZERO
    return False


def _has_unnormalized_coefficient(node: n.Node) -> bool:
    """Return whether a coefficient is unevaluated or is 1. A 1 is allowed before two sums: -1(x - 1)(x + 1)."""
    if not get_free_symbols(node):
        return contains_kind(node, n.Power) and _is_unevaluated_constant(node)
    factors = _flatten_product(node)
    return _ONE in factors and sum(isinstance(_get_base(factor), n.Sum) for factor in factors) < 2


def _has_variable_denominator(node: n.Node) -> bool:
    return isinstance(node, n.Quotient) and bool(get_free_symbols(node.denominator))


_VIOLATION_TESTS: dict[Simplification, Callable[[n.Node], bool]] = {
    Simplification.OPERATORS_APPLIED: lambda node: contains_kind(node, *OPERATOR_KINDS),
    Simplification.REDUCED: _is_reducible,
    Simplification.TERMS_COLLECTED: _has_uncollected_terms,
    Simplification.ZEROS_REMOVED: _has_zero_operand,
    Simplification.SUMS_FLATTENED: _has_nested_sum,
    Simplification.FACTORS_MULTIPLIED: _has_unmultiplied_factors,
    Simplification.COEFFICIENTS_NORMALIZED: _has_unnormalized_coefficient,
    Simplification.CONSTANT_DENOMINATORS: _has_variable_denominator,
}
_FORM_TESTS: dict[Form, Callable[[n.Node], bool]] = {
    Form.NUMBER: _is_number,
    Form.LOWEST_TERMS: _is_in_lowest_terms,
    Form.EXPANDED: _is_expanded,
    Form.FACTORED: _is_factored,
    Form.PRIME_FACTORS: _is_prime_factorization,
}
