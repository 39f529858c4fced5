"""The components of a final answer and their labels, as in "x = 1, y = 2" and "Maximum: 3"."""

import re
from string import ascii_lowercase
from typing import NamedTuple

from ..algebra.answer_components import is_domain_declaration, is_label, split_components
from ..algebra.conditions import convert_to_interval, is_set
from ..algebra.tree_summary import contains_kind, get_free_symbols, get_symbol_name, is_variable
from ..algebra.units.parser import parse_unit
from ..extraction.task import parse_problem_formulas
from ..syntax import nodes as n

CALCULUS_OPERATIONS = (n.Iterated, n.Integral)
"""The node types that are a label when they precede their value, as a limit does."""
_LABEL_OPERATORS = frozenset("=≈∈")


class LabelledValue(NamedTuple):
    """A value with its optional label, in each exact and approximate form that the answer gives."""

    label: n.Node | None
    exact_values: list[n.Node]
    """The exact forms of the value; "x = 2/6 = 1/3 ≈ 0.33" has two."""
    approximate_values: list[n.Node]


def normalize_labels(node: n.Node) -> n.Node:
    """Return the answer `node` with y(x), x1 and ΔS before a relation sign as labels, and ∼ after a label as ≈.

    The limit that follows an asymptotic formula, as in "y ∼ x, x → ∞", is removed.
    """
    match node:
        case n.Listing((n.Relation(_, ("∼" | "≈",)) as formula, n.Relation(_, ("→",)))):
            return normalize_labels(formula)
        case n.Listing() | n.Logic() if contains_kind(node, n.Relation):
            return node.rebuild(normalize_labels)
        case n.Qualified(body, condition):
            return node.with_children((normalize_labels(body), condition))
        case n.Relation((subject, *values), signs, None) if set(signs) <= set("=≈∼"):
            label = _convert_product_to_label(subject, get_free_symbols(*values))
            is_figure = isinstance(label, n.Call) or (
                isinstance(label, n.Symbol) and re.fullmatch("[A-Z]{2,}", label.name)
            )
            if not is_figure and (
                is_label(label) or isinstance(label, CALCULUS_OPERATIONS)
            ):  # △ABC ∼ △DEF is a similarity
                signs = tuple("≈" if sign == "∼" else sign for sign in signs)
            if label is not subject or signs != node.signs:
                return n.set_source_info(n.Relation((label, *values), signs), span=node.span)
    return node


def _convert_product_to_label(node: n.Node, value_symbols: frozenset[str]) -> n.Node:
    match node:
        case n.Symbol(name) if re.fullmatch(r"[a-z]\d", name) and name not in value_symbols:
            return n.set_source_info(n.Indexed(n.Symbol(name[0]), n.Number(name[1])), span=node.span)
        case n.Product((n.Symbol("Delta"), n.Symbol(name))) if "Delta" not in value_symbols:
            return n.set_source_info(n.Symbol(f"Δ{name}"), span=node.span)
        case n.Product((n.Symbol("Delta"), n.Indexed(n.Symbol(name), index))) if "Delta" not in value_symbols:
            return n.set_source_info(n.Indexed(n.Symbol(f"Δ{name}"), index), span=node.span)
        case n.Product((function, argument)) if (
            is_variable(function)
            and argument.bracket == "("
            and (function, argument) != (n.Symbol("x"), n.Symbol("y"))
            and (is_variable(argument) or isinstance(argument, n.Number))
            and get_free_symbols(function).isdisjoint(value_symbols | get_free_symbols(argument))
        ):
            return n.set_source_info(
                n.Apply(function, (n.set_source_info(argument.copy(), bracket=""),)), span=node.span
            )
    return node


def get_system_connective(node: n.Node) -> str | None:
    """Return "and" or "or" if `node` joins values of different unknowns so, or else None. A comma means "and"."""
    if not isinstance(node, n.Listing | n.Logic):
        return None
    unknowns = set()
    for item in node.children():
        match item:
            case n.Relation((n.Symbol(name), value), ("=",)) if name not in unknowns and not get_free_symbols(value):
                unknowns.add(name)
            case _:
                return None
    return node.connective if isinstance(node, n.Logic) else "and"


def extract_conclusion(node: n.Node) -> n.Node:
    """Return the last line of a derivation, such as x = 6 for "3x = 18 ⇒ x = 6" or the same lines in a list."""
    match node:
        case n.Logic("implies" | "iff", (*derivation, conclusion)) if all(
            contains_kind(line, n.Relation, n.Blank) for line in derivation
        ):
            return extract_conclusion(conclusion)
        case n.Quantified("forall", binder, body):
            return n.Qualified(body, binder)
        case n.Listing((*derivation, n.Relation((n.Symbol() as subject, _), ("=",)) as conclusion)):
            equations = [line for line in derivation if isinstance(line, n.Relation) and set(line.signs) == {"="}]
            are_unsolved = all(
                get_free_symbols(line) == {subject.name} and subject not in line.operands for line in equations
            )
            return conclusion if are_unsolved and len(equations) == len(derivation) else node
    return node


