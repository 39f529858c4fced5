"""The spellings that the lexer accepts, by token type and canonical meaning.

The first three spellings of a meaning are the printer's output in plain, Unicode and LaTeX notation. An underscore
inside a spelling represents a space.
"""

import re
import unicodedata
from functools import cache
from typing import Literal

Notation = Literal["plain", "unicode", "latex"]
NOTATIONS: tuple[Notation, ...] = ("plain", "unicode", "latex")

_GREEK_LETTERS = dict(
    zip(
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
        "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega".split(),
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        strict=True,
    )
)
BuiltinName = Literal[
    "pi", "e", "i", "oo", "∅", "ℕ", "ℤ", "ℚ", "ℝ", "ℂ",
    "sin", "cos", "tan", "cot", "sec", "csc", "asin", "acos", "atan", "acot", "asec", "acsc",
    "sinh", "cosh", "tanh", "coth", "sech", "csch", "exp", "ln", "log", "sqrt", "root",
    "abs", "sgn", "floor", "ceil", "max", "min", "Re", "Im", "conj", "arg",
    "mod", "pmod", "remainder", "gcd", "lcm", "counting", "between", "'",
    "union", "intersection", "det", "cross", "norm", "vec", "bold", "hat", "script", "triangle", "angle",
]  # fmt: skip
"""The constant and function names that code may match in a tree. The type checker catches a misspelled name."""
TRIGONOMETRIC: tuple[BuiltinName, ...] = ("sin", "cos", "tan", "cot", "sec", "csc")
ANGLE_VALUED_FUNCTIONS: tuple[BuiltinName, ...] = ("asin", "acos", "atan", "acot", "asec", "acsc", "arg")
HYPERBOLIC: tuple[BuiltinName, ...] = ("sinh", "cosh", "tanh", "coth", "sech", "csch")
_FUNCTIONS = (*TRIGONOMETRIC, *HYPERBOLIC, "exp", "ln", "log", "lg", "gcd", "max", "min", "det", "arg", "Re", "Im")

