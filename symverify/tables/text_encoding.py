"""Detect the encoding of a text file, and reject a file whose encoding is ambiguous."""

import string
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_SUPPORTED_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030"]
# These are ranked only so that their files are refused: the library misjudges them too often to decode with them.
_UNSUPPORTED_ENCODINGS = ["cp1250", "cp1251", "cp1253", "cp1254", "cp932", "cp949", "cp950", "mac_roman"]
# These tie with almost every short GB18030 or Windows-1252 file, so they count only where they rank higher.
_LOW_PRIORITY_ENCODINGS = ("cp949", "mac_roman")
_MAX_UNFILTERED_BYTES = 512
_MATH_CHARACTERS = frozenset(string.printable + "×÷±·°²½¼µ£€–—‘’“”…\xa0")


def detect_encoding(head: bytes) -> str:
    """Return the encoding of a file that starts with `head`.

    Raises UnicodeError unless `head` is valid UTF-8 or exactly one supported encoding outranks all the others.
    """
    from charset_normalizer import from_bytes

    head = head[: len(head.rstrip(bytes(range(128, 256)))) & ~1]  # so that it ends on a whole character
    # In a long file, ASCII lines dilute the scores. UTF-16 and UTF-32, which hold NUL bytes, cannot be split this way.
    if len(head) > _MAX_UNFILTERED_BYTES and b"\0" not in head:
        head = b"".join(line for line in head.splitlines(keepends=True) if not line.isascii())
    # The library scores mathematics as noise, so `threshold` is too high to exclude any encoding.
    matches = from_bytes(
        head,
        1,
        len(head),
        threshold=10,
        cp_isolation=_SUPPORTED_ENCODINGS + _UNSUPPORTED_ENCODINGS,
        preemptive_behaviour=False,
    )
    supported = {
        name: match for match in matches for name in match.could_be_from_charset if name in _SUPPORTED_ENCODINGS
    }
    if "utf_8" in supported:
        return "utf_8"
    best_names = [name for name, match in supported.items() if all(_outranks_match(match, other) for other in matches)]
    if len(best_names) != 1:
        raise UnicodeError("the encoding is ambiguous")
    return best_names[0]


def _outranks_match(match: "CharsetMatch", other: "CharsetMatch") -> bool:
    """Return whether `match` ranks above `other`.

    If the decodings differ only at mathematical symbols of `match`, as in 2×x and 2Чx, the library's order is ignored.
    """
    if set(str(match)) - set(str(other)) <= _MATH_CHARACTERS:
        return True
    return not other < match if other.encoding in _LOW_PRIORITY_ENCODINGS else match < other
