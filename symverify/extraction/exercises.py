"""Split a page of homework into its numbered exercises."""

import re
from typing import NamedTuple

from ..syntax.vocabulary import normalize_characters
from .segmentation import split_steps
from .task import TaskType, extract_task

_EXERCISE_LABEL = re.compile(
    r"""^[ \t>*]{0,20}(?:\#{1,6}\ \**)?(?:
        (?P<keyword>(?i:q|qn|question|problem|exercise|ex|task|no|nr)\.?\ ?|\#|第)
            (?P<keyword_number>\d{1,3}(?:\.\d\d?)?)题?
            (?:\ ?\(?(?P<keyword_part>[a-h])\)|(?P<suffix_part>[a-hA-H])(?=[.:\s]))?(?:[.):、]|(?=[\s*]|$))
      | \(?(?P<number>\d{1,3})(?:[.)]?\ ?\(?(?P<first_part>[a-h])(?:\)|\.(?=\s))|\)|\.(?![\d.])|、|:(?=\s)
            |(?P<bare>)(?=[ \t]+(?!\d+/\d|\d{3}|x[ \t]*\d|[a-zA-Z]{2}|[a-z]\ =)[\w(]))
      | \(?(?P<part>[a-l])(?:\)|\.(?=\s))
    )(?:\*\*)?(?![ \t]*(?:[=^*/×÷]|\+\ ))""",
    re.VERBOSE | re.MULTILINE,
)
_REWRITE_VERBS = r"expand|simplify|factori[sz]e|factor|multiply\ out|collect\ like\ terms|化简|因式分解"
_REWRITE_INSTRUCTION = re.compile(
    rf"\s*(?:{_REWRITE_VERBS})"
    rf"(?:[ ,]+(?:{_REWRITE_VERBS}|and|the|following|these|each|expressions?|brackets|fully))*[:.]?\s*",
    re.IGNORECASE,
)
# "x" used for "×", or omitted brackets
_AMBIGUOUS_NOTATION = re.compile(r" [xX] |[-+][^-+()=\n]{1,20}/|/[^-+()=\n]{1,20}[-+]|\^[a-z][-+\w]")
_INSTRUCTION = re.compile(
    rf"\s*(?:(?:{_REWRITE_VERBS}|solve(?: for \w)?|evaluate|work out|and)[:,]? *)*", re.IGNORECASE
)
_PROSE = re.compile(r"(?<![\\a-zA-Z])(?!sqrt|sin|cos|tan|log|when)[a-zA-Z]{3}|[\u4e00-\u9fff]")
_VARIABLE = re.compile(r"(?<![a-zA-Z])[a-zA-Z](?![a-zA-Z])")
_ANSWER_LABEL = re.compile(r"(?i)^ans(?:wer)? ?[:.](?=[^\n]{0,40}[a-z](?![a-z]))(?![^\n]*[a-z]{3})")
_SINGLE_LINE_SOLUTION = re.compile(r"(?![a-zA-Z] ?=)[^=\n]+=[^\n]*[,;] [a-zA-Z] ?=[^=\n]*$")
_FINAL_ANSWER_MARKER = re.compile(r"(?i)\\boxed|final answer|最终答案")
_WORD_PROBLEM = re.compile(r"\d.*\. [A-Z][^.?]*\?$")  # a sentence with a number, then a question
_MAX_STEM_CHARS = 500  # the stem is parsed again for each part
_MATH_NOTATION = re.compile(r"[=<>≤≥+^²]|\d[a-z(]")


