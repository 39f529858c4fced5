"""Noncommutative products, for problems whose capital letters denote matrices."""

from ..algebra.budget import consume_budget
from ..algebra.tree_summary import get_free_symbols
from ..syntax import nodes as n

NoncommutativeTerm = tuple[tuple[n.Node, ...], tuple[str, ...]]
"""The scalar factors of a term, and its matrices in order."""

_ONE = n.Number("1")
_INVERSE, _TRANSPOSE = "⁻", "ᵀ"


def expand_noncommutative(node: n.Node, matrices: frozenset[str]) -> n.Node:
    """Return `node` expanded, with a distinct symbol for each ordered product of `matrices`."""
    terms = _expand_terms(node, matrices)
    return n.Sum(
        tuple(
            n.Product((_ONE, *scalars, n.Symbol(f"?{' '.join(matrix_factors)}?"))) for scalars, matrix_factors in terms
        )
    )


def _expand_terms(node: n.Node, matrices: frozenset[str]) -> list[NoncommutativeTerm]:
    if node == n.Symbol("I"):
        return [((), ())]
    if matrices.isdisjoint(get_free_symbols(node)) or (
        isinstance(node, n.Call) and node.name in ("det", "abs", "norm")
    ):
        return [((node,), ())]
    match node:
        case n.Sum(summands):
            return [term for summand in summands for term in _expand_terms(summand, matrices)]
        case n.Negative(operand):
            return _expand_product((n.Negative(_ONE), operand), matrices)
        case n.Product(factors):
            return _expand_product(factors, matrices)
        case n.Quotient(numerator, denominator) if not any(
            matrix_factors for _, matrix_factors in _expand_terms(denominator, matrices)
        ):
            return _expand_product((n.Quotient(_ONE, denominator), numerator), matrices)
        case n.Power(base, n.Number("2" | "3" | "4" as exponent)):
            return _expand_product((base,) * int(exponent), matrices)
        case n.Power(base, n.Symbol("T")):
            return [
                (scalars, _reverse_factors(matrix_factors, _TRANSPOSE))
                for scalars, matrix_factors in _expand_terms(base, matrices)
            ]
        case n.Power(base, n.Negative(n.Number("1"))) if len(base_terms := _expand_terms(base, matrices)) == 1:
            return [
                (
                    tuple(n.Quotient(_ONE, scalar) for scalar in base_terms[0][0]),
                    _reverse_factors(base_terms[0][1], _INVERSE),
                )
            ]
    return [((), (node.name if isinstance(node, n.Symbol) else f"[{node}]",))]


def _reverse_factors(matrix_factors: tuple[str, ...], operator_suffix: str) -> tuple[str, ...]:
    return tuple((name + operator_suffix).removesuffix(2 * operator_suffix) for name in reversed(matrix_factors))


def _expand_product(factors: tuple[n.Node, ...], matrices: frozenset[str]) -> list[NoncommutativeTerm]:
    terms: list[NoncommutativeTerm] = [((), ())]
    for factor in factors:
        factor_terms = _expand_terms(factor, matrices)
        consume_budget(10 * len(terms) * len(factor_terms))
        terms = [
            (scalars + next_scalars, matrix_factors + next_matrices)
            for scalars, matrix_factors in terms
            for next_scalars, next_matrices in factor_terms
        ]
    return terms
