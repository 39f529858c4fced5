"""Parse CoMAT sections, under the heading variants that models write, into typed objects."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from ..limits import MAX_FORMULA_CHARS, MAX_TEXT_CHARS
from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..syntax.parser import parse
from .answer.markers import Answer, find_answer
from .formulas import find_formulas, preprocess_text
from .segmentation import split_steps


@dataclass(frozen=True, slots=True)
class Definition:
    """A defined symbol, its parameters if it is a function or predicate, and its description."""

    symbol: str
    parameters: tuple[str, ...]
    meaning: str


@dataclass(frozen=True, slots=True)
class Entry:
    """One line of the rules, facts or goal, with its parsed formulas. A prose-only line has no formulas."""

    text: str
    formulas: tuple[n.Node, ...]


@dataclass(frozen=True, slots=True)
class Goal:
    """The formalised question: its text, the expression to compute and the conditions on it."""

    text: str
    target: n.Node | None
    """The expression to compute, or None if it is not a formula."""
    conditions: tuple[n.Node, ...]


@dataclass(frozen=True, slots=True)
class Formalisation:
    """The parsed CoMAT sections of a response."""

    sections: dict[str, str]
    """The text under each heading that is present, keyed by stage."""
    definitions: tuple[Definition, ...]
    rules: tuple[Entry, ...]
    facts: tuple[Entry, ...]
    goal: Goal | None
    steps: tuple[str, ...]
    answer: str | None


_HEADING_PATTERN_BY_STAGE = {
    "definitions": r"(?:define|identify)(?: the| all)?(?: relevant)? (?:predicates|variables|symbols)"
    r"|identification and definition|definitions?|predicates",
    "rules": r"(?:parse|translate)(?: the)? problem|structural logic(?:al)? translation|logic(?:al)? rules|rules",
    "facts": r"(?:write|state|list)(?: all| down| out)?(?: the)? facts"
    r"|explicit factual representation|(?:given |known )?facts",
    "goal": r"(?:parse|formali[sz]e)(?: the)? question|question formali[sz]ation|goal",
    "execution": r"solve(?: the (?:question|problem))?(?= step| based|:|\*|$)|answer the question"
    r"|reasoning(?: execution)?|solution|answer(?=\W*$)",
    "answer": r"final answer|deriv(?:ed|e the final) answer|derivation of (?:the )?final answer|match to",
}
STAGES = tuple(_HEADING_PATTERN_BY_STAGE)
_HEADING = re.compile(
    r"^[ \t#*]*(?:(?:step )?\d[.:)]?[ *]*)?(?:"
    + "|".join(f"(?P<{stage}>{pattern})" for stage, pattern in _HEADING_PATTERN_BY_STAGE.items())
    + r")\b(?:(?: (?:and|into|in|mentioned|based|step|provided|of)\b[a-z ,-]{0,60})?\**(?::\**|[ \t]*$))",
    re.IGNORECASE | re.MULTILINE,
)
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_DEFINITION = re.compile(
    r"\s*(?:[Ll]et\s+)?\\?([A-Za-z][\w{}\\']*)\s*(?:\(([^()]*)\))?\s*(?::|=|be\b|denotes?\b|represents?\b)\s*(.*)",
    re.DOTALL,
)
_EXPLANATION_START = re.compile(r":\s+(?=[A-Za-z]+ [a-z\d$])|,?\s+where\s|\s+\((?=[A-Za-z]+ [a-z]+)")
_TARGET = re.compile(
    r"\b(?:find|determine|calculate|compute|solve for)\s+(?:the value of\s+)?(.+?)"
    r"\s*(?:(?:such that|where|given that|when)\b:?|:|\.?$)",
    re.IGNORECASE,
)
_CODE_EXPRESSION = re.compile(r"(?!.*[\w)%] +[\w(])[\w .,+*/^%()<>=-]+", re.ASCII)
"""An expression in programming notation, with an explicit operator between every two operands."""
_IDENTIFIER = re.compile(r"(?<![\w.])[A-Za-z]{2}\w+\b(?!\()", re.ASCII)
_POSSESSIVE = re.compile(r"(?<=[A-Za-z]{2})['’](?=s?_)")
_MAX_ENTRY_COUNT = 200


def split_sections(text: str, stages: Collection[str] = STAGES) -> tuple[str, dict[str, str]]:
    """Return the text before the first heading, and the text under the first heading of each of `stages`.

    A heading counts only if its stage follows the previous heading's stage in `STAGES`.
    """
    heading_matches: list[re.Match[str]] = []
    for heading in _HEADING.finditer(text):
        stage = heading.lastgroup or ""
        if stage in stages and (
            not heading_matches or STAGES.index(stage) > STAGES.index(heading_matches[-1].lastgroup or "")
        ):
            heading_matches.append(heading)
    preamble_end, *section_ends = [match.start() for match in heading_matches] + [len(text)]
    sections = {
        match.lastgroup or "": text[match.end() : end].strip()
        for match, end in zip(heading_matches, section_ends, strict=True)
    }
    return text[:preamble_end].strip(), sections


def read_comat(text: str) -> Formalisation | None:
    """Parse the CoMAT sections of a response.

    Args:
        text: The response.

    Returns:
        The formalisation, or None if `text` has fewer than two of the four symbolic conversion stages
        (definitions, rules, facts, goal) or is longer than `MAX_TEXT_CHARS`. A formula that does not parse is
        omitted and raises no error.
    """
    sections = find_comat_sections(text)
    return parse_formalisation(sections, find_answer(text)) if sections else None


def find_comat_sections(text: str) -> dict[str, str]:
    """Return the sections of `text` by stage, or {} if it is too long or has fewer than two conversion stages."""
    sections = split_sections(text)[1] if len(text) <= MAX_TEXT_CHARS else {}
    return sections if len(sections.keys() & set(STAGES[:4])) > 1 else {}


def parse_formalisation(sections: dict[str, str], answer: Answer | None = None) -> Formalisation:
    """Return the `Formalisation` of `sections`, which are keyed by stage, with `answer` as its final answer."""
    conversion = _parse_conversion_stages(
        *(sections.get(stage, "").strip() for stage in STAGES[:3]), sections.get("goal")
    )
    steps = tuple(split_steps(sections.get("execution", "")))
    return Formalisation(sections, *conversion, steps, answer and answer.display_text)


@lru_cache(maxsize=16)  # the verifier, the generating program and its metric all parse the same sections
def _parse_conversion_stages(
    definitions_text: str, rules_text: str, facts_text: str, goal_text: str | None
) -> tuple[tuple[Definition, ...], tuple[Entry, ...], tuple[Entry, ...], Goal | None]:
    definitions = tuple(_parse_definitions(definitions_text))
    function_names = frozenset(definition.symbol for definition in definitions if definition.parameters)
    rules, facts = (
        tuple(Entry(line, _parse_line_formulas(line, function_names)) for line in _split_entry_lines(text))
        for text in (rules_text, facts_text)
    )
    goal = None if goal_text is None else _parse_goal(goal_text, function_names)
    if goal and goal.target is None:
        goal = replace(goal, target=_parse_code_goal(goal.text, {definition.symbol for definition in definitions}))
    return definitions, rules, facts, goal


def _split_entry_lines(section: str) -> list[str]:
    joined_text = re.sub(r"(?<=\\\[)\s*\n|\n\s*(?=\\\])", " ", section)
    joined_text = _POSSESSIVE.sub("_", joined_text)
    return [_BULLET.sub("", line).strip() for line in joined_text.split("\n") if line.strip("#-* \r")][
        :_MAX_ENTRY_COUNT
    ]


def _parse_definitions(section: str) -> Iterator[Definition]:
    for line in _split_entry_lines(section):
        if match := _DEFINITION.match(re.sub(r"\\text\{([^{}]*)\}", r"\1", preprocess_text(line)[0])):
            parameters = tuple(name.strip() for name in (match[2] or "").split(",") if name.strip())
            yield Definition(re.sub(r"[{}\\]", "", match[1]), parameters, " ".join(match[3].split()))


def _parse_line_formulas(line: str, function_names: frozenset[str]) -> tuple[n.Node, ...]:
    """Parse `line` as one formula with an optional explanation after it, or else parse the formulas within it."""
    if isinstance(code_node := _parse_code_expression(line, function_names), n.Statement):
        return (code_node,)
    text, regions, _ = preprocess_text(line)
    line_node = _try_parse(_EXPLANATION_START.split(text)[0], function_names)
    if line_node is not None and not any(
        isinstance(subnode, n.Product) and any(isinstance(factor, n.Word) for factor in subnode.factors)
        for subnode in line_node.walk()
    ):
        return (line_node,) if isinstance(line_node, n.Statement | n.Apply | n.Listing) else ()
    inline_nodes = (
        _try_parse(formula.source, function_names, formula.word_spans) for formula in find_formulas(text, regions)
    )
    return tuple(node for node in inline_nodes if isinstance(node, n.Statement))


def _parse_code_expression(line: str, function_names: frozenset[str]) -> n.Node | None:
    """Parse a `line` such as "left = day_1_sales - tan", in which each multi-letter identifier is one variable."""
    if len(line) > MAX_FORMULA_CHARS or not _CODE_EXPRESSION.fullmatch(line):
        return None
    spaced_line = _IDENTIFIER.sub(lambda match: match[0].replace("_", " "), line)
    return _try_parse(spaced_line, function_names, tuple(match.span() for match in _IDENTIFIER.finditer(line)))


def _try_parse(text: str, function_names: frozenset[str], word_spans: tuple[n.Span, ...] = ()) -> n.Node | None:
    with suppress(ParseError):
        return parse(text, functions=function_names, words=word_spans)
    return None


def _parse_code_goal(goal_text: str, defined_symbols: set[str]) -> n.Node | None:
    """Return the expression over `defined_symbols` that `goal_text` asks for, or None.

    The expression is the entire goal, or is in backticks or final parentheses: "Find the gap (big - small)".
    """
    goal_text = " ".join(_split_entry_lines(goal_text))[:MAX_FORMULA_CHARS]
    stripped_goal = re.sub(r"^find\s+|\s*\([a-z ]*\)|\.$", "", goal_text, flags=re.IGNORECASE)
    enclosed_texts = [match[1] or match[2] for match in re.finditer(r"`([^`]+)`|\(([^()]+)\)\.?$", goal_text)]
    candidates = [
        candidate
        for candidate in (stripped_goal, *enclosed_texts)
        if (identifiers := set(_IDENTIFIER.findall(candidate))) and identifiers <= defined_symbols
    ]
    nodes = (_parse_code_expression(candidate, frozenset()) for candidate in candidates)
    return next((node for node in nodes if isinstance(node, n.Expression)), None)


def _parse_goal(section: str, function_names: frozenset[str]) -> Goal:
    target = None
    conditions: list[n.Node] = []
    for line in _split_entry_lines(section):
        text = preprocess_text(line)[0]
        target_match = None if target else _TARGET.search(text[:500])
        if target_match:
            node = _try_parse(target_match[1], function_names)
            is_formula = node is not None and not any(
                isinstance(subnode, n.Word | n.Statement)
                for subnode in node.walk()[: None if not isinstance(node, n.Apply) else 1]
            )
            target = node if is_formula else None
            if _IDENTIFIER.fullmatch(target_match[1]):
                target = _parse_code_expression(target_match[1], function_names)
            line = (text if re.search(r"\\[(\[]|\$", line) else line)[target_match.end() :]
        conditions += _parse_line_formulas(line, function_names)
    return Goal(section, target, tuple(conditions))