class Exercise(NamedTuple):
    """One numbered exercise, or one lettered part of it."""

    label: str
    """For example "3" or "3b". Empty for the text before the first label."""
    label_text: str
    """The label as typed, including the whitespace after it."""
    steps: list[str]
    stem: str = ""
    """The text between the number and its first lettered part, or a heading above the exercise."""
    has_keyword: bool = False
    """Whether the label includes a keyword such as "Question"."""

    def normalize_steps(self) -> tuple[list[str], list[str]]:
        """Return the steps as typed, and a copy with the label blanked and omitted "=" and "→" signs inserted."""
        source_steps = self.steps or [""]
        normalized_steps = [_ANSWER_LABEL.sub(lambda match: " " * len(match[0]), step) for step in source_steps]
        if len(normalized_steps) == 2 and self._has_rewrite_instruction and all(map(_is_expression, normalized_steps)):
            source_steps, normalized_steps = ["\n".join(source_steps)], ["=".join(normalized_steps)]
        elif _SINGLE_LINE_SOLUTION.match(normalized_steps[0]) and len(set(_VARIABLE.findall(normalized_steps[0]))) == 1:
            normalized_steps[0] = re.sub(r"[,;](?= )", "→", normalized_steps[0])
        return [self.label_text + source_steps[0], *source_steps[1:]], [
            " " * len(self.label_text) + normalized_steps[0],
            *normalized_steps[1:],
        ]

    @property
    def _has_rewrite_instruction(self) -> bool:
        first_line = self.steps[0].split("\n")[0]
        instruction_match = _REWRITE_INSTRUCTION.match(first_line)
        is_unambiguous = not _PROSE.search(
            first_line[instruction_match.end() :] if instruction_match else first_line
        ) and not _AMBIGUOUS_NOTATION.search("\n".join(self.steps))
        return is_unambiguous and bool(instruction_match or _REWRITE_INSTRUCTION.fullmatch(self.stem))

    @property
    def task_text(self) -> str:
        """The first line if it states, in unambiguous notation, a task that later lines solve; otherwise ""."""
        question, _, derivation = "\n".join(self.steps).partition("\n")
        task = extract_task(question) if derivation.strip() and not self.stem else None
        is_symbolic_rewrite = (
            task and task.task_type is not TaskType.SOLVE and _VARIABLE.search(question.replace(" x ", " "))
        )
        return (
            question
            if task and not (is_symbolic_rewrite and _AMBIGUOUS_NOTATION.search(f"{question}\n{derivation}"))
            else ""
        )

    @property
    def is_rewrite_chain(self) -> bool:
        """Whether the exercise rewrites one expression, so that its equals signs assert identities."""
        _, *lines = (line.strip() for step in self.normalize_steps()[1] for line in step.strip().split("\n"))
        is_single_chain = all(line.startswith("=") or not _MATH_NOTATION.search(line) for line in lines)
        return bool(self.steps) and is_single_chain and self._has_rewrite_instruction


def split_exercises(page: str) -> list[Exercise]:
    """Return the exercises of `page` in order. A page without labels is one exercise."""
    label_matches = _filter_label_matches(list(_EXERCISE_LABEL.finditer(normalize_characters(page))))
    boundaries = [*(match.start() for match in label_matches), len(page)]
    preamble, heading = page[: boundaries[0]], _find_trailing_heading(page[: boundaries[0]], allow_single_line=True)
    exercises = [Exercise("", "", split_steps(preamble))] if preamble.strip() else []
    number = stem = ""
    for match, end in zip(label_matches, boundaries[1:], strict=True):
        body = page[match.end() : end]
        label_text = page[match.start() : end - len(body.lstrip())].lstrip()
        if not match["part"]:
            number, stem = match["keyword_number"] or match["number"], heading
        part_letter = match["part"] or match["first_part"] or match["keyword_part"] or match["suffix_part"] or ""
        if not part_letter and _PROSE.search(body.lstrip().split("\n")[0]):
            heading = stem = ""  # the exercise has its own instruction
        shared_stem = stem or heading if len(stem or heading) <= _MAX_STEM_CHARS else ""
        exercises.append(
            Exercise(number + part_letter, label_text, split_steps(body), shared_stem, bool(match["keyword"]))
        )
        if not part_letter:
            stem = body.strip() if not _has_derivation(body) and "?" not in body else ""
        if next_heading := _find_trailing_heading(body, allow_single_line=bool(match["keyword"])):
            heading, stem = next_heading, stem if not part_letter else next_heading
    return exercises


