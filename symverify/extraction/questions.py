"""Determine what a question or a concluding sentence refers to."""

import re

from ..syntax import nodes as n
from ..syntax.unit_names import UNITS
from ..syntax.vocabulary import normalize_characters
from .general_instructions import mask_general_instructions
from .task import (
    EQUATION_TYPE_PATTERN,
    EXACT_METHOD_PATTERN,
    METHOD_PHRASE_PATTERN,
    Task,
    TaskType,
    extract_task,
    parse_problem_formulas,
)

_CONCLUSION_START = r"(?:^|\b(?:so|thus|therefore|hence|then|consequently)\b,?)"
_SUBJECT = re.compile(rf"{_CONCLUSION_START}\s*(the [a-z' ]{{3,80}}?) (?:is|are|equals)[\s:]*$", re.IGNORECASE)
_VALUE_OF = re.compile(rf"{_CONCLUSION_START}\s*the value of\s+(\S.{{0,80}}?)\s+is[\s:]*$", re.IGNORECASE)
_HOW_MANY = re.compile(
    r"\b[Hh]ow many (?:more |fewer |total )?(?!(?:are|is|of|do|does|did|were|will|can|has|have)\b)"
    r"([a-z]+)(?![^.?]*(?:average|expect|\bper\b))"
)
_VARIABLE = r"(?:\$|\\\( ?)?([a-z])(?:\$| ?\\\))?"
_VARIABLE_QUESTION = re.compile(
    r"(?:^|[.,] +)(?:[Ff]ind|[Ww]hat(?: is)?|[Dd]etermine|[Cc]ompute|[Ff]or (?:what|which))"
    r"(?: (?:the|all|an?|smallest|least"
    rf"|largest|greatest|positive|negative|real|integers?|numbers?|values?|of))* {_VARIABLE}"
    r"(?:,? (?:such that|so that|for which|(?:that |which )?satisf(?:y|ies|ying)(?: the \w+)?|if|given that|is|does)"
    r"[\s:$\\(\[]*|(?=[.?]\W*$))"
)
_SENTENCE_END = re.compile(r"[\s$\\)\].,?]*$|[\s$\\)\]]*[.?]")
_CONDITION_PREFIX = re.compile(r"(?:If|Given(?: that)?|Suppose(?: that)?)[\s$\\(\[]*")
_SOLUTION_CUE = re.compile(r"(?i)\b(?:solutions?|answers?|roots?) (?:is|are)\b|answer\W*$|\\boxed|解为|解是|解集")
_GENERIC_INSTRUCTION_WORDS = frozenset(
    "solve find determine compute what is are the this following equation inequality system of for all real value "
    "values solution solutions root roots number numbers such that which satisfy satisfying satisfies quadratic linear "
    "cubic exactly exact give your answer answers in and by factoring factorising show working step please "
    "simplify expand factor factorise factorize differentiate fully completely expression reason think let by steps "
    "put final within box write work systems equations proportion analytically as".split()
)
_OPERATION_WORDS = _GENERIC_INSTRUCTION_WORDS | frozenset(
    "evaluate calculate multiply distribute reduce rationalize rationalise denominator integrate out to an each given "
    "limit sequence series sum product square infinite integral definite indefinite improper iterated double triple "
    "complex derivative antiderivative general most function polynomial trinomial fraction brackets "
    "then exercise exercises problem question 计 算 求 值 导 化 简 展 开 因 式 分 解".split()
)
"""The words that name an operation or its operand. Any other word may change the result."""
_EXACT_FORMAT_PHRASE = re.compile(
    r"""(?:express|reduce|leave|state|provide|present|check|justify)\ (?:your|the|all|each)
        \ (?:\w+\ )?(?:answer|result)s?
    |(?:(?:to|using)\ )?(?:simplest|simplified|lowest|reduced|standard|common|single|exact|closed|interval|set)
        \ (?:radical\ )?(?:form|terms|fraction|integer|notation)|as\ a\ (?:fraction|function\ of)
    |in\ terms\ of|(?:with|using)\ (?:only\ )?positive\ exponents|rationali[sz]e\ (?:the|all)\ denominators?
    |with\ respect\ to|if\ (?:it\ exists|it\ converges|possible)|first(?=\ derivative)""",
    re.VERBOSE,
)
_NEUTRAL_PHRASE = re.compile(
    rf"{METHOD_PHRASE_PATTERN}|use\ {EXACT_METHOD_PATTERN}\ to|{EQUATION_TYPE_PATTERN}"
    rf"|(?:as\ an\ )?ordered\ (?:pair|triple)|\\[a-z]+|解(?:方程组?|不等式)",
    re.VERBOSE,
)
_LATER_REQUEST = re.compile(
    r"(?i)\b(?:find|what|how|compute|calculate|determine|enter|(?:give|provide|submit) the (?:value|sum))\b|请给出"
)
_RESULT_MODIFIER = re.compile(
    r"(?i)trapez|simpson|midpoint|endpoint|rectangles|subinterval|quadrature|newton|bisection|iteration|linear approx"
    r"|\b(?:first|leading) (?:\w+ ){0,2}terms?\b|modulo|finite field|\\mathbb ?\{?[ZF]\}?_"
    r"|\bnearest\b|\bin degrees\b"
)
_CLAUSE_SEPARATOR = re.compile(r"[.?;]\s|\band\b")
_CONDITION_OR_PRECISION_CUE = re.compile(r"(?i)\b(?:assume|where|decimal places?)\b")
_QUESTION_CUE = re.compile(
    r"(?i)\b(?:find|what|how|then|hence|compute|calculate|determine|sum|product|enter)\b|求(?!解|值)"
)


