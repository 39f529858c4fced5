"""Convert nodes to SymPy objects by calling their constructors. No text is ever evaluated."""

from typing import Any

import sympy as sp

from . import nodes as n
from .numerals import parse_numeral_value
from .vocabulary import HYPERBOLIC, TRIGONOMETRIC

_CONSTANTS = {
    "pi": sp.pi,
    "e": sp.E,
    "i": sp.I,
    "oo": sp.oo,
    "∅": sp.EmptySet,
    "ℕ": sp.Naturals0,
    "ℤ": sp.Integers,
    "ℚ": sp.Rationals,
    "ℝ": sp.Reals,
    "ℂ": sp.Complexes,
}
_IDENTICALLY_NAMED_FUNCTIONS = (
    *TRIGONOMETRIC,
    *HYPERBOLIC,
    "asin",
    "acos",
    "atan",
    "acot",
    "asec",
    "acsc",
    "atan2",
    "zeta",
    "erf",
    "erfc",
)
_FUNCTIONS: dict[str, Any] = {
    **{
        name: getattr(sp, name)
        for name in (*_IDENTICALLY_NAMED_FUNCTIONS, "exp", "log", "sqrt", "floor", "binomial", "arg", "det")
    },
    **{f"a{name}": getattr(sp, f"a{name}") for name in HYPERBOLIC},
    "Gamma": sp.gamma,
    "permutations": sp.ff,
    "sgn": sp.sign,
    "conj": sp.conjugate,
    "ln": sp.log,
    "abs": sp.Abs,
    "ceil": sp.ceiling,
    "mod": sp.Mod,
    "pmod": sp.Mod,
    "max": sp.Max,
    "min": sp.Min,
    "factorial": sp.factorial,
    "factorial2": sp.factorial2,
    "Re": sp.re,
    "Im": sp.im,
    "union": sp.Union,
    "intersection": sp.Intersection,
    "difference": sp.Complement,
    "root": lambda radicand, degree: sp.real_root(radicand, degree) if degree.is_odd else sp.root(radicand, degree),
}
_INTEGER_FUNCTIONS = {"gcd": sp.igcd, "lcm": sp.ilcm}
_RELATIONS: dict[str, Any] = {
    "=": sp.Eq,
    "≈": sp.Eq,
    "≡": sp.Eq,
    "≠": sp.Ne,
    "≢": sp.Ne,
    "<": sp.Lt,
    ">": sp.Gt,
    "≤": sp.Le,
    "≥": sp.Ge,
    "∈": lambda element, container, evaluate: sp.Contains(element, container, evaluate=evaluate),
    "∉": lambda element, container, evaluate: sp.Not(sp.Contains(element, container, evaluate=evaluate)),
    "∣": lambda divisor, number, evaluate: sp.Eq(sp.Mod(number, divisor), 0, evaluate=evaluate),
    "∤": lambda divisor, number, evaluate: sp.Ne(sp.Mod(number, divisor), 0, evaluate=evaluate),
}
_CONNECTIVES = {"and": sp.And, "or": sp.Or, "not": sp.Not, "implies": sp.Implies, "iff": sp.Equivalent}


def to_sympy(node: n.Node) -> Any:
    """Return the SymPy object for `node`, or raise `ValueError` if SymPy cannot express it.

    Relations stay unevaluated, so that a false equation is still an equation.
    """
    try:
        return _convert_node(node, frozenset())
    except (TypeError, AttributeError, NotImplementedError) as error:
        raise ValueError(f"SymPy cannot express {node}") from error


