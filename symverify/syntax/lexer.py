"""The lexer: split text into tokens, each classified by its spelling without context."""

import re
import unicodedata

from .errors import ParseError
from .vocabulary import (
    GREEK_NAMES,
    SHORT_WORDS,
    SUBSCRIPTS,
    SUPERSCRIPTS,
    TOKENS,
    UNINTERPRETED_FUNCTION_NAMES,
    VULGAR_FRACTIONS,
)


class Token:
    """A token with its grammar terminal `type`, its canonical `value`, and its `start` and `end` offsets."""

    __slots__ = ("end", "start", "type", "value")

    def __init__(self, token_type: str, value: str, start: int, end: int) -> None:
        self.type, self.value, self.start, self.end = token_type, value, start, end

    def __repr__(self) -> str:
        return f"{self.type}({self.value})"


_DIGIT_SEPARATOR = r"(?:,\\!\ ?|\{,\}|,|\\,|\\\ |\ )"
NUMERAL_PATTERN = rf"""
    (?: (?<![\^_]) [1-9]\d{{0,2}} (?:{_DIGIT_SEPARATOR}\d{{3}})+ (?!\d)
      | [1-9]\d? (?:,\d\d)+ ,\d{{3}} (?!\d) | \d+ | (?=\.\d) )
    (?: \.\d*(?:\\(?:overline|bar)\s*(?:\{{\d+\}}|\d) | \\dot\{{\d\}}(?:\d*\\dot\{{\d\}})? | (?<=\.)\(\d+\) )
      | (?:\.|\{{,\}})\d+ )?
    (?: [eE][-+]?\d{{1,4}}(?![\d.a-zA-Z^]) )?
"""
_MERIDIEM = r"[aApP]\.?[mM]\b\.?"
_OPERATOR_SPELLINGS = sorted(
    (spelling for spelling in TOKENS if len(spelling) > 1 and not re.match(r"\\[a-zA-Z]+$|[a-zA-Z]|\\\w+\{", spelling)),
    key=len,
)
_PHRASES = sorted((spelling for spelling in TOKENS if " " in spelling), key=len)
_TOKEN_PATTERN = re.compile(
    rf"""\s*(?:
      (?P<plain>[-+=()\}}](?![-=>/])|_(?=\{{?\w)|\{{(?!\}})|[a-ce-zA-Z](?![a-zA-Z\d])|,|\^(?=\{{?[\da-z])
        |\\(?:d?frac(?=\{{[^d\\])|(?:sqrt|pi|cdot|times)(?![a-zA-Z])))
    | (?P<integer>\d++(?=[-+*/=^)\}}\]]|\ [-+=]|\Z))
    | (?P<clock>\d\d?(?::[0-5]\d)?(?:\s|\\[ ,])*\\(?:text|mathrm|mbox)\{{[\s~]*{_MERIDIEM}\s*\}}
        | \d\d?(?::[0-5]\d\s*|\ (?![ap]m\s*[-+=^]))(?:{_MERIDIEM}) | \d\d?:0\d(?!\d|\.\d))
    | (?P<based>\d+[A-F][\dA-F]*(?=_\{{?1[1-6]))
    | (?P<number>{NUMERAL_PATTERN})
    | (?P<symbolic_subscript>_(?:\{{\s*(?:[-+]|\\(?:parallel|perp|\|))\s*\}}|\\(?:parallel|perp)\b|[-+](?![\w(\\{{])))
    | (?P<degree>\^\s*(?:\\(?:text)?circ(?![a-z])|\{{\s*\\circ\s*\}})(?:\s*[CF]\s*$)?|°[CF]\b|[℃℉])
    | (?P<prime>\^\s*(?:\\prime|\{{(?:\s*\\prime)+\s*\}}))
    | (?P<script_sign>\^\s*(?:\{{[-+*]\}}|[+*](?![\w(\\])|-(?=\s*[}})])))
    | (?P<derivative>\\d?frac\s*\{{(?:d|\\mathrm\{{d\}}|\\partial)\s*(?:\^\{{?(?P<order>\d)\}}?)?\}}\s*
        \{{(?:d|\\mathrm\{{d\}}|\\partial)\s*(?P<variable>[a-z]|\\[a-z]+)(?:\^\{{?\d\}}?)?\}}
        | d/d(?P<plain_variable>[a-z])\b)
    | (?P<text>(?P<operator>\\mathop\{{)?
        \\(?:text(?:bf|it|rm|normal|sf|tt)?|[mh]box|math(?:rm|it|sf)|operatorname\*?)\s*
        \{{(?P<content>[^{{}}]*(?:\{{[^{{}}]*\}}[^{{}}]*)*)\}}(?(operator)\}}))
    | (?P<blackboard>\\mathbb\s*(?:\{{\s*[A-Z]\s*\}}|[A-Z]))
    | (?P<boundary>\\(?P<side>begin|end)\s*\{{(?P<environment>[a-zA-Z]+)\*?\}}(?:\s*\{{[lcr|@{{}}\s]*[lcr]\|?\}})?)
    | (?P<skip>\\(?:tag|label|[hv]?phantom|hspace|color)\*?\{{[^{{}}]*\}}|\\(?:left|right)\s*\.|\\\s|\{{\}}
        |\(\d[a-z]?\)\s*&(?!\s*=)|\Z)
    | (?P<sized>\\(?:left|[bB]igg?l?)\s*(?:[(\[|]|\\[{{|]|\\l(?:floor|ceil|angle|vert)\b))
    | (?P<brace>\\(?:left\s*\{{|right\s*\}}))
    | (?P<row>\\\\(?:\[\d+\w\w\])?)
    | (?P<known>{"|".join(map(re.escape, reversed(_OPERATOR_SPELLINGS)))}
        |(?:{"|".join(map(re.escape, reversed(_PHRASES)))})\b|\\[a-zA-Z]+)
    | (?P<letters>a(?:rc)?tan2(?=\([^(),]*(?:\([^()]*\))?[^(),]*,)|[A-Za-z]+(?:(?<=[a-zA-Z]{{3}})(?:_[a-zA-Z]{{2,}})+)?
        (?:(?<![a-zA-Z]{{2}})\d+(?![\d.]\d))?(?:(?<=[a-z]{{3}})['’]s\b)?)
    | (?P<non_latin>[\u4e00-\u9fff]+|(?:(?!\d)[\u0400-\u0e7f\u3040-\u30ff\uac00-\ud7a3]){{2,}})
    | (?P<superscript>[{"".join(SUPERSCRIPTS)}]+) | (?P<subscript>[{"".join(SUBSCRIPTS)}]+)
    | (?P<single>\S)
    )""",
    re.VERBOSE,
)
_LAYOUT_ENVIRONMENTS = frozenset(
    {"align", "aligned", "alignat", "equation", "eqnarray", "gather", "gathered", "split", "multline"}
)
_UNSPACED_COMMANDS = frozenset(
    r"\quad \cdot \times \pi \leq \geq \neq \sin \cos \tan \ln \log \angle \triangle".split()
)
_KEYWORD = re.compile(r"(for (?:all|any|every|some)|where|when|if|such that) ")
_VOWEL = re.compile("[aeiouy]", re.IGNORECASE)
_PRODUCT_WITH_FUNCTION = re.compile(r"([a-z]?)(sinh?|cosh?|tanh?|exp|sqrt|ln|log)([xyzABC]?)")