def find_sentence_subject(sentence: str) -> str | None:
    """Return the lowercase subject of a `sentence` such as "So the total is" ("the total"), or None."""
    match = _SUBJECT.search(sentence.strip())
    return match[1].lower() if match else None


def find_evaluated_formula(sentence: str) -> str | None:
    """Return the formula of a `sentence` such as "Thus the value of 2x is" ("2x"), or None."""
    match = _VALUE_OF.search(sentence.strip())
    return match[1] if match else None


def find_counted_noun(problem: str) -> str | None:
    """Return the noun after "how many" in `problem`, or None if it is absent, a unit, or part of an average or rate."""
    question_match = _HOW_MANY.search(problem)
    return question_match[1] if question_match and question_match[1].removeprefix("sq") not in UNITS else None


def has_solution_cue(sentence: str) -> bool:
    """Return whether `sentence` introduces solutions or an answer, as "the roots are" does."""
    return bool(_SOLUTION_CUE.search(sentence))


def _extract_prose(problem: str) -> list[str]:
    """Return the segments of `problem` around its formulas. A lone variable or number counts as prose."""
    problem = mask_general_instructions(normalize_characters(problem))
    boundaries = [
        0,
        *(end for span, node in parse_problem_formulas(problem) if node.children() for end in span),
        len(problem),
    ]
    return [problem[start:end] for start, end in zip(boundaries[::2], boundaries[1::2], strict=False)]


def requires_all_solutions(problem: str) -> bool:
    """Return whether `problem` has only generic instruction words. Any other word may exclude some solutions."""
    return not _has_specific_words(" ".join(_extract_prose(problem)))


def find_final_task(problem: str) -> Task | None:
    """Return the explicit or implicit task whose result is the answer to `problem`, or None if there is none.

    A task is not final if a later question transforms its result, or if the result is approximate, modular or in
    degrees. An operation is final only if no other word qualifies it. An equation may have other words, since a
    condition on its solutions cannot make a non-solution right.
    """
    explicit_task = extract_task(problem)
    task = explicit_task or _find_implicit_solve_task(problem)
    if task is None or (explicit_task and _has_followup_question(problem)) or _RESULT_MODIFIER.search(problem):
        return None
    if task.task_type is not TaskType.SOLVE:
        *leading_segments, trailing_segment = _extract_prose(problem)
        leading_prose = " ".join(leading_segments) if task.is_only_formula else ""  # else it may state the premises
        if _has_specific_words(leading_prose, _OPERATION_WORDS) or _has_specific_words(trailing_segment):
            return None
    elif not explicit_task and _has_followup_clause(task.trailing_text):
        return None
    return None if _LATER_REQUEST.search(task.trailing_text) else task


def _has_followup_question(problem: str) -> bool:
    """Return whether a question follows the last formula of `problem`: "Solve ... and find the sum of the roots"."""
    trailing_text = _extract_prose(problem)[-1]
    return bool(_QUESTION_CUE.search(trailing_text)) or _has_followup_clause(trailing_text)


def _has_followup_clause(trailing_text: str) -> bool:
    """Return whether a clause of `trailing_text` after the first is not generic, a condition or a precision."""
    later_clauses = _CLAUSE_SEPARATOR.split(trailing_text)[1:]
    return any(
        _has_specific_words(clause) and not _CONDITION_OR_PRECISION_CUE.search(clause) for clause in later_clauses
    )


def _has_specific_words(prose: str, generic_words: frozenset[str] = _GENERIC_INSTRUCTION_WORDS) -> bool:
    prose = _NEUTRAL_PHRASE.sub(" ", _EXACT_FORMAT_PHRASE.sub(" ", prose.lower()))
    return not set(re.findall(r"[a-z]{2,}|[^\W\da-z_]", prose)) <= generic_words


def _find_implicit_solve_task(problem: str) -> Task | None:
    """Return a `SOLVE` task for "Find the integer x for which ..." or "If ..., find x", or None.

    The task's formula is the relation that the answer must satisfy.
    """
    if not (question_match := _VARIABLE_QUESTION.search(problem[-3000:]) if len(problem) <= 3000 else None):
        return None
    for (start, end), formula in parse_problem_formulas(problem):
        follows_question = (
            start <= question_match.end() + 1 and question_match.end() <= end and _SENTENCE_END.match(problem, end)
        )
        precedes_question = (
            _CONDITION_PREFIX.fullmatch(problem, 0, start)
            and end <= question_match.start() + 3
            and question_match.start() - end < 4
        )
        if isinstance(formula, n.Relation) and (follows_question or precedes_question):
            trailing_text = mask_general_instructions(problem)[max(end, question_match.end()) :]
            return Task(TaskType.SOLVE, formula, question_match[1], trailing_text=trailing_text)
    return None
