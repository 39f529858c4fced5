"""The result of answer extraction."""

import re
from typing import NamedTuple

from ...syntax.nodes import Span

MAX_COMPONENT_COUNT = 200
_DELIMITED_FORMULA = re.compile(r"\$+([^$]+)\$+\.?|\\[(\[](.+)\\[)\]]\.?", re.DOTALL)


class Answer(NamedTuple):
    """A final answer and its span in the response."""

    components: tuple[str, ...]
    """One string, or one for each of several adjacent boxes or list items."""
    span: Span
    is_hedged: bool = False
    """Whether the components are alternatives joined by "or"."""
    may_include_intermediates: bool = False
    """Whether the boxes before the last may be intermediate results."""

    @property
    def text(self) -> str:
        """The components joined by commas."""
        return ", ".join(self.components)

    @property
    def display_text(self) -> str:
        """`text` without emphasis or enclosing math delimiters."""
        text = self.text.strip("* ")
        delimited_match = text[:1] in "$\\" and _DELIMITED_FORMULA.fullmatch(text)
        return (delimited_match[1] or delimited_match[2]).strip() if delimited_match else text
