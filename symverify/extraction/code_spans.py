"""Detect quoted source code, in which ^, / and = may not have their mathematical meanings."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from ..syntax.nodes import Span

_BACKTICK_MARKUP = re.compile(r"```(?P<language>[\w+#]*)|`[^`\n]+`")
_NON_PROGRAMMING_LANGUAGES = frozenset({"", "text", "plaintext", "txt", "math", "latex", "tex", "markdown", "md"})
_CODE_SENSITIVE_TOKEN = re.compile(r"[\^/%&|~a-zA-Z]|<<|>>")


class CodeSpan(NamedTuple):
    """The character range of inline code or a fenced block within one step."""

    start: int
    end: int
    has_programming_language: bool
    """Whether the opening fence names a programming language."""


def find_code_spans(steps: Mapping[int, str]) -> dict[int, list[CodeSpan]]:
    """Return the code spans of each of `steps`. A fence may open in one step and close in a later one."""
    code_spans: dict[int, list[CodeSpan]] = {}
    language = None
    for step, text in steps.items():
        code_spans[step], fence_start = [], 0
        for match in _BACKTICK_MARKUP.finditer(text):
            if match["language"] is None:
                code_spans[step] += [CodeSpan(*match.span(), False)] if language is None else []
            elif language is None:
                language, fence_start = match["language"].lower(), match.start()
            else:
                code_spans[step].append(CodeSpan(fence_start, match.end(), language not in _NON_PROGRAMMING_LANGUAGES))
                language = None
        if language is not None:
            code_spans[step].append(CodeSpan(fence_start, len(text), language not in _NON_PROGRAMMING_LANGUAGES))
    return code_spans


def is_source_code(text: str, span: Span, code_spans: list[CodeSpan]) -> bool:
    """Return whether the formula at `span` of `text` must be treated as source code.

    It must if it is in a block that names a programming language, or is in another of `code_spans` and contains a
    variable or an operator that has a different meaning in code.
    """
    index = bisect_right(code_spans, span[0], key=lambda code_span: code_span.start) - 1
    if index < 0 or code_spans[index].end <= span[0]:
        return False
    return code_spans[index].has_programming_language or bool(_CODE_SENSITIVE_TOKEN.search(text, *span))