def _convert_node(node: n.Node, bound_names: frozenset[str]) -> Any:
    def convert_all(*operands: n.Node) -> list[Any]:
        return [_convert_node(operand, bound_names) for operand in operands]

    match node:
        case n.Number(text):
            value = parse_numeral_value(text)
            return sp.Rational(int(value.numerator), int(value.denominator))
        case n.Based(digits, base):
            return sp.Integer(int(digits, base))
        case n.Mixed():
            integer_part, numerator, denominator = convert_all(*node.children())
            return integer_part + numerator / denominator
        case n.Quantity(value, unit):
            return _convert_node(value, bound_names) * {"%": sp.Rational(1, 100), "°": sp.pi / 180}.get(unit, 1)
        case n.Symbol(name) if name in _CONSTANTS and name not in bound_names:
            return _CONSTANTS[name]
        case n.Symbol(name) | n.Word(name):
            return sp.Symbol(name, real=True)
        case n.Indexed(base, index):
            if isinstance(index, n.Number | n.Word):
                return sp.Symbol(f"{base}_{index}", real=True)
            return sp.Indexed(
                sp.IndexedBase(str(base)), *convert_all(*(index.items if isinstance(index, n.Listing) else [index]))
            )
        case n.Sum(terms):
            first_term, *other_terms = convert_all(*terms)
            return sum(other_terms, first_term)
        case n.Negative(operand):
            return -_convert_node(operand, bound_names)
        case n.Product(factors):
            return sp.prod(convert_all(*factors))
        case n.Quotient(numerator, denominator) | n.Ratio((numerator, denominator)):
            return _convert_node(numerator, bound_names) / _convert_node(denominator, bound_names)
        case n.Power(base, exponent):
            return _convert_node(base, bound_names) ** _convert_node(exponent, bound_names)
        case n.Call("union" | "intersection" | "difference" as name, args):
            return _FUNCTIONS[name](*(_convert_to_set(arg, bound_names) for arg in args))
        case n.Call(name, args):
            values = convert_all(*args)
            if name in _INTEGER_FUNCTIONS and all(value.is_Integer for value in values):
                return sp.Integer(_INTEGER_FUNCTIONS[name](*values))
            return (_FUNCTIONS.get(name) or sp.Function(name))(*values)
        case n.Apply(function, args):
            return sp.Function(str(function))(*convert_all(*args))
        case n.Iterated(
            "sum" | "prod" as kind, n.Relation((n.Symbol(name) as index, start), ("=",)), n.Node() as stop, body
        ):
            body_bound_names = bound_names | {name}
            return (sp.Sum if kind == "sum" else sp.Product)(
                _convert_node(body, body_bound_names),
                (_convert_node(index, body_bound_names), *convert_all(start, stop)),
            )
        case n.Iterated("lim", n.Relation((variable, target), ("→",)), None, body):
            if isinstance(target, n.Call) and target.name in ("^+", "^-"):
                return sp.Limit(*convert_all(body, variable, target.args[0]), target.name[1])
            *arguments, point = convert_all(body, variable, target)
            return sp.Limit(*arguments, point, "+" if point.is_infinite else "+-")
        case n.Derivative(body, variable, order):
            return sp.Derivative(_convert_node(body, bound_names), (_convert_node(variable, bound_names), order))
        case n.Integral(body, variable, lower, upper):
            integrand, *limits = convert_all(body, variable, *(end for end in (lower, upper) if end))
            return sp.Integral(integrand, tuple(limits))
        case n.Tuple(items) | n.Listing(items):
            return sp.Tuple(*convert_all(*items))
        case n.FiniteSet(items):
            return sp.FiniteSet(*convert_all(*items))
        case n.Interval(lower, upper, closed):
            return sp.Interval(*convert_all(lower, upper), not closed[0], not closed[1])
        case n.SetBuilder(n.Symbol() as element, condition):
            return sp.ConditionSet(*convert_all(element, condition), sp.Reals)
        case n.SetBuilder(n.Relation((element, domain), ("∈",)), condition):
            return sp.ConditionSet(*convert_all(element, condition), _convert_to_set(domain, bound_names))
        case n.Matrix():
            return sp.ImmutableMatrix([convert_all(*row) for row in node.iter_rows()])
        case n.Cases(values, conditions):
            sympy_conditions = (
                True if isinstance(condition, n.Blank) else _convert_node(condition, bound_names)
                for condition in conditions
            )
            return sp.Piecewise(*zip(convert_all(*values), sympy_conditions, strict=True))
        case n.Relation(_, signs, modulus) if all(sign in _RELATIONS for sign in signs):
            return sp.And(
                *(_convert_relation(*relation, modulus, bound_names) for relation in node.iter_binary_relations())
            )
        case n.Logic(connective, operands):
            return _CONNECTIVES[connective](*convert_all(*operands))
    raise ValueError(f"SymPy cannot express {node}")


def _convert_to_set(node: n.Node, bound_names: frozenset[str]) -> Any:
    is_pair = isinstance(node, n.Tuple) and len(node.items) == 2
    return sp.Interval.open(*_convert_node(node, bound_names)) if is_pair else _convert_node(node, bound_names)


def _convert_relation(
    left: n.Node, sign: str, right: n.Node, modulus: n.Node | None, bound_names: frozenset[str]
) -> Any:
    left_value, right_value = (
        _convert_node(left, bound_names),
        (_convert_to_set if sign in "∈∉" else _convert_node)(right, bound_names),
    )
    if modulus is not None:
        left_value, right_value = sp.Mod(left_value - right_value, _convert_node(modulus, bound_names)), sp.Integer(0)
    return _RELATIONS[sign](left_value, right_value, evaluate=False)