def _filter_label_matches(label_matches: list[re.Match[str]]) -> list[re.Match[str]]:
    """Return `label_matches` without the numbers that do not label an exercise.

    These are numbers that merely start a line, and equation or step numbers inside exercises whose labels have another
    style.
    """
    numbered_matches = [match for match in label_matches if not match["part"]]
    bare_numbers = [match["number"] for match in numbered_matches if match["bare"] is not None]
    # Numbers without punctuation are labels only if they form the complete sequence 1, 2, 3, ...
    if len(bare_numbers) < 3 or bare_numbers != [str(index + 1) for index in range(len(numbered_matches))]:
        label_matches, numbered_matches = (
            [match for match in matches if match["bare"] is None] for matches in (label_matches, numbered_matches)
        )
    keyword_matches = [match for match in numbered_matches if match["keyword"]]
    if len(keyword_matches) > 1 and numbered_matches[0]["keyword"]:
        return [match for match in label_matches if not match["number"] or match["first_part"] or "(" not in match[0]]
    if any("(" not in match[0] and not match["keyword"] for match in numbered_matches):
        return [match for match in label_matches if not (match["number"] and match[0].strip().startswith("("))]
    return label_matches


def _is_expression(step: str) -> bool:
    """Return whether `step` is one line of algebra with no relation and no words except an instruction."""
    expression_text = _INSTRUCTION.sub("", step, count=1)
    return bool(
        _VARIABLE.search(expression_text)
        and not re.search(r"[=<>,|$\n]|\S  +\S", expression_text)
        and not _PROSE.search(expression_text)
    )


def _has_derivation(body: str) -> bool:
    return sum(bool(_MATH_NOTATION.search(line)) for line in body.split("\n")) > 1


def _find_trailing_heading(text: str, allow_single_line: bool) -> str:
    """Return the last line of `text` if it is only prose, which introduces the next exercise; otherwise "".

    It may be the only line of `text` only if `allow_single_line` is true.
    """
    preceding_text, _, last_line = text.strip().rpartition("\n")
    return (
        last_line.strip()
        if (preceding_text or allow_single_line) and _PROSE.search(last_line) and not _MATH_NOTATION.search(last_line)
        else ""
    )


def is_exercise_page(exercises: list[Exercise]) -> bool:
    """Return whether the labels of `exercises` clearly number separate exercises, not the steps of one solution."""
    labelled_exercises = [exercise for exercise in exercises if exercise.label and exercise.steps]
    if len({exercise.label for exercise in labelled_exercises if exercise.has_keyword}) > 1:
        return True
    if _is_question_list(labelled_exercises):
        return True
    formula_exercises = [exercise for exercise in labelled_exercises if _starts_with_formula(exercise.steps[0])]
    derivation_count = sum(
        "\n" in "\n".join(exercise.steps) or exercise.steps[0].count("=") > 1 for exercise in formula_exercises
    )
    instruction_count = sum(bool(_REWRITE_INSTRUCTION.match(exercise.stem)) for exercise in formula_exercises)
    steps = [step for exercise in exercises for step in exercise.steps]
    is_prose_solution = any(len(_PROSE.findall(step)) > 30 or _FINAL_ANSWER_MARKER.search(step) for step in steps)
    return (
        derivation_count + instruction_count > 1
        and 4 * len(formula_exercises) >= 3 * len(labelled_exercises)
        and not is_prose_solution
        and _are_independent(formula_exercises)
    )


def _is_question_list(exercises: list[Exercise]) -> bool:
    """Return whether the first two and most of `exercises` start with a task, and none marks a final answer."""

    def starts_with_task(exercise: Exercise) -> bool:
        first_line = exercise.steps[0].split("\n")[0].strip()
        return bool(_WORD_PROBLEM.search(first_line) or extract_task(first_line))

    if len(exercises) < 2 or not all(map(starts_with_task, exercises[:2])):
        return False
    task_count = 2 + sum(map(starts_with_task, exercises[2:]))
    has_final_answer = any(_FINAL_ANSWER_MARKER.search(step) for exercise in exercises for step in exercise.steps)
    return 2 * task_count > len(exercises) and not has_final_answer


def _starts_with_formula(step: str) -> bool:
    first_line = step.split("\n")[0]
    formula_text = _INSTRUCTION.sub("", first_line, count=1)
    return (
        bool(_MATH_NOTATION.search(formula_text))
        and not _PROSE.search(formula_text)
        and not first_line[: -len(formula_text)].strip().endswith(":")
    )


def _are_independent(exercises: list[Exercise]) -> bool:
    """Return False if all `exercises` start by assigning a named quantity, as the steps of one calculation do."""
    return not all(re.match(r"\W*[a-zA-Z]\w*\s*=", exercise.steps[0]) for exercise in exercises)
