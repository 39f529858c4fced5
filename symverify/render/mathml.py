"""Convert LaTeX to MathML, which browsers render without scripts or downloads."""

import re
from html import escape, unescape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from ..limits import MAX_FORMULA_CHARS

_ALLOWED_TAGS = frozenset(
    "math mrow mi mn mo mtext mspace mfrac msqrt mroot msub msup msubsup munder mover munderover "
    "mtable mtr mtd mstyle mphantom menclose".split()
)
_ALLOWED_ATTRIBUTES = frozenset(
    "display displaystyle stretchy fence form mathvariant linethickness columnalign accent".split()
)
_ALIGN_ENVIRONMENT_PATTERN = re.compile(r"\\(begin|end)\{(?:aligned|align|split|gathered)\*?\}")


def render_mathml(latex: str, is_display: bool = False) -> str:
    """Return sanitized MathML for `latex`, or its escaped source in `<code>` if it cannot be converted."""
    source = _ALIGN_ENVIRONMENT_PATTERN.sub(r"\\\1{align*}", latex)
    if "\\begin" not in source and re.search(r"(?<!\\)&|\\\\", source):
        source = rf"\begin{{align*}}{source}\end{{align*}}"
    try:
        if len(source) <= MAX_FORMULA_CHARS:
            return _serialize_element(convert_to_element(source, display="block" if is_display else "inline"))
    except Exception:  # the converter's errors share no base class
        pass
    return f"<code>{escape(latex)}</code>"


def _serialize_element(element: Element) -> str:
    """Return `element` as markup, with only the allowed tags and attributes and with all text escaped."""
    tag = element.tag if element.tag in _ALLOWED_TAGS else "mrow"
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in element.attrib.items() if name in _ALLOWED_ATTRIBUTES
    )
    if tag == "menclose":
        tag, attributes = "mrow", ' class="boxed"'
    elif tag == "mspace":
        attributes = ' width="0.5em"'
    return (
        f"<{tag}{attributes}>{escape(unescape(element.text or ''))}{''.join(map(_serialize_element, element))}</{tag}>"
    )
