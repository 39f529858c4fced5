"""Comparison of text answers, such as "no solution", "the series diverges" and "Priya"."""

import re

from ..algebra.equivalence import IDENTICAL_CHECK, make_not_equivalent_check
from ..algebra.tree_summary import WithUnit, contains_kind, get_free_symbols, get_function_symbol
from ..algebra.units.parser import parse_unit
from ..algebra.units.quantity import split_quantity
from ..syntax import nodes as n
from ..syntax.scientific_units import find_scientific_unit
from ..verdicts import Check, Code

_SOLUTION_NOUNS = r"(?:real |integer )?(?:solutions?|roots?|values?|zeros|numbers?|integers?)"
_CANONICAL_PATTERNS = {
    "yes": "yes|true|是|正确|对",
    "no": "no|false|否|不是|错误?",
    "none": "none|nothing|no one|nobody|无|没有",
    "does not exist": "dne|does(?: not|n t) exist|undefined|not defined|non ?-? ?existent|不存在",
    "diverges": "diverges?|divergent|does(?: not|n t) converge|not convergent|发散",
    "converges": "converges?|convergent|收敛",
    "converges absolutely": "converges absolutely|absolutely convergent|绝对收敛",
    "converges conditionally": "converges conditionally|conditionally convergent|条件收敛",
    "infinitely many": "(?:infinitely many|infinite number of)(?: solutions)?|infinite solutions|无数个?|无穷多个?",
    "∅": f"no (?:such )?{_SOLUTION_NOUNS}(?: exists?)?|empty set|无实?数?[解根]|空集",
    "ℝ": "(?:all|any|every) real(?:s| numbers?)|set of (?:all )?real numbers|全体实数",
    "ℤ": "(?:all|any|every) integers?|全体整数",
}
_SUBJECT = (
    r"(?:(?:it|there|(?:\w+ )?(?:series|integral|limit|sequence|sum|statement|equation|system|answer|inverse)) )?"
)
_CANONICAL_ANSWER = re.compile(
    rf"{_SUBJECT}(?:(?:is|are|has) )?(?:{'|'.join(f'({words})' for words in _CANONICAL_PATTERNS.values())})"
)
_CANONICAL_NODES = [
    n.Word(canonical_text) if canonical_text.isascii() else n.Symbol(canonical_text)
    for canonical_text in _CANONICAL_PATTERNS
]
_RELATED_ANSWERS = (
    {"none", "does not exist", "∅", "no", "0"},
    {"diverges", "does not exist", "oo", "-oo"},
    {"infinitely many", "oo", "ℝ"},
    {"converges", "converges absolutely"},
    {"converges", "converges conditionally"},
)
_EXPLAINED_BOOLEAN = re.compile(r"(?i)\W*(?:\\text\w*\{\W*)?(yes|no|true|false)\}?[,.;:!](.*)", re.DOTALL)
_HEDGE_CUE = re.compile(r"(?i)\b(?:yes|true|false|or|maybe|perhaps|wait|actually)\b|\bno\W*$")
_WORD = re.compile(r"[^\W_]+|[-+<>=/]")
_LATEX_COMMAND = re.compile(r"\\[a-zA-Z]+(?=\s*\{)")
_INDEXED_FAMILIES = tuple(map(n.Symbol, "ℤFHS"))  # groups, and the Fibonacci and harmonic numbers
_MAX_NAME_WORDS = 3  # words
NOT_UNDERSTOOD = Check(Code.UNDECIDED, "words or functions that are not understood may make them the same")


def normalize_words(text: str) -> str:
    """Return `text` in lower case, without markup, articles or punctuation."""
    words = _WORD.findall(_LATEX_COMMAND.sub(" ", text).lower())
    return " ".join([word for word in words[:-1] if word not in ("a", "an", "the")] + words[-1:])


def parse_canonical_answer(text: str) -> n.Node | None:
    """Return the canonical node for a common answer, such as "DNE" or "the limit does not exist", or None."""
    if (boolean_match := _EXPLAINED_BOOLEAN.match(text)) and not _HEDGE_CUE.search(boolean_match[2]):
        text = boolean_match[1]
    match = _CANONICAL_ANSWER.fullmatch(normalize_words(text))
    return _CANONICAL_NODES[match.lastindex - 1] if match and match.lastindex else None


