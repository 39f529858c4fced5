"""Math-Verify's `parse` and `verify` on symverify's grader, so that a script only needs to change its import.

Arguments that configure Math-Verify's regular expressions or alarm signals are accepted and ignored.
"""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from .extraction.answer.markers import find_answer, find_visible_span
from .grading.grader import grade
from .limits import MAX_TEXT_CHARS
from .syntax import parser
from .syntax.errors import ParseError
from .syntax.nodes import Negative, Node, Number, Quotient

_ANSWER_MARKER = re.compile(r"\\boxed|\\fbox|####|answer|答案|<\|begin_of_box\|>", re.IGNORECASE)
_PROSE = re.compile(r"(?<![\\\w])[^\W\d]{2,} [^\W\d]{2,}")
_DEFAULT_DECIMAL_PLACES = 6


@dataclass(frozen=True)
class NormalizationConfig:
    """Math-Verify's normalization options. All are accepted and ignored."""

    basic_latex: bool = True
    units: bool = False
    malformed_operators: bool = False
    nits: bool = False
    boxed: str | bool = "all"
    equations: bool = False


LatexNormalizationConfig = NormalizationConfig


@dataclass(frozen=True)
class LatexExtractionConfig:
    r"""Extract a formula. If `try_extract_without_anchor` is false, require an answer marker such as \boxed."""

    try_extract_without_anchor: bool = True
    boxed_match_priority: int = 50
    normalization_config: object = field(default_factory=NormalizationConfig)


@dataclass(frozen=True)
class ExprExtractionConfig:
    """Extract a formula, exactly as `LatexExtractionConfig` does."""

    try_extract_without_anchor: bool = True


@dataclass(frozen=True)
class StringExtractionConfig:
    """Extract one of `strings`, such as an option letter, and convert it to lowercase if `lowercase` is true."""

    strings: tuple[str, ...] = ("A", "B", "C", "D")
    try_extract_without_anchor: bool = True
    lowercase: bool = True


ExtractionTarget = LatexExtractionConfig | ExprExtractionConfig | StringExtractionConfig


class TimeoutException(BaseException):
    """Defined for scripts that catch it. Never raised, because the grader uses an operation budget, not a timeout."""


