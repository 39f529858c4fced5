"""Split an answer tree into its list items and final values."""

import re

from ..syntax import nodes as n
from .tree_summary import contains_kind, get_free_symbols, get_symbol_name, is_variable
from .units.quantity import split_quantity

_COMPOUND_NODE_TYPES = (n.Statement, n.Listing)


def split_components(node: n.Node) -> list[n.Node]:
    """Return the items of `node` joined by commas, "and" or "or", without qualifiers such as "for all x"."""
    if not isinstance(node, _COMPOUND_NODE_TYPES):
        return [node]
    if isinstance(node, n.Qualified):
        body = split_components(node.body)
        labels = [item.operands[0] for item in body if isinstance(item, n.Relation)]
        equations = (
            item for item in split_components(node.condition) if isinstance(item, n.Relation) and "=" in item.signs
        )
        return body + [item for item in equations if item.operands[0] in labels]  # answers after the condition
    if isinstance(node, n.Listing) or (isinstance(node, n.Logic) and node.connective in ("and", "or")):
        items = [item for component in node.children() for item in split_components(component)]
        return [item for item in items if not is_domain_declaration(item)] or items
    match node:
        case n.Relation((n.Symbol("f" | "g" | "h" as name), value), ("≡",), None):
            return [n.make_relation(n.Apply(n.Symbol(name), (n.Symbol("x"),)), "=", value)]
        case n.Relation((subject, n.FiniteSet(members)), ("∈",)) if members and is_label(subject):
            return [n.make_relation(subject, "=", member) for member in members]
        case n.Relation((*names, value), signs) if (
            len(names) > 1 and set(signs) == {"="} and not get_free_symbols(value)
        ):
            if all(isinstance(name, n.Symbol) and is_variable(name) for name in names):  # x = y = 4
                return [n.make_relation(name, "=", value) for name in names]
    return [node]


def get_final_values(answer: n.Node) -> list[n.Node]:
    """Return the last operand of each chain and each list entry in `answer`, without signs and units."""
    match answer:
        case n.Qualified() | n.Listing() | n.Logic("and" | "or"):
            return [value for component in split_components(answer) for value in get_final_values(component)]
        case n.Relation((product, n.Number("0")), ("=",)) if get_free_symbols(product) and not is_variable(product):
            return [product]
        case n.Relation(operands, signs):
            return get_final_values(operands[-2 if signs[-1] == "≈" and len(signs) > 1 else -1])
        case n.Tuple() | n.FiniteSet() | n.Matrix() | n.Interval() | n.Negative() | n.PlusMinus():
            return [value for child in answer.children() for value in get_final_values(child)]
    amount = split_quantity(answer).amount
    return [answer] if amount is answer or isinstance(answer, n.Sum) else get_final_values(amount)


def is_domain_declaration(node: n.Node) -> bool:
    """Return whether `node` only declares the domain of a variable, as "k ∈ ℤ" does."""
    set_node = node.operands[-1] if isinstance(node, n.Relation) and node.signs == ("∈",) else None
    return set_node is not None and bool(re.fullmatch(r"(?:\\mathbf\{)?[ℕℤℝNZR]\}?(?:[_^]\W*[0+*]\W*)?", str(set_node)))


def is_label(node: n.Node) -> bool:
    """Return whether `node` only names the requested quantity: x, f(x), (p, q), |AB| or AB : CD."""
    match node:
        case n.Tuple() | n.Ratio() | n.Quotient() | n.Call("abs" | "norm" | "det" | "sin" | "cos" | "tan"):
            return all(map(is_label, node.children()))
        case n.Power(base, n.Negative(n.Number("1")) | n.Symbol("T")):
            return get_symbol_name(base).isupper()
        case n.Derivative(body):
            return is_label(body)
        case n.Product((n.Word(), *_)) | n.Product((n.Symbol("E" | "P"), n.Node(bracket="["))):
            return True
        case n.Iterated() | n.Integral():
            return contains_kind(node, n.Apply, n.Indexed)
    return is_variable(node) or isinstance(node, n.Apply | n.Indexed)
