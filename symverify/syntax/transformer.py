"""The Lark transformer that builds a node for each rule of grammars/math.lark."""

import re
from dataclasses import replace
from typing import Any

from ..limits import MAX_NESTING
from . import nodes as n
from .errors import LimitError, ParseError
from .juxtaposition import UnappliedFunction, build_product, parse_juxtaposition, set_span_from_nodes
from .lexer import Token, is_word
from .nodes import Node, set_source_info
from .vocabulary import GREEK_NAMES, TRIGONOMETRIC

RuleChildren = list[Any]  # the tokens and nodes that a rule matched, in source order
Script = tuple[str, Node]  # "^" or "_", and the superscript or subscript

_CLOCK_PATTERN = re.compile(r"(\d+)(?::(\d+))?.*?(?:([ap])\.?m\b.*)?", re.IGNORECASE | re.DOTALL)
_COMPLEX_NUMBER_SYMBOLS = frozenset("i e pi a b c d x y r t theta".split())
_REPETEND_PATTERN = re.compile(r"\\(?:overline|bar|dot).*")


def _set_span(node: n.NodeT, first_child: Token | Node, last_child: Token | Node) -> n.NodeT:
    """Set the span of `node` to cover `first_child` through `last_child`, and return `node`."""
    start = first_child.start if isinstance(first_child, Token) else first_child.span[0]
    n.set_node_metadata(node, "span", (start, last_child.end if isinstance(last_child, Token) else last_child.span[1]))
    return node


def _require_applied(node: Node) -> Node:
    """Return `node`, or raise `ParseError` if it is a function without an argument."""
    if type(node) is UnappliedFunction:
        raise ParseError(f"{node.name} has no argument", node.span[1])
    return node


def _apply_sign(sign: Token, operand: Node) -> Node:
    if sign.value == "+":
        return operand
    if sign.value == "-":
        return _set_span(n.Negative(operand), sign, operand)
    return _set_span(n.PlusMinus(operand, "±" if sign.value == "±" else "∓"), sign, operand)


def _get_list_items(content: Node) -> tuple[Node, ...]:
    return content.items if isinstance(content, n.Listing) and not content.bracket else (content,)


def _get_scripts(children: RuleChildren) -> tuple[Node | None, Node | None]:
    """Return the subscript and the superscript among `children`, with None for a missing one."""
    scripts: dict[str, Node] = dict(child for child in children if type(child) is tuple)
    return scripts.get("_"), scripts.get("^")


def _build_quotient(numerator: Node, denominator: Node, is_slash: bool) -> Node:
    """Return `numerator` / `denominator`, with the alternative parse of ambiguous text such as 1/2x in `other`."""
    quotient = set_span_from_nodes(n.Quotient(numerator, denominator), numerator, denominator)
    if is_slash and (angle_parse := _move_divisor_into_angle(numerator, denominator)):
        return (
            set_source_info(angle_parse, other=quotient)
            if n.Symbol("pi") in numerator.walk()
            else set_source_info(quotient, other=angle_parse)
        )
    if denominator.bracket:
        return quotient
    match numerator, denominator:
        case n.Power(base, n.Number("1") as one), n.Number() if is_slash and not (
            one.bracket or numerator.bracket
        ):  # 8^1/3
            return set_source_info(quotient, other=n.Power(base, n.Quotient(one, denominator)))
    if (
        is_slash
        and isinstance(denominator, n.Quantity)
        and denominator.unit[0].isalpha()
        and isinstance(numerator, n.Number)
    ):
        return set_span_from_nodes(
            n.Quantity(_build_quotient(numerator, denominator.value, is_slash), denominator.unit),
            numerator,
            denominator,
        )
    if not isinstance(denominator, n.Product):
        return quotient
    first_factor, *other_factors = denominator.factors
    scaled_fraction = build_product(
        [set_span_from_nodes(n.Quotient(numerator, first_factor), numerator, first_factor), *other_factors]
    )
    if is_slash and isinstance(numerator, n.Number) and isinstance(first_factor, n.Number):
        return set_source_info(scaled_fraction, other=quotient)
    return set_source_info(quotient, other=scaled_fraction)


