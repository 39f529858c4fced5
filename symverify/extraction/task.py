"""Extract the explicit task of a problem, its formulas and their symbols."""

import re
from contextlib import suppress
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..syntax.lexer import tokenize_formula
from ..syntax.parser import parse_cached
from ..syntax.vocabulary import normalize_characters
from .general_instructions import mask_general_instructions
from .math_spans import MASK_CHARACTER, find_math_spans, mask_formulas

_QUESTION_WINDOW_CHARS = 3000  # only the end of a problem, which contains its question, is searched


class TaskType(StrEnum):
    """The operation that a problem requests. The group names of `_INSTRUCTION` are derived from the member names."""

    SOLVE = "solve"
    EVALUATE = "evaluate"
    SIMPLIFY = "simplify"
    EXPAND = "expand"
    FACTORISE = "factorise"
    DIFFERENTIATE = "differentiate"
    INTEGRATE = "integrate"


class Task(NamedTuple):
    """An explicit instruction to apply an operation to a formula."""

    task_type: TaskType
    formula: n.Node
    """The operand, as written in the problem."""
    variable: str | None = None
    """The variable after "for" or "with respect to", or the one to make the subject."""
    is_only_formula: bool = False
    """Whether the problem has no other formula or number, and therefore no condition or value to substitute."""
    trailing_text: str = ""
    """The text after the instruction and its operand, without general instructions."""


_FIND_VERBS = r"(?:find|compute|calculate|determine|evaluate|what\ is|what's|work\ out)(?:\ the)?"
EXACT_METHOD_PATTERN = r"""(?:(?:the|an?)\ )?(?:method\ of\ )?(?:(?:gauss(?:ian|.jordan)\ )?elimination
    |(?:u-)?substitution|factori(?:[sz]i)?ng|completing\ the\ square|quadratic\ formula
    |graphing|(?:cramer's|chain|product|quotient|power)\ rule|(?:elementary|row)\ operations
    |l'h[oô]s?pital's\ rule|(?:squeeze|sandwich|residue)\ theorem|(?:taylor|maclaurin)(?:\ series|\ expansions?){1,2}
    |(?:integration\ by\ )?parts|partial\ fractions)(?:\ method)?"""
"""A verbose pattern for the methods that do not change the result, as Simpson's rule or Newton's method does."""
METHOD_PHRASE_PATTERN = rf"(?:by|via|(?:by\ |without\ )?using)\ {EXACT_METHOD_PATTERN}"
EQUATION_TYPE_PATTERN = r"""(?:absolute\ value|non-?linear|simultaneous|rational|radical|exponential|logarithmic|cubic
    |polynomial|compound)(?=\ (?:equations?|inequality|system))"""