def extract_side_conditions(node: n.Node) -> list[n.Node]:
    """Return the side conditions of `node`, which are not among its answer components."""
    if not contains_kind(node, n.Qualified, n.Relation):
        return []
    if isinstance(node, n.Qualified):
        components = split_components(node)
        return extract_side_conditions(node.body) + [
            item for item in _flatten_items(node.condition) if item not in components
        ]
    if isinstance(node, n.SetBuilder):
        return list(filter(is_domain_declaration, _flatten_items(node.condition)))
    items = _flatten_items(node)
    return (
        []
        if len(items) == 1
        else [
            condition
            for item in items
            for condition in ([item] if is_domain_declaration(item) else extract_side_conditions(item))
        ]
    )


def _flatten_items(node: n.Node) -> list[n.Node]:
    if isinstance(node, n.Listing | n.Qualified) or (isinstance(node, n.Logic) and node.connective in ("and", "or")):
        return [item for child in node.children() for item in _flatten_items(child)]
    return [node]


def is_inequality(node: n.Node) -> bool:
    """Return whether `node` is a relation with an operator other than =, ≈ and ∈."""
    return isinstance(node, n.Relation) and not set(node.signs) <= _LABEL_OPERATORS


def parse_labelled_value(node: n.Node, problem: str = "") -> LabelledValue | None:
    """Split `node` into a label and values, or return None if it has none or is an equation that is itself the
    answer.

    Any expression that `problem` asks for can be a label.
    """
    if isinstance(node, n.Ratio) and len(node.items) == 2 and isinstance(node.items[0], n.Word):
        return LabelledValue(node.items[0], [node.items[1]], [])
    if not isinstance(node, n.Relation) or node.modulus or is_inequality(node):
        return None
    first_operand, last_operand = node.operands[0], node.operands[-1]
    label = first_operand if get_free_symbols(first_operand) else None
    if label and len(node.signs) == 1 and not (is_label(label) or isinstance(label, CALCULUS_OPERATIONS)):
        is_requested = re.sub(r"[\s*]", "", str(label)) in re.sub(r"[\s*{}]", "", problem)
        is_requested = is_requested or any(
            label == formula
            for _, formula in (parse_problem_formulas(problem) if not get_free_symbols(last_operand) else ())
        )
        if not is_requested or last_operand == n.Number("0"):
            return None
    if label and is_variable(label) and get_free_symbols(label) & get_free_symbols(last_operand):
        return None
    forms = [
        (operator, side)
        for operator, side in zip(("=", *node.signs), node.operands, strict=True)
        if not get_free_symbols(side)
    ]
    forms = [form for form in forms if not isinstance(form[1], n.Blank)] or [(node.signs[-1], last_operand)]
    return LabelledValue(
        label,
        [side for operator, side in forms if operator != "≈"],
        [side for operator, side in forms if operator == "≈"],
    )


def match_labels(gold_label: n.Node, answer_label: n.Node) -> dict[str, n.Node] | None:
    """Return the substitution that turns `answer_label` into `gold_label`, as f(m) into f(n), or None if they
    differ.
    """
    if isinstance(gold_label, n.Derivative) != isinstance(answer_label, n.Derivative):
        gold_label, answer_label = _convert_to_prime_notation(gold_label), _convert_to_prime_notation(answer_label)
    match gold_label, answer_label:
        case n.Indexed(base, index), n.Indexed(answer_base, answer_index) if (
            base == answer_base and index != answer_index
        ):
            if isinstance(index, n.Symbol) and isinstance(answer_index, n.Symbol):
                return {answer_index.name: index, index.name: answer_index}
            if str(index).lower() != str(answer_index).lower():  # a_n and a_(n+1)
                return None
    if isinstance(gold_label, n.Apply) and isinstance(answer_label, n.Apply):
        has_same_signature = (gold_label.function, len(gold_label.args)) == (
            answer_label.function,
            len(answer_label.args),
        )
        if has_same_signature and all(isinstance(arg, n.Symbol) for arg in gold_label.args + answer_label.args):
            return {
                get_symbol_name(answer_parameter): gold_parameter
                for answer_parameter, gold_parameter in zip(answer_label.args, gold_label.args, strict=True)
            }
    if isinstance(gold_label, n.Apply) != isinstance(answer_label, n.Apply):  # V and V(r, θ)
        gold_name, answer_name = (
            side.function if isinstance(side, n.Apply) and all(map(is_variable, side.args)) else side
            for side in (gold_label, answer_label)
        )
        if gold_name == answer_name:
            return {}
    is_one_text = isinstance(gold_label, n.Word) != isinstance(answer_label, n.Word)
    is_same_curve = {re.sub(r"^[a-z]|\(.\)$", "", str(side)) for side in (gold_label, answer_label)} in (
        {""},
        {"'"},
    )  # y' and f'(x)
    is_same_curve &= isinstance(gold_label, n.Apply) != isinstance(answer_label, n.Apply) and "y" in (
        str(gold_label)[0],
        str(answer_label)[0],
    )
    is_abbreviation = (
        isinstance(gold_label, n.Word)
        and isinstance(answer_label, n.Word)
        and get_symbol_name(gold_label)[:3] == get_symbol_name(answer_label)[:3]
    )
    return (
        {}
        if get_symbol_name(gold_label) == get_symbol_name(answer_label)
        or is_abbreviation
        or is_one_text
        or is_same_curve
        else None
    )


