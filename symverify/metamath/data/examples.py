"""Conversion of problems to training examples: a target chain, a formula, a level and knowledge points."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from ...extraction.task import extract_task
from ...problems import Problem
from ..config import LEVEL_COUNT
from .calculator import ANSWER_PREFIX, evaluate_rational, format_numeral
from .formulas import (
    UNKNOWN,
    Formula,
    build_derivation,
    count_leaf_occurrences,
    format_formula,
    get_final_result,
    isolate_unknown,
    parse_binary_formula,
    substitute_leaves,
)
from .words import split_words

_CALCULATOR_ANNOTATION = re.compile(r"<<([^<>=]*)=[^<>=]*>>")
_SENTENCE_END = re.compile(r"\n|(?<=[a-z$)]\.)\s+(?=[A-Z])|(?<=。)")
_ARITHMETIC_EQUATION = re.compile(r"[\d(][\d.()+\-*/ ]{2,60}= ?\d+(?:\.\d+)?")
_KNOWLEDGE_POINT_BY_OPERATOR = {
    "+": "addition",
    "-": "subtraction",
    "*": "multiplication",
    "/": "division",
    "x=": "equations",
}
_MAX_OPERATIONS_BY_LEVEL = (1, 2, 3, 5)
"""The maximum number of operations in a solution at each level except the last."""


@dataclass(frozen=True)
class Example:
    """One training example.

    Its `repr` is hashed into the data digest of checkpoints. Changing the name of the class, or the names or order of
    its fields, would prevent stored runs from resuming.
    """

    question: str
    chain: str
    """The target solution; empty in an unlabelled example for self-training."""
    gold: str
    level: int
    points: tuple[str, ...]
    formula: "Formula | None"


def build_example(question: str, lines: list[str], gold: str, formula: "Formula | None") -> Example:
    """Return the example whose chain is `lines` followed by an answer line for `gold`.

    The level is estimated from the number of operations, and the knowledge points are the types of operation.
    """
    derivation = "\n".join(lines)
    level = bisect_left(
        _MAX_OPERATIONS_BY_LEVEL, max(len(lines), len(re.findall(r"[\d)x] ?[-+*/] ?[\d(x]", derivation)))
    )
    knowledge_points = tuple(name for operator, name in _KNOWLEDGE_POINT_BY_OPERATOR.items() if operator in derivation)
    return Example(question, "\n".join([*lines, f"{ANSWER_PREFIX} {gold}"]), gold, level, knowledge_points, formula)


def build_labelled_example(problem: Problem, prose: bool) -> Example | None:
    """Return the labelled example for `problem`, or None if it has no gold or its equation does not yield the gold.

    If `prose` is true, the chain is the text of the solution even where calculations can be extracted.
    """
    if problem.gold is None:
        return None
    gold_value = None if problem.options else evaluate_rational(problem.gold)
    gold = (
        f"({problem.gold})" if problem.options else problem.gold if gold_value is None else format_numeral(gold_value)
    )
    formula, lines = (
        _derive_from_equation(problem.equation)
        if problem.equation
        else _derive_from_annotations(problem.solution or "")
    )
    if lines and not problem.options and not _is_close_to_gold(get_final_result(lines), gold):
        formula, lines = None, []
    if problem.solution and (prose or not lines):
        lines = _split_solution_sentences(problem.solution)
    elif problem.equation and not lines:
        return None
    elif lines and not problem.options:
        gold = get_final_result(lines)
    base_example = build_example(problem.prompt.strip(), lines, gold, formula)
    level = base_example.level if problem.difficulty is None else _clamp_level(problem.difficulty)
    return Example(
        base_example.question, base_example.chain, gold, level, problem.knowledge_points or base_example.points, formula
    )


def build_unlabelled_example(problem: Problem, judge: str) -> Example | None:
    """Return the self-training example for `problem`, or None if `judge` cannot evaluate its chains.

    The example includes the gold answer only if `judge` is "gold".
    """
    question, gold = problem.prompt.strip(), (problem.gold or "") if judge == "gold" else ""
    if not {"verifier": extract_task(question) and not problem.options, "gold": gold, "vote": True}[judge]:
        return None
    level = estimate_level(question) if problem.difficulty is None else _clamp_level(problem.difficulty)
    return Example(question, "", gold, level, problem.knowledge_points, None)


def _clamp_level(difficulty: int) -> int:
    return min(max(difficulty, 0), LEVEL_COUNT - 1)


def _is_close_to_gold(computed: str, gold: str) -> bool:
    """Return whether `gold` is within 0.1% of `computed`. Published answers to equations are often rounded."""
    computed_value, gold_value = evaluate_rational(computed), evaluate_rational(gold)
    return (
        computed_value is not None
        and gold_value is not None
        and bool(abs(computed_value - gold_value) <= abs(computed_value) / 1000)
    )


def _derive_from_equation(equation: str) -> tuple["Formula | None", list[str]]:
    """Return the formula and derivation of `equation`, or (None, []) unless it parses with at most one unknown."""
    variable_names = set(re.findall(r"[A-Za-z_]\w*", equation))
    formula = parse_binary_formula(re.sub(r"[A-Za-z_]\w*", UNKNOWN, equation)) if len(variable_names) < 2 else None
    if formula is None:
        return None, []
    if not isinstance(formula, str) and formula[0] == "=" and not count_leaf_occurrences(formula, UNKNOWN):
        formula = formula[1]
    return isolate_unknown(formula), build_derivation(isolate_unknown(formula)) or []


def parse_calculator_annotations(solution: str) -> list[tuple[str, str, Formula]]:
    """Return (line, value, formula) for each GSM8K calculator annotation `<<a*b=c>>` in `solution`.

    Earlier results are substituted, so each formula is in terms of the problem's numbers.
    """
    annotations = []
    formula_by_value: dict[str, Formula] = {}
    for line in solution.splitlines():
        for expression in _CALCULATOR_ANNOTATION.findall(line):
            if (
                isinstance(formula := parse_binary_formula(expression), tuple)
                and (value := evaluate_rational(expression)) is not None
            ):
                formula_by_value[format_numeral(value)] = substitute_leaves(formula, formula_by_value)
                annotations.append((line, format_numeral(value), formula_by_value[format_numeral(value)]))
    return annotations


def _derive_from_annotations(solution: str) -> tuple["Formula | None", list[str]]:
    """Return the final formula and derivation lines of `solution`, or (None, []) if its annotations are unusable."""
    step_formulas = [
        formula
        for expression in _CALCULATOR_ANNOTATION.findall(solution)
        if isinstance(formula := parse_binary_formula(expression), tuple)
    ]
    annotations = parse_calculator_annotations(solution)
    if not annotations or len(annotations) != len(step_formulas):
        return None, []
    return annotations[-1][2], [
        f"{format_formula(step_formula)}={value}"
        for step_formula, (_, value, _) in zip(step_formulas, annotations, strict=True)
    ]


def _split_solution_sentences(solution: str) -> list[str]:
    text = _CALCULATOR_ANNOTATION.sub("", solution.partition("####")[0]).replace("$$", "$")
    return [" ".join(line.split()) for line in _SENTENCE_END.split(text) if len(line.strip()) > 2]


def extract_equations(examples: Iterable[Example]) -> list[tuple[str, Formula]]:
    """Return each arithmetic equation in `examples` with the formula of its left side, for pretraining the parser."""
    equations = (
        equation
        for source_example in examples
        for equation in _ARITHMETIC_EQUATION.findall(
            re.sub(r"\\times|×", "*", re.sub(r"\\div|÷", "/", source_example.chain))
        )
    )
    parsed_equations = ((equation, parse_binary_formula(equation.partition("=")[0])) for equation in equations)
    return [(equation, formula) for equation, formula in parsed_equations if isinstance(formula, tuple)]


def estimate_level(question: str) -> int:
    """Estimate the level of `question` from its count of numbers, for use when no theorem engine predicts it."""
    return bisect_left(_MAX_OPERATIONS_BY_LEVEL, sum(word.value is not None for word in split_words(question)) - 1)