_PATTERN_BY_TASK_TYPE = {
    TaskType.DIFFERENTIATE: rf"differentiate|{_FIND_VERBS}\ (?:first\ )?derivative|求导",
    TaskType.INTEGRATE: (
        rf"integrate|{_FIND_VERBS}\ (?:an\ |(?:most\ )?general\ )?"
        r"(?:antiderivative|indefinite\ integral)"
    ),
    TaskType.FACTORISE: r"factori[sz]e|factor|因式分解|分解因式",
    TaskType.EXPAND: rf"expand|multiply\ out|distribute|multiply|{_FIND_VERBS}\ (?:product|square)(?=:)|展开",
    TaskType.SIMPLIFY: r"simplify|reduce|rationali[sz]e(?:\ the\ denominator)?|化简",
    TaskType.SOLVE: rf"solve|(?:make|rearrange\ to\ make)(?=\ \S+\ the\ subject)|{_FIND_VERBS}\ (?:all\ )?(?:real\ )?"
    r"(?:solutions?|roots|ordered\ (?:pair|triple))|解(?:方程组?|不等式)",
    TaskType.EVALUATE: rf"{_FIND_VERBS}(?:\ (?:exact\ )?value\ of)?|计算|求值",
}
_INSTRUCTION = re.compile(
    r"(?:^|(?<=[.?!:,;)。\n])|(?<=please)|(?<=then))[ \t*]{0,12}+"
    + rf"(?:use\ {EXACT_METHOD_PATTERN}\ to\ )?(?:(?:fully|completely)\ )?(?:"
    + "|".join(f"(?P<{task_type.name}>{pattern})" for task_type, pattern in _PATTERN_BY_TASK_TYPE.items())
    + ")(?![a-z])",
    re.IGNORECASE | re.VERBOSE,
)
_FILLER = re.compile(
    rf"""(?:[\s:,.*]|\(?if\ it\ (?:exists|converges)\)?|(?:{METHOD_PHRASE_PATTERN}|{EQUATION_TYPE_PATTERN}
    |limit\ of\ the\ sequence|closed\ form|(?:complex|improper|iterated|double|triple)\ integral|infinite
    |(?<=solve\ the\ )proportion|(?:that|which)\ satisfies|satisfying
    |the|this|each|following|given|an?|of|to|in|for|and|out|fully|completely|exactly|analytically
    |simplify|expression|equations?|inequality|systems?|linear|quadratic|polynomial|trinomial|fraction|function|subject
    |value|brackets|(?:in)?definite|integral|limit|sum|product|series|formula|[a-z])\b
    |\ue000{{3}}(?!\ue000))*+""",
    re.IGNORECASE | re.VERBOSE,
)
_PROSE = re.compile(r"(?!sin|cos|tan|log|sqrt)[a-z]{4}|[a-z]{2,3} [a-z]{2}")
_SYMBOL_PADDING = r"(?:[\s$.,]|\\[()]|\band\b)"
_SYMBOL = r"(?:[a-zA-Z]|\\[a-zA-Z]+(?:\{\})?)"
_LONE_SYMBOLS = re.compile(
    rf"{_SYMBOL_PADDING}*(?:{_SYMBOL}|[a-z](?:{_SYMBOL_PADDING}{{2,9}}[a-z]|,[a-z])+"
    rf"|\([a-z](?:, ?[a-z])+\)){_SYMBOL_PADDING}*"
)
_TARGET_VARIABLE = re.compile(
    r"(?:\bfor|respect to|\b[mM]ake) (?:\$|\\\( ?)?([a-zA-Z])\b(?! ?(?:[=<>(]|\\(?!\))))"
    r"(?P<other_variable>[$\\) ]*+(?:,|and\b)(?:[\s$\\(]|and |then |for )*+[a-zA-Z]\b(?! ?[-+*/^=<>(]))?"
)
_FORMULA_TERMINATOR = re.compile(
    r" *(?:\.(?!\.)|[?!:,;。\n]|$|(?:when|if|where|for|given|at|with|in|as|to|using|by|and|over|via|without)\b|\w+ly\b)"
)
_LATEX_SPACE = re.compile(r"(?<!\\)\\[,;:! ]")
_EQUATION_SEPARATOR = re.compile(r"(?:(?<=\S\$)|(?<=\\[)\]]))[,;]?\s+(?:and\s+)?(?=\$|\\[(\[])|[,;]?\s*\n\s*|(?<!\\);")
_ENVIRONMENT = re.compile(r"\\begin\{cases\}(?:(?!\\begin).)*?\\end\{cases\}", re.DOTALL)
_SYSTEM_CUE = re.compile(r"(?i)system|simultaneous|方程组")


@lru_cache(maxsize=256)
def parse_problem_formulas(problem: str) -> tuple[tuple[n.Span, n.Node], ...]:
    """Return the span and node of each formula near the end of `problem` that parses."""
    text = normalize_characters(problem)
    start = max(0, len(text) - _QUESTION_WINDOW_CHARS)
    formulas = []
    for math_span in find_math_spans(_mask_problem(text[start:])):
        span = start + math_span.start, start + math_span.end
        if formula := _try_parse(text[span[0] : span[1]]):
            formulas.append((span, formula))
    return tuple(formulas)


