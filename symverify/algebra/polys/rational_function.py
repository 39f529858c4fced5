"""Expand expressions to rational functions. A non-polynomial term, such as sin x, is an atom: a new variable."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce

from ...syntax import nodes as n
from .. import arithmetic
from ..budget import UndefinedValueError, UnsupportedError, consume_budget
from ..evaluation import NodeCache, Point, evaluate_expression, evaluate_numeral
from ..tree_summary import CONSTANTS, Degrees, contains_kind, get_free_symbols, get_symbol_name, is_variable
from .polynomial import ONE_POLYNOMIAL, Polynomial

_MAX_ATOM_NAME_LENGTH = 300


@dataclass(slots=True)
class RationalFunction:
    """An immutable quotient of two polynomials."""

    numerator: Polynomial
    denominator: Polynomial = ONE_POLYNOMIAL

    def __iter__(self) -> Iterator[Polynomial]:
        return iter((self.numerator, self.denominator))

    def add(self, other: "RationalFunction") -> "RationalFunction":
        """Return `self + other`."""
        if self.denominator is other.denominator or self.denominator.terms == other.denominator.terms:
            return RationalFunction(self.numerator + other.numerator, self.denominator)
        return RationalFunction(
            self.numerator * other.denominator + other.numerator * self.denominator,
            self.denominator * other.denominator,
        )

    def subtract(self, other: "RationalFunction") -> "RationalFunction":
        """Return `self - other`."""
        return (
            self.add(RationalFunction(other.numerator.scale_by(-arithmetic.ONE), other.denominator))
            if other.numerator
            else self
        )

    def multiply(self, other: "RationalFunction") -> "RationalFunction":
        """Return `self * other`."""
        return RationalFunction(self.numerator * other.numerator, self.denominator * other.denominator)

    def invert(self) -> "RationalFunction":
        """Return `1 / self`. Raises `UndefinedValueError` if `self` is zero."""
        if (value := self.numerator.get_constant_value()) is None:
            return RationalFunction(self.denominator, self.numerator)
        return RationalFunction(self.denominator.scale_by(arithmetic.divide_values(arithmetic.ONE, value)))

    def get_constant_value(self) -> arithmetic.Value | None:
        """Return the value if this is a constant, and otherwise None."""
        return self.numerator.get_constant_value() if self.denominator is ONE_POLYNOMIAL or not self.numerator else None


def make_constant_function(value: arithmetic.Value) -> RationalFunction:
    """Return the constant rational function equal to `value`."""
    return RationalFunction(Polynomial.from_constant(value))


@lru_cache(maxsize=1024)
def _expand_numeral(text: str) -> RationalFunction:
    return make_constant_function(evaluate_numeral(text))


@lru_cache(maxsize=1024)
def _make_free_variable(name: str) -> RationalFunction:
    return RationalFunction(Polynomial.from_variable(name))


class Expander:
    """Expand expressions. `get_substitution` returns the value of a variable, or None if it is free."""

    def __init__(
        self, get_substitution: Callable[[str], RationalFunction | None], atoms: dict[str, n.Node] | None = None
    ) -> None:
        self.get_substitution = get_substitution
        self.atoms = {} if atoms is None else atoms
        """Maps the name of each atom to its node."""
        self.divisors: list[Polynomial] = []

    def expand_expression(self, node: n.Node) -> RationalFunction:
        """Return `node` as a rational function. Raises `EvaluationError` if it is undefined or not algebraic."""
        if type(node) is n.Symbol and node.name not in CONSTANTS:
            return self._expand_variable(node.name)
        if type(node) is n.Number:
            return _expand_numeral(node.text)
        if not get_free_symbols(node):
            return make_constant_function(evaluate_expression(node))
        if type(node) is n.Product and not contains_kind(node, n.Dots):
            return reduce(RationalFunction.multiply, [self.expand_expression(factor) for factor in node.factors])
        if type(node) is n.Sum and not contains_kind(node, n.Dots):
            return reduce(RationalFunction.add, [self.expand_expression(term) for term in node.terms])
        if type(node) is n.Negative:
            operand = self.expand_expression(node.operand)
            return RationalFunction(operand.numerator.scale_by(-arithmetic.ONE), operand.denominator)
        if type(node) is n.Power:
            return self._expand_power(node)
        if is_variable(node):
            return self._expand_variable(get_symbol_name(node))
        match node:
            case n.Quotient(numerator, denominator) | n.Ratio((numerator, denominator)):
                return self.expand_expression(numerator).multiply(
                    self._invert_divisor(self.expand_expression(denominator))
                )
            case n.Call() | n.Apply() | n.Indexed() | n.Iterated() | n.Cases():
                return self._expand_atom(node)
            case n.Quantity(amount, unit):
                return self.expand_expression(amount).multiply(
                    make_constant_function(arithmetic.ONE / (100 if unit == "%" else 1))
                )
        raise UnsupportedError("this is not an algebraic expression")

    def _expand_power(self, node: n.Power) -> RationalFunction:
        exponent = self.expand_expression(node.exponent)
        if (exponent_value := exponent.get_constant_value()) is None or not arithmetic.is_integer(exponent_value):
            return self._expand_atom(node, exponent)
        base, absolute_exponent = self.expand_expression(node.base), abs(int(exponent_value))
        if (value := base.get_constant_value()) is not None:
            return make_constant_function(arithmetic.raise_to_power(value, exponent_value))
        base = base if exponent_value >= 0 else self._invert_divisor(base)
        return RationalFunction(base.numerator**absolute_exponent, base.denominator**absolute_exponent)

    def _invert_divisor(self, fraction: RationalFunction) -> RationalFunction:
        if not fraction.numerator:
            raise UndefinedValueError("division by zero")
        self.divisors.append(fraction.numerator)
        return fraction.invert()

    def _expand_variable(self, name: str) -> RationalFunction:
        return self.get_substitution(name) or _make_free_variable(name)

    def _expand_atom(self, node: n.Node, *expanded_arguments: RationalFunction) -> RationalFunction:
        """Expand a non-polynomial `node`. `expanded_arguments` are its trailing arguments, if already expanded."""
        consume_budget(1)
        symbols = get_free_symbols(node)
        if not any(name[-1] in "(_" for name in symbols):
            values = {name: self._expand_variable(name).get_constant_value() for name in sorted(symbols)}
            if all(value is not None for value in values.values()):
                return make_constant_function(evaluate_expression(node, Point(values)))
        match node:
            case n.Apply(function, argument_nodes):
                head = get_symbol_name(function)
            case n.Indexed(_, index):
                head, argument_nodes = get_symbol_name(node), index.items if isinstance(index, n.Listing) else (index,)
            case n.Call(head, argument_nodes):
                pass
            case n.Power(base, exponent):
                head, argument_nodes = "^", (base, exponent)
            case _:
                head, argument_nodes = str(node), ()
        arguments = [
            *map(self.expand_expression, argument_nodes[: len(argument_nodes) - len(expanded_arguments)]),
            *expanded_arguments,
        ]
        argument_values = [argument.get_constant_value() for argument in arguments]
        if isinstance(node, n.Indexed) and len(argument_nodes) == 1 and arithmetic.is_integer(argument_values[0]):
            return self._expand_variable(head + arithmetic.make_value_key(argument_values[0]))
        if (
            isinstance(node, n.Call | n.Power)
            and not contains_kind(node, Degrees)
            and all(value is not None for value in argument_values)
        ):
            point = Point({str(position): value for position, value in enumerate(argument_values)})
            return make_constant_function(evaluate_expression(node.with_children(map(n.Symbol, point.values)), point))
        argument_keys = (f"{numerator.get_key()}/{denominator.get_key()}" for numerator, denominator in arguments)
        name = f"{head}[{'|'.join(argument_keys)}]"
        if len(name) > _MAX_ATOM_NAME_LENGTH:  # Names would double in length at each nesting level.
            from hashlib import blake2s

            name = f"{head[:_MAX_ATOM_NAME_LENGTH]}[{blake2s(name.encode(errors='replace')).hexdigest()}]"
        self.atoms.setdefault(name, node)
        return self._expand_variable(name)


def make_point_expander(point: Point) -> Expander:
    """Return an expander that substitutes the values of `point`."""
    return Expander(lambda name: make_constant_function(point.values[name]) if name in point.values else None)


def expand_cached(node: n.Node) -> tuple[RationalFunction, dict[str, n.Node]]:
    """Return the expansion of `node` with all variables free, and its atoms, or raise `EvaluationError`.

    The result is cached on `node`, because several equation systems often need it.
    """
    expansion: tuple[RationalFunction, dict[str, n.Node]] | None = node.cached_expansion
    if expansion is None:
        expander = Expander(lambda name: None)
        expansion = expander.expand_expression(node), expander.atoms
        n.set_node_metadata(node, "cached_expansion", NodeCache(expansion))
    return expansion
