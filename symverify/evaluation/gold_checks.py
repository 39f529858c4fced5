"""Check a gold answer against its own problem, without any response."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ..extraction.general_instructions import mask_general_instructions
from ..extraction.multiple_choice import Options
from ..extraction.questions import find_final_task
from ..extraction.task import parse_problem_formulas
from ..grading.grader import extract_gold_text, grade
from ..guard import Guard
from ..limits import MAX_TEXT_CHARS
from ..pipeline.batch import map_chunks
from ..syntax import nodes as n
from ..syntax.vocabulary import normalize_characters
from ..verdicts import Code

ItemT = TypeVar("ItemT")
GoldArguments = tuple[Any, str | None, Options | None]
"""A gold, its problem and the problem's options."""

_PROBE_RESPONSE = r"\boxed{0}"
_STATEMENT_WINDOW_CHARS = 1000
_FINAL_ANSWER_STATEMENT = re.compile(
    r"(?i)(?:(?<=[.?\n])[ *(]*+(?:the (?:final |correct )?answer is|(?:final )?answer\W{0,2}:).+"
    r"|\\boxed\{.+\}[$.\\)\] ]*+)\Z"
)
_EXAMPLE_CUE = re.compile(r"(?i)e\.g\.|example|such as|\blike\b|\bformat\b")
_PROOF_REQUEST = re.compile(r"(?i)\b(?:prove|show|verify) that\b(?:(?![.?]\s).)*\Z", re.DOTALL)
_EVALUATION_REQUEST = re.compile(r"(?:Evaluate|Compute|Calculate)(?: [a-z]+){0,3}:?\s*")


def iter_gold_faults(
    items: Iterable[ItemT], get_arguments: Callable[[ItemT], GoldArguments | None], workers: int | None
) -> Iterator[tuple[ItemT, str | None]]:
    """Yield each of `items` with the result of `find_gold_fault`, in order, computed by `workers` processes.

    `get_arguments` returns the arguments for an item, or None to skip its check.
    """
    pending_items: deque[ItemT] = deque()

    def iter_arguments() -> Iterator[GoldArguments | None]:
        for item in items:
            pending_items.append(item)
            yield get_arguments(item)

    for reason in map_chunks(check_gold_chunk, iter_arguments(), workers):
        yield pending_items.popleft(), reason


def check_gold_chunk(chunk: list[GoldArguments | None]) -> list[str | None]:
    """Return the result of `find_gold_fault` for each argument tuple in `chunk`, and None for each None."""
    return [arguments and find_gold_fault(*arguments) for arguments in chunk]


def find_gold_fault(gold: Any, problem: str | None, options: Options | None) -> str | None:
    """Return the reason why `gold` is unreadable, fails the task of `problem` or is stated in it, or None."""
    if (probe_check := grade(_PROBE_RESPONSE, gold, problem, options)).code is Code.UNREADABLE_GOLD:
        return probe_check.reason
    if problem and len(problem) <= MAX_TEXT_CHARS:
        with Guard("checking a gold against its problem"):
            gold_text = extract_gold_text(gold)
            return _find_task_failure(gold_text, problem, options) or _find_disclosure(gold_text, problem, options)
    return None


def _find_task_failure(gold_text: str, problem: str, options: Options | None) -> str | None:
    if find_final_task(problem) is None:
        return None
    from ..pipeline.verification import verify_without_risk

    report = verify_without_risk(rf"\boxed{{{gold_text.rstrip('. ')}}}", problem, None, options)
    failures = (check for step in report.steps for check in step.checks if check.code is Code.FAILS_THE_PROBLEM)
    return next((f"the gold fails the problem: {check.reason}" for check in failures), None)


def _find_disclosure(gold_text: str, problem: str, options: Options | None) -> str | None:
    """Return a reason if `problem` ends by stating the gold: as its answer, or as the result to prove or compute."""
    text = mask_general_instructions(normalize_characters(problem[-_STATEMENT_WINDOW_CHARS:])).rstrip()
    if statement_match := _FINAL_ANSWER_STATEMENT.search(text):
        is_example = _EXAMPLE_CUE.search(text, max(0, statement_match.start() - 30), statement_match.start())
        statement = None if is_example else statement_match[0]
    else:
        statement = _find_stated_result(text)
    if statement and (check := grade(statement, gold_text, None, options, exact=True)):
        return f"the problem gives away the answer: it states {check.answer}"
    return None


def _find_stated_result(text: str) -> str | None:
    """Return the boxed value that ends "Prove that ... is 8" or "Evaluate ... = 8", or None."""
    proof_request, evaluation_request = _PROOF_REQUEST.search(text), _EVALUATION_REQUEST.match(text)
    if not (proof_request or evaluation_request) or not (formulas := parse_problem_formulas(text)):
        return None
    (start, end), formula = formulas[-1]
    if text[end:].strip(". \n"):
        return None
    if isinstance(formula, n.Relation) and set(formula.signs) <= set("=≡"):
        is_result = proof_request or (evaluation_request and start == evaluation_request.end())
        return rf"\boxed{{{formula.operands[-1].to_text('latex')}}}" if is_result else None
    return rf"\boxed{{{text[start:end]}}}" if proof_request and isinstance(formula, n.Expression) else None