_SPELLINGS: dict[str, dict[str, str]] = {
    "SIGN": {"+": "+ + +", "-": "- − - minus", "±": r"+/- ± \pm", "∓": r"∓ ∓ \mp"},
    "TIMES": {
        "*": r"* × \cdot \times · ⋅ ∙ • ∗ ✕ \ast \cdotp \bullet times multiplied_by",
        "/": r"/ / / ⁄ ∕",
        "÷": r"÷ ÷ \div divided_by",
    },
    "INFIX": {
        ":": r": : : \colon ∶",
        "mod": r"mod mod \bmod \mod modulo",
        "pmod": r"\pmod",
        "remainder": r"remainder remainder \text{remainder} with_remainder with_a_remainder_of "
        r"with_a_remainder with_remainder_of rem 余",
        "binomial": r"\choose choose",
        "over": r"\over",
        "union": r"∪ ∪ \cup",
        "intersection": r"∩ ∩ \cap",
        "difference": r"∖ ∖ \setminus \backslash",
        "compose": r"∘ ∘ \circ",
        **{
            sign: f"{sign} {sign} \\{name}"
            for sign, name in zip("⊕⊖⊗⊙⋆⋄", ("oplus", "ominus", "otimes", "odot", "star", "diamond"), strict=True)
        },
    },
    "POSTFIX": {
        "!": "! ! !",
        "!!": "!! !! !!",
        "%": r"% % \% percent per_cent pct percentage",
        "°": r"° ° ^\circ \degree \textdegree º degrees degree deg",
        "'": r"' ′ ' ’ \prime",
    },
    "CARET": {"^": "^ **"},
    "UNDERSCORE": {"_": "_"},
    "RELATION": {
        "=": r"= = = == := \coloneqq equals",
        "≠": r"!= ≠ \neq \ne \not= <> =/=",
        "<": r"< < < \lt",
        ">": r"> > > \gt",
        "≤": r"<= ≤ \le \leq \leqslant \leqq ⩽ ≦",
        "≥": r">= ≥ \ge \geq \geqslant \geqq ⩾ ≧",
        "≈": r"~= ≈ \approx \simeq ≃ \doteq ≒ \thickapprox",
        "≡": r"≡ ≡ \equiv",
        "≢": r"≢ ≢ \not\equiv",
        "∣": r"∣ ∣ \mid",
        "∤": r"∤ ∤ \nmid \not\mid",
        "∈": r"∈ ∈ \in",
        "∉": r"∉ ∉ \notin \not\in",
        "⊂": r"⊂ ⊂ \subset \subsetneq",
        "⊆": r"⊆ ⊆ \subseteq",
        "⊃": r"⊃ ⊃ \supset",
        "⊇": r"⊇ ⊇ \supseteq",
        "⊄": r"⊄ ⊄ \not\subset",
        "⊈": r"⊈ ⊈ \nsubseteq \not\subseteq",
        "⊅": r"⊅ ⊅ \not\supset",
        "⊉": r"⊉ ⊉ \nsupseteq \not\supseteq",
        "∋": r"∋ ∋ \ni",
        "∌": r"∌ ∌ \not\ni",
        "→": r"-> → \to \rightarrow \longrightarrow \mapsto",
        "∼": r"∼ ∼ \sim",
        "≅": r"≅ ≅ \cong",
        "∥": r"∥ ∥ \parallel",
        "⊥": r"⊥ ⊥ \perp",
        "∝": r"∝ ∝ \propto",
    },
    "NOT": {"not": r"not ¬ \neg \lnot"},
    "AND": {"and": r"and ∧ \land \wedge && 且 和"},
    "OR": {"or": r"or ∨ \lor \vee 或 或者"},
    "ARROW": {
        "implies": r"=> ⇒ \implies \Rightarrow \Longrightarrow ⟹ ==> \therefore ∴",
        "iff": r"<=> ⇔ \iff \Leftrightarrow \Longleftrightarrow \leftrightarrow ↔ ⟺ <->",
    },
    "QUANTIFIER": {"forall": r"∀ ∀ \forall", "exists": r"∃ ∃ \exists"},
    "WHERE": {"where": r"where where \text{where} if when for for_all for_any for_every for_some for_each such_that"},
    "COMMA": {",": ", ; 、"},
    "DOTS": {"...": r"... … \dots \cdots \ldots \dotsb \dotsc \dotsm \vdots \ddots ⋯ ……"},
    "CURRENCY": {"$": r"\$ $", "€": r"€ \euro", "£": r"£ \pounds", "¥": "¥ ￥", "₹": "₹"},
    "FRACTION": {"frac": r"\frac \dfrac \tfrac \cfrac", "binomial": r"\binom \dbinom \tbinom"},
    "ROOT": {"2": r"\sqrt √", "3": "∛", "4": "∜"},
    "ITERATOR": {
        "sum": r"∑ ∑ \sum",
        "prod": r"∏ ∏ \prod",
        "lim": r"lim lim \lim",
        "bigcup": r"⋃ ⋃ \bigcup",
        "bigcap": r"⋂ ⋂ \bigcap",
    },
    "INTEGRAL": {"int": r"∫ ∫ \int"},
    "FUNCTION": {
        **{name: f"{name} {name} \\{name}" for name in _FUNCTIONS},
        **{f"a{name}": f"arc{name} arc{name} \\arc{name} a{name}" for name in TRIGONOMETRIC},
        **{f"a{name}": f"a{name} a{name} \\operatorname{{a{name}}} arc{name} ar{name}" for name in HYPERBOLIC},
        "tan": r"tan tan \tan \tg",
        "cot": r"cot cot \cot cotan cotg ctg",
        "csc": r"csc csc \csc cosec",
        "csch": r"csch csch \csch cosech",
        "atan": r"arctan arctan \arctan atan arctg",
        "acot": r"arccot arccot \arccot acot arcctg arccotan",
        "acsc": r"arccsc arccsc \arccsc acsc arccosec",
        "lcm": r"lcm lcm \operatorname{lcm} \lcm LCM",
        "gcd": r"gcd gcd \gcd GCD GCF HCF gcf",
        "sqrt": "sqrt",
        "cbrt": "cbrt",
        "abs": "abs",
        "floor": "floor",
        "ceil": "ceil",
        "binomial": "binomial binomial binomial binom nCr",
        "permutations": "nPr",
        "atan2": "atan2 atan2 atan2 arctan2",
        "sgn": r"sgn sgn sgn \sign",
        "conj": "conj",
        "erf": "erf",
        "erfc": "erfc",
    },
    "ACCENT": {
        "vec": r"\vec \overrightarrow",
        "bold": r"\mathbf \boldsymbol \bm",
        "bar": r"\overline \bar",
        "hat": r"\hat \widehat",
        "tilde": r"\tilde \widetilde",
        "dot": r"\dot",
        "script": r"\mathcal \mathscr \mathfrak",
        "angle": r"∠ ∠ \angle \measuredangle",
        "triangle": r"△ △ \triangle",
        "box": r"\boxed \fbox \cancel",
        "underline": r"\underline",
    },
    "LETTER": {
        **{
            name: f"{name if len(name) > 2 else sign} {sign} \\{name} \\var{name}"
            for name, sign in _GREEK_LETTERS.items()
        },
        "pi": r"pi π \pi Pi",
        "epsilon": r"epsilon ε \epsilon \varepsilon eps",
        "oo": r"oo ∞ \infty infinity inf",
        "ell": r"ℓ ℓ \ell",
        "ℏ": r"ℏ ℏ \hbar \hslash hbar",
        "ℵ": r"ℵ ℵ \aleph",
        "Å": r"Å Å Å \AA",
        "∅": r"∅ ∅ \emptyset \varnothing \oslash ⌀ Ø",
        "□": r"□ □ \square \Box",
        **{sign: f"{sign} {sign} \\mathbb{{{name}}}" for sign, name in zip("ℕℤℚℝℂ", "NZQRC", strict=True)},
    },
    "OPEN": {"(": "(", "[": r"[ \lbrack"},
    "CLOSE": {")": ")", "]": r"] \rbrack"},
    "LBRACE": {"{": "{"},
    "RBRACE": {"}": "}"},
    "LSET": {"{": r"\{ \lbrace"},
    "RSET": {"}": r"\} \rbrace"},
    "LFENCE": {"floor": r"⌊ \lfloor", "ceil": r"⌈ \lceil", "abs": r"\lvert", "norm": r"\lVert", "tuple": r"⟨ \langle"},
    "RFENCE": {"floor": r"⌋ \rfloor", "ceil": r"⌉ \rceil", "abs": r"\rvert", "norm": r"\rVert", "tuple": r"⟩ \rangle"},
    "ROW": {"row": r"\\"},
    "COLUMN": {"&": "&"},
    # The token types below are not in the grammar: the lexer or the post-lexer reclassifies or removes them.
    "BAR": {"abs": r"| \vert", "norm": r"\| \Vert ‖"},
    "GAP": {"gap": r"\quad \qquad"},
    "STOP": {".": ". 。"},
    "SPACE": {
        " ": r"\left \right \big \Big \bigg \Bigg \bigl \bigr \Bigl \Bigr \biggl \biggr \Biggl \Biggr \middle "
        r"\, \; \: \! \thinspace \enspace \space \hfill \noindent \scriptstyle "
        r"~ \( \) \[ \] \displaystyle \textstyle \limits \nolimits \nonumber \notag "
        r"\textasciitilde \mathop \rm \bf \hline \because ∵"
    },
}

