"""Choose the final answer that a response commits to, without reference to the gold.

The precedence is a JSON key, then the last box, tag or label, then a closing list, then the closing sentence. Later
text may correct or retract the choice. `candidates` ranks the values within one sentence.
"""

import json
import re
from contextlib import suppress
from itertools import islice

from ..chat_markup import find_visible_span as find_visible_span
from ..chat_markup import iter_new_question_offsets, remove_thinking_tag, strip_chat_markup
from .boxes import find_boxed_answer
from .candidates import NO_COMMITMENT, AnswerCandidate
from .corrections import find_alternative_value, find_correction
from .final_answer import MAX_COMPONENT_COUNT
from .final_answer import Answer as Answer
from .question import parse_question
from .sentences import REFUSAL, find_final_value, find_sentence_span, find_value_after_label, is_aside, is_bare_formula

_ANSWER_TAG = re.compile(r"<answer>(.*?)(?:</answer>|\Z)", re.DOTALL | re.IGNORECASE)
_ANSWER_LABEL = re.compile(
    r"""(?P<explicit>final\ answer|^[ \t#*]*answer(?=\**\s*(?::|$))|\bans(?:\.(?=\ )|(?=\ ?:))
        |^(?:step\ \d+:\ )?\#{4}(?=\ *[-$\d(\\]|\ *\S+\ *$)
            (?!\ *\(?(?:\d[\d.]*[.):]|\d+\.\d+|[a-h]\))\ +\**(?:[a-z]{2}.*\n\s*\S|(?<!\d\ )(?-i:[A-Z][a-z]{3}))
              |\ *(?:[a-z*:]{4,}|\(?\w\))\ *\n\s*[^\s\#])  # a Markdown heading
        |^A(?=:\ *[-$\d][^\n]*\s*\Z)|最终答案|【答案】|^[^\w\n]*答(?=:))
        (?:\**\ *(?:is|are|would\ be|will\ be|should\ be)\b|是|为)?
      | (?:answer|correct\ (?:option|choice))(?:\ to\ (?:the|this)\ (?:question|problem))?\**\ *
        (?:(?:is|are|would\ be|will\ be|should\ be|must\ be)\b|(?=[:=]))
      | 答案(?:应该?|就)?[是为选]?|(?:故|应|因此|所以)选择?|正确的?选项[是为]""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_LABEL_SUBSTRINGS = ("nswer", "ANS", "Ans", "ans:", "####", "A:", "答", "选", "orrect")
_JSON_ANSWER_KEY = re.compile(
    r"""["'](?P<final>final[ _]?)?(?:answer|result|答案)["']\s*:\s*
    (?:"(?P<text>(?:[^"\\]|\\.)*)"|'(?P<quoted>[^']*)'|\[(?P<items>[^\[\]]*)\]|(?P<plain>[-\w.+/]+)
        |(?P<fields>\{[^{}]*\}))""",
    re.IGNORECASE | re.VERBOSE,
)
_JSON_ALTERNATIVE_KEY = re.compile(
    r"""(?i)["'](?:(?:alt[a-z]*|other|second|backup)[ _]?answers?|answer[ _]?2)["']\s*:(?!\s*(?:null|None|""|\[\]))"""
)
_FILLER = re.compile(r"(?:[\s:=】\]}]|\*\*(?=[\s:])|【(?=.{0,60}】)|\[(?=[A-J]\]))*")
_NEGATION = re.compile(
    r"(?:(?:\bnot|n't|\bcannot|\bnever|\\neq?|≠|不是|不为)(?: be| equal(?: to)?)?|\b(?:anything but|other than))"
    r"[\s$*(\\\[]*$",
    re.IGNORECASE,
)
_NEGATION_PREFILTER = re.compile(r"n(?:ot|'t|ever)|\\ne|[≠不]|but|than")  # much faster than `_NEGATION`
_UNASSERTED_PREFIX = re.compile(
    r"(?:\b(?:if|whether|suppose|assume|unless|check(?:ing)?|verify(?:ing)?)"
    r"|(?P<denied>\bno way|(?:\bnot|n't) (?:think|believe|true|sure)|\bdoubt"
    r"|\b(?:false|untrue|impossible|unlikely)(?= that)|\b(?:wrong|incorrect|mistake) to \w+|\bnot the case"
    r"|\d\W{0,3} or(?: maybe| perhaps)?))\s+(?:that\s+)?(?:the|our|my)\s+(?:final\s+)?$"
    r"|\b(?:(?:each|every|per|any|an?)(?: \w+)?|wrong|incorrect) $",
    re.IGNORECASE,
)
_MIXED_UNIT_CONJUNCTION = re.compile(r"\b((?:day|hour|minute)s?|feet|foot) and(?= \d+ (?!\1)[a-z]+$)")
_FORMULA_INITIALS = "0123456789-(\\"  # a prefilter: such an answer is neither prose nor quoted
_ENCLOSED_VALUE = re.compile(r"<([^<>,|]+)>|['‘]([^'’]+)['’]|`([^`]+)`")
_BOXED_SENTENCE_PREFIX = re.compile(
    r"(?:\\text\w*\{)?\s*(?i:the|there|s?he|it|they)\b(?:\\text\{|\\? |\}|(?!not?\b|is\b|are\b)[A-Za-z]++){1,30}?"
    r"(?:is|are|equals|has|have)\b[:}\s]*+(?:\\[ ,;]\s*)*+(?=[-\d(]|\\(?!text))(?!.*\b(?:is|are)\b)"
)
_BRACKETED_LIST_REQUEST = re.compile(r"\[\s*[A-Za-z]\s*,\s*[A-Za-z]\s*[\],]|\binterval")
_PLURAL_CUE = re.compile(r"(?i)\b(?:are|roots|solutions|zeros|values)\b[^.\n]{0,12}$")
_ANSWER_HEADING = re.compile(r"(?i)(?:(?<!final )answer\W*:|\bA:|答案】|答:)\W*$")
_LEADING_VALUE = re.compile(r"\W*(?:\d[^=]*$|[A-J]\b(?! [a-z])|(?i:yes|no)\b)")
_LIST_ITEM = re.compile(r"\s{0,9}(?:[-*•] |\*{0,2}\(?[a-h1-9]\)\*{0,2}:?|\d\. ) ?([^\n]{1,300})(?=\n|\Z)")
_SOLUTION_LIST_HEADING = re.compile(r"(?:solutions|roots|answers|zeros)[^.:\n]{0,40} are:[* ]*\n+")
_MAX_LABEL_COUNT = 20
_LABEL_WINDOW_CHARS = 120
_UNLIMITED_WORD_COUNT = 1000