def is_word(letters: str) -> bool:
    """Return whether `letters` is a word ("cost", "apps"), not a product ("abc") or a line segment ("AB")."""
    if not letters.isalpha():
        return "_" in letters or "'" in letters
    if len(letters) <= 3 or (letters.isupper() and len(letters) < 9):
        return letters in SHORT_WORDS
    is_alphabetical = letters == "".join(sorted(set(letters))) and letters[0] in "apwxm" and letters[-1] != "s"
    return bool(_VOWEL.search(letters)) and not is_alphabetical and not re.fullmatch("[abcdxyzw]+", letters)


def tokenize_formula(text: str, start: int = 0, end: int | None = None) -> list[Token]:
    """Return the tokens of `text[start:end]`. Raise `ParseError` for an unknown character or command."""
    tokens: list[Token] = []
    for match in _TOKEN_PATTERN.finditer(text, start, len(text) if end is None else end):
        group = match.lastgroup or ""
        token_start, token_end = match.span(group)
        lexeme = text[token_start:token_end]
        if group in ("plain", "known", "single"):
            entry = TOKENS.get(lexeme)
            if entry is None:
                tokens += _tokenize_unknown(lexeme, token_start, token_end)
            elif entry[0] != "SPACE":
                tokens.append(Token(entry[0], entry[1], token_start, token_end))
        elif group in _GROUP_TOKEN_TYPES:
            tokens.append(Token(_GROUP_TOKEN_TYPES[group], lexeme, token_start, token_end))
        elif (
            group == "letters"
            and text.startswith(("(", "["), token_end)
            and lexeme.lower() in _CASE_INSENSITIVE_FUNCTIONS
        ):
            tokens.append(Token("FUNCTION", _CASE_INSENSITIVE_FUNCTIONS[lexeme.lower()], token_start, token_end))
        elif lexeme in UNINTERPRETED_FUNCTION_NAMES and text.startswith(("(", "\\left("), token_end):
            tokens.append(Token("WORDS", lexeme, token_start, token_end))
        elif group == "letters":
            tokens += _tokenize_letters(lexeme, token_start)
        elif group == "text":
            tokens += _tokenize_text_command(text, match)
        elif group != "skip":
            tokens += _tokenize_composite(group, match, token_start, token_end)
    return tokens


