"""Heuristics for whether an expression or a relation is an attempted rewrite of another."""

from contextlib import suppress

from ..algebra.arithmetic import are_equal
from ..algebra.budget import EvaluationError
from ..algebra.identity_testing import evaluate_pair, list_variables, make_generic_point
from ..algebra.polys.polynomial import Polynomial
from ..algebra.polys.rational_function import expand_cached
from ..algebra.rounding import is_reduced_number
from ..algebra.tree_summary import contains_kind, get_free_symbols, summarize_tree
from ..syntax import nodes as n
from .relations import BinaryRelation

_MAX_NODE_COUNT = 300
_ZERO = n.Number("0")


def has_same_value(left: n.Node, right: n.Node) -> bool:
    """Return whether `left` and `right` are equal at one sample point where both are defined."""
    if left == right:
        return True
    if isinstance(left, n.Leaf) and isinstance(right, n.Leaf) and get_free_symbols(left, right):
        return False
    symbols = list_variables(left, right)
    with suppress(EvaluationError):
        for seed, (low, high) in enumerate([(3, 9), (0, 1)]):
            if values := evaluate_pair(left, right, make_generic_point(symbols, seed, low, high)):
                return are_equal(*values)
    return False


def is_expandable(side: n.Node) -> bool:
    """Return whether `side` has a product, power or negation of a sum with unknowns."""
    parents = (node for node in side.walk() if isinstance(node, n.Product | n.Power | n.Negative))
    return any(
        isinstance(child, n.Sum) and get_free_symbols(child) for parent in parents for child in parent.children()
    )


def _list_leaves(node: n.Node) -> list[n.Node]:
    return [subnode for subnode in node.walk() if isinstance(subnode, n.Leaf)]


def count_leaves(node: n.Node) -> int:
    """Return the number of leaf nodes in `node`."""
    return len(_list_leaves(node))


def is_simpler(rewritten: n.Node, original: n.Node) -> bool:
    """Return whether `rewritten` has fewer leaves than `original`, which must not be a plain number."""
    return not is_reduced_number(original) and count_leaves(rewritten) < count_leaves(original)


def is_formula_instance(expression: n.Node, formula: n.Node) -> bool:
    """Return whether `expression` resembles `formula` with numbers substituted for its symbols."""
    has_same_structure = type(formula) is type(expression) and len(formula.children()) == len(expression.children())
    return (
        has_same_structure
        and bool(get_free_symbols(formula))
        and not get_free_symbols(expression)
        and not is_reduced_number(expression)
    )


def has_same_form(previous: BinaryRelation, current: BinaryRelation) -> bool:
    """Return whether two relations differ only in their numbers, as two exercises or the equations of a system may."""
    side_pairs = ((previous.left, current.left), (previous.chain.sides[-1], current.right))
    has_same_structure = all(
        type(previous_side) is type(current_side) and count_leaves(previous_side) == count_leaves(current_side)
        for previous_side, current_side in side_pairs
    )
    return (
        has_same_structure
        and previous.left != current.left
        and set(summarize_tree(previous.both_sides).numerals) != set(summarize_tree(current.both_sides).numerals)
    )


def find_changed_subtrees(original: n.Node, rewritten: n.Node) -> tuple[n.Node, n.Node]:
    """Return the smallest corresponding subtrees outside which `original` and `rewritten` agree."""
    while type(original) is type(rewritten) and getattr(original, "name", None) == getattr(rewritten, "name", None):
        original_children, rewritten_children = original.children(), rewritten.children()
        if isinstance(original, n.Apply | n.Indexed):
            break
        if len(original_children) == len(rewritten_children):
            differing_pairs = [
                pair for pair in zip(original_children, rewritten_children, strict=True) if not has_same_value(*pair)
            ]
            if len(differing_pairs) == 1:
                original, rewritten = differing_pairs[0]
                continue
        if isinstance(original, n.Sum):
            removed_terms, added_terms = (
                tuple(term for term in terms if term not in other_terms)
                for terms, other_terms in (
                    (original_children, rewritten_children),
                    (rewritten_children, original_children),
                )
            )
            if removed_terms and added_terms and len(removed_terms) < len(original_children):
                return n.Sum(removed_terms) if len(removed_terms) > 1 else removed_terms[0], n.Sum(added_terms) if len(
                    added_terms
                ) > 1 else added_terms[0]
        break
    return original, rewritten


def _expand_to_polynomials(original: n.Node, rewritten: n.Node) -> tuple[Polynomial, Polynomial]:
    original_fraction, rewritten_fraction = expand_cached(original)[0], expand_cached(rewritten)[0]
    if original_fraction.denominator.terms == rewritten_fraction.denominator.terms:
        return original_fraction.numerator, rewritten_fraction.numerator
    return (
        original_fraction.numerator * rewritten_fraction.denominator,
        rewritten_fraction.numerator * original_fraction.denominator,
    )