def find_answer(response: str, problem: str = "") -> Answer | None:
    """Return the last answer that `response` commits to, or None if there is none.

    A negated or retracted answer and an unfinished derivation give None. `problem` is used to choose between the values
    of a sentence, and to detect new questions that the response appends.
    """
    text, start = strip_chat_markup(response, problem)
    for question_start in islice(iter_new_question_offsets(text, start, problem), 3):
        if answer := _find_marked_answer(text[:question_start], start, problem):
            return _apply_corrections(text[:question_start], start, answer, problem)
        if re.match(r"\n\W*(?:Q|Human|User|问)", text[question_start : question_start + 12]) and find_final_value(
            text[:question_start], start, problem
        ):
            text = text[:question_start]
            break
    answer = _find_marked_answer(text, start, problem) or _find_final_list_answer(text, start)
    if answer is None and (candidate := find_final_value(text, start, problem)):
        answer = _make_answer(text, candidate)
    return answer and _apply_corrections(text, start, answer, problem)


def _find_marked_answer(text: str, start: int, problem: str) -> Answer | None:
    """Return the answer after `start` that is marked by a JSON key, a box, an <answer> tag or a label, or None."""
    if json_answer := _find_json_answer(text, start, problem):
        return json_answer
    boxed_answer = find_boxed_answer(text, start)
    search_start = boxed_answer.span[1] if boxed_answer else start
    if boxed_answer and _is_end_of_text(text, search_start):
        return boxed_answer
    return (
        _find_tagged_answer(text, search_start, problem)
        or _find_labelled_answer(text, search_start, problem, follows_box=boxed_answer is not None)
        or boxed_answer
    )


def _is_end_of_text(text: str, offset: int) -> bool:
    """Return whether only closing markup and punctuation follow `offset`."""
    return len(text) < offset + 20 and not text[offset:].strip(" \n.$*\\])")


def _apply_corrections(text: str, start: int, answer: Answer, problem: str) -> Answer | None:
    """Return `answer` updated by the corrections and alternatives that follow it, or None if negated or retracted."""
    preceding_text, end = text[max(start, answer.span[0] - 30) : answer.span[0]], answer.span[1]
    if not answer.components[-1] or (
        _NEGATION_PREFILTER.search(preceding_text.lower()) and _NEGATION.search(preceding_text)
    ):
        return None
    if answer.components[-1][0] not in _FORMULA_INITIALS or answer.components[-1].startswith("\\text"):
        if REFUSAL.match(answer.components[-1]):
            return None
        answer = Answer(tuple(map(_unwrap_value, answer.components)), *answer[1:])
    if (
        "," in answer.components[0]
        and re.fullmatch(r"\$?\d+,\d\d?\$?", answer.text)
        and _PLURAL_CUE.search(preceding_text)
    ):
        answer = answer._replace(components=(answer.text.replace(",", ", "),))  # a list, not a decimal comma
    if _is_end_of_text(text, end):
        return answer
    if correction := find_correction(text, answer.span, problem):
        answer = _make_answer(text, correction)
    if answer.components[-1] and (alternative_value := find_alternative_value(text, answer.span, problem)):
        return Answer(
            (*answer.components, *_make_answer(text, alternative_value).components),
            (answer.span[0], alternative_value.span[1]),
            is_hedged=True,
        )
    return answer if answer.components[-1] else None