_CASE_INSENSITIVE_FUNCTIONS = {
    **{
        name.lower(): meaning
        for name, (token_type, meaning) in TOKENS.items()
        if token_type == "FUNCTION" and name.isalpha()
    },
    "sign": "sgn",
    "comb": "binomial",
    "factorial": "factorial",
    "ceiling": "ceil",
}
"""Lowercase function names. Before a bracket they match in any case, as in calculator and program syntax."""
_SUBSCRIPT_WORDS = {"+": "positive", "-": "negative", r"\parallel": "parallel", r"\|": "parallel", r"\perp": "perp"}
_GROUP_TOKEN_TYPES = {"integer": "NUMBER", "number": "NUMBER", "based": "NUMBER", "clock": "CLOCK", "row": "ROW"}


def _tokenize_composite(group: str, token_match: re.Match[str], start: int, end: int) -> list[Token]:
    lexeme = token_match[group]
    match group:
        case "sized":
            return [Token(*TOKENS[re.sub(r"^\\[a-zA-Z]+\s*", "", lexeme)], start, end)]
        case "brace":
            return [Token(*TOKENS["\\" + lexeme[-1]], start, end)]
        case "degree":
            scale = unicodedata.normalize("NFKC", lexeme.rstrip())[-1]
            return [
                Token("POSTFIX", "°", start, end),
                *([Token("WORDS", scale, end - 1, end)] if scale in "CF" else []),
            ]
        case "symbolic_subscript":
            subscript = _SUBSCRIPT_WORDS[re.sub(r"[_{}\s]", "", lexeme)]
            return [Token("UNDERSCORE", "_", start, start + 1), Token("WORDS", subscript, start + 1, end)]
        case "prime":
            return [Token("POSTFIX", "'", start, end) for _ in range(lexeme.count("prime"))]
        case "script_sign":
            return [Token("POSTFIX", "^" + lexeme.rstrip("}")[-1], start, end)]
        case "derivative":
            variable = (token_match["variable"] or token_match["plain_variable"]).lstrip("\\")
            return [Token("DERIVATIVE", f"{token_match['order'] or 1}{variable}", start, end)]
        case "blackboard":
            letter = lexeme.rstrip("} ")[-1]
            return [Token("LETTER", TOKENS.get(f"\\mathbb{{{letter}}}", ("", letter))[1], start, end)]
        case "boundary":
            name = token_match["environment"]
            return [] if name in _LAYOUT_ENVIRONMENTS else [Token(token_match["side"].upper(), name, start, end)]
        case "non_latin":
            return [Token(*TOKENS.get(lexeme, ("WORDS", lexeme)), start, end)]
    table, operator = (SUPERSCRIPTS, "^") if group == "superscript" else (SUBSCRIPTS, "_")
    return _tokenize_replacement(operator + "{" + "".join(table[char] for char in lexeme) + "}", start, end)


