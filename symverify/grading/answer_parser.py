"""Parsing of a final answer, with expansion of answer-key shorthand."""

import re
from functools import lru_cache
from itertools import permutations

from ..syntax import nodes as n
from ..syntax.errors import LimitError, ParseError
from ..syntax.number_words import convert_number_words
from ..syntax.parser import parse_cached
from ..syntax.vocabulary import TOKENS
from .normalization import SPACE_PATTERN, normalize_answer_text
from .text_answers import parse_canonical_answer

_SHORT_ANSWER_CHARS = 300
_MAX_EXPANDED_ITEMS = 2000
_MAX_PERMUTED_ITEMS = 5
_PROSE_WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{2}|[\u4e00-\u9fff]")
_TEXT_COMMAND = re.compile(r"\\(?:text\w*|mathrm|mbox)\s*\{([^{}]*)\}")
_SYMBOLIC = re.compile(r"(?:[\d\W]|\b(?:[A-Z]{1,4}|[b-z]|and|or)\b)+")
_PHRASE = re.compile(r"(?=.*[a-zA-Z][aeiou][a-z]|.*\b[tT]he\b)[a-zA-Z]+(?: [a-zA-Z]+)+")
_PROSE = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{2,},? [a-z]{2,} [a-z]{2,}|^[a-zA-Z]+ [a-zA-Z]+$")
_INTEGER_NOUN = r"(?:(?:positive|natural|whole) )?(?:integers?|numbers?|values?(?: of)?)"
_RESIDUE_CLASS = re.compile(
    rf"""(?i)(?:for\ )?(?:(?:all|any|every|the|those)\ )?(?:{_INTEGER_NOUN}\ )?(?:(?P<subject>[a-z])\ )?
    (?:that\ )?(?:(?:is|are)\ )?(?:an?\ |any\ )?(?:positive\ )?
    (?:(?P<parity>odd|even)(?:\ {_INTEGER_NOUN})?(?:\ (?P<named>[a-z]))?
      | (?:multiples?\ of|divisible\ by)\ (?P<divisor>\d+)
      | congruent\ to\ (?P<residues>\d+(?:(?:,|,?\ or)\ \d+)*)\ \(?mod(?:ulo)?\ (?P<modulus>\d+)\)?)""",
    re.VERBOSE,
)
_PERMUTATION_PHRASE = re.compile(
    r"(?:(?:all|any|the) )*(?P<a>cyclic )?permutations? of (?P<after>.+)"
    r"|(?P<before>.+?),? \(?(?:and|or|with|up to)(?: (?:all|any|of|its|their|the))* "
    r"(?P<b>cyclic )?permutations?(?: thereof)?\)?"
)
_PART_LABEL = re.compile(
    rf"(?:^|(?<=[\s;,]))(?:\\text\w*\{{ ?)?(?:[Pp]art )?\(?([a-h]|i{{1,3}}|iv|[1-9])\):?(?: ?\}})?{SPACE_PATTERN}*"
)
_NUMBERINGS = ("a b c d e f g h".split(), "i ii iii iv".split(), list("123456789"))


def parse_answer(text: str) -> n.Node:
    """Return the tree of the answer `text`. Prose becomes a single `Word`. Raises ParseError."""
    return _parse_cached_answer(text) if len(text) < _SHORT_ANSWER_CHARS else _parse_uncached_answer(text)


def _parse_uncached_answer(text: str) -> n.Node:
    text = text.strip().removeprefix("**").removesuffix(".").removesuffix("**").strip(' "“”')
    if text.isdigit():
        return parse_cached(text)
    word_match = _PROSE_WORD.search(text)
    if word_match and len(text) < _SHORT_ANSWER_CHARS:
        if phrase := _parse_phrase(text):
            return phrase
        text = _convert_words_to_digits(text)
    text = normalize_answer_text(text, bool(word_match))
    try:
        tree = parse_cached(text)
    except ParseError as error:
        if isinstance(error, LimitError) or not _PROSE.search(_TEXT_COMMAND.sub(" ", text)):
            raise
        return n.Word(text)
    if "..." in text or "dots" in text or "…" in text or "⋯" in text:
        tree = n.rewrite_tree(tree, _expand_ellipsis)
    return n.rewrite_tree(tree, _expand_exclusions) if "\\ne" in text or "≠" in text or "!=" in text else tree


_parse_cached_answer = lru_cache(maxsize=2048)(_parse_uncached_answer)  # one gold is compared with many responses


def _convert_words_to_digits(text: str) -> str:
    """Convert number words in `text` to digits. Words after an amount, as in "5 \\text{ million}", remain its unit."""
    text_match = _TEXT_COMMAND.fullmatch(text.strip("$ "))
    words = text_match[1].strip() if text_match else text
    converted_text = convert_number_words(words) if "\\text" not in words else words
    should_unwrap = (
        text_match and "\\" not in words and not words.isalpha() and _SYMBOLIC.fullmatch(words)
    )  # \text{4 R 3}
    return converted_text if converted_text != words or should_unwrap else text