@lru_cache(maxsize=256)
def extract_task(problem: str) -> Task | None:
    """Return the last explicit instruction in `problem`, such as "Solve for x: 6x + 11 = 53".

    Return None if there is none, as in a word problem.
    """
    problem = normalize_characters(problem[-_QUESTION_WINDOW_CHARS:])
    if not _INSTRUCTION.search(problem):
        return None
    problem = mask_general_instructions(problem)
    masked_text = _mask_problem(problem)
    for instruction_match in reversed(list(_INSTRUCTION.finditer(problem))[-5:]):
        if MASK_CHARACTER in masked_text[instruction_match.start() : instruction_match.end()]:
            continue
        task_type, variable_match = (
            TaskType[instruction_match.lastgroup or ""],
            _TARGET_VARIABLE.search(problem, instruction_match.start(), instruction_match.end() + 200),
        )
        variable = variable_match[1] if variable_match and not variable_match["other_variable"] else None
        filler_match = _FILLER.match(masked_text, instruction_match.end())
        assert filler_match
        if _PROSE.match(masked_text, filler_match.end()) and not (task_type is TaskType.SOLVE and variable_match):
            continue
        formula_spans, prose = _find_formula_spans(problem, masked_text)
        for start, end in [span for span in formula_spans if span[0] >= instruction_match.end()][:1]:
            is_direct_object = _FILLER.fullmatch(prose, instruction_match.end(), start) and _FORMULA_TERMINATOR.match(
                masked_text, end
            )
            if (
                is_direct_object
                and (formula := _parse_operand(task_type, problem, start, end))
                and _is_valid_operand(task_type, formula)
                and ("infinite" not in prose[instruction_match.end() : start].lower() or _has_implied_terms(formula))
            ):
                is_indefinite_integral = isinstance(formula, n.Integral) and formula.lower is None
                return Task(
                    TaskType.INTEGRATE if is_indefinite_integral else task_type,
                    formula,
                    variable,
                    len(formula_spans) == 1,
                    problem[end:],
                )
        if task_type is TaskType.SOLVE and variable_match and len(formula_spans) == 1:  # "2x = 6. Solve for x."
            formula = _parse_operand(task_type, problem, *formula_spans[0])
            if formula and _is_valid_operand(task_type, formula):
                trailing_text = problem[max(variable_match.end(), formula_spans[0][1]) :]
                return Task(task_type, formula, variable, is_only_formula=True, trailing_text=trailing_text)
    return None


def _find_formula_spans(problem: str, masked_text: str) -> tuple[list[n.Span], str]:
    """Return the spans of the formulas other than lone symbols, and `masked_text` with spaces for the lone symbols.

    Formulas that only a semicolon separates form one span.
    """
    spans: list[n.Span] = []
    for start, end, _ in find_math_spans(masked_text):
        if _LONE_SYMBOLS.fullmatch(problem, start, end):
            if end - start > 1:  # a single letter may start a name, as in "L'Hopital"
                masked_text = masked_text[:start] + " " * (end - start) + masked_text[end:]
        elif spans and masked_text[spans[-1][1] : start].strip() == ";" and _SYSTEM_CUE.search(problem):
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
    return spans, masked_text


def _mask_problem(text: str) -> str:
    """Return `text` with its formulas masked, and without the LaTeX spaces that would end an undelimited formula."""
    masked_text = _ENVIRONMENT.sub(lambda match: MASK_CHARACTER * len(match[0]), mask_formulas(text))
    return _LATEX_SPACE.sub("  ", masked_text)


def _parse_operand(task_type: TaskType, problem: str, start: int, end: int) -> n.Node | None:
    """Parse `problem[start:end]`. The equations of a system may be on separate lines or in separate delimiters."""
    text = problem[start:end]
    if task_type is TaskType.SOLVE and _SYSTEM_CUE.search(problem):
        equations = [_try_parse(line) for line in _EQUATION_SEPARATOR.split(text)]
        if len(equations) > 1 and all(isinstance(equation, n.Relation) for equation in equations):
            return n.Listing(tuple(filter(None, equations)))
    match formula := _try_parse(text):
        case n.Relation((n.Symbol() as label, n.Integral() | n.Iterated() as operand), ("=",)) if (
            task_type is TaskType.EVALUATE and label not in operand.walk()
        ):
            return operand  # "Evaluate I = ∫ ..."
    return formula


def _try_parse(text: str) -> n.Node | None:
    with suppress(ParseError):
        return parse_cached(text)
    return None


def _has_implied_terms(formula: n.Node) -> bool:
    return any(isinstance(node, n.Iterated | n.Integral | n.Dots) for node in formula.walk())


def _is_valid_operand(task_type: TaskType, formula: n.Node) -> bool:
    has_relation = any(isinstance(node, n.Relation) for node in (formula, *formula.children()))
    if task_type is TaskType.SOLVE:
        return has_relation
    if task_type is TaskType.EVALUATE:
        return not isinstance(formula, n.Statement | n.Listing | n.Leaf | n.Apply | n.Indexed)
    return True


@lru_cache(maxsize=256)
def find_problem_symbols(problem: str) -> frozenset[str]:
    """Return the variable names in the formulas near the end of `problem`."""
    text, symbols = normalize_characters(problem[-_QUESTION_WINDOW_CHARS:]), set()
    for start, end, _ in find_math_spans(mask_formulas(text)):
        with suppress(ParseError):
            symbols |= {token.value for token in tokenize_formula(text, start, end) if token.type == "LETTER"}
    return frozenset(symbols)
