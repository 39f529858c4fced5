"""What each symbol means, according to a problem's text and the caller's assumptions."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache

from ..algebra.conditions import normalize_condition
from ..algebra.interpretations import make_constant_shadowing_rule
from ..algebra.tree_summary import contains_kind, get_free_symbols
from ..extraction.discourse import SENTENCE_END
from ..extraction.task import parse_problem_formulas
from ..syntax import nodes as n
from ..syntax.vocabulary import GREEK_NAMES, BuiltinName, normalize_characters
from .assumptions import NO_ASSUMPTIONS, Assumptions, is_contradictory
from .declarations import (
    Declaration,
    convert_subscript_to_name,
    iter_declarations,
    iter_magnitude_declarations,
    list_conjuncts,
)

_INDEX_DECLARATION = r"\b(?:row|column|index|integer|step|position|each|every)[ $\\(]+{0}\b(?! ?\^)|\b{0}\$?-?th\b"
_DECLARES_INDEX = {letter: re.compile(_INDEX_DECLARATION.format(letter)) for letter in "ij"}
_BINDS_I = re.compile(r"(?<![a-zA-Z\\^])i\s*(?:=(?!\s*\\sqrt\{-1)|[<≤∈]|\\(?:leq?|in)\b)|_\{?i\b(?!\w)")
_IMAGINARY = re.compile(r"complex|imaginary|impedance|phasor|i\^\{?2\}? ?= ?-1|复数|虚", re.IGNORECASE)
_EXPONENTIAL = re.compile(r"(?<![a-zA-Z\\])e\}?\^(?!\{?2\b)|\bln\b|\\lim|\bexp\b|e ?(?:≈|\\approx) ?2\.7")
_BINDS_PI = re.compile(r"(?:^|[a-z:,]{2}\s)\s*(?:\\pi|π)(?:_\S+|\([a-zA-Z]\))? ?= ?(?!3|22|180|\\frac)", re.MULTILINE)
_VARIABLE_DETECTORS: dict[BuiltinName, Callable[[str], object]] = {
    "i": lambda text: (_BINDS_I.search(text) or _DECLARES_INDEX["i"].search(text)) and not _IMAGINARY.search(text),
    "e": lambda text: not _EXPONENTIAL.search(text) or re.search(r"eccentric|离心率|(?<![\w\\^])e ?= ?[\\a-z]", text),
    "pi": _BINDS_PI.search,
}
_NON_SCALAR_NOUNS = (
    r"(?:matri(?:x|ces)|vectors?|subgroups?|groups?|rings?|quaternions?|sets|permutations?|random variables?)"
)
_SYMBOL_LIST = r"((?:\s*(?:\\mathbf\s*)?\{?\b[a-zA-Z]\b\}?\s*(?:,|and|, and)?){1,6})"
_NON_SCALAR_DECLARATION = re.compile(
    rf"{_SYMBOL_LIST}(?:is|are|be)(?: [\w-]+){{0,5}} {_NON_SCALAR_NOUNS}\b"
    rf"|\b{_NON_SCALAR_NOUNS}(?=\s\s+|\s[B-HJ-Z]\b){_SYMBOL_LIST}"
    rf"|{_SYMBOL_LIST}(?:\\in|∈)\s*[GHR]\b(?<!\{{R)"
)
_MATRIX_CUE = re.compile(r"(?i)matri[xc]|\boperators\b|non-?(?:abelian|commut)|矩阵|方阵")
_ASSUMPTION_CUE = re.compile(
    r"(?i)(?:\b(?:for|let|if|where|given|assum\w+|suppose|with|and|that|all|any|numbers?|reals?|constants?)|[(,设若知中])"
    r"[\s(]*$"
)
_COMPLEMENTARY_CASE = re.compile(r"[^.?]{0,80}\b(?:otherwise|elsewhere)\b")
_INEQUALITY = re.compile(r"[<>≤≥]|\\[lg][et]q?|\\to|→|\\rightarrow")
_ALL_POSITIVE = re.compile(r"variables (?:are|represent) (?:positive|non-?negative)")
_TOKEN = re.compile(r"(\\[a-zA-Z]+|[^\W\d_]+)(?:\}?_\{?(?:\\[a-z]+ ?\{?(?=\w))?(\\?\w+))?")
_FOLLOWING_WORD = re.compile(r" [a-z]{2}")
_FORMULA = re.compile(r"\$[^$]{1,500}\$|\\[(\[].{1,500}?\\[)\]]", re.DOTALL)
CONVENTIONAL_INTEGERS = frozenset("nmkN")
"""The letters that are integers in a formula that needs integers, such as (-1)^n, even if nothing declares them."""


class SymbolTable:
    """The facts that `text` and `assumptions` give about symbols. Each fact is computed on first use."""

    def __init__(self, text: str = "", assumptions: Assumptions = NO_ASSUMPTIONS) -> None:
        self.text, self.assumptions = text, assumptions
        self._is_variable_by_constant: dict[BuiltinName, bool] = {}

    def is_used_as_variable(self, constant: BuiltinName) -> bool:
        """Return whether the text uses `constant`, which is "e", "i" or "pi", as an ordinary variable."""
        if constant not in self._is_variable_by_constant:
            self._is_variable_by_constant[constant] = bool(_VARIABLE_DETECTORS[constant](self.text))
        return self._is_variable_by_constant[constant]

    def is_declared_index(self, letter: str) -> bool:
        """Return whether the text declares `letter`, "i" or "j", as an index and has no complex numbers."""
        return bool(_DECLARES_INDEX[letter].search(self.text)) and not _IMAGINARY.search(self.text)

    def shadow_used_constants(self, node: n.Node) -> n.Node:
        """Return `node` with e, i and π as variables if the text uses them so."""
        names = frozenset(
            name for name in _VARIABLE_DETECTORS if contains_kind(node, name) and self.is_used_as_variable(name)
        )
        return n.rewrite_tree(node, make_constant_shadowing_rule(names)) if names else node

    def shadow_declared_constants(self, node: n.Node) -> n.Node:
        """Return `node` with e and i as variables if they are explicitly declared, as in "row i"."""
        names = self.assumptions.variable_names & {"e", "i"}
        if contains_kind(node, "i") and self.is_declared_index("i"):
            names |= {"i"}
        return n.rewrite_tree(node, make_constant_shadowing_rule(names)) if names else node

    @cached_property
    def _declarations(self) -> list[Declaration]:
        return list(iter_declarations(self.text))

    def _find_declared_symbols(self, property_name: str) -> frozenset[str]:
        return frozenset().union(
            *(declaration.names for declaration in self._declarations if property_name in declaration.properties)
        )

    @cached_property
    def integer_symbols(self) -> frozenset[str]:
        """The symbols that are declared to be integers."""
        return self.assumptions.integer_symbols | self._find_declared_symbols("integer")

    @cached_property
    def complex_symbols(self) -> frozenset[str]:
        """The symbols that are declared to be complex numbers."""
        return self.assumptions.complex_symbols | self._find_declared_symbols("complex")

    @cached_property
    def _mentions_matrices(self) -> bool:
        return bool(_MATRIX_CUE.search(self.text))

    @cached_property
    def non_scalar_symbols(self) -> frozenset[str]:
        """The symbols that are declared to be matrices, vectors or elements of a group."""
        sentences = SENTENCE_END.split(self.text) if re.search(_NON_SCALAR_NOUNS, self.text) else ()
        declarations = [
            groups
            for sentence in sentences
            if re.search(_NON_SCALAR_NOUNS, sentence)
            for groups in _NON_SCALAR_DECLARATION.findall(sentence[:1000])
        ]
        symbols = {symbol for groups in declarations for symbol in re.findall(r"\b[a-zA-Z]\b", " ".join(groups))}
        symbols |= self.assumptions.matrix_symbols
        if self._mentions_matrices:
            symbols |= set(re.findall(r"(?<![a-zA-Z])[A-Z](?![a-zA-Z])", self.text))
        symbols |= {"E"} if re.search("[Ee]xpect|期望", self.text) else set()
        return frozenset(symbols | {left + right for left in symbols for right in symbols if (left + right).isupper()})

    def find_noncommuting_symbols(self, names: frozenset[str]) -> frozenset[str]:
        """Return the `names` that may not commute with each other, including the identity matrix I."""
        declared_names = names & self.assumptions.matrix_symbols
        capitals = frozenset(name for name in names if name[0].isupper() and name != "T")
        matrices = declared_names | (capitals if declared_names or self._mentions_matrices else frozenset())
        return matrices if len(matrices) > 1 else frozenset()

    @cached_property
    def mentions_complex_numbers(self) -> bool:
        """Whether the text or the assumptions speak of complex numbers."""
        return bool(self.assumptions.complex_symbols or _IMAGINARY.search(self.text))

    @cached_property
    def may_have_non_real_symbols(self) -> bool:
        """Whether some variables may be complex numbers or vectors."""
        return self.mentions_complex_numbers or bool(re.search(r"\bvec|向量|[\d+-] ?i\b|\|z", self.text))

    @cached_property
    def _mentioned_names(self) -> frozenset[str]:
        names = set(self.assumptions.variable_names)
        for match in _TOKEN.finditer(self.text):
            token, subscript = match[1].lstrip("\\").removeprefix("var"), match[2]
            is_english_word = token in ("a", "A", "I") and _FOLLOWING_WORD.match(self.text, match.end())
            names |= set() if is_english_word else {f"{token}_{subscript}" if subscript else token}
        for formula in _FORMULA.findall(self.text):  # the factors of a product such as "mgh"
            names.update(
                re.findall(r"[a-zA-Z](?!_)", re.sub(r"\\text\w*\{[^{}]*\}|\\[a-zA-Z]+|_\{[^{}]*\}|_.", "_", formula))
            )
        return frozenset(names)

    def is_mentioned(self, name: str) -> bool:
        """Return whether the symbol or word `name` occurs in the text or the assumptions."""
        if unicodedata.normalize("NFKC", name) in self._mentioned_names:  # a shadowed constant is italic: 𝑖
            return True
        if name.isupper() and name.isalpha() and self._mentioned_names.issuperset(name):  # NI, a product
            return True
        return name in GREEK_NAMES and n.Symbol(name).to_text("unicode") in self._mentioned_names

    @cached_property
    def _stated_conditions(self) -> list[n.Node]:
        """The inequalities that the text assumes, in formulas ("Let r > 0", "ε → 0⁺") or in prose."""
        conditions: list[n.Node] = []
        for (start, end), formula in parse_problem_formulas(self.text) if _INEQUALITY.search(self.text) else ():
            if _COMPLEMENTARY_CASE.match(self.text, end):
                continue  # the condition of one branch of a piecewise definition
            is_assumed = _ASSUMPTION_CUE.search(self.text, max(0, start - 20), start) or self.text[start] == "("
            for conjunct in list_conjuncts(formula):
                match conjunct:
                    case n.Relation((subject, n.Symbol("oo") | n.Call("^+", (n.Number("0"),))), ("→",)):
                        conditions.append(n.make_relation(subject, ">", n.Number("0")))
                    case n.Relation(_, signs) if is_assumed and set(signs) <= set("<>≤≥"):
                        conditions += list_conjuncts(normalize_condition(conjunct))
        for declaration in (*self._declarations, *iter_magnitude_declarations(self.text)):
            conditions += declaration.list_sign_conditions()
        return [n.rewrite_tree(condition, convert_subscript_to_name) for condition in conditions]

    def get_assumptions(self, names: frozenset[str]) -> Assumptions:
        """Return the caller's assumptions, extended with what the text states about `names` alone.

        Stated conditions that contradict each other belong to different cases, and are ignored.
        """
        if not self.text:
            return self.assumptions
        conditions = [
            condition for condition in self._stated_conditions if frozenset() < get_free_symbols(condition) <= names
        ]
        if _ALL_POSITIVE.search(self.text):
            conditions += [n.make_relation(n.Symbol(name), ">", n.Number("0")) for name in sorted(names)]
        all_conditions = tuple(dict.fromkeys((*self.assumptions.conditions, *conditions)))
        subjects = [get_free_symbols(condition) for condition in all_conditions]
        are_independent = sum(map(len, subjects)) == len(frozenset().union(*subjects))
        is_consistent = are_independent or not is_contradictory(all_conditions)
        return replace(
            self.assumptions,
            conditions=all_conditions if is_consistent else self.assumptions.conditions,
            integer_symbols=self.integer_symbols,
        )


EMPTY_SYMBOL_TABLE = SymbolTable()


@lru_cache(maxsize=256)
def build_symbol_table(problem: str, assumptions: Assumptions | None = None) -> SymbolTable:
    """Return the symbol table of `problem`. It is cached, because one problem has many responses."""
    return SymbolTable(normalize_characters(problem), assumptions or NO_ASSUMPTIONS)
