"""Build regular expressions from phrase lists."""

import re


def build_phrase_pattern(english: str, chinese: str = "") -> str:
    """Return a regular expression that matches any of the space-separated phrases of `english` and `chinese`.

    In `english`, "_" matches whitespace, and "*" after two letters matches any word ending.
    """
    english_phrases = sorted(english.split(), key=len, reverse=True)
    alternatives = "|".join(
        re.sub(r"(?<=[a-z]{2})\*", r"\\w*", phrase).replace("_", r"\s+") for phrase in english_phrases
    )
    initials = "".join(sorted({phrase[0] for phrase in english_phrases}))
    initial_lookahead = f"(?=[{initials}])" if initials.isalpha() else ""  # rejects most words at the first letter
    return "|".join([rf"\b{initial_lookahead}(?:{alternatives})\b", *chinese.split()])
