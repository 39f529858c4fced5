"""Format nodes as text. LaTeX is the fallback for what a notation cannot express, such as a matrix in plain text."""

import re
from functools import partial

from . import nodes as n
from .lexer import is_word
from .nodes import Node
from .vocabulary import FUNCTION_NAMES, TOKENS, Notation, get_spelling

# Precedence levels from lowest to highest, as in the grammar.
_FORMULA, _ARROW, _LIST, _OR, _AND, _NOT, _RELATION, _INFIX, _SUM, _SIGNED, _TERM, _RUN, _POSTFIX, _ATOM = range(14)
_CONNECTIVES = {"implies": ("ARROW", _ARROW), "iff": ("ARROW", _ARROW), "or": ("OR", _OR), "and": ("AND", _AND)}
_FENCE_TEMPLATES = {
    "abs": (None, "|{}|", r"\left|{}\right|"),
    "floor": (None, "⌊{}⌋", r"\lfloor {} \rfloor"),
    "ceil": (None, "⌈{}⌉", r"\lceil {} \rceil"),
    "norm": (r"\lVert {} \rVert",) * 3,
    "sqrt": (None, "√({})", r"\sqrt{{{}}}"),
}
_POSTFIX_OPERATORS = {"factorial": "!", "factorial2": "!!", "'": "'", "^+": "^{+}", "^-": "^{-}", "^*": "^{*}"}
_JUXTAPOSABLE_SYMBOLS = frozenset("abcikmnpqstuvwxyz")  # still parsed as variables directly after a number
_LEADING_SIGN = re.compile(r"^(\+/-|\\pm|\\mp|.) ?")
_ACCENTS = {meaning for token_type, meaning in TOKENS.values() if token_type == "ACCENT"}
_NAMED_SYMBOLS = {meaning for token_type, meaning in TOKENS.values() if token_type == "LETTER"}

FormattedText = tuple[str, int]  # formatted text and its precedence