def _parse_phrase(text: str) -> n.Node | None:
    if canonical_node := parse_canonical_answer(text):
        return canonical_node
    words = " ".join(_TEXT_COMMAND.sub(r" \1 ", text).replace("$", " ").replace("\\ ", " ").split())
    if (class_match := _RESIDUE_CLASS.fullmatch(words)) and " " in words:
        residues = class_match["residues"] or ("1" if (class_match["parity"] or "").lower() == "odd" else "0")
        subject, modulus = (
            class_match["subject"] or class_match["named"] or "n",
            class_match["modulus"] or class_match["divisor"] or 2,
        )
        return parse_cached(
            " or ".join(f"{subject} ≡ {residue} (mod {modulus})" for residue in re.findall(r"\d+", residues))
        )
    if "permutation" in words.lower() and (
        permutation_match := _PERMUTATION_PHRASE.fullmatch(words[0].lower() + words[1:])
    ):
        return _expand_permutations(
            parse_cached(permutation_match["after"] or permutation_match["before"]),
            cyclic=bool(permutation_match["a"] or permutation_match["b"]),
        )
    is_prose = (
        _PHRASE.fullmatch(text)
        and TOKENS.keys().isdisjoint(text.split())
        and _PROSE_WORD.search(convert_number_words(text))
    )
    return n.Word(text) if is_prose else None


def _expand_permutations(node: n.Node, cyclic: bool) -> n.Node | None:
    tuples: list[n.Node] = []
    for component in node.children() if isinstance(node, n.Listing | n.Logic) else [node]:
        component = component.operands[-1] if isinstance(component, n.Relation) else component
        if not isinstance(component, n.Tuple) or len(items := component.items) > _MAX_PERMUTED_ITEMS:
            return None
        rotations = (items[index:] + items[:index] for index in range(len(items)))
        tuples += map(n.Tuple, rotations if cyclic else permutations(items))
    return n.Listing(tuple(dict.fromkeys(tuples)))


def _expand_ellipsis(node: n.Node) -> n.Node:
    """Expand an arithmetic progression such as 1, 3, ..., 9. Return any other `node` unchanged."""
    if not isinstance(node, n.Listing | n.FiniteSet | n.Tuple) or node.items.count(n.Dots()) != 1:
        return node
    ellipsis_index = node.items.index(n.Dots())
    listed_values = [int(text) for item in node.items if re.fullmatch(r"-?\d{1,9}", text := str(item))]
    if (
        len(listed_values) < len(node.items) - 1
        or not 2 <= ellipsis_index < len(listed_values)
        or listed_values[0] == listed_values[1]
    ):
        return node
    step = listed_values[1] - listed_values[0]
    progression = range(listed_values[0], listed_values[-1] + step, step)
    if (
        len(progression) > _MAX_EXPANDED_ITEMS
        or [*progression[:ellipsis_index], *progression[ellipsis_index - len(listed_values) :]] != listed_values
    ):
        return node
    return type(node)(
        tuple(n.Number(str(value)) if value >= 0 else n.Negative(n.Number(str(-value))) for value in progression)
    )


def _expand_exclusions(node: n.Node) -> n.Node:
    """Rewrite x ≠ 0, 4 as x ≠ 0 and x ≠ 4."""
    match node:
        case n.Listing((n.Relation((subject, _), ("≠",)) as first_exclusion, *values)):
            if not any(isinstance(value, n.Statement) for value in values):
                return n.Logic("and", (first_exclusion, *(n.make_relation(subject, "≠", value) for value in values)))
    return node


def split_numbered_parts(text: str) -> list[str]:
    """Return the answers in a `text` such as "(a) 12; (b) 3/4", or an empty list if it has no numbered parts."""
    if text.count(")") < 2 or not _PART_LABEL.match(text := text.strip("$ ")):
        return []
    for numbering in _NUMBERINGS:
        labels: list[re.Match[str]] = []
        for label in _PART_LABEL.finditer(text):
            is_label = "(" in label[0] or text.count("(", 0, label.start()) < text.count(")", 0, label.end())
            if is_label and [label[1]] == numbering[len(labels) : len(labels) + 1]:
                labels.append(label)
        if len(labels) > 1 and labels[0].start() == 0:
            end_offsets = [label.start() for label in labels[1:]] + [len(text)]
            answers = (text[label.end() : end] for label, end in zip(labels, end_offsets, strict=True))
            return [re.sub(r"(?:\\q?quad|\band\b|\\?[ ,;]|[\s$]){1,20}$", "", answer) for answer in answers]
    return []
