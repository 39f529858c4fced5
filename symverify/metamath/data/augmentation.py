"""Rule-based augmentation of English word problems, so that the formula depends on the wording, not the template."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from random import Random
from typing import NamedTuple

from ...problems import Problem
from .examples import Example, build_example, parse_calculator_annotations
from .formulas import (
    UNKNOWN,
    Formula,
    build_derivation,
    count_leaf_occurrences,
    get_final_result,
    isolate_unknown,
    iter_leaves,
    substitute_leaves,
)
from .question_templates import (
    COUNTED_NOUN,
    INTEGER_PATTERN,
    QuantityStatement,
    build_answer_sentence,
    capitalize_initial,
    lowercase_initial,
    parse_quantity_statements,
)
from .words import split_words

_SENTENCE_END = re.compile(r"(?<!Mrs\.)(?<!M[rs]\.)(?<=[.?!])\s+")
_CONDITIONAL_QUESTION = re.compile(r"If (.*), (how .*)")
_CALCULATION = re.compile(r"\$?[\d(.][\d.,$()+\-*/x% ]*= ?(\$?) ?<<[^<>]*>>")
_RATE_OR_COMPARISON_CUE = re.compile(
    r"\b(each|every|per|times|than|equal\w*|twice|half|rest|an? (day|week|month|year|hour))\b"
)
_FINAL_STATE_CUE = re.compile(r"\b(now|left|end|then|still|remain\w*)\b")
_UNIT_NOUNS = frozenset("dollars cents hours minutes seconds days weeks months years miles inches pounds feet".split())
_PRONOUNS = frozenset({"he", "she", "they", "it"})
_MAX_RESAMPLE_ATTEMPTS = 30


class _WordProblem(NamedTuple):
    """A word problem split into declarative sentences and a final question, with the formula of its answer."""

    facts: list[str]
    question: str
    formula: Formula

    @property
    def text(self) -> str:
        return " ".join([*self.facts, self.question])


def generate_variants(
    problem_example_pairs: Sequence[tuple[Problem, Example]], max_variants: int, seed: int
) -> list[Example]:
    """Return up to `max_variants` new examples for each problem that has a formula, deterministically in `seed`."""
    rng = Random(seed)
    parsed_problems = [
        (problem, word_problem)
        for problem, source_example in problem_example_pairs
        if max_variants and (word_problem := _parse_word_problem(source_example))
    ]
    noun_counts = Counter(
        match["noun"] for _, word_problem in parsed_problems for match in COUNTED_NOUN.finditer(word_problem.text)
    )
    distractor_nouns = [noun for noun, _ in noun_counts.most_common(150) if noun not in _UNIT_NOUNS]
    variant_examples = []
    for problem, word_problem in parsed_problems:
        candidates = [*_iter_comparison_variants(word_problem, rng), *_iter_inverse_variants(word_problem)]
        if problem.equation:
            candidates.append(_add_distractor(word_problem, distractor_nouns, rng))
        else:
            candidates += _iter_intermediate_variants(word_problem, problem.solution or "")
        for variant in rng.sample(candidates, min(max_variants, len(candidates))):
            if rng.random() < 0.25:
                variant = _rewrite_as_conditional(variant, rng)
            if problem.equation:  # in a worked solution, one number may denote two different quantities
                variant = _resample_numbers(variant, rng)
            if variant.text != word_problem.text and (lines := build_derivation(variant.formula)):
                variant_examples.append(build_example(variant.text, lines, get_final_result(lines), variant.formula))
    return variant_examples


def _parse_word_problem(source_example: Example) -> _WordProblem | None:
    """Split `source_example` into facts and a question; return None if it lacks facts or an explicit formula."""
    *facts, question = _SENTENCE_END.split(re.sub(r" (?=[.,?]\B|'s\b)", "", " ".join(source_example.question.split())))
    if condition_match := _CONDITIONAL_QUESTION.fullmatch(question):
        facts, question = [*facts, capitalize_initial(condition_match[1]) + "."], capitalize_initial(condition_match[2])
    if source_example.formula is None or count_leaf_occurrences(source_example.formula, UNKNOWN) or not facts:
        return None
    return _WordProblem(facts, question, source_example.formula)


def _extract_numbers(text: str) -> list[str]:
    return [word.value for word in split_words(text) if word.value is not None]


def _truncate_facts(facts: list[str], formula: Formula) -> list[str]:
    """Return the shortest prefix of `facts` that contains the numbers of `formula`, plus the next fact."""
    required_numbers, seen_numbers = (
        {leaf for leaf, _ in iter_leaves(formula)} & {*_extract_numbers(" ".join(facts))},
        set(),
    )
    for fact_index, fact in enumerate(facts):
        seen_numbers |= {*_extract_numbers(fact)}
        if required_numbers <= seen_numbers:
            return facts[: fact_index + 2]
    return facts


def _iter_intermediate_variants(word_problem: _WordProblem, solution: str) -> Iterator[_WordProblem]:
    """Yield variants that ask for the result of one of the first two intermediate steps of `solution`."""
    problem_numbers = _extract_numbers(" ".join(word_problem.facts))
    for line, value, formula in parse_calculator_annotations(solution)[:-1][:2]:
        operands = [leaf for leaf, _ in iter_leaves(formula)]
        if (
            len(operands) <= 3
            and {*operands} <= {*problem_numbers}
            and not re.search(r"\b(half|twice|double)", " ".join(word_problem.facts))
        ):
            for statement in parse_quantity_statements(_CALCULATION.sub(r"\1", line)):
                if statement.number == value and statement.subject != "it":
                    yield _WordProblem(_truncate_facts(word_problem.facts, formula), statement.question, formula)


def _iter_inverse_variants(word_problem: _WordProblem) -> Iterator[_WordProblem]:
    """Yield variants that state the answer of `word_problem` and ask for one of its numbers."""
    lines, problem_numbers = build_derivation(word_problem.formula), _extract_numbers(word_problem.text)
    if not lines or len(lines) > 2 or not get_final_result(lines).isdigit():
        return
    answer_sentence = build_answer_sentence(
        word_problem.question, get_final_result(lines), "$" in word_problem.text or "dollars" in word_problem.text
    )
    for fact_index, fact in enumerate(word_problem.facts if answer_sentence else []):
        for statement in parse_quantity_statements(fact):
            if (
                not answer_sentence
                or not count_leaf_occurrences(word_problem.formula, statement.number)
                == problem_numbers.count(statement.number)
                == 1
            ):
                continue
            if re.search(r"\b(than|each\.|times)", fact):
                continue
            if (
                statement.base_verb in ("have", "be")
                and _FINAL_STATE_CUE.search(answer_sentence)
                and not _RATE_OR_COMPARISON_CUE.search(fact)
            ):
                if fact_index:
                    continue
                time_phrase = (" at first", " to begin with", " at the start")[int(statement.number) % 3]
                statement = statement._replace(
                    verb="were" if statement.base_verb == "be" else "had", complement=statement.complement + time_phrase
                )
            if statement.question == word_problem.question:
                continue
            masked_fact = re.sub(
                rf"\$?(?={INTEGER_PATTERN}){statement.number}\b",
                "some" if statement.noun_phrase else "some money",
                fact,
            )
            formula = substitute_leaves(word_problem.formula, {statement.number: UNKNOWN})
            facts = [
                *word_problem.facts[:fact_index],
                masked_fact,
                *word_problem.facts[fact_index + 1 :],
                answer_sentence,
            ]
            yield _WordProblem(facts, statement.question, isolate_unknown(("=", formula, get_final_result(lines))))


def _iter_comparison_variants(word_problem: _WordProblem, rng: Random) -> Iterator[_WordProblem]:
    """Yield up to two variants that ask for the difference or sum of two quantities that differ in one attribute."""
    statements = [
        statement
        for fact in word_problem.facts
        if not _RATE_OR_COMPARISON_CUE.search(fact)
        for statement in parse_quantity_statements(fact)
    ]
    pairs = [pair for pair in permutations(statements, 2) if int(pair[0].number) > int(pair[1].number)]
    facts_text = " ".join(word_problem.facts)
    candidates = [
        (question, (operator, larger.number, smaller.number))
        for larger, smaller in pairs
        for question, operator in _build_comparison_questions(larger, smaller, facts_text)
    ]
    for question, formula in rng.sample(candidates, min(2, len(candidates))):
        yield _WordProblem(_truncate_facts(word_problem.facts, formula), question, formula)


def _build_comparison_questions(
    larger: QuantityStatement, smaller: QuantityStatement, facts_text: str
) -> list[tuple[str, str]]:
    """Return (question, operator) pairs that relate `larger` to `smaller` unambiguously within `facts_text`."""
    larger_noun, smaller_noun, inverted_clause = larger.noun_phrase, smaller.noun_phrase, larger.inverted_clause
    has_same_subject = larger.subject == smaller.subject or bool({larger.subject, smaller.subject} & _PRONOUNS)
    if larger_noun != smaller_noun:
        if not (
            has_same_subject
            and larger.verb == smaller.verb
            and facts_text.count(larger_noun) == facts_text.count(smaller_noun) == 1
        ):
            return []
        if {larger_noun.split()[-1], smaller_noun.split()[-1]} & _UNIT_NOUNS:
            return []
        return [
            (f"How many more {larger_noun} than {smaller_noun} {inverted_clause}?", "-"),
            (f"How many more {larger_noun} {inverted_clause} than {smaller_noun}?", "-"),
            (f"How many fewer {smaller_noun} than {larger_noun} {inverted_clause}?", "-"),
            (f"How many {larger_noun} and {smaller_noun} {inverted_clause} altogether?", "+"),
        ]
    question_prefix = f"How many more {larger_noun}" if larger_noun else "How much more money"
    if larger.verb != smaller.verb:
        stative_verbs = {larger.base_verb, smaller.base_verb} & {"have", "be", "start", "end"}
        is_verb_repeated = facts_text.count(f" {larger.verb} ") + facts_text.count(f" {smaller.verb} ") > 2
        return (
            []
            if stative_verbs or is_verb_repeated or not has_same_subject
            else [(f"{question_prefix} {inverted_clause} than {smaller.subject} {smaller.verb}?", "-")]
        )
    if not has_same_subject:
        return [(f"{question_prefix} {inverted_clause} than {smaller.subject}?", "-")]
    if larger.complement != smaller.complement and larger.complement and smaller.complement:
        return [(f"{question_prefix} {inverted_clause}{larger.complement} than{smaller.complement}?", "-")]
    return []


def _add_distractor(word_problem: _WordProblem, distractor_nouns: list[str], rng: Random) -> _WordProblem:
    """Insert an irrelevant quantity beside the requested one; return `word_problem` unchanged if none fits."""
    unused_nouns = [noun for noun in distractor_nouns if noun[:-1] not in word_problem.text]
    insertion_sites = [
        (fact_index, match)
        for fact_index, fact in enumerate(word_problem.facts)
        for match in COUNTED_NOUN.finditer(fact)
        if match["noun"] in word_problem.question
        and match["noun"] not in _UNIT_NOUNS
        and not _RATE_OR_COMPARISON_CUE.search(fact[match.end() :])
    ]
    if not (unused_nouns and insertion_sites):
        return word_problem
    fact_index, match = rng.choice(insertion_sites)
    distractor_number = _sample_similar_number(match["number"], rng)
    if distractor_number in _extract_numbers(word_problem.text) or count_leaf_occurrences(
        word_problem.formula, distractor_number
    ):
        return word_problem
    fact, conjuncts = (
        word_problem.facts[fact_index],
        rng.sample([match[0], f"{distractor_number} {rng.choice(unused_nouns)}"], 2),
    )
    extended_fact = fact[: match.start()] + " and ".join(conjuncts) + fact[match.end() :]
    return word_problem._replace(
        facts=[*word_problem.facts[:fact_index], extended_fact, *word_problem.facts[fact_index + 1 :]]
    )


def _rewrite_as_conditional(word_problem: _WordProblem, rng: Random) -> _WordProblem:
    """Move the last fact into the question as an "if" clause; return `word_problem` unchanged if that is impossible."""
    *facts, last_fact = word_problem.facts
    if not facts or last_fact.startswith("If") or not word_problem.question.startswith("How"):
        return word_problem
    condition = lowercase_initial(last_fact.rstrip("."))
    question_forms = [
        f"If {condition}, {lowercase_initial(word_problem.question)}",
        f"{word_problem.question.rstrip('?')} if {condition}?",
    ]
    return _WordProblem(facts, rng.choice(question_forms), word_problem.formula)


def _sample_similar_number(number: str, rng: Random) -> str:
    return str(rng.randint(2, min(max(20, 2 * int(number)), 999)))


def _resample_numbers(word_problem: _WordProblem, rng: Random) -> _WordProblem:
    """Resample the integers that occur once, such that every step still evaluates to a positive integer.

    Return `word_problem` unchanged if `_MAX_RESAMPLE_ATTEMPTS` attempts fail.
    """
    problem_numbers = _extract_numbers(word_problem.text)
    replaceable_numbers = [
        number
        for number in re.findall(INTEGER_PATTERN, word_problem.text)
        if problem_numbers.count(number) == count_leaf_occurrences(word_problem.formula, number) == 1
        and int(number) > 1
    ]
    for _ in range(_MAX_RESAMPLE_ATTEMPTS):
        replacements = {number: _sample_similar_number(number, rng) for number in replaceable_numbers}
        formula = substitute_leaves(word_problem.formula, replacements)
        step_results = [get_final_result([line]) for line in build_derivation(formula) or []]
        if len({*replacements.values(), *problem_numbers}) == len(replacements) + len({*problem_numbers}) and all(
            step_result.isdigit() and step_result != "0" for step_result in step_results
        ):
            break
    else:
        return word_problem
    *facts, question = (
        re.sub(INTEGER_PATTERN, lambda match: replacements.get(match[0], match[0]), sentence)
        for sentence in [*word_problem.facts, word_problem.question]
    )
    return _WordProblem(facts, question, formula)
