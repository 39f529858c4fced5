"""Find the sentences of a prompt that concern the response and not the mathematics, such as "Think step by step"."""

import re
from functools import lru_cache

_TOPIC_WORDS = frozenset(
    "answer answers response reply think thinking reason reasoning step steps work working explain explanation justify "
    "justification concise brief token tokens words boxed assistant".split()
)
_ALLOWED_WORDS = _TOPIC_WORDS | frozenset(
    "a about after all always an and are around as at be before below between box briefly by carefully clearly "
    "detail do does don't each enclose enclosed end exist final finally finish following for form format give "
    "giving helpful if in inside into is it its just keep latex let let's like limit line make math "
    "more no not of on only output own place please present problem provide put question quotes remember respond "
    "return sentences should show solve state sure tags than the then this through to under up us use using where why "
    "with within without wrap write you your".split()
)
_CANDIDATE = re.compile(r"(?:(?<![\w\\{])(?=[A-Z][a-z])|\b(?=and\s))(?=([^.!?\n]{1,300}+(?:[.!]|$)))", re.MULTILINE)
_LENGTH_LIMIT = re.compile(r"\b\d[\d,]*k? (?:\w+ )?(?=tokens|words|sentences|steps)")
_NEUTRAL_PHRASE = re.compile(
    r"\b(?:at (?:most|least)|maximum(?= of +tokens)|last(?= line)|first(?=,? think)|(?<=think )first)\b"
)
_MARKUP = re.compile(r"</?(?:think|answer)>|\\[()\[\]]|#{4}|\b(?<=step)-by-")
_WORD_OR_SYMBOL = re.compile(r"[a-z']+|[^\s,.!:;\"`()$\\{}\[\]]")


@lru_cache(maxsize=256)
def mask_general_instructions(problem: str) -> str:
    """Return `problem` with a space for each character of its general instructions, so that offsets are preserved.

    A sentence with an unlisted word, an operator, or a number other than a length limit may change the task, and stays.
    """
    segments, offset = [], 0
    for match in _CANDIDATE.finditer(problem):
        start, end = match.span(1)
        if start >= offset and _is_general_instruction(match[1].lower()):
            segments += [problem[offset:start], " " * (end - start)]
            offset = end
    return "".join([*segments, problem[offset:]])


def _is_general_instruction(sentence: str) -> bool:
    for pattern in (_LENGTH_LIMIT, _NEUTRAL_PHRASE, _MARKUP):
        sentence = pattern.sub(" ", sentence)
    words = set(_WORD_OR_SYMBOL.findall(sentence))
    return words <= _ALLOWED_WORDS and not words.isdisjoint(_TOPIC_WORDS)