def compare_text_answers(left: n.Node, right: n.Node) -> Check:
    """Return the check of `left` against `right`, at least one of which is entirely text."""
    sides = [
        (parse_canonical_answer(side.text) or side) if isinstance(side, n.Word) else side for side in (left, right)
    ]
    texts = [side.text if isinstance(side, n.Word) else str(side).replace("*", "") for side in sides]
    left_text, right_text = map(normalize_words, texts)
    if sides[0] == sides[1] or (left_text == right_text and left_text):
        return IDENTICAL_CHECK
    is_canonical = [side in _CANONICAL_NODES for side in sides]
    is_text = [
        isinstance(side, n.Word) or (side in _CANONICAL_NODES) or text.isalpha()
        for side, text in zip(sides, texts, strict=True)
    ]
    if any(set(texts) <= related_answers for related_answers in _RELATED_ANSWERS):
        are_distinct = False
    elif all(is_canonical):
        are_distinct = True
    elif all(is_text):
        are_distinct = not any(is_canonical) and _are_different_names(left_text.split(), right_text.split())
    else:
        are_distinct = any(is_canonical) and not any(
            contains_kind(side, n.Word) for side in sides if side not in _CANONICAL_NODES
        )
        # A sum is one way of saying "converges", and an example or a test statistic may imply "yes" or "no".
        are_distinct &= {"converges", "yes", "no"}.isdisjoint(texts)
    if are_distinct:
        return make_not_equivalent_check(f"“{texts[1]}” is not “{texts[0]}”")
    return Check(Code.UNDECIDED, "these words may or may not mean the same")


def _are_different_names(left_words: list[str], right_words: list[str]) -> bool:
    """Return whether two short phrases differ in exactly one word stem. A larger difference may be a paraphrase."""
    stems = [{word[:4] for word in words} for words in (left_words, right_words)]
    return len(left_words) == len(right_words) <= _MAX_NAME_WORDS and len(stems[0] - stems[1]) == 1


def are_understood(left: n.Node, right: n.Node) -> bool:
    """Return whether a difference between `left` and `right` is mathematical, not one of prose or function names."""
    if any(_may_be_numeral(side) and not get_free_symbols(other) for side, other in ((left, right), (right, left))):
        return False
    if _has_unknown_unit(split_quantity(left).unit, split_quantity(right).unit):
        return False
    left_terms, right_terms = _find_uninterpreted_terms(left), _find_uninterpreted_terms(right)
    return left_terms == right_terms and not any(name[-1] == "(" and len(name) > 2 for name in left_terms)


def _has_unknown_unit(*unit_texts: str) -> bool:
    """Return whether one of `unit_texts` is a scientific unit, and another is one word that is no known unit."""
    return any(map(find_scientific_unit, unit_texts)) and any(
        text.isalpha() and not parse_unit(text) for text in unit_texts
    )


def _may_be_numeral(node: n.Node) -> bool:
    """Return whether `node`, parsed as algebra, may be an abbreviation or a number in another notation."""
    match node:
        case n.Relation((_, value), ("=",)) | n.Negative(value) | n.Quantity(value):
            return _may_be_numeral(value)
        case n.Symbol(name):  # XIV, TBD
            return len(name) > 1 and name.isalpha() and name.isupper()
        case n.Product((n.Number("0"), n.Symbol(), *_)) | n.Product((n.Number(), n.Symbol("k" | "K" | "M" | "B"))):
            return True  # 0x1F, 5k
        case n.Call("^+" | "^-"):  # ℝ⁺ and 0⁺
            return True
    return isinstance(node, n.Product) and contains_kind(node, "angle")  # 2∠90°


def _find_uninterpreted_terms(node: n.Node) -> set[str]:
    """Return the words in `node` that are neither labels nor units, and its undefined functions."""
    if not contains_kind(node, n.Word, n.Apply, WithUnit, n.Indexed):
        return set()
    match node:
        case n.Word():
            return set()  # already handled by `compare_text_answers`
        case n.Relation((n.Word() | n.Apply(), *values)) | n.Ratio((n.Word(), *values)):
            return {word for value in values for word in _find_uninterpreted_terms(value)}
        case n.Relation((n.Product((n.Word(), *_)), *values), ("=", *_)):
            return {word for value in values for word in _find_uninterpreted_terms(value)}
        case n.Statement() | n.Listing() | n.Tuple() | n.FiniteSet() | n.SetBuilder():
            return {word for child in node.children() for word in _find_uninterpreted_terms(child)}
    amount, unit, _ = split_quantity(node)
    descendants, terms = amount.walk(), set()
    subscripts = {descendant.index for descendant in descendants if isinstance(descendant, n.Indexed)}
    for descendant in descendants:
        if isinstance(descendant, n.Word) and descendant not in subscripts:
            terms.add(descendant.text.lower())
        elif isinstance(descendant, n.Apply):
            terms.add(get_function_symbol(descendant))
        elif isinstance(descendant, n.Indexed) and descendant.base in _INDEXED_FAMILIES:
            terms.add(str(descendant))
    return terms | (
        {unit} if get_free_symbols(node) and re.search(r"\b(?:is|are|not|any|all|such|with)\b", unit) else set()
    )
