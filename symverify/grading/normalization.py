"""Text rewrites that convert answer notations outside the grammar to notations within it."""

import re
from collections.abc import Callable

from ..syntax.lexer import tokenize_formula
from ..syntax.unit_names import is_unit_word

RewriteRule = tuple[str, str, str | Callable[[re.Match[str]], str]]
"""A required substring, a pattern and its replacement."""

SPACE_PATTERN = r"(?:[\s$]|\\[ ,;]|\\q?quad)"
_TEXT_OPEN, _TEXT_CLOSE = r"(?:\\text\w*\{ ?)?", r"(?: ?\})?"
_SCRIPT = r"(\{[^{}]{1,12}\}|\w)"
_FIELD = r"(?>\([^()]{1,40}\)|(?:\\(?:vec|mathbf) ?\{\w\}|\\(?!left|vec)[a-zA-Z]++|[a-zA-Z])(?:_\w|_\{\w+\})?)"
_AMOUNT = r"\d{1,12}(?:\.\d{1,12})?"


def _rewrite_combinatorial(match: re.Match[str], total: str, chosen: str) -> str:
    total, chosen = total.strip("{}"), chosen.strip("{}")
    is_valid = int(total) >= int(chosen) if (total + chosen).isdigit() else "n" in total
    return f"{'nCr' if 'C' in match[0] else 'nPr'}({total}, {chosen})" if is_valid else match[0]


def _rewrite_matrix(match: re.Match[str]) -> str:
    rows = (row.replace(",", " & ") for row in re.findall(r"\[([^\[\]]+)\]", match[0]))
    return "\\begin{pmatrix}" + " \\\\ ".join(rows) + "\\end{pmatrix}"


def _rewrite_parity(match: re.Match[str]) -> str:
    return f"{match[1]} {match[2]} ≡ {int(match[3] == 'odd')} (mod 2)"


def _rewrite_nabla(match: re.Match[str]) -> str:
    """Rewrite a vector operator as an uninterpreted function, so that it neither commutes nor is refuted."""
    return f"{{{match.lastgroup}({match[match.lastgroup or 0]})}}"


def _is_label(text: str) -> bool:
    """Return whether `text` consists of words, which may be hyphenated, and has no function or operator."""
    token_types = {token.type for token in tokenize_formula(text)}
    return "WORDS" in token_types and token_types <= {"WORDS", "LETTER", "SIGN"}


def _rewrite_hyphenated_label(match: re.Match[str]) -> str:
    amount, separator, label = match.groups()
    is_label = _is_label(label) and (separator == " " or is_unit_word(re.split("[ -]", label)[0]))
    return f"{amount} \\text{{{label}}}" if is_label else match[0]


def _rewrite_regime(match: re.Match[str]) -> str:
    if re.search(r"\\(?:to|rightarrow)\b", match.string[: match.start()]) and "\\lim" not in match.string:  # a mapping
        return match[0]
    sign = {"gg": ">", "ll": "<"}.get(match[3], "→")
    return f" \\text{{ where }} {match[2]} {sign} {match[4]}"


def _rewrite_range(match: re.Match[str]) -> str:
    """Rewrite "3-5 days" and "3 to 5" as an uninterpreted function, which is neither a difference nor a product."""
    lower, separator, upper, label = match.groups()
    is_range = (separator != "-" and not label) or (
        _is_label(label) and (separator != "-" or float(lower) < float(upper))
    )
    return f"range({lower}, {upper}){label}" if is_range else match[0]