def _make_sympy_operator(operation: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        values = [operand._sympy_() if isinstance(operand, ParsedAnswer) else operand for operand in operands]
        return operation(*(reversed(values) if reflected else values))

    return method


class ParsedAnswer:
    """A final answer that substitutes for Math-Verify's SymPy object. SymPy is imported only when it is needed."""

    def __init__(self, text: str, source: str) -> None:
        self.text = text
        self.source = source
        """The full text that `text` was extracted from. `verify` grades this."""

    @cached_property
    def node(self) -> Node | None:
        """The syntax tree of `text`, or None if it is not a formula."""
        with suppress(ParseError):
            return parser.parse(self.text)
        return None

    def _sympy_(self) -> Any:
        if self.node is None:
            raise ValueError(f"cannot convert {self.text!r} to SymPy: it is not a formula")
        return self.node.to_sympy()

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            with suppress(ValueError):
                return getattr(self._sympy_(), name)
        raise AttributeError(name)

    def __float__(self) -> float:
        return float(self._sympy_())

    def __int__(self) -> int:
        return int(self._sympy_())

    __add__, __radd__ = _make_sympy_operator(operator.add), _make_sympy_operator(operator.add, reflected=True)
    __sub__, __rsub__ = _make_sympy_operator(operator.sub), _make_sympy_operator(operator.sub, reflected=True)
    __mul__, __rmul__ = _make_sympy_operator(operator.mul), _make_sympy_operator(operator.mul, reflected=True)
    __truediv__, __rtruediv__ = (
        _make_sympy_operator(operator.truediv),
        _make_sympy_operator(operator.truediv, reflected=True),
    )
    __floordiv__, __rfloordiv__ = (
        _make_sympy_operator(operator.floordiv),
        _make_sympy_operator(operator.floordiv, reflected=True),
    )
    __mod__, __rmod__ = _make_sympy_operator(operator.mod), _make_sympy_operator(operator.mod, reflected=True)
    __pow__, __rpow__ = _make_sympy_operator(operator.pow), _make_sympy_operator(operator.pow, reflected=True)
    __lt__, __le__ = _make_sympy_operator(operator.lt), _make_sympy_operator(operator.le)
    __gt__, __ge__ = _make_sympy_operator(operator.gt), _make_sympy_operator(operator.ge)
    __neg__, __pos__ = _make_sympy_operator(operator.neg), _make_sympy_operator(operator.pos)
    __abs__, __round__ = _make_sympy_operator(abs), _make_sympy_operator(round)

    def __repr__(self) -> str:
        return self.text if self.node is None or _PROSE.search(self.text) else str(self.node)

    def __eq__(self, other: object) -> bool:
        """Compare structurally, as SymPy does. Use `verify` to compare values."""
        return repr(self) == str(other) and not isinstance(other, str)

    def __hash__(self) -> int:
        return hash(repr(self))


def parse(
    pred: str,
    extraction_config: Sequence[ExtractionTarget] = (LatexExtractionConfig(), ExprExtractionConfig()),
    fallback_mode: Literal["no_fallback", "first_match"] = "first_match",
    extraction_mode: Literal["first_match", "any_match"] = "any_match",
    parsing_timeout: int | None = 5,
    raise_on_error: bool = False,
) -> list[Any]:
    """Extract the final answer of a response or a gold answer.

    Args:
        pred: The text to extract from. None and NaN are treated as empty text.
        extraction_config: The kinds of answer to extract. Math-Verify's own config objects are also accepted.
        fallback_mode: With "no_fallback", omit the answer's text, and return `[]` for a value that is not a formula.
        extraction_mode: Ignored.
        parsing_timeout: Ignored.
        raise_on_error: Ignored.

    Returns:
        `[value, text]`, or `[]` if `pred` has no final answer. `value` is a `ParsedAnswer`, or the matching string of a
            `StringExtractionConfig`.
    """
    source = "" if pred is None or pred != pred else str(pred)  # an empty cell, or NaN
    answer = find_answer(source) if len(source) <= MAX_TEXT_CHARS else None
    if answer is None:
        return []
    text, has_fallback = answer.display_text, fallback_mode != "no_fallback"
    active_configs = [
        config
        for config in extraction_config
        if config.try_extract_without_anchor
        or _ANSWER_MARKER.search(source, find_visible_span(source)[0], answer.span[1])
    ]
    for config in active_configs:
        if hasattr(config, "strings"):  # duck typing: the config may be an instance of Math-Verify's class
            matches = [string for string in config.strings if string.lower() == text.lower() or grade(source, string)]
            if len(matches) == 1:
                return [
                    matches[0].lower() if getattr(config, "lowercase", True) else matches[0],
                    *matches * has_fallback,
                ]
    if all(hasattr(config, "strings") for config in active_configs):
        return []
    value = ParsedAnswer(text, source)
    return [value, text] if has_fallback else [value] * (value.node is not None)


def verify(
    gold: object,
    target: object,
    float_rounding: int = _DEFAULT_DECIMAL_PLACES,
    numeric_precision: int = 15,
    strict: bool = True,
    allow_set_relation_comp: bool = False,
    timeout_seconds: int | None = 5,
    raise_on_error: bool = False,
) -> bool:
    """Check whether `target` is equivalent to `gold`.

    Args:
        gold: The correct answer: a result of `parse`, a string, a number, a SymPy object, or a list of these.
        target: The answer to check, in any of the same forms.
        float_rounding: If below 6, numbers also match when they are equal after rounding to this many decimal places,
            provided that one of them is a decimal.
        numeric_precision: Ignored.
        strict: Ignored.
        allow_set_relation_comp: Ignored.
        timeout_seconds: Ignored.
        raise_on_error: Ignored.

    Returns:
        True if any answer in `target` matches any answer in `gold`. An undecided comparison gives False.
    """
    return any(
        _is_equivalent(expected, actual, float_rounding)
        for expected in _collect_answers(gold)
        for actual in _collect_answers(target)
    )


def _collect_answers(value: object) -> list[ParsedAnswer]:
    """Return the answers in `value`, without the fallback text that `parse` returns beside each parsed value."""
    items = value if isinstance(value, list) else [value]
    answers = [item for item in items if isinstance(item, ParsedAnswer)]
    texts = (_convert_to_text(item) for item in items if item is not None and not isinstance(item, ParsedAnswer))
    return answers + [ParsedAnswer(text, text) for text in texts if all(text != item.text for item in answers)]


def _convert_to_text(value: object) -> str:
    if not hasattr(value, "free_symbols"):
        return str(value)
    import sympy

    return str(sympy.latex(value))


def _is_equivalent(gold: ParsedAnswer, prediction: ParsedAnswer, decimal_places: int) -> bool:
    is_sentence = _PROSE.search(gold.source) and (
        _ANSWER_MARKER.search(gold.source) or gold.source.rstrip().endswith(".")
    )
    check = grade(prediction.source, gold.text if is_sentence else gold.source)
    should_round = check.refuted and decimal_places < _DEFAULT_DECIMAL_PLACES and "." in gold.text + prediction.text
    if should_round and _is_number(gold.node) and _is_number(prediction.node):
        with suppress(TypeError, ValueError, OverflowError):
            return round(float(gold), decimal_places) == round(float(prediction), decimal_places)
    return bool(check)


def _is_number(node: Node | None) -> bool:
    return node is not None and all(isinstance(subnode, Number | Negative | Quotient) for subnode in node.walk())


def math_metric(
    gold_extraction_target: Sequence[ExtractionTarget] = (ExprExtractionConfig(),),
    pred_extraction_target: Sequence[ExtractionTarget] = (ExprExtractionConfig(),),
    aggregation_function: Callable[[list[float]], float] = max,
    precision: int = _DEFAULT_DECIMAL_PLACES,
) -> Callable[[list[str], list[str]], tuple[float, tuple[list[str], list[str]]]]:
    """Create a metric that scores predictions against gold answers.

    Args:
        gold_extraction_target: The `extraction_config` for parsing the gold answers.
        pred_extraction_target: The `extraction_config` for parsing the predictions.
        aggregation_function: Combines the scores of the predictions, each 0.0 or 1.0.
        precision: The `float_rounding` for `verify`.

    Returns:
        A function of `(golds, predictions)` that returns `(score, (extracted_golds, extracted_predictions))`. It raises
            `ValueError` if a gold has no final answer.
    """

    def metric(golds: list[str], predictions: list[str]) -> tuple[float, tuple[list[str], list[str]]]:
        parsed_golds = [parse(gold, gold_extraction_target) for gold in golds]
        parsed_predictions = [parse(prediction, pred_extraction_target) for prediction in predictions]
        if not all(parsed_golds):
            index = parsed_golds.index([])
            raise ValueError(f"golds[{index}] has no final answer: {golds[index]!r}")
        scores = [
            float(any(verify(gold, prediction, precision) for gold in parsed_golds))
            for prediction in parsed_predictions
        ]
        extracted_texts = [
            [str(item) for parse_result in parse_results for item in parse_result]
            for parse_results in (parsed_golds, parsed_predictions)
        ]
        return aggregation_function(scores), (extracted_texts[0], extracted_texts[1])

    return metric