def _count_shared_terms(left: Polynomial, right: Polynomial) -> int:
    return sum(
        monomial in right.terms and are_equal(coefficient, right.terms[monomial])
        for monomial, coefficient in left.terms.items()
    )


def is_rewrite_attempt(original: n.Node, rewritten: n.Node) -> bool:
    """Return whether `rewritten` resembles `original` simplified, expanded or factored, correctly or not."""
    if (
        not get_free_symbols(rewritten) <= get_free_symbols(original)
        or summarize_tree(original).node_count > _MAX_NODE_COUNT
    ):
        return False
    subtree, replacement = find_changed_subtrees(original, rewritten)
    if (
        contains_kind(subtree, n.Call)
        and contains_kind(replacement, n.Call)
        and sorted(map(str, _list_leaves(subtree))) == sorted(map(str, _list_leaves(replacement)))
    ):
        return True  # the same leaves, regrouped
    is_factored = is_expandable(replacement) and count_leaves(replacement) < 1.5 * count_leaves(subtree)
    if not (
        is_simpler(replacement, subtree) or (not is_expandable(replacement) if is_expandable(subtree) else is_factored)
    ):
        return False
    if subtree is not original and get_free_symbols(subtree) == get_free_symbols(replacement):
        return True
    original_polynomial, rewritten_polynomial = _expand_to_polynomials(subtree, replacement)
    if (
        not get_free_symbols(subtree)
        or original_polynomial.get_variables() != rewritten_polynomial.get_variables()
        or original_polynomial.get_degree() != rewritten_polynomial.get_degree()
    ):
        return False
    return 2 * _count_shared_terms(original_polynomial, rewritten_polynomial) >= min(
        len(original_polynomial.terms), len(rewritten_polynomial.terms)
    )


def is_substitution(original: n.Node, rewritten: n.Node) -> bool:
    """Return whether a subtree changed its symbols or degree, as after substituting a fact stated only in prose."""
    subtree, replacement = find_changed_subtrees(original, rewritten)
    is_call_eliminated = contains_kind(subtree, n.Call) and (
        get_free_symbols(subtree) != get_free_symbols(replacement) or contains_kind(subtree, "floor", "ceil")
    )
    if is_call_eliminated or get_free_symbols(replacement) - get_free_symbols(subtree):
        return True
    is_univariate_polynomial = (
        len(get_free_symbols(original)) == 1
        and not contains_kind(n.Listing((original, rewritten)), n.Call, n.Quotient)
        and not is_expandable(original)
    )
    return (
        is_univariate_polynomial
        and len({polynomial.get_degree() for polynomial in _expand_to_polynomials(original, rewritten)}) > 1
    )


def is_expansion(left: n.Node, right: n.Node) -> bool:
    """Return whether `left` and `right` resemble two forms of one polynomial, with the same degree and common terms."""
    if is_expandable(left) == is_expandable(right) and not contains_kind(n.Listing((left, right)), n.Quotient):
        return False
    if (
        type(left) is type(right)
        and is_expandable(left) == is_expandable(right)
        and count_leaves(left) == count_leaves(right)
    ):
        return False
    left_polynomial, right_polynomial = _expand_to_polynomials(left, right)
    degree = left_polynomial.get_degree()
    has_common_terms = (left_polynomial - right_polynomial).get_degree() < degree or _count_shared_terms(
        left_polynomial, right_polynomial
    ) > 1
    return (
        degree == right_polynomial.get_degree()
        and degree > 1
        and has_common_terms
        and min(len(left_polynomial.terms), len(right_polynomial.terms)) > 1
    )


def find_changed_side(previous: BinaryRelation, current: BinaryRelation) -> tuple[n.Node, n.Node] | None:
    """Return the (previous, current) versions of the side that differs, or None unless exactly one side differs."""
    side_pairs = (
        (previous.left, current.left),
        (previous.chain.sides[-1] if previous.is_equation else previous.right, current.right),
    )
    changed_pairs = [pair for pair in side_pairs if not has_same_value(*pair)]
    return changed_pairs[0] if len(changed_pairs) == 1 else None


def is_near_multiple(original: Polynomial, rewritten: Polynomial) -> bool:
    """Return whether `rewritten` is a multiple of `original` in most terms, as after an error in one term."""
    common_monomials = original.terms.keys() & rewritten.terms.keys()
    monomial_count = len(original.terms.keys() | rewritten.terms.keys())
    ratios = {rewritten.terms[monomial] / original.terms[monomial] for monomial in list(common_monomials)[:8]}
    matching_count = max((_count_shared_terms(original.scale_by(ratio), rewritten) for ratio in ratios), default=0)
    return matching_count >= 2 and 2 * matching_count >= monomial_count