class Printer:
    """Format nodes in one `notation`."""

    def __init__(self, notation: Notation) -> None:
        self.notation = notation
        self.is_latex = notation == "latex"

    def format_node(self, node: Node, precedence: int = _FORMULA) -> str:
        """Return the text of `node`, parenthesized if its precedence is lower than `precedence`."""
        text, node_precedence = (
            self._format_statement(node) if isinstance(node, n.Statement) else self._format_expression(node)
        )
        return text if node_precedence >= precedence else f"({text})"

    def _spell_token(self, token_type: str, meaning: str) -> str:
        return get_spelling(token_type, meaning, self.notation)

    def _join_nodes(self, separator: str, items: tuple[Node, ...], precedence: int = _OR) -> str:
        return separator.join(self.format_node(item, precedence) for item in items)

    def _format_script(self, operator: str, script: Node | None) -> str:
        if script is None:
            return ""
        is_integer = isinstance(script, n.Number) and script.text.isdigit()
        if not self.is_latex and operator == "^":
            return (
                f"^{self.format_node(script, _ATOM)}"
                if is_integer or isinstance(script, n.Symbol)
                else f"^({self.format_node(script)})"
            )
        return f"{operator}{{{self.format_node(script)}}}"

    def _format_statement(self, node: Node) -> FormattedText:
        match node:
            case n.Relation(operands, _, modulus):
                relation_texts = (
                    f" {self._spell_token('RELATION', sign)} {self.format_node(right, _INFIX + (modulus is not None))}"
                    for _, sign, right in node.iter_binary_relations()
                )
                text = self.format_node(operands[0], _INFIX) + "".join(relation_texts)
                if modulus is not None:
                    text += (
                        rf" \pmod{{{self.format_node(modulus)}}}"
                        if self.is_latex
                        else f" (mod {self.format_node(modulus)})"
                    )
                return text.lstrip(), _RELATION
            case n.Logic("not", (operand,)):
                return f"{self._spell_token('NOT', 'not')} {self.format_node(operand, _NOT)}", _NOT
            case n.Logic(connective, operands):
                token_type, precedence = _CONNECTIVES[connective]
                return self._join_nodes(
                    f" {self._spell_token(token_type, connective)} ", operands, precedence + 1
                ).lstrip(), precedence
            case n.Quantified(kind, binder, body):
                return (
                    f"{self._spell_token('QUANTIFIER', kind)} {self.format_node(binder)}: {self.format_node(body)}",
                    _FORMULA,
                )
            case n.Qualified(body, condition):
                return (
                    (
                        f"{self.format_node(body, _ARROW)} {self._spell_token('WHERE', 'where')} "
                        f"{self.format_node(condition)}"
                    ),
                    _FORMULA,
                )
        raise TypeError(node)

    def _format_expression(self, node: Node) -> FormattedText:
        match node:
            case n.Number(text):
                return text.replace("(", r"\overline{").replace(")", "}"), _ATOM
            case n.Symbol(name):
                return self._spell_token("LETTER", name) if name in _NAMED_SYMBOLS else name, _ATOM
            case n.Word(text):
                return self._format_words(text), _RUN
            case n.Sum(terms):
                signed_terms = (
                    self.format_node(term, _SIGNED)
                    if isinstance(term, n.Negative | n.PlusMinus)
                    else f"+{self.format_node(term, _TERM)}"
                    for term in terms[1:]
                )
                spaced_terms = (_LEADING_SIGN.sub(lambda sign: f" {sign[1]} ", term) for term in signed_terms)
                return self.format_node(terms[0], _SIGNED) + "".join(spaced_terms), _SUM
            case n.Negative(operand):
                return self._spell_token("SIGN", "-") + self.format_node(operand, _TERM), _SIGNED
            case n.PlusMinus(operand, sign):
                return f"{self._spell_token('SIGN', sign)} {self.format_node(operand, _TERM)}", _SIGNED
            case n.Product((n.Number(digits), n.Symbol(name) | n.Power(n.Symbol(name)) as factor)) if (
                name in _JUXTAPOSABLE_SYMBOLS and "(" not in digits
            ):
                return digits + self.format_node(factor), _TERM
            case n.Product(factors):
                times_sign = self._spell_token("TIMES", "*")
                return self._join_nodes(
                    times_sign if self.notation == "plain" else f" {times_sign} ", factors, _RUN
                ), _TERM
            case n.Quotient(numerator, denominator) if self.is_latex:
                return rf"\frac{{{self.format_node(numerator)}}}{{{self.format_node(denominator)}}}", _RUN
            case n.Quotient(numerator, denominator):
                return f"{self.format_node(numerator, _TERM)}/{self.format_node(denominator, _POSTFIX)}", _TERM
            case n.Power(base, exponent):
                is_atomic = isinstance(base, n.Symbol | n.Number | n.Apply)
                return (self.format_node(base) if is_atomic else f"({self.format_node(base)})") + self._format_script(
                    "^", exponent
                ), _POSTFIX
            case n.Indexed(base, index):
                return self.format_node(base, _ATOM) + self._format_script("_", index), _POSTFIX
            case n.Call(name, args):
                return self._format_call(name, args)
            case n.Apply(function, args):
                name = (
                    function.text
                    if isinstance(function, n.Word) and is_word(function.text)
                    else self.format_node(function)
                )
                return f"{name}({self._join_nodes(', ', args, _FORMULA if len(args) == 1 else _OR)})", _POSTFIX
        return self._format_literal(node) or self._format_calculus(node) or self._format_collection(node)

    def _format_words(self, text: str) -> str:
        is_plain_text = not self.is_latex and all(
            word.isalpha() and is_word(word) and word not in TOKENS for word in text.split(" ")
        )
        return text if is_plain_text else rf"\text{{{text}}}"

    def _format_literal(self, node: Node) -> FormattedText | None:
        match node:
            case n.Based(digits, base):
                return f"{digits}_{{{base}}}", _POSTFIX
            case n.Mixed(integer_part, numerator, denominator):
                return (
                    rf"{integer_part}\frac{{{numerator}}}{{{denominator}}}"
                    if self.is_latex
                    else f"{integer_part} {numerator}/{denominator}"
                ), _RUN
            case n.Clock(hour, minute, meridiem):
                return f"{hour}:{minute:02}" + (
                    meridiem and (rf" \text{{{meridiem}}}" if self.is_latex else f" {meridiem}")
                ), _RUN
            case n.Quantity(value, "%" | "°" | "'" as operator):
                return self.format_node(value, _ATOM) + self._spell_token("POSTFIX", operator), _POSTFIX
            case n.Quantity(value, unit) if TOKENS.get(unit, ("",))[0] == "CURRENCY":
                return self._spell_token("CURRENCY", unit) + self.format_node(value, _ATOM), _POSTFIX
            case n.Quantity(value, unit):
                return f"{self.format_node(value, _POSTFIX)} {self._format_words(unit)}", _RUN
            case n.Dots():
                return self._spell_token("DOTS", "..."), _ATOM
            case n.Blank():
                return "", _ATOM
        return None

    def _format_call(self, name: str, args: tuple[Node, ...]) -> FormattedText:
        format_first_arg = partial(self.format_node, args[0])  # lazy: formatting twice per level takes exponential time
        if (
            name in _FENCE_TEMPLATES
            and len(args) == 1
            and (template := _FENCE_TEMPLATES[name][("plain", "unicode", "latex").index(self.notation)])
        ):
            content = format_first_arg()
            return template.format(f"({content})" if name == "abs" and "|" in content else content), _ATOM
        if name in _POSTFIX_OPERATORS:
            return format_first_arg(_ATOM) + _POSTFIX_OPERATORS[name], _POSTFIX
        if name in _ACCENTS:
            return f"{self._spell_token('ACCENT', name)}{{{format_first_arg()}}}", _ATOM
        match name, args:
            case "root", (_, degree):
                return rf"\sqrt[{self.format_node(degree)}]{{{format_first_arg()}}}", _ATOM
            case "binomial", (_, subset_size) if self.is_latex:
                return rf"\binom{{{format_first_arg()}}}{{{self.format_node(subset_size)}}}", _ATOM
            case "log", (_, base):
                return (
                    f"{self._spell_token('FUNCTION', 'log')}{self._format_script('_', base)}({format_first_arg()})",
                    _RUN,
                )
            case "between", (_, lower, upper):
                return (
                    f"[{format_first_arg()}]{self._format_script('_', lower)}{self._format_script('^', upper)}",
                    _POSTFIX,
                )
            case "counting", (_, total, subset_size):
                return (
                    f"{format_first_arg()}{self._format_script('_', total)}{self._format_script('^', subset_size)}",
                    _POSTFIX,
                )
            case "ball", _:
                return f"{format_first_arg()}…", _ATOM
            case "Gamma" | "zeta", _:
                return f"{self._spell_token('LETTER', name)}({format_first_arg()})", _RUN
            case "cross", _:
                return self._join_nodes(r" \times " if self.is_latex else " × ", args, _RUN), _TERM
        if name in FUNCTION_NAMES or name == "root":
            return (
                f"{self._spell_token('FUNCTION', name) if name != 'root' else name}({self._join_nodes(', ', args)})",
                _RUN,
            )
        return self._join_nodes(f" {self._spell_token('INFIX', name)} ", args, _SUM), _RELATION

    def _format_calculus(self, node: Node) -> FormattedText | None:
        match node:
            case n.Iterated(kind, below, above, body):
                token_type = "FUNCTION" if kind in FUNCTION_NAMES else "INTEGRAL" if kind == "int" else "ITERATOR"
                scripts = self._format_script("_", below) + self._format_script("^", above)
                return f"{self._spell_token(token_type, kind)}{scripts} {{{self.format_node(body)}}}", _SIGNED
            case n.Derivative(body, variable, order):
                power = f"^{order}" if order > 1 else ""
                return rf"\frac{{d{power}}}{{d{variable.to_text('latex')}{power}}}({self.format_node(body)})", _RUN
            case n.Integral(body, variable, lower, upper):
                scripts = self._format_script("_", lower) + self._format_script("^", upper)
                return (
                    (
                        f"{self._spell_token('INTEGRAL', 'int')}{scripts} ({self.format_node(body)}) "
                        f"d {self.format_node(variable)}"
                    ),
                    _RUN,
                )
        return None

    def _format_collection(self, node: Node) -> FormattedText:
        match node:
            case n.Ratio(items):
                return self._join_nodes(" : ", items, _SUM), _INFIX
            case n.Listing(items):
                return self._join_nodes(", ", items), _LIST
            case n.Tuple(items):
                return f"({self._join_nodes(', ', items)})", _ATOM
            case n.FiniteSet(items):
                return rf"\{{{self._join_nodes(', ', items)}\}}", _ATOM
            case n.SetBuilder(element, condition):
                return rf"\{{{self.format_node(element)} : {self.format_node(condition)}\}}", _ATOM
            case n.Interval(lower, upper, closed):
                return "(["[closed[0]] + self._join_nodes(", ", (lower, upper)) + ")]"[closed[1]], _ATOM
            case n.Matrix():
                rows = r" \\ ".join(self._join_nodes(" & ", row) for row in node.iter_rows())
                return rf"\begin{{pmatrix}} {rows} \end{{pmatrix}}", _ATOM
            case n.Cases(values, conditions):
                otherwise = r"\text{otherwise}"
                cases = (
                    f"{self.format_node(value)} & {self.format_node(condition) or otherwise}"
                    for value, condition in zip(values, conditions, strict=True)
                )
                return r"\begin{cases} " + r" \\ ".join(cases) + r" \end{cases}", _ATOM
        raise TypeError(node)
