"""Answers that give a quantity another name than the gold does, as `E_ground` for `E_1` or `k_B` for `k`."""

from collections.abc import Callable

from ..algebra.answer_components import split_components
from ..algebra.equivalence import require_any_check
from ..algebra.tree_summary import get_free_symbols, get_symbol_name, is_variable, substitute_variables
from ..symbols.table import SymbolTable
from ..syntax import nodes as n
from ..verdicts import Check, Code
from .arbitrary_constants import find_arbitrary_constants
from .labels import CALCULUS_OPERATIONS

_COORDINATES = frozenset("x y z r theta".split())
_CONTRASTING_SUBSCRIPTS = (frozenset({"max", "min"}), frozenset("xyz"), frozenset("if"), frozenset({"in", "out"}))


def compare_under_other_names(
    gold: n.Node, answer: n.Node, check: Check, table: SymbolTable, compare: Callable[[n.Node, n.Node], Check]
) -> Check:
    """Return the check of `answer` if its names may be aliases of those in `gold`, or else `check`.

    `check` is the result of `compare` on the answers as they are written, and is not a confirmation.
    """
    expanded_sides = _expand_definitions(gold, answer), _expand_definitions(answer, gold)
    if expanded_sides != (gold, answer):
        return require_any_check([compare(*expanded_sides), check])
    (gold_label, gold_value), (answer_label, answer_value) = _split_label(gold), _split_label(answer)
    if gold_label and answer_label and gold_label != answer_label:
        is_operand = _join_name(gold_label) in get_free_symbols(answer_value) or _join_name(
            answer_label
        ) in get_free_symbols(gold_value)
        if not is_operand and _are_label_aliases(gold_label, answer_label, table):
            return compare(gold, answer.with_children((gold_label, *answer.children()[1:])))
    if not table.text or isinstance(gold, n.Word) or isinstance(answer, n.Word):
        return check
    gold_only, answer_only = (
        get_free_symbols(left) - get_free_symbols(right)
        for left, right in ((gold_value, answer_value), (answer_value, gold_value))
    )
    undefined_names = sorted(name for name in gold_only if name[-1] not in "(_" and not table.is_mentioned(name))
    if not (undefined_names and answer_only):
        return check
    constants = find_arbitrary_constants(gold_value, answer_value, table.text, is_labelled=bool(gold_label))
    if constants and set(undefined_names) <= set(constants[0]):
        return check  # it already allows for any renaming of these
    if len(gold_only) == len(answer_only) == 1:
        answer_name = min(answer_only)
        letter, _, subscript = undefined_names[0].partition("_")
        is_shortened = answer_name == letter and subscript != "0" and not table.is_mentioned(letter)  # ε is not ε_0
        if is_shortened or undefined_names[0] == answer_name.partition("_")[0]:
            alias = next(node for node in gold_value.walk() if get_symbol_name(node) == undefined_names[0])
            return compare(gold, substitute_variables(answer, {answer_name: alias})) or check
    gold_parts, answer_parts = split_components(gold_value), split_components(answer_value)
    if (
        not check.refuted
        or len(gold_parts) != len(answer_parts)
        or (gold_label and answer_label and gold_label != answer_label)
    ):
        return check
    if len(gold_parts) > 1:
        gold_values, answer_values = (
            n.Listing(tuple(_split_label(part)[1] for part in parts)) for parts in (gold_parts, answer_parts)
        )
        if (gold_values, answer_values) != (gold, answer) and compare(gold_values, answer_values).refuted:
            return check
    return Check(Code.UNDECIDED, f"the problem does not define the gold's {undefined_names[0]}")


def _expand_definitions(node: n.Node, other: n.Node) -> n.Node:
    """Return "2a, where a = 3b" as 2(3b), or `node` unless its conditions only define symbols that `other` lacks."""
    match node:
        case n.Qualified(body, condition):
            definitions = split_components(condition)
        case n.Listing((body, n.Word("with"), *definitions)):
            pass
        case _:
            return node
    for definition in definitions:
        label, value = _split_label(definition)[0], _split_label(body)[1]
        if not (label and is_variable(label)):
            return node
        name, replacement = get_symbol_name(label), definition.children()[1]
        if name not in get_free_symbols(value) - get_free_symbols(other, replacement):
            return node
        body = substitute_variables(body, {name: replacement})
    return body


def _split_label(node: n.Node) -> tuple[n.Node | None, n.Node]:
    """Return the name and the last value of an answer such as "v(t) = 2t", or None and `node`."""
    if isinstance(node, n.Relation) and set(node.signs) <= set("=≈") and not node.modulus:
        head = _get_head(node.operands[0])
        if is_variable(head) or isinstance(head, (n.Indexed, *CALCULUS_OPERATIONS)):
            return node.operands[0], node.operands[-1]
    return None, node


def _get_head(label: n.Node) -> n.Node:
    return label.function if isinstance(label, n.Apply) else label


def _split_name(node: n.Node) -> tuple[tuple[str, ...], str, str]:
    """Return the operators, such as a prime or Δ, the base letter and the subscript of the name `node`."""
    match node:
        case n.Indexed(base, index):
            return *_split_name(base)[:2], get_symbol_name(index)
        case n.Call(name, (operand,)):
            operators, letter, subscript = _split_name(operand)
            return (operators if name in ("bold", "vec") else (name, *operators)), letter, subscript
    return (), get_symbol_name(node), ""


def _join_name(label: n.Node) -> str:
    return "_".join(filter(None, _split_name(_get_head(label))[1:]))


def _are_label_aliases(gold_label: n.Node, answer_label: n.Node, table: SymbolTable) -> bool:
    """Return whether two labels can name one quantity, as neither the problem nor convention distinguishes them."""
    labels = (gold_label, answer_label)
    if operation_count := sum(isinstance(label, CALCULUS_OPERATIONS) for label in labels):
        return operation_count == 1  # I(x) and the integral that it names
    gold_arguments, answer_arguments = (
        {argument for argument in label.args if not (is_variable(argument) or isinstance(argument, n.Relation))}
        if isinstance(label, n.Apply)
        else set()
        for label in labels
    )
    (gold_operators, *gold_name), (answer_operators, *answer_name) = (_split_name(_get_head(label)) for label in labels)
    if gold_arguments != answer_arguments or gold_operators != answer_operators:  # f(1) and f(2); y and y'
        return False
    if gold_name == answer_name:
        return True
    names = set(map(_join_name, labels))
    if all(map(table.is_mentioned, names)) or names <= _COORDINATES:
        return False
    if gold_name[0] != answer_name[0]:
        return bool(table.text)
    subscripts = {gold_name[1], answer_name[1]}
    is_contrast = all(map(str.isdigit, subscripts)) or any(subscripts <= pair for pair in _CONTRASTING_SUBSCRIPTS)
    is_sequence = any(isinstance(label, n.Indexed) and isinstance(label.index, n.Sum) for label in labels)
    return not (is_contrast or is_sequence) and (bool(table.text) or "" in subscripts)