def _tokenize_replacement(replacement: str, start: int, end: int) -> list[Token]:
    """Return the tokens of `replacement`, each with the span from `start` to `end`."""
    return [Token(token.type, token.value, start, end) for token in tokenize_formula(replacement)]


def _tokenize_unknown(lexeme: str, start: int, end: int) -> list[Token]:
    """Return the tokens for a `lexeme` that is not in `TOKENS`, or raise `ParseError`."""
    if len(lexeme) == 1 and lexeme.isalpha():
        return [Token("LETTER", lexeme, start, end)]
    if lexeme in VULGAR_FRACTIONS:
        return _tokenize_replacement(
            "\\frac{" + unicodedata.normalize("NFKC", lexeme).replace("⁄", "}{") + "}", start, end
        )
    if "①" <= lexeme <= "⑳":
        return [Token("NUMBER", unicodedata.normalize("NFKC", lexeme), start, end), Token("COMMA", ",", start, end)]
    if lexeme == "\\partial" or lexeme == "∂":
        return [Token("LETTER", "d", start, end)]
    for length in (len(lexeme) - 1, len(lexeme) - 2):  # \quadx, \piR
        if length > 2 and lexeme[:length] in _UNSPACED_COMMANDS:
            return [
                Token(*TOKENS[lexeme[:length]], start, start + length),
                *_tokenize_letters(lexeme[length:], start + length),
            ]
    if lexeme[1:] in UNINTERPRETED_FUNCTION_NAMES:
        return [Token("WORDS", lexeme[1:], start, end)]
    if lexeme == "?":
        return [Token("LETTER", "□", start, end)]
    raise ParseError(f"unknown {'command' if len(lexeme) > 1 else 'character'} {lexeme!r}", start)


def _tokenize_letters(letters: str, start: int) -> list[Token]:
    end = start + len(letters)
    if letters in TOKENS:
        return [Token(*TOKENS[letters], start, end)]
    if len(letters) == 1 or letters[-1].isdigit() or (letters.isupper() and not is_word(letters)):
        return [Token("LETTER", letters, start, end)]
    if match := _PRODUCT_WITH_FUNCTION.fullmatch(letters):
        return [
            token
            for group in (1, 2, 3)
            if match[group]
            for token in _tokenize_letters(match[group], start + match.start(group))
        ]
    if is_word(letters):
        return [Token("WORDS", letters.replace("_", " "), start, end)]
    return [Token("LETTER", letter, offset, offset + 1) for offset, letter in enumerate(letters, start)]


def _tokenize_text_command(text: str, match: re.Match[str]) -> list[Token]:
    r"""Tokenize the content of \text{...} or a similar command as a keyword, as mathematics, or else as words."""
    start, end = match.span("text")
    content = " ".join(re.sub(r"\\[ ,;!]|~", " ", match["content"]).split())
    stripped = content.strip(",.:; ")
    entry = TOKENS.get(stripped) or TOKENS.get(stripped.lower())
    if not entry and "\\operatorname" in match[0] and TOKENS.get(f"\\{stripped}", ("",))[0] == "FUNCTION":
        entry = TOKENS[f"\\{stripped}"]
    if entry and entry[0] != "SPACE" and stripped not in GREEK_NAMES and stripped not in ("min", "sec"):
        return [Token(*entry, start, end)]
    if (
        len(stripped) == 1
        and stripped.isalpha()
        and (stripped in "deix" or (stripped.isupper() and "\\math" in match[0]))
    ):
        return [Token("LETTER", stripped, start, end)]
    if not re.search(r"[^\W\d]", content) or re.match(r"\(?mod\b|\\?\$?[\d.,]*\d( [a-zA-Z]+)?$|\([A-Z]\)$", content):
        return tokenize_formula(text, *match.span("content"))
    if (keyword_match := _KEYWORD.match(stripped)) and match.start() > 0:
        return [
            Token(*TOKENS[keyword_match[1]], start, start + 1),
            Token("WORDS", stripped[keyword_match.end() :], start + 1, end),
        ]
    return [Token("WORDS", stripped, start, end)]
