"""Declarations of symbols, in prose ("m and n are positive integers") and in formulas ("x, y ∈ ℝ")."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..algebra.tree_summary import get_symbol_name, is_variable
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..syntax.parser import parse_cached

_ZERO, _ONE, _TWO = map(n.Number, "012")
_SIGN_BY_PROPERTY = {"positive": ">", "negative": "<", "nonnegative": "≥", "nonpositive": "≤", "nonzero": "≠"}
_RESIDUE_BY_PARITY = {"even": _ZERO, "odd": _ONE}
_IMPLIED_PROPERTIES = {
    "natural": ("integer", "nonnegative"),
    "whole": ("integer", "nonnegative"),
    "even": ("integer",),
    "odd": ("integer",),
    "matrice": ("matrix",),
}
_PROPERTIES_BY_SET = {"ℤ": ("integer",), "ℕ": ("integer", "nonnegative"), "ℝ": ("real",), "ℂ": ("complex",)}
_DOUBLE_STRUCK = str.maketrans("ZNRC", "ℤℕℝℂ")

_NAME = r"(?:\\[a-zA-Z]+|[a-zA-Zα-ω])(?:_\{\w{1,9}\}|_\w)?(?![\w'])"
_NAMES = rf"(?P<names>{_NAME}(?:(?: *, *(?:and +)?| +and +){_NAME}){{0,7}})"
_PROPERTY = (
    r"(?:(?:non-?)?(?:positive|negative)|non-?zero|integers?|natural|whole|even|odd|reals?|complex|matri(?:x|ces))\b"
)
_PROPERTIES = rf"(?P<properties>{_PROPERTY}(?:,? (?:and )?{_PROPERTY}){{0,3}})(?: (?:number|constant|variable)s?\b)?"
_PROPERTY_WORD = re.compile(_PROPERTY)
_NAMES_FIRST = re.compile(
    rf"(?<![\w\\']){_NAMES} +(?:(?:is|are|be|must be) )?(?:(?:an?|both|all|any|two|three|distinct) ){{0,2}}"
    rf"{_PROPERTIES}(?! or\b| (?:part|root|solution)s?\b)"
)
_PROPERTIES_FIRST = re.compile(
    rf"(?<![\w-]){_PROPERTIES} +(?![aAI] (?!and|is|such|with)[a-z]{{2}}){_NAMES}(?! *[-+*/^(])"
)
_MEMBERSHIP = re.compile(
    rf"(?<![\w\\]){_NAMES} *(?:\\in|∈) *(?:\\mathbb *\{{?[ZNRC]\}}?|[ℤℕℝℂ])(?:[_^](?:\{{.{{1,9}}?\}}|.))?"
)
_MAGNITUDE = re.compile(
    r"\b(?:mass(?:es)?|radi(?:us|i)|lengths?|width|height|thickness|distance|area|volume|density|speed|frequency"
    rf"|period|wavelength|resistance|capacitance|inductance|(?:spring|time) constant) +(?![aAI] [a-z]{{2}}){_NAMES}"
)
_OPERAND_PREFIX = re.compile(r"(?:[-+*/^_=<>≤≥|{]|\\[a-zA-Z]+) *$")
_RELATION_SIGN = re.compile(r" *(?:[<>≤≥≠]|\\[lgn]eq?)")
_MATH_DELIMITER = re.compile(r"\$|\\[()]")


class Declaration(NamedTuple):
    """The statement that each of `symbols` has all of `properties`, such as "positive" and "integer"."""

    symbols: tuple[n.Node, ...]
    properties: frozenset[str]
    span: n.Span = (0, 0)

    @property
    def names(self) -> frozenset[str]:
        """The names of `symbols`."""
        return frozenset(map(get_symbol_name, self.symbols))

    def list_sign_conditions(self) -> list[n.Node]:
        """Return the relations to zero that `properties` imply."""
        signs = [sign for name, sign in _SIGN_BY_PROPERTY.items() if name in self.properties]
        return [n.make_relation(symbol, sign, _ZERO) for symbol in self.symbols for sign in signs]

    def list_parity_conditions(self) -> list[n.Node]:
        """Return the congruences that `properties` imply."""
        residues = [residue for name, residue in _RESIDUE_BY_PARITY.items() if name in self.properties]
        return [n.make_relation(symbol, "≡", residue, _TWO) for symbol in self.symbols for residue in residues]


def convert_subscript_to_name(node: n.Node) -> n.Node:
    """Return k_B as one variable, and not as term B of a sequence, unless its subscript is a conventional index."""
    match node:
        case n.Indexed(base, n.Symbol(letter)) if len(letter) == 1 and letter not in "ijkmnN𝑖":
            return n.set_source_info(n.Indexed(base, n.Word(letter)), span=node.span)
    return node


def blank_math_delimiters(text: str) -> str:
    """Return `text` with spaces for its inline math delimiters. Offsets are preserved."""
    return _MATH_DELIMITER.sub(lambda match: " " * len(match[0]), text)


def iter_declarations(text: str) -> Iterator[Declaration]:
    """Yield the declarations in `text`. The y of "x + y is positive" is an operand, and is not declared."""
    text = blank_math_delimiters(text)
    for pattern in (_NAMES_FIRST, _PROPERTIES_FIRST) if _PROPERTY_WORD.search(text) else ():
        for match in pattern.finditer(text):
            is_article = re.match(r"[aA] (?!is|be|and|must)", match[0])  # "a positive integer"
            if not is_article and not _is_operand(match):
                words = [
                    word.replace("-", "").removesuffix("s") for word in _PROPERTY_WORD.findall(match["properties"])
                ]
                implied_words = [implied for word in words for implied in _IMPLIED_PROPERTIES.get(word, ())]
                is_subject = pattern is _PROPERTIES_FIRST and _RELATION_SIGN.match(text, match.end())  # "integer n > 2"
                span = match.start(), match.start("names") if is_subject else match.end()
                yield Declaration(_parse_names(match["names"]), frozenset(words + implied_words), span)
    for match in _MEMBERSHIP.finditer(text) if "∈" in text or "\\in" in text else ():
        with suppress(ParseError):
            relation = parse_cached("x" + text[match.end("names") : match.end()])
            if not _is_operand(match) and (properties := get_set_properties(relation.children()[-1])):
                yield Declaration(_parse_names(match["names"]), properties, match.span())


def iter_magnitude_declarations(text: str) -> Iterator[Declaration]:
    """Yield a declaration for each positive physical magnitude that `text` names, as in "a ball of mass m"."""
    for match in _MAGNITUDE.finditer(blank_math_delimiters(text)):
        yield Declaration(_parse_names(match["names"]), frozenset({"positive"}), match.span())


def get_set_properties(node: n.Node) -> frozenset[str]:
    """Return the properties of the members of a number set such as ℤ⁺, or an empty set for another `node`."""
    match node:
        case n.Symbol(name):
            return frozenset(_PROPERTIES_BY_SET.get(name.translate(_DOUBLE_STRUCK), ()))
        case n.Call("^+", (base,)) | n.Call("^*", (n.Symbol("ℕ") as base,)) if properties := get_set_properties(base):
            return properties | {"positive"}
    return frozenset()


def list_conjuncts(formula: n.Node) -> list[n.Node]:
    """Return the conjuncts of `formula`, with "a, b > 0" expanded to a > 0 and b > 0."""
    if not (isinstance(formula, n.Listing) or (isinstance(formula, n.Logic) and formula.connective == "and")):
        return [formula]
    conjuncts: list[n.Node] = []
    for item in reversed([item for child in formula.children() for item in list_conjuncts(child)]):
        if is_variable(item) and conjuncts and isinstance(relation := conjuncts[-1], n.Relation):
            item = n.Relation((item, *relation.operands[1:]), relation.signs) if len(relation.signs) == 1 else item
        conjuncts.append(item)
    return conjuncts[::-1]


def _is_operand(match: re.Match[str]) -> bool:
    return bool(_OPERAND_PREFIX.search(match.string, max(0, match.start() - 12), match.start()))


def _parse_names(text: str) -> tuple[n.Node, ...]:
    symbols = []
    for name in re.split(r" *, *(?:and +)?| +and +", text):
        with suppress(ParseError):
            symbols.append(parse_cached(name))
    return tuple(symbols)