_SYMBOL_RULES: tuple[RewriteRule, ...] = (
    ("\\\\", r"(?s)^(?!.*\\begin).*", lambda match: re.sub(r"\\\\(?=[a-zA-Z]{2})", r"\\", match[0])),
    ("$ $", r"^([^=]*=[^$]*[^$=,;\s+-])\$ \$(?=[^$=]{1,30}=)", r"\1$, $"),
    ("p.", r"\b(?:np|sp)\.(?=[a-z]{2})", ""),
    ("math.", r"\bmath\.(?=[a-z]{2})", ""),
    ("[[", r"^\[(?:\[[^\[\]]+\],? ?){2,}\]$", _rewrite_matrix),
    ("[", r"^([\[\]])([^\[\]]+[,;][^\[\]]+)\[$", lambda match: f"{'(['[match[1] == '[']}{match[2]})"),
    ("]", r"^\]([^\[\]]+[,;][^\[\]]+)\]$", r"(\1]"),
    ("<", r"^<([^<>=,]+,[^<>=]+)>$", r"⟨\1⟩"),
    ("(", r"^(?:\\text\{ ?)?\((?:[a-h]|i{1,3}|iv)\)(?: ?\}|\\ |\\q?quad)\s*(?=\d|\\d?frac)", ""),  # a part label
    ("\\rm", r"\{\\rm ([a-zA-Z ]+)\}", r"{\\mathrm{\1}}"),
    ("_", r"_(\{)?\\(?:text|mathrm)\{([a-zA-Z])\}(?(1)\})", r"_{\2}"),
    ("_{", r"_\{(?=[a-z]{0,2}[aeou])([a-z]{3})\}", r"_{\\text{\1}}"),  # T_{sun}, but not a_{ijk}
    ("\\norm", r"\\norm\{((?:[^{}]|\{[^{}]*\})*)\}", r"\\lVert \1\\rVert "),
    (
        "circ",  # J/g·°C
        rf"(\\cdot|/){SPACE_PATTERN}{{0,3}}(?:\{{\}})?\^\{{?\\circ\}}? ?(?:\\(?:text|mathrm)\{{ ?([CF])\}}|([CF])\b)",
        r"\1 \\text{deg\2\3}",
    ),
    (
        "\\nabla",
        rf"\\nabla ?(?:\^\{{?2\}}? ?(?P<laplacian>{_FIELD})|\\cdot ?(?P<divergence>{_FIELD})"
        rf"|\\times ?(?P<curl>{_FIELD})|(?P<gradient>{_FIELD}))(?! ?\()",
        _rewrite_nabla,
    ),
    ("O", r"(?<=[-+]) ?(?:\\math(?:cal|rm) ?(?:\{O\}|O)|O)(?:\\[!,])?(?=(?:\\left|\\[bB]igg?l?)?\()", " order"),
    (
        "\\",  # the regime of an asymptotic formula: as x → ∞, for x ≫ 1
        r"(?:\\text\{ ?(?:as|for|when) ?\}| (?:as|for|when) |\\q?quad)"
        rf"{SPACE_PATTERN}{{0,3}}(\()?(\\[a-z]+|[a-z]) ?\\(to|rightarrow|gg|ll)(?![a-z])([^(),=]{{1,20}})(?(1)\))$",
        _rewrite_regime,
    ),
    ("odot", r"_\{?\\odot\}?", r"_{\\text{sun}}"),
    ("Z}", r"\\mathbb\{Z\} ?/ ?(\d+|[a-z]) ?\\mathbb\{Z\}", r"\\mathbb{Z}_{\1}"),
    ("oplus", r"\\oplus(?= ?\\mathbb\{Z\})", r"\\times"),
    (
        "C(",
        r"(?<![a-zA-Z\\_^])C\((\d{1,9}), ?(\d{1,9})\)(?! ?=)",
        lambda match: _rewrite_combinatorial(match, match[1], match[2]),
    ),
    ("C_", rf"(?<![a-zA-Z\\])C_{_SCRIPT}\^{_SCRIPT}", lambda match: _rewrite_combinatorial(match, match[1], match[2])),
    ("A_", rf"^A_{_SCRIPT}\^{_SCRIPT}$", lambda match: _rewrite_combinatorial(match, match[1], match[2])),
    (
        "_",
        rf"^(?:\{{\}})?\^{_SCRIPT} ?[CP]_{_SCRIPT}$",
        lambda match: _rewrite_combinatorial(match, match[1], match[2]),
    ),
    ("cis", r"(?:\\(?:operatorname|text|mathrm)\{ ?cis ?\}|\\?\bcis\b)(.{1,60})$", r"(\\cos{\1} + i\\sin{\1})"),
    (" (", r"^(\d+) \(\1\)$", r"\1"),
    (
        ")",  # x = 2k (k ∈ ℤ)
        rf"(?<=[^\sa-zA-Z(=,^_]|[ i]){SPACE_PATTERN}{{0,6}}(?:\\left)?"
        r"\(((?:[a-z], ?){0,5}[a-z] ?(?:\\in|∈|\\[gln]eq?|[<>≠≤≥])[^()=]{1,30}?)(?:\\right)?\)(?=\$?$)",
        r" \\text{ where } \1",
    ),
)
_WORD_RULES: tuple[RewriteRule, ...] = (
    (
        "",
        rf"^({_AMOUNT})(-| to | ?\\text\{{ to \}} ?)({_AMOUNT})"
        rf"((?: [a-z]+)*|{SPACE_PATTERN}{{0,3}}\\text\{{[a-z ]+\}})$",
        _rewrite_range,
    ),
    (
        "-",  # 4 tune-ups, 7 T-shirts and 12-pound, but not 2 ab-cd
        rf"^({_AMOUNT})([ -])(?=[a-zA-Z-]*[a-z]{{4}})((?:[a-zA-Z]+-)*[a-z]{{2,}}(?: [a-z]{{2,}})*)$",
        _rewrite_hyphenated_label,
    ),
    ("", r"(?<=\d)\^?\{?(?:\\text\{ ?)?(?:st|nd|rd|th)\}{0,2}$", ""),
    ("", rf"^{_TEXT_OPEN}(?:Rs|INR|USD)\.?{_TEXT_CLOSE}{SPACE_PATTERN}{{0,4}}(?=\d)", ""),
    (
        "m",
        rf"(?:^|(?<=[,;]))\s?{_TEXT_OPEN}(?i:(max|min)(?:imum)?(?: value)?)(?: is|:)?{_TEXT_CLOSE}"
        r"[ :=]{0,3}(?=-?\d|-\\|\\d?frac)",
        lambda match: f"\\text{{{match[1].lower()}imum}} = ",
    ),
    (
        "",
        rf"(?i)^{_TEXT_OPEN}(?:for )?(?:all|any|every)(?: (?:positive|real))?(?: integers?| numbers?)?"
        rf"{_TEXT_CLOSE}{SPACE_PATTERN}{{1,4}}"
        r"(?=[a-z] ?(?:[<>≤≥≠]|\\[gln]e))",
        "",
    ),
    (
        "except",
        rf"(?i)^{_TEXT_OPEN}all real(?:s| numbers),? except(?: for)?"
        rf"{_TEXT_CLOSE}{SPACE_PATTERN}{{1,4}}(?:x ?= ?)?([^{{}}$]+)[}}$]?$",
        r"ℝ ∖ \\{\1\\}",
    ),
    (
        "cases",
        rf"(&){SPACE_PATTERN}{{0,3}}{_TEXT_OPEN}(?:if|for|when)?{_TEXT_CLOSE}{SPACE_PATTERN}{{0,3}}([a-z]){SPACE_PATTERN}{{1,3}}"
        rf"{_TEXT_OPEN}(?:is )?(even|odd){_TEXT_CLOSE}",
        _rewrite_parity,
    ),
)
_COMPILED_SYMBOL_RULES, _COMPILED_WORD_RULES = (
    [(required_text, re.compile(pattern), replacement) for required_text, pattern, replacement in rules]
    for rules in (_SYMBOL_RULES, _WORD_RULES)
)


def normalize_answer_text(text: str, has_words: bool) -> str:
    """Return `text` with the rewrite rules applied. The rules for words apply only if `has_words`."""
    for required_text, pattern, replacement in (
        _COMPILED_WORD_RULES + _COMPILED_SYMBOL_RULES if has_words else _COMPILED_SYMBOL_RULES
    ):
        if required_text in text:
            text = pattern.sub(replacement, text)
    return text