def _move_divisor_into_angle(numerator: Node, denominator: Node) -> Node | None:
    """Return the parse of cos π/4 as cos(π/4), or None if the quotient does not have that form."""
    *coefficients, last_factor = numerator.factors if isinstance(numerator, n.Product) else (numerator,)
    if not (
        isinstance(last_factor, n.Call) and last_factor.name in TRIGONOMETRIC and isinstance(denominator, n.Number)
    ):
        return None
    if numerator.bracket or last_factor.bracket or last_factor.args[0].bracket == "(":
        return None
    return build_product(
        [
            *coefficients,
            set_span_from_nodes(
                n.Call(last_factor.name, (n.Quotient(last_factor.args[0], denominator),)), last_factor, denominator
            ),
        ]
    )


def _fold_term(children: RuleChildren) -> Node:
    """Combine the factors and the multiplication and division operators in `children`, from left to right."""
    factors: list[Node] = [children[0]]
    operator = "*"
    for child in children[1:]:
        if isinstance(child, Token):
            operator = child.value
        elif operator == "*":
            factors.append(child)
        elif operator == "×":
            factors, operator = (
                [set_span_from_nodes(n.Call("cross", (build_product(factors), child)), factors[0], child)],
                "*",
            )
        else:
            factors, operator = [_build_quotient(build_product(factors), child, operator == "/")], "*"
    return build_product(factors)


def _apply_accent(accent: str, operand: Node) -> Node:
    """Return `operand` under `accent`. A bar over a complex number, or over another bar, is the conjugate."""
    match accent, operand:
        case "bar", n.Call("bar", arguments):
            return n.Call("conj", (n.Call("conj", arguments),))
        case "bar", _ if _is_complex_number(operand):
            return n.Call("conj", (operand,))
        case "vec" | "bold" | "hat", n.Indexed(n.Symbol(name) as base, index) if len(name) == 1 or name in GREEK_NAMES:
            # The same tree as for a subscript outside the accent. In the segment PF_1, the subscript belongs to F.
            return n.Indexed(set_source_info(n.Call(accent, (base,)), span=base.span), index)
    return n.Call(accent, (operand,))


def _is_complex_number(node: Node) -> bool:
    """Return whether `node` is arithmetic on i and conventionally real letters, and is not a string of digits."""
    descendants = node.walk()
    names = {descendant.name for descendant in descendants if isinstance(descendant, n.Symbol)}
    is_digit_string = isinstance(node, n.Product) and all(isinstance(factor, n.Leaf) for factor in node.factors)
    return (
        "i" in names
        and names <= _COMPLEX_NUMBER_SYMBOLS
        and not (is_digit_string and len(names) > 1)
        and not any(isinstance(descendant, n.Indexed | n.Apply) for descendant in descendants)
    )


def _parse_differential(node: Node) -> tuple[Node, int] | None:
    """Return the operand and order of "dy", "d^2 y" or "dx^2", or None if `node` is not a differential."""
    match node:
        case n.Product((n.Symbol("d"), n.Power(n.Symbol() as operand, n.Number(order)))) if order in "234":
            return operand, int(order)
        case n.Product((n.Power(n.Symbol("d"), n.Number(order)), operand)) if order in "234":
            return operand, int(order)
        case n.Product((n.Symbol("d"), operand)):
            return operand, 1
    return None