TOKENS: dict[str, tuple[str, str]] = {
    (spelling.replace("_", " ") if len(spelling) > 1 else spelling): (token_type, meaning)
    for token_type, meanings in _SPELLINGS.items()
    for meaning, spellings in meanings.items()
    for spelling in spellings.split()
} | {"plus": ("SIGN", "+")}
# Each function name is also a command, such as \erf, unless the command has another meaning, as \sqrt has.
TOKENS = {f"\\{name}": entry for name, entry in TOKENS.items() if entry[0] == "FUNCTION" and name.isalpha()} | TOKENS

FUNCTION_NAMES = frozenset(_SPELLINGS["FUNCTION"])
UNINTERPRETED_FUNCTION_NAMES = frozenset("Ai Bi Ci Ei Li Si erfi sinc".split())
"""Special functions that parse as user functions, so that their letters are not factors."""
GREEK_NAMES = frozenset(_GREEK_LETTERS)

NUMBER_WORDS = {
    word: value
    for value, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())
}

SHORT_WORDS = frozenset(
    "cm mm km kg mg ml mL lb lbs oz ft yd mi hr hrs mph kph sq day age fee tax tip net sum odd yes no per "
    "the of is are in to as so on all old new red men boy cup box bag egg cat dog car toy pen pay "
    "one two six ten USD Rs Sum Tax Age Net Tip Yes No Old New Red".split()
)
"""Sequences of up to three letters that are parsed as words rather than products."""

SUPERSCRIPTS = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿⁱˣᵏ", "0123456789+-nixk", strict=True))
SUBSCRIPTS = dict(zip("₀₁₂₃₄₅₆₇₈₉₊₋ₙᵢⱼₖₘₜₓₐ", "0123456789+-nijkmtxa", strict=True))
VULGAR_FRACTIONS = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"

_LOOKALIKES = {
    **dict.fromkeys("−‐‑‒–﹣⁃➖˗", "-"),
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u2060\u2061\u2062\u2063\ufeff", " "),
    **dict.fromkeys("\x85\u2028\u2029", "\n"),
    **dict(zip("✖⨯➕➗٫", "××+÷.", strict=True)),
    **dict(zip("ϵϕϑϱ\u00b5\u2206\u2126\u212b", "εφθρμΔΩÅ", strict=True)),
}
# Spaces, small and full-width forms, an equation editor's italic letters, and the digits of every script.
_COMPATIBILITY_RANGES = (
    r"\xa0\u2000-\u200a\u202f\u205f\u3000\ufe50-\ufe6b\uff01-\uff5e\u210e\U0001d434-\U0001d467\U0001d6e2-\U0001d71b"
)
_LOOKALIKE_PATTERN = re.compile(rf"[^\0-\x7f](?<=[{''.join(_LOOKALIKES)}{_COMPATIBILITY_RANGES}\d])")


@cache
def _normalize_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    return _LOOKALIKES.get(character) or unicodedata.normalize("NFKC", character)


def normalize_characters(text: str) -> str:
    """Return `text` with each look-alike character replaced by one plain character, so that offsets are preserved."""
    return text if text.isascii() else _LOOKALIKE_PATTERN.sub(lambda match: _normalize_character(match[0]), text)


@cache
def get_spelling(token_type: str, meaning: str, notation: Notation) -> str:
    """Return the printer's spelling in `notation` of the token with `token_type` and `meaning`."""
    spellings = _SPELLINGS[token_type][meaning].split()
    return spellings[NOTATIONS.index(notation)] if len(spellings) >= 3 else spellings[0]