def _make_answer(text: str, candidate: AnswerCandidate) -> Answer:
    value_text = _MIXED_UNIT_CONJUNCTION.sub(r"\1", text[slice(*candidate.span)])
    return Answer((f"{value_text} {candidate.suffix}".strip(),), candidate.span)


def _unwrap_value(component: str) -> str:
    """Return `component` without enclosing quotes or placeholder brackets, or a prefix such as "The area is"."""
    if enclosed_match := _ENCLOSED_VALUE.fullmatch(component):
        return enclosed_match[enclosed_match.lastindex or 0].strip()
    if prefix_match := _BOXED_SENTENCE_PREFIX.match(component):
        value_text = component[prefix_match.end() :]
        is_group_open = prefix_match[0].count("{") > prefix_match[0].count("}")
        return value_text.replace("}", "", is_group_open).rstrip(". ")
    return component


def _find_json_answer(text: str, start: int, problem: str) -> Answer | None:
    """Return the answer of a response that ends in a JSON object, or None."""
    ends_with_object = text[-20:].rstrip("` \n").endswith("}") and ('"' in text or "':" in text)
    if not (key_matches := list(_JSON_ANSWER_KEY.finditer(text, start)) if ends_with_object else []):
        return None
    key_match = max(reversed(key_matches), key=lambda key_match: bool(key_match["final"]))
    group_name = key_match.lastgroup or ""
    content = re.sub(r'\\([\\"])|"', r"\1", key_match[group_name]).strip()
    if group_name == "fields":
        content = _format_json_fields(key_match[group_name])
    elif group_name == "items" and _BRACKETED_LIST_REQUEST.search(problem[-200:]) and "," in content:
        content = f"[{content}]"
    if _JSON_ALTERNATIVE_KEY.search(text, start) or any(
        _is_conflicting_key(text, other_match, key_match) for other_match in key_matches[-_MAX_LABEL_COUNT:]
    ):
        content = ""
    if "\\boxed" in text[key_match.end() :] and '"' not in text[key_match.end() :]:
        return None
    inner_answer = None if content in ("null", "None") else find_answer(content, remove_thinking_tag(problem))
    return (inner_answer or Answer(("",), (0, 0)))._replace(span=(key_match.start(group_name), len(text)))


def _is_conflicting_key(text: str, other_match: re.Match[str], key_match: re.Match[str]) -> bool:
    """Return whether `other_match` and `key_match` give one key of one object different values."""
    (name, value), (other_name, other_value) = (match[0].split(":", 1) for match in (key_match, other_match))
    return (
        name == other_name
        and value.strip() != other_value.strip()
        and "}" not in text[other_match.end() : key_match.start()]
    )


def _format_json_fields(object_text: str) -> str:
    """Format {"value": 12, "unit": "cm"} as "12 cm", and {"x": 1, "y": 2} as "x = 1, y = 2"."""
    with suppress(ValueError, RecursionError):
        fields = json.loads(object_text, parse_float=str, parse_int=str)
        if "value" in fields and fields.keys() <= {"value", "unit", "units"}:
            return f"{fields['value']} {fields.get('unit') or fields.get('units') or ''}".strip()
        return ", ".join(f"{name} = {value}" for name, value in fields.items())
    return object_text


def _find_final_list_answer(text: str, start: int) -> Answer | None:
    """Return the answer of a response that ends in lines "(a) ..." and "(b) ..." or a list of solutions, or None."""
    search_start = max(start, len(text) - 1000)
    heading_match = _SOLUTION_LIST_HEADING.search(text, search_start) if "are:" in text else None
    list_start = heading_match.end() if heading_match else text.rfind("(a)", search_start)
    list_answer = (
        _parse_answer_list(text, list_start)
        if list_start == start or (list_start > 0 and text[list_start - 1] == "\n")
        else None
    )
    return list_answer if list_answer and "\n" not in text[list_answer.span[1] :].strip() else None


def _parse_answer_list(text: str, start: int) -> Answer | None:
    """Return the values of a list with one item per line, or None unless there are several and each has a value."""
    item_answers: list[Answer] = []
    while (item_match := _LIST_ITEM.match(text, start)) and len(item_answers) < MAX_COMPONENT_COUNT:
        start = item_match.end()
        if (
            candidate := find_value_after_label(text, item_match.start(1), start, "", max_word_count=3)
        ) is None or candidate == NO_COMMITMENT:
            return None
        item_answers.append(_make_answer(text, candidate))
    return (
        Answer(tuple(answer.text for answer in item_answers), (item_answers[0].span[0], item_answers[-1].span[1]))
        if item_answers[1:]
        else None
    )


