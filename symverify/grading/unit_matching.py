"""Interpretations under which answers with units, percentages or trailing words are compared."""

import re
from collections.abc import Iterator

from ..algebra import interpretations
from ..algebra.rounding import extract_numeral
from ..algebra.tree_summary import Percent, WithUnit, contains_kind, get_free_symbols
from ..algebra.units.compatibility import indicates_decrease
from ..algebra.units.parser import has_only_unit_words, parse_unit
from ..algebra.units.quantity import QuantityExpression, split_quantity
from ..extraction.task import find_problem_symbols
from ..syntax import nodes as n
from ..syntax.unit_names import UNITS, is_unit_word
from ..verdicts import Check, Code

_QUALIFIER = re.compile(
    r"\b(?:not|no|or|wrong|incorrect|least|most|squared|cubed|factorial|half|third|doubled|halved|tripled|maybe|"
    r"to(?! the (?:north|south|east|west))|plus|minus|negative|divided|^k$|(?:more|less|fewer) than)\b|"
    r"\d.*\d|(?<![-^(])\d|或|以[上下]"
)
_REQUESTED_UNIT = re.compile(
    r"(?:(?i:how many(?: more)?)|\bin|多少) ?((?:square |cubic )?[^\W\d]{2,})( per \w+| and\b| an?\b)?"
)
_PROPORTION_CUE = re.compile(r"(?i)probability|fraction|proportion|decimal\b(?! place)|概率")
_MIN_LABEL_LETTERS = 3
_SCALE_WORD = re.compile(r"(?i)dozen|hundred|thousand|lakh|million|crore|billion|trillion|tenths|hundredths|[万亿]")


def check_unit_words(gold: n.Node, answer: n.Node) -> Check | None:
    """Return an undecided check if the words after `gold` or `answer` may change the value, or else None."""
    gold_unit, answer_unit = split_quantity(gold).unit, split_quantity(answer).unit
    has_qualifier = answer_unit != gold_unit and _QUALIFIER.search(answer_unit)
    if has_qualifier and (not (parsed_unit := parse_unit(answer_unit)) or _QUALIFIER.search(parsed_unit.suffix)):
        return Check(Code.UNDECIDED, f"the words “{answer_unit}” may change the value")
    if isinstance(gold, n.Negative) and not gold_unit and indicates_decrease(answer_unit):
        return Check(Code.UNDECIDED, f"“{answer_unit}” may stand for a minus sign")
    for group_unit, item_unit in ((answer_unit, gold_unit), (gold_unit, answer_unit)):
        if (
            item_unit
            and _is_count_unit(group_unit)
            and not parse_unit(item_unit)
            and group_unit.split()[0].rstrip("s") not in item_unit
        ):
            return Check(Code.UNDECIDED, f"one answer counts “{group_unit}” and the other “{item_unit}”")
    return None


def _is_count_unit(unit: str) -> bool:
    """Return whether `unit` denotes a number of items, such as "pairs"."""
    definition = UNITS.get(unit.partition(" ")[0])
    return definition is not None and definition.dimension == "count"


def iter_comparable_pairs(gold: n.Node, answer: n.Node, problem: str) -> Iterator[tuple[n.Node, n.Node]]:
    """Yield `gold` and `answer` as written, or as their units and `problem` imply that they are meant."""
    if get_free_symbols(gold, answer):
        yield gold, answer
        if (quantities := _parse_letters_as_units(gold, answer, problem)) == (gold, answer):
            return
        gold, answer = quantities
    gold_quantity, answer_quantity = split_quantity(gold), split_quantity(answer)
    if (
        answer_quantity.unit
        and not gold_quantity.unit
        and (requested_unit := find_requested_unit(problem, answer_quantity.unit))
    ):
        yield n.Quantity(gold, requested_unit), answer
        return
    yield gold, answer
    has_percent_mismatch = contains_kind(gold, Percent) != contains_kind(answer, Percent) and not any(
        _is_measurement_unit(side.unit) for side in (gold_quantity, answer_quantity)
    )
    if has_percent_mismatch and not _is_proportion(gold, problem):
        yield (
            n.rewrite_tree(gold, interpretations.strip_percent_sign),
            n.rewrite_tree(answer, interpretations.strip_percent_sign),
        )
    if (gold_quantity.scale == 1) != (
        answer_quantity.scale == 1
    ):  # "How many dozen...?" is answered by 5, and by 5 dozen
        scale_match = _SCALE_WORD.search(str(answer if gold_quantity.scale == 1 else gold))
        if scale_match and (scale_match[0].lower() in problem.lower() or (answer_quantity.scale == 1 and not problem)):
            yield gold_quantity.amount, answer_quantity.amount


