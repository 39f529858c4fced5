"""Parse multiple-choice options and the option letters that an answer names."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

Options = Sequence[object] | Mapping[str, object]

_LABELLED_OPTION = re.compile(r"\s*\(?([A-Z])(?:\)|[.:、]\s|\.(?=\D)|\.(?=\d))\s*(.*)", re.DOTALL)
_INLINE_OPTION_LABEL = re.compile(
    r"(?:^|(?<=[\s$}&])|(?<=\\\\))(?:\\(?:task|item)\s*\[)?(?:\\(?:text\w*|mathrm)\s*\{\s*)?\(?([A-J])[).、](?:\s*\})?\]?"
)
_LIST_START = re.compile(r"\\begin\{(?:align\*?|tasks|itemize|enumerate)\}(?:\(\d\))?\Z")
_ENVIRONMENT_DELIMITER = re.compile(r"\\(?:(begin)|end)\{")
_OPTION_SPACING = re.compile(r"\\q?quad|(?<!\\)\\ ")
_THIRD_OPTION_LABEL = re.compile(r"C[).、]")
_MARKUP = re.compile(r"\\(?:text\w*|math\w+|boxed|[ ,;()\[\]])|[{}$*]")
_OPTION_ANSWER = re.compile(
    r"(?i:(?:option|choice|选项)\s*)?(?:\(([A-Za-z])\)"
    r"|([A-Z])(?:\)|[.:](?!\S)|\s*$|(?=\s+(?:[(-]|(?:because|since|as)\b))|,(?= [a-z]))|([a-j])\)?$)\s*(.*)",
    re.DOTALL,
)
_SECOND_OPTION = re.compile(
    r"(?:^\W*|(?:\bor|或),? ?(?:maybe |perhaps |possibly )?(?:option )?\(?|^and \(?)[A-J](?:\)|\W*$)"
)


def map_options_by_letter(options: Options | None, problem: str = "") -> dict[str, str]:
    """Return the text of each option, keyed by its letter.

    Options that include their letters keep them, in any order. Other options are lettered from A. If `options` is None
    or an empty sequence, they are parsed from `problem`.
    """
    if isinstance(options, Mapping):
        return {str(letter).upper(): str(content) for letter, content in options.items()}
    if options is None or len(options) == 0:
        return split_options(problem)[1]
    option_texts = [str(option) for option in options]
    labelled_options = {match[1]: match[2] for text in option_texts if (match := _LABELLED_OPTION.match(text))}
    return (
        labelled_options
        if sorted(labelled_options) == list(ascii_uppercase[: len(option_texts)])
        else dict(zip(ascii_uppercase, option_texts, strict=False))
    )


def split_options(problem: str) -> tuple[str, dict[str, str]]:
    """Return the question of `problem` and the options listed after it, by letter. Fewer than three count as none."""
    label_matches: list[re.Match[str]] = []
    for label_match in _INLINE_OPTION_LABEL.finditer(problem) if _THIRD_OPTION_LABEL.search(problem) else ():
        if label_match[1] == "A":
            label_matches = [label_match]
        elif label_matches and label_match[1] == ascii_uppercase[len(label_matches)]:
            label_matches.append(label_match)
    if len(label_matches) < 3:
        return problem, {}
    option_ends = [label_match.start() for label_match in label_matches[1:]] + [len(problem)]
    option_texts = (
        _strip_list_markup(problem[label_match.end() : end])
        for label_match, end in zip(label_matches, option_ends, strict=False)
    )
    question = _LIST_START.sub("", problem[: label_matches[0].start()].rstrip()).rstrip()
    return question, dict(zip(ascii_uppercase, option_texts, strict=False))


def _strip_list_markup(option_text: str) -> str:
    """Return `option_text` without spacing, alignment marks, or the end of the LaTeX environment that encloses it."""
    depth = 0
    for delimiter_match in _ENVIRONMENT_DELIMITER.finditer(option_text):
        depth += 1 if delimiter_match[1] else -1
        if depth < 0:
            option_text = option_text[: delimiter_match.start()]
            break
    return _OPTION_SPACING.sub(" ", option_text).lstrip("& \t\r\n").rstrip("\\& \t\r\n")


def format_question_with_options(question: str, options: Mapping[str, str]) -> str:
    """Return `question` followed by one "(A) ..." line for each of `options`."""
    return "\n".join([question, *(f"({letter}) {content}" for letter, content in options.items())])


def parse_option_letter(answer: str) -> tuple[str, str] | None:
    """Return the option letter that starts an `answer` such as "(B) 20" and the text after it, or None."""
    match = _OPTION_ANSWER.fullmatch(_MARKUP.sub("", answer).strip())
    if not match or match[4][:1] in tuple("+*/^=") or _SECOND_OPTION.search(match[4]):
        return None
    if re.match(r"because|since|as\b", match[4]):
        return (match[1] or match[2] or match[3]).upper(), ""
    remainder = (
        re.sub(r"^.*?(?<![a-zA-Z\\])[A-Za-z](?![a-z])[).:]?(?:\\ |[\s}*])*", "", answer, count=1) if match[4] else ""
    )
    return (match[1] or match[2] or match[3]).upper(), remainder


def parse_multiple_letters(answer: str) -> set[str]:
    """Return the letters of a multiple-select `answer` such as "AC" or "A, C", or an empty set."""
    text = _MARKUP.sub("", answer).strip()
    return set(re.findall("[A-F]", text)) if re.fullmatch(r"[A-F](?:(?:, ?|、| | and |, and )?[A-F])+", text) else set()