def _find_tagged_answer(text: str, start: int, problem: str) -> Answer | None:
    search_start = text.find("<", start)
    if (
        search_start < 0
        or (relative_offset := text[search_start:].lower().rfind("<answer>")) < 0
        or not (tag_match := _ANSWER_TAG.match(text, search_start + relative_offset))
    ):
        return None
    truncated_text = text[: tag_match.end(1)]
    return _find_labelled_answer(truncated_text, tag_match.start(1), problem, follows_box=False) or _make_answer(
        text,
        find_value_after_label(
            truncated_text, tag_match.start(1), tag_match.end(1), problem, max_word_count=_UNLIMITED_WORD_COUNT
        )
        or AnswerCandidate(tag_match.span(1)),
    )


def _find_labelled_answer(text: str, start: int, problem: str, follows_box: bool) -> Answer | None:
    """Return the value after the last label that has one, such as "Final Answer" or "####", or None."""
    label_matches = _find_last_labels(text, start)
    for label_match in label_matches:
        if unasserted_match := _UNASSERTED_PREFIX.search(text, max(0, label_match.start() - 40), label_match.start()):
            if unasserted_match["denied"]:
                return Answer(("",), label_match.span())
            continue
        has_earlier_marker = follows_box or label_match is not label_matches[-1]
        if (
            has_earlier_marker
            and label_match[0].endswith("would be")
            and _is_in_aside(text, start, label_match, problem)
        ):
            continue
        filler_match = _FILLER.match(text, label_match.end())
        assert filler_match
        if label_match["explicit"] and _starts_derivation(text, filler_match.end()):
            final_value = find_final_value(text, filler_match.end(), problem)
            return None if follows_box or final_value is None else _make_answer(text, final_value)
        if (
            not follows_box
            and "\n" in filler_match[0]
            and (list_answer := _parse_answer_list(text, filler_match.end()))
        ):
            return list_answer
        max_word_count = 0 if follows_box else _UNLIMITED_WORD_COUNT if label_match["explicit"] else 3
        if candidate := find_value_after_label(text, filler_match.end(), len(text), problem, max_word_count):
            return _make_answer(text, candidate)
    return None


def _is_in_aside(text: str, start: int, label_match: re.Match[str], problem: str) -> bool:
    """Return whether `label_match` is in a counterfactual or a sign-off that follows another sentence."""
    sentences = re.split(r"[.!]\s|\n", text[max(start, label_match.start() - _LABEL_WINDOW_CHARS) : label_match.end()])
    return len(sentences) > 1 and is_aside(sentences[-1], parse_question(problem))


def _find_last_labels(text: str, start: int) -> list[re.Match[str]]:
    """Return the last label matches, last first. `_ANSWER_LABEL` is slow, so it runs only near `_LABEL_SUBSTRINGS`."""
    hint_offsets: list[int] = []
    for hint in _LABEL_SUBSTRINGS if len(text) > start + 2 else ():
        offset, max_offset_count = len(text), len(hint_offsets) + _MAX_LABEL_COUNT
        while len(hint_offsets) < max_offset_count and (offset := text.rfind(hint, start, offset)) >= 0:
            hint_offsets.append(offset)
    label_matches: list[re.Match[str]] = []
    for offset in sorted(hint_offsets):
        search_start = max(offset - 20, label_matches[-1].end() if label_matches else start)
        window_match = _ANSWER_LABEL.search(text, search_start, offset + _LABEL_WINDOW_CHARS)
        # Match again without the window, which may have truncated the label.
        if (
            window_match
            and window_match.start() <= offset
            and (label_match := _ANSWER_LABEL.match(text, window_match.start()))
        ):
            label_matches.append(label_match)
    return label_matches[: -_MAX_LABEL_COUNT - 1 : -1]


def _starts_derivation(text: str, start: int) -> bool:
    """Return whether the label before `start`, such as "Answer:", heads a full solution, as in few-shot examples."""
    sentence_span = find_sentence_span(text, start, len(text))
    sentence, following_text = (
        text[sentence_span[0] : sentence_span[1]],
        text[sentence_span[1] : sentence_span[1] + 2000],
    )
    if len(sentence.split()) < 4 or not re.search(r"\d|\([A-J]\)", following_text) or _LEADING_VALUE.match(sentence):
        return False
    return bool(_ANSWER_HEADING.search(text, max(0, start - 20), start)) and not is_bare_formula(sentence)