def _is_proportion(gold: n.Node, problem: str) -> bool:
    """Return whether `problem` implies that a `gold` such as 0.5 is a fraction of 1, not a percentage."""
    asks_for_proportion = _PROPORTION_CUE.search(problem[-300:]) and not re.search(r"(?i)%|per ?cent|百分", problem)
    return bool(asks_for_proportion and re.fullmatch(r"0?\.\d+|\d+/\d+|1", str(gold)))


def _is_measurement_unit(unit: str) -> bool:
    return bool(unit) and unit[0] != "%" and is_unit_word(unit.split()[0])


def find_requested_unit(problem: str, unit: str) -> str | None:
    """Return the unit that `problem` asks for if it has the dimensions of `unit` and another scale, or else None."""
    question = re.split(r"[.。]\s", problem[-300:].rstrip())[-1] if problem else ""
    unit_names = {
        match[1] + (match[2] or "")
        for match in _REQUESTED_UNIT.finditer(question)
        if is_unit_word(match[1].split()[-1])
    }
    if not unit_names or unit in unit_names or not (parsed_unit := parse_unit(unit)):
        return None
    compatible_units = [
        (name, candidate_unit)
        for name in unit_names
        if (candidate_unit := parse_unit(name)) and candidate_unit.dimensions == parsed_unit.dimensions
    ]
    return (
        compatible_units[0][0]
        if len(compatible_units) == 1
        and not compatible_units[0][1].suffix
        and compatible_units[0][1].scale != parsed_unit.scale
        else None
    )


def _parse_letters_as_units(gold: n.Node, answer: n.Node, problem: str) -> tuple[n.Node, n.Node]:
    """Interpret "3 kN" and "2.5m" as quantities, unless a symbol remains or occurs in `problem`."""
    sides = [split_quantity(side, letters_as_units=True) for side in (gold, answer)]
    if any(get_free_symbols(side.amount) for side in sides):
        return gold, answer
    for node, side, other in ((gold, sides[0], answer), (answer, sides[1], gold)):
        if not get_free_symbols(node) or _is_counted_in_problem(side.unit, problem):
            continue
        if not (has_only_unit_words(side.unit) and (contains_kind(other, WithUnit) or _has_distinct_unit(node, side))):
            return gold, answer
    if get_free_symbols(gold, answer) & find_problem_symbols(problem):
        return gold, answer
    gold_quantity, answer_quantity = (
        n.Quantity(side.apply_scale(), side.unit) if side.unit else side.apply_scale() for side in sides
    )
    return gold_quantity, answer_quantity


def _is_counted_in_problem(letters: str, problem: str) -> bool:
    """Return whether `problem` uses `letters`, such as "ads" or "WPM", as the label of an amount."""
    return (
        len(letters) >= _MIN_LABEL_LETTERS
        and letters.isalpha()
        and bool(re.search(rf"(?:\d|[mM]any) {letters}\b(?! ?[-+*/=^])", problem))
    )


def convert_hour_to_clock(node: n.Node) -> n.Node:
    """Return an integer from 0 to 24 as the time of day at that hour, and any other `node` unchanged."""
    is_hour = isinstance(node, n.Number) and node.text in map(str, range(25))
    return n.Clock(int(str(node)), 0, "") if is_hour else node


def _has_distinct_unit(node: n.Node, quantity: QuantityExpression) -> bool:
    """Return whether the letters in `node` follow a space or a decimal, or otherwise look like a unit."""
    symbol_start = min(
        (
            descendant.span[0]
            for descendant in node.walk()
            if isinstance(descendant, n.Symbol) and get_free_symbols(descendant)
        ),
        default=-1,
    )
    end_offsets = {descendant.span[1] for descendant in node.walk()}
    return (
        symbol_start not in end_offsets
        or bool(extract_numeral(quantity.amount, decimal_only=True))
        or contains_kind(node, WithUnit)
        or len(quantity.unit) > 1
    )
