"""Split an expression into an amount and a unit, convert it to another unit, and evaluate it in base units."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gmpy2 import mpq

from ...syntax import nodes as n
from ...syntax.number_words import DENOMINATOR_WORDS
from ...syntax.unit_names import UNITS
from ..arithmetic import ONE, ZERO, Value, compute_product, divide_values, is_integer, raise_to_power, sum_values
from ..evaluation import evaluate_expression, make_literal
from ..tree_summary import WithUnit, contains_kind, get_free_symbols
from .compatibility import find_unit_conflict, parse_unit_pair
from .parser import (
    Dimensions,
    has_only_unit_words,
    multiply_dimensions,
    normalize_unit_text,
    parse_multiplicative_unit,
    parse_unit,
)

_SCALE_FACTORS: dict[str, Value] = {
    **{word: mpq(entry.size) for word, entry in UNITS.items() if entry.dimension == "count" and entry.size != "2"},
    **{word + "s": ONE / denominator for word, denominator in DENOMINATOR_WORDS.items() if word != "quarter"},
    "mn": mpq(10**6),
    "bn": mpq(10**9),
}
_SCALE_WORD = re.compile(
    rf"(?i)(?<![a-z])(?:{'|'.join(sorted(_SCALE_FACTORS, key=len, reverse=True))})(?![a-z])|below zero"
)
_RADIANS_PER_DEGREE = n.Quotient(n.Symbol("pi"), n.Number("180"))


class QuantityValue(NamedTuple):
    """A numeric value in base units, with its dimensions."""

    value: Value
    dimensions: Dimensions = frozenset()


class QuantityExpression(NamedTuple):
    """An unevaluated amount, which may contain variables, with its unit text."""

    amount: n.Node
    unit: str
    """The normalized unit and any other words after the amount. Empty if there are none."""
    scale: Value = ONE
    """The factor of scale words such as "million" and "tenths"."""

    def apply_scale(self) -> n.Node:
        """Return `amount` multiplied by `scale`."""
        return self.amount if self.scale == 1 else n.Product((self.amount, make_literal(self.scale)))

    def convert_to(self, target_text: str) -> n.Node:
        """Return the scaled amount in the unit `target_text`, or unconverted if no conversion between them exists."""
        amount = self.apply_scale()
        if self.unit == target_text:
            return amount
        target, source = parse_unit_pair(target_text, self.unit)
        if not (source and target):
            return amount
        dimension_names = [{dimension for dimension, _ in unit.dimensions} for unit in (source, target)]
        if dimension_names == [{"angle"}, {"radian"}]:
            return n.Product((amount, _RADIANS_PER_DEGREE))
        if dimension_names == [{"radian"}, {"angle"}]:
            return n.Quotient(amount, _RADIANS_PER_DEGREE)
        if source.dimensions != target.dimensions or (source.scale, source.offset) == (target.scale, target.offset):
            return amount
        amount = n.Product((amount, make_literal(source.scale / target.scale)))
        offset = (source.offset - target.offset) / target.scale
        return amount if offset == ZERO else n.Sum((amount, make_literal(offset)))


def evaluate_quantity(node: n.Node, ignore_unknown_labels: bool = False) -> QuantityValue | None:
    """Return the value of `node` in base units, with its dimensions.

    The result is None if `node` adds different dimensions or has a label that is not a multiplicative unit.
    With `ignore_unknown_labels`, a label that is no unit at all, such as "eggs", is dimensionless.
    Raises `EvaluationError` if a subexpression has no numeric value.
    """
    if not contains_kind(node, WithUnit):
        return QuantityValue(evaluate_expression(node))
    results = [evaluate_quantity(child, ignore_unknown_labels) for child in node.children()]
    operands = [operand for operand in results if operand]
    if len(operands) < len(results):
        return None
    values, dimensions = zip(*operands, strict=True)
    match node:
        case n.Quantity(_, label) if label[0] == "(" or (ignore_unknown_labels and not parse_unit(label)):
            return operands[0]
        case n.Quantity(_, label) if unit := parse_multiplicative_unit(label):
            factors = (dimensions[0], 1), (unit.dimensions, 1)
            return QuantityValue(compute_product((values[0], unit.scale)), multiply_dimensions(factors))
        case n.Negative():
            return QuantityValue(-values[0], dimensions[0])
        case n.Sum() if len(set(dimensions)) == 1:
            return QuantityValue(sum_values(values), dimensions[0])
        case n.Product():
            return QuantityValue(compute_product(values), multiply_dimensions((factor, 1) for factor in dimensions))
        case n.Quotient():
            return QuantityValue(divide_values(*values), multiply_dimensions(zip(dimensions, (1, -1), strict=True)))
        case n.Power() if is_integer(values[1]):
            return QuantityValue(raise_to_power(*values), multiply_dimensions([(dimensions[0], int(values[1]))]))
    return None


def iter_converted_pairs(left: QuantityExpression, right: QuantityExpression) -> Iterator[tuple[n.Node, n.Node]]:
    """Yield both amounts in the unit of `left`, then in the unit of `right`, since either may have been rounded."""
    yield left.apply_scale(), (converted_right := right.convert_to(left.unit))
    if converted_right != right.apply_scale():
        yield left.convert_to(right.unit), right.apply_scale()
    if left.scale == right.scale != 1:
        yield left.amount, right._replace(scale=ONE).convert_to(left.unit)


def split_quantity(node: n.Node, letters_as_units: bool = False) -> QuantityExpression:
    """Return `node` as an amount and its trailing unit text, which is empty if `node` has no unit.

    With `letters_as_units`, the trailing variables of "3 kN" and "9.8 m/s^2" are unit text too.
    """
    if not (letters_as_units or contains_kind(node, n.Quantity, n.Word)):
        return QuantityExpression(node, "")
    if isinstance(node, n.Sum):
        terms = [split_quantity(term, letters_as_units) for term in node.terms]
        return _add_quantities(terms) or QuantityExpression(node, "")
    amount, unit_text = _split_unit_text(node, letters_as_units)
    if amount is None or not unit_text:
        return QuantityExpression(node, "")
    scale = ONE
    for word in _SCALE_WORD.findall(unit_text):
        scale *= _SCALE_FACTORS.get(word.lower(), -1)
    unit_text = _SCALE_WORD.sub(" ", unit_text) if scale != 1 else unit_text
    return QuantityExpression(amount, normalize_unit_text(unit_text), scale)


def _add_quantities(terms: list[QuantityExpression]) -> QuantityExpression | None:
    """Return the sum of `terms` in the unit of the last term, or None if their units conflict."""
    unit_text = terms[-1].unit
    if unit_text and unit_text[0] != "%" and terms[-1].scale == 1 and not any(term.unit for term in terms[:-1]):
        return QuantityExpression(n.Sum(tuple(term.apply_scale() for term in terms)), unit_text)  # 1 + √2 cm
    if not all(term.unit for term in terms) or any(find_unit_conflict(term.unit, unit_text) for term in terms):
        return None
    return QuantityExpression(n.Sum(tuple(term.convert_to(unit_text) for term in terms)), unit_text)


def _split_unit_text(node: n.Node, letters_as_units: bool) -> tuple[n.Node | None, str]:
    """Return the amount of `node`, which is None if `node` is only a unit, and the unit text."""
    match node:
        case n.Word(text):
            return None, text
        case n.Symbol(name) if letters_as_units and name not in ("pi", "oo"):
            return None, name
        case n.Quantity(value, label):
            is_nested = isinstance(value, n.Quantity | n.Product)
            amount, text = _split_unit_text(value, letters_as_units) if is_nested else (value, "")
            if amount is None or (text and not isinstance(value, n.Quantity) and not has_only_unit_words(text)):
                amount, text = value, ""
            return amount, f"{text} {label}".strip()
        case n.Negative(operand):
            amount, text = _split_unit_text(operand, letters_as_units)
            if amount is not None and text:
                return n.Negative(amount), text
        case n.Power(base, exponent):
            amount, text = _split_unit_text(base, letters_as_units)
            if amount is None and not get_free_symbols(exponent):
                return None, f"{text}^{exponent}"
        case n.Quotient(numerator, denominator):
            denominator_amount, denominator_text = _split_unit_text(denominator, letters_as_units)
            if denominator_amount is None:
                amount, text = _split_unit_text(numerator, letters_as_units)
                return (amount, f"{text}/{denominator_text}") if text else (node, "")
        case n.Product(factors):
            return _split_product(list(factors), letters_as_units)
    return node, ""


def _split_product(factors: list[n.Node], letters_as_units: bool) -> tuple[n.Node | None, str]:
    unit_text, next_start = "", -1
    while factors:
        factor = factors.pop()
        amount, text = _split_unit_text(factor, letters_as_units)
        separator = "" if factor.span[1] == next_start and isinstance(factor, n.Symbol) else " "
        unit_text, next_start = text + separator + unit_text, factor.span[0]
        if amount is not None:
            return n.Product((*factors, amount)) if factors else amount, unit_text.strip()
    return None, unit_text.strip()