def _convert_to_prime_notation(label: n.Node) -> n.Node:
    match label:
        case n.Derivative(n.Symbol() as function, _, 1):
            return n.Call("'", (function,))
    return label


def count_solutions(items: list[n.Node]) -> int:
    """Return the number of solutions of a system that `items` list: 2 for "x = 1, y = 2, x = 3, y = 4".

    It is 0 unless `items` are consecutive groups of equations that each give the same two or more unknowns.
    """
    labels = [item.operands[0] for item in items if isinstance(item, n.Relation) and is_label(item.operands[0])]
    unknown_count = len(set(labels))
    if len(labels) < len(items) or unknown_count < 2:
        return 0
    groups = [labels[index : index + unknown_count] for index in range(0, len(labels), unknown_count)]
    return len(groups) if all(len(set(group)) == unknown_count for group in groups) else 0


def label_counted_items(items: list[n.Node], other_items: list[n.Node]) -> list[n.Node]:
    """Return "5 cats, 3 dogs" as cats = 5, dogs = 3 if `other_items` count the same nouns, or else `items`."""
    quantities, other_quantities = (
        {item.unit: item.value for item in side if isinstance(item, n.Quantity) and not parse_unit(item.unit)}
        for side in (items, other_items)
    )
    if quantities.keys() != other_quantities.keys() or not len(quantities) == len(items) == len(other_items):
        return items
    return [n.make_relation(n.Symbol(noun), "=", count) for noun, count in quantities.items()]


def group_into_tuples(items: list[n.Node], other_items: list[n.Node]) -> list[n.Node]:
    """Return "x = 1, y = 2, x = 3, y = 4" as (1, 2) and (3, 4), a bare "1, 2" as (1, 2), and other `items`
    unchanged.
    """
    if len(items) == 1 or any(contains_kind(item, n.Tuple) for item in items):
        return items
    equations = [item for item in items if isinstance(item, n.Relation)]
    if not equations:
        return [n.Tuple(tuple(items))]
    tuple_length = len({equation.operands[0] for equation in equations})
    if len(equations) < len(items) or tuple_length == 1 or len(items) % tuple_length:
        return items
    rows = (equations[index : index + tuple_length] for index in range(0, len(items), tuple_length))
    variable_names = "".join(sorted({get_symbol_name(equation.operands[0]) for equation in equations}))
    should_sort = variable_names in ascii_lowercase or "_" in variable_names  # x, y, z, but not r, h
    should_sort |= all(isinstance(item, n.Relation) and not contains_kind(item, n.Tuple) for item in other_items)
    sorted_rows = (
        sorted(row, key=lambda equation: get_symbol_name(equation.operands[0]) * should_sort) for row in rows
    )
    return [n.Tuple(tuple(equation.operands[-1] for equation in row)) for row in sorted_rows]


def strip_root_labels(items: list[n.Node], problem: str) -> list[n.Node]:
    """Return the values of `items` such as x₁ = 2 and x₂ = -3, unless `problem` numbers the roots too."""
    values = []
    for item in items:
        match item:
            case n.Relation((n.Indexed(n.Symbol("x" | "lambda" as name), n.Number()), value), ("=",)):
                values += [] if f"{name}_" in problem or not (problem or len(items) == 2) else [value]
    return values if len(values) == len(items) else items


def normalize_range(node: n.Node) -> n.Node:
    """Return the range `node` without "x ∈", and with a function application replaced by one variable."""
    match node:
        case n.Qualified(body):
            return normalize_range(body)
        case n.Relation((subject, domain), ("∈" | "=",)) if is_set(domain) or convert_to_interval(domain):
            return domain if is_variable(subject) else node
    applications = {descendant for descendant in node.walk() if isinstance(descendant, n.Apply)}
    return (
        n.rewrite_tree(node, lambda descendant: n.Symbol("y") if descendant in applications else descendant)
        if len(applications) == 1
        else node
    )