class AstTransformer:
    """Lark transformer with one method for each grammar rule, named after the rule.

    Each method takes the rule's `children` and returns its node, except that `script` and `row` return intermediate
    values. It raises `ParseError` for text that the grammar accepts but that has no meaning, such as mismatched
    brackets.
    """

    def qualified(self, children: RuleChildren) -> Node:
        return set_span_from_nodes(n.Qualified(children[0], children[2]), children[0], children[2])

    def consequence(self, children: RuleChildren) -> Node:
        blank = _set_span(n.Blank(), children[0], children[0])
        return _set_span(n.Logic(children[0].value, (blank, children[1])), children[0], children[1])

    def implication(self, children: RuleChildren) -> Node:
        connective = "iff" if all(arrow.value == "iff" for arrow in children[1::2]) else "implies"
        return set_span_from_nodes(n.Logic(connective, tuple(children[::2])), children[0], children[-1])

    def listing(self, children: RuleChildren) -> Node:
        return set_span_from_nodes(n.Listing(tuple(children[::2])), children[0], children[-1])

    def disjunction(self, children: RuleChildren) -> Node:
        return set_span_from_nodes(n.Logic(children[1].value, tuple(children[::2])), children[0], children[-1])

    conjunction = disjunction

    def negation(self, children: RuleChildren) -> Node:
        return _set_span(n.Logic("not", (children[1],)), children[0], children[1])

    def relation(self, children: RuleChildren) -> Node:
        operands: list[Node] = children[::2]
        signs = tuple(sign.value for sign in children[1::2])
        is_congruence = "≡" in signs or "≢" in signs
        moduli = set()
        for index, operand in enumerate(operands):
            is_modulo = isinstance(operand, n.Call) and not operand.bracket and operand.name in ("mod", "pmod")
            if isinstance(operand, n.Call) and is_modulo and (operand.name == "pmod" or (is_congruence and index)):
                operands[index] = operand.args[0]
                moduli.add(operand.args[1])
        if len(moduli) > 1:
            raise ParseError("one chain has two moduli", children[-1].span[0])
        return set_span_from_nodes(n.Relation(tuple(operands), signs, *moduli), children[0], children[-1])

    def continuation(self, children: RuleChildren) -> Node:
        return self.relation([set_source_info(n.Blank(), span=(children[0].start, children[0].start)), *children])

    def infix(self, children: RuleChildren) -> Node:
        left, operator, right = children
        if operator.value == ":":
            previous_items = left.items if isinstance(left, n.Ratio) and not left.bracket else (left,)
            return set_span_from_nodes(n.Ratio((*previous_items, right)), left, right)
        if operator.value == "over":
            return set_span_from_nodes(n.Quotient(left, right), left, right)
        return set_span_from_nodes(n.Call(operator.value, (left, right)), left, right)

    def sum(self, children: RuleChildren) -> Node:
        terms = (children[0], *map(_apply_sign, children[1::2], children[2::2]))
        return set_span_from_nodes(n.Sum(terms), children[0], children[-1])

    def signed(self, children: RuleChildren) -> Node:
        return _apply_sign(children[0], children[1])

    def term(self, children: RuleChildren) -> Node:
        result = _fold_term(children)
        for index in range(1, len(children) - 3):  # 6 ÷ 1/2 and 6 / 1/2 divide by the fraction 1/2
            outer_operator, numerator, inner_operator, denominator = children[index : index + 4]
            if (
                isinstance(outer_operator, Token)
                and isinstance(inner_operator, Token)
                and outer_operator.value != "*"
                and inner_operator.value == "/"
            ):
                is_unspaced = numerator.span[1] == inner_operator.start and inner_operator.end == denominator.span[0]
                if is_unspaced and (outer_operator.value == "÷" or outer_operator.end < numerator.span[0]):
                    regrouped_children = [
                        *children[: index + 1],
                        _build_quotient(numerator, denominator, is_slash=True),
                        *children[index + 4 :],
                    ]
                    return (
                        set_source_info(self.term(regrouped_children), other=result) if len(children) < 50 else result
                    )
        return result

    def iterated(self, children: RuleChildren) -> Node:
        return _set_span(
            n.Iterated(children[0].value, *_get_scripts(children), children[-1]), children[0], children[-1]
        )

    def run(self, children: RuleChildren) -> Node:
        return (
            children[0]
            if len(children) == 1 and type(children[0]) is not UnappliedFunction
            else parse_juxtaposition(children)
        )

    def postfixed(self, children: RuleChildren) -> Node:
        operand, operator = children
        if type(operand) is UnappliedFunction and operator.value == "'":
            return _set_span(replace(operand, function=n.Call("'", (operand.function,))), operand, operator)
        if operator.value in "%°" or (operator.value == "'" and isinstance(operand, n.Number)):
            if isinstance(operand, n.Power) and operator.value == "°" and not operand.bracket:
                raise ParseError("a degree sign follows an exponent", operator.start)
            return _set_span(n.Quantity(_require_applied(operand), operator.value), operand, operator)
        if operator.value == "^*" and operand.bracket and _is_complex_number(operand):
            return _set_span(n.Call("conj", (operand,)), operand, operator)
        name = {"!": "factorial", "!!": "factorial2"}.get(operator.value, operator.value)
        return _set_span(n.Call(name, (_require_applied(operand),)), operand, operator)

    def script(self, children: RuleChildren) -> Script:
        value = _require_applied(children[-1])
        return children[0].value, _apply_sign(children[1], value) if len(children) == 3 else value

    def scripted(self, children: RuleChildren) -> Node:
        base, (operator, script) = children
        result = self._apply_superscript(base, script) if operator == "^" else self._apply_subscript(base, script)
        return set_span_from_nodes(result, base, script)

    def _apply_superscript(self, base: Node, exponent: Node, depth: int = 0) -> Node:
        if depth > MAX_NESTING:
            raise LimitError(f"powers are nested more than {MAX_NESTING} deep", exponent.span[0])
        match base:
            case UnappliedFunction(token_type="USER_FUNCTION"):
                return replace(base, function=n.Power(base.function, exponent))
            case UnappliedFunction():
                return replace(base, exponent=exponent)
            case n.Power() if not base.bracket:
                nested_power = self._apply_superscript(base.exponent, exponent, depth + 1)
                return n.Power(base.base, set_span_from_nodes(nested_power, base.exponent, exponent))
            case n.Indexed(indexed_base, subscript) if indexed_base.bracket == "[" and not base.bracket:
                return n.Call("between", (indexed_base, subscript, exponent))
            case n.Indexed(n.Symbol("C" | "A" | "P") as symbol, n.Number() as total) if not base.bracket:
                # Either Chinese notation for combinations and permutations, or a power, so the value is ambiguous.
                return n.Call("counting", (symbol, total, exponent))
            case n.Symbol(name) if name[1:].isdigit() and not base.bracket and not isinstance(exponent, n.Number):
                product = n.Product((n.Symbol(name[0]), n.Power(n.Number(name[1:]), exponent)))  # A2^x
                return set_source_info(n.Power(base, exponent), other=product)
        return n.Power(base, exponent)

    def _apply_subscript(self, base: Node, index: Node) -> Node:
        match base, index:
            case UnappliedFunction(token_type="USER_FUNCTION") as head, _:
                return replace(head, function=n.Indexed(head.function, index))
            case UnappliedFunction() as head, _:
                return replace(head, subscript=index)
            case n.Number(digits), n.Number(radix) if radix.isdigit() and len(radix) <= 2 and 2 <= int(radix) <= 36:
                return n.Based(digits, int(radix))
            case n.Symbol("ℕ" | "ℤ" | "ℚ" | "ℝ"), n.Word("positive" | "negative" as sign):
                return n.Call("^+" if sign == "positive" else "^-", (base,))
            case n.Power(power_base, exponent), _ if not base.bracket:
                return self._apply_superscript(
                    set_span_from_nodes(self._apply_subscript(power_base, index), power_base, index), exponent
                )
        return n.Indexed(base, index)

    def number(self, children: RuleChildren) -> Node:
        token = children[0]
        text = token.value
        if not text.isdigit():
            text = _REPETEND_PATTERN.sub(lambda match: "(" + re.sub(r"\D", "", match[0]) + ")", text)
            text = re.sub(r"\{,\}(?!\d{3}(?!\d))|(?<=^0)\{,\}", ".", text)
            text = re.sub(r"[\\!{}, ]", "", text)
            text = "0" + text if text[0] == "." else text
        number = n.Number(text)
        n.set_node_metadata(number, "span", (token.start, token.end))
        return number

    def clock(self, children: RuleChildren) -> Node:
        match = _CLOCK_PATTERN.fullmatch(re.sub(r"\\[a-z]+", "", children[0].value))
        assert match
        meridiem = f"{match[3].lower()}m" if match[3] else ""
        return _set_span(n.Clock(int(match[1]), int(match[2] or 0), meridiem), children[0], children[0])

    def symbol(self, children: RuleChildren) -> Node:
        token = children[0]
        symbol = n.Symbol(token.value)
        n.set_node_metadata(symbol, "span", (token.start, token.end))
        return symbol

    def words(self, children: RuleChildren) -> Node:
        return _set_span(n.Word(children[0].value), children[0], children[0])

    def dots(self, children: RuleChildren) -> Node:
        return _set_span(n.Dots(), children[0], children[0])

    def head(self, children: RuleChildren) -> Node:
        token = children[0]
        name = token.value
        function = n.Word(name) if is_word(name) and name not in GREEK_NAMES else n.Symbol(name)
        return _set_span(UnappliedFunction(token.type, name, _set_span(function, token, token)), token, token)

    def money(self, children: RuleChildren) -> Node:
        amount = _require_applied(children[-1])
        value = _apply_sign(children[1], amount) if len(children) == 3 else amount
        return _set_span(n.Quantity(value, children[0].value), children[0], amount)

    def accented(self, children: RuleChildren) -> Node:
        accent, operand = children[0], _require_applied(children[1])
        is_decorative = accent.value == "box" or (
            accent.value == "bold" and not isinstance(operand, n.Symbol | n.Indexed | n.Product)
        )
        return _set_span(operand if is_decorative else _apply_accent(accent.value, operand), accent, operand)

    def fraction(self, children: RuleChildren) -> Node:
        command, numerator, denominator = children[0], _require_applied(children[1]), _require_applied(children[2])
        if command.value == "binomial":
            return _set_span(n.Call("binomial", (numerator, denominator)), command, denominator)
        upper, lower = _parse_differential(numerator), _parse_differential(denominator)
        if upper and lower and isinstance(lower[0], n.Symbol) and upper[1] == lower[1] and lower[0].name != "d":
            return _set_span(n.Derivative(upper[0], lower[0], lower[1]), command, denominator)
        return _set_span(n.Quotient(numerator, denominator), command, denominator)

    def root(self, children: RuleChildren) -> Node:
        radicand = _require_applied(children[-1])
        degree = children[2] if len(children) > 2 else n.Number(children[0].value)
        call = n.Call("sqrt", (radicand,)) if degree == n.Number("2") else n.Call("root", (radicand, degree))
        return _set_span(call, children[0], radicand)

    def integral(self, children: RuleChildren) -> Node:
        body = children[-2] if isinstance(children[-2], Node) else n.Number("1")
        return _set_span(
            n.Integral(body, n.Symbol(children[-1].value), *_get_scripts(children)), children[0], children[-1]
        )

    def quantified(self, children: RuleChildren) -> Node:
        return _set_span(n.Quantified(children[0].value, children[1], children[3]), children[0], children[3])

    def bracketed(self, children: RuleChildren) -> Node:
        content: Node
        opening, content, closing = children
        brackets, items = opening.value + closing.value, _get_list_items(content)
        if len(items) == 2 and brackets != "()":
            content = n.Interval(items[0], items[1], (brackets[0] == "[", brackets[1] == "]"))
        elif brackets not in ("()", "[]"):
            raise ParseError("the brackets do not match", closing.start)
        elif len(items) > 1:
            content = n.Tuple(items)
        elif brackets == "[]" and isinstance(content, n.Quotient | n.Symbol | n.Call | n.Number):
            set_source_info(content, other=n.Call("floor", (content.copy(),)))
        return set_source_info(content, span=(opening.start, closing.end), bracket=opening.value)

    def braced(self, children: RuleChildren) -> Node:
        content: Node = children[1]
        return set_source_info(content, span=(children[0].start, children[2].end), bracket=content.bracket or "{")

    def fenced(self, children: RuleChildren) -> Node:
        opening, content, closing = children
        if opening.value != closing.value:
            raise ParseError("the brackets do not match", closing.start)
        if opening.value == "tuple":
            return _set_span(n.Tuple(_get_list_items(content)), opening, closing)
        if opening.value == "norm" and isinstance(content, n.Tuple):  # the length of a vector, as with single bars
            return _set_span(n.Call("abs", (content,)), opening, closing)
        name = (
            "det" if isinstance(content, n.Matrix) and content.columns > 1 and opening.value == "abs" else opening.value
        )
        return _set_span(n.Call(name, (content,)), opening, closing)

    def finite_set(self, children: RuleChildren) -> Node:
        return _set_span(
            n.FiniteSet(_get_list_items(children[1]) if len(children) == 3 else ()), children[0], children[-1]
        )

    def set_builder(self, children: RuleChildren) -> Node:
        return _set_span(n.SetBuilder(children[1], children[3]), children[0], children[-1])

    def row(self, children: RuleChildren) -> list[Node]:
        return children[::2]

    def environment(self, children: RuleChildren) -> Node:
        name, rows = children[0].value, children[1:-1:2]
        cells = tuple(cell for row in rows for cell in row)
        result: Node
        if name.endswith("cases") and all(len(row) == 2 for row in rows):
            conditions = (
                n.Blank() if isinstance(cell, n.Word) and cell.text.lower() == "otherwise" else cell
                for cell in cells[1::2]
            )
            result = n.Cases(cells[::2], tuple(conditions))
        elif name.endswith("cases") or all(isinstance(cell, n.Statement) for cell in cells):
            result = n.Logic("and", cells) if len(cells) > 1 else cells[0]
        elif len({len(row) for row in rows}) > 1:
            raise ParseError("the rows differ in length", children[-1].start)
        else:
            result = _set_span(n.Matrix(cells, len(rows[0])), children[0], children[-1])
            result = n.Call("det", (result,)) if name == "vmatrix" else result
        return _set_span(result, children[0], children[-1])
