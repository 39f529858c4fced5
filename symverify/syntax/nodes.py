"""The abstract syntax tree. Nodes are frozen, and compare equal when their types and fields are equal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter, is_
from typing import TYPE_CHECKING, Any, Literal, TypeVar, dataclass_transform

if TYPE_CHECKING:
    from .vocabulary import Notation

Span = tuple[int, int]
NodeT = TypeVar("NodeT", bound="Node")
NODE_CONVERTERS: dict[str, Callable[..., Any]] = {}
"""The functions that convert a node to "text" or to "sympy". The package's `__init__` registers them."""


class Node:
    """Base class of all nodes. The attributes declared here are metadata, and are ignored by equality."""

    __match_args__: tuple[str, ...] = ()

    span: Span = (0, 0)
    """The start and end offsets of the node in the parsed text, including its brackets."""
    bracket: str = ""
    """The opening bracket that encloses the node, or "" if there is none."""
    other: Node | None = None
    """An alternative parse of the same text, such as 1/(2x) for 1/2x."""
    cached_summary: Any = None
    cached_value: Any = None
    cached_expansion: Any = None
    """Results that `symverify.algebra` caches on the node, because they depend on the node alone."""

    def children(self) -> list[Node]:
        """Return the direct children of this node.

        Returns:
            A new list of the child nodes, in field order.
        """
        children: list[Node] = []
        for name in self.__match_args__:
            value = getattr(self, name)
            if isinstance(value, Node):
                children.append(value)
            elif type(value) is tuple:
                children += [item for item in value if isinstance(item, Node)]
        return children

    def walk(self) -> list[Node]:
        """Return this node and all its descendants in breadth-first order."""
        nodes = [self]
        for descendant in nodes:
            nodes += descendant.children()
        return nodes

    def rebuild(self: NodeT, transform: Callable[[Node], Node]) -> NodeT:
        """Return a copy with `transform` applied to each child, preserving `span`, `bracket` and `other`."""
        copy = type(self)(*[_transform_field(getattr(self, name), transform) for name in self.__match_args__])
        return set_source_info(copy, span=self.span, bracket=self.bracket, other=self.other)

    def with_children(self: NodeT, children: Iterable[Node]) -> NodeT:
        """Return a copy whose children are replaced by `children`, in order."""
        child_iterator = iter(children)
        return self.rebuild(lambda _: next(child_iterator))

    def copy(self: NodeT) -> NodeT:
        """Return a shallow copy, on which `set_source_info` can set another span or bracket."""
        return self.rebuild(lambda child: child)

    def to_text(self, notation: Notation = "plain") -> str:
        """Format this node as text.

        Args:
            notation: "plain", "unicode" or "latex".

        Returns:
            Text that parses back to this node.
        """
        return str(NODE_CONVERTERS["text"](self, notation))

    def to_sympy(self) -> Any:
        """Convert this node to SymPy.

        Returns:
            The SymPy object, with real symbols.

        Raises:
            ValueError: If SymPy cannot express the node, such as `±`.
        """
        return NODE_CONVERTERS["sympy"](self)

    def __str__(self) -> str:
        return self.to_text()


def _transform_field(value: Any, transform: Callable[[Node], Node]) -> Any:
    if type(value) is tuple:
        return tuple([transform(item) if isinstance(item, Node) else item for item in value])
    return transform(value) if isinstance(value, Node) else value


set_node_metadata = object.__setattr__
"""Set a metadata attribute, which equality ignores, on a frozen node."""


def set_source_info(new_node: NodeT, **attributes: Any) -> NodeT:
    """Set `attributes` (`span`, `bracket` or `other`) on `new_node`, which must not be shared yet, and return it."""
    for name, value in attributes.items():
        set_node_metadata(new_node, name, value)
    return new_node


def rewrite_tree(tree: Node, rule: Callable[[Node], Node]) -> Node:
    """Return `tree` with `rule` applied to every node, bottom-up. Unchanged subtrees keep their cached results."""
    children = tree.children()
    new_children = [rewrite_tree(child, rule) for child in children]
    return rule(tree if all(map(is_, children, new_children)) else tree.with_children(new_children))


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def define_node(cls: type[NodeT]) -> type[NodeT]:
    """Return `cls` as a frozen dataclass, with a faster `children` method if all its fields are children."""
    field_types = list(cls.__annotations__.values())
    if field_types in (["tuple[Node, ...]"], ["Node", "Node"]):
        get_children = attrgetter(*cls.__annotations__)
        cls.children = lambda self: list(get_children(self))  # type: ignore[method-assign]
    return dataclass(frozen=True)(cls)


class Expression(Node):
    """A node that has a value."""


class Statement(Node):
    """A node that is true or false."""


class Leaf(Expression):
    """An expression without children."""

    def children(self) -> list[Node]:
        return []


@define_node
class Number(Leaf):
    """A numeral without separators: "12500", "0.50", "3.5e-7", or "0.1(6)" for a repeating decimal."""

    text: str


@define_node
class Based(Leaf):
    """An integer literal with a radix, such as 214_5."""

    digits: str
    base: int


@define_node
class Mixed(Expression):
    """A mixed number, such as 3 1/2."""

    whole: Node
    numerator: Node
    denominator: Node


@define_node
class Clock(Leaf):
    """A time of day, such as 11:05 AM."""

    hour: int
    minute: int
    half: str
    """The meridiem: "am", "pm", or "" if there is none."""


@define_node
class Quantity(Expression):
    """A value with a unit, a label, a currency, "%" or "°"."""

    value: Node
    unit: str


@define_node
class Symbol(Leaf):
    """A variable, or a constant such as "pi", "oo" or "ℝ"."""

    name: str


@define_node
class Word(Leaf):
    """Words used as a variable name, as in "Total cost = 12"."""

    text: str


@define_node
class Dots(Leaf):
    """An ellipsis."""


@define_node
class Blank(Leaf):
    """An omitted operand: the left side of a line that starts with "=", or the condition "otherwise"."""


@define_node
class Indexed(Expression):
    """An expression with a subscript, such as a_n."""

    base: Node
    index: Node


@define_node
class Sum(Expression):
    terms: tuple[Node, ...]


@define_node
class Negative(Expression):
    operand: Node


@define_node
class PlusMinus(Expression):
    operand: Node
    sign: Literal["±", "∓"]


@define_node
class Product(Expression):
    factors: tuple[Node, ...]


@define_node
class Quotient(Expression):
    numerator: Node
    denominator: Node


@define_node
class Power(Expression):
    base: Node
    exponent: Node


@define_node
class Call(Expression):
    """A built-in function or operator. The second argument is the base for "log" and the degree for "root"."""

    name: str
    args: tuple[Node, ...]


@define_node
class Apply(Expression):
    """An application of a user-defined function or predicate."""

    function: Node
    args: tuple[Node, ...]


@define_node
class Iterated(Expression):
    """A "sum", "prod" or "lim", with its subscript in `below` and its superscript in `above`."""

    kind: str
    below: Node | None
    above: Node | None
    body: Node


@define_node
class Derivative(Expression):
    body: Node
    variable: Symbol
    order: int


@define_node
class Integral(Expression):
    body: Node
    variable: Symbol
    lower: Node | None
    upper: Node | None


@define_node
class Ratio(Expression):
    items: tuple[Node, ...]


@define_node
class Tuple(Expression):
    """Ordered items. A pair in parentheses may also denote an open interval."""

    items: tuple[Node, ...]


@define_node
class Listing(Expression):
    """Comma-separated items without enclosing brackets."""

    items: tuple[Node, ...]


@define_node
class FiniteSet(Expression):
    items: tuple[Node, ...]


@define_node
class SetBuilder(Expression):
    element: Node
    condition: Node


@define_node
class Interval(Expression):
    lower: Node
    upper: Node
    closed: tuple[bool, bool]


@define_node
class Matrix(Expression):
    """A matrix with `entries` in row-major order. `columns` is the column count."""

    entries: tuple[Node, ...]
    columns: int

    def iter_rows(self) -> Iterator[tuple[Node, ...]]:
        """Return an iterator over the rows, each a tuple of entries."""
        return (self.entries[start : start + self.columns] for start in range(0, len(self.entries), self.columns))


@define_node
class Cases(Expression):
    """A piecewise expression, which equals `values[i]` where `conditions[i]` holds."""

    values: tuple[Node, ...]
    conditions: tuple[Node, ...]


@define_node
class Relation(Statement):
    """A relation chain, `operands[0] signs[0] operands[1] signs[1] ...`, with an optional `modulus`."""

    operands: tuple[Node, ...]
    signs: tuple[str, ...]
    modulus: Node | None = None

    def iter_binary_relations(self) -> Iterator[tuple[Node, str, Node]]:
        """Return an iterator over the (left, sign, right) triples of adjacent operands."""
        return zip(self.operands, self.signs, self.operands[1:], strict=False)


@define_node
class Logic(Statement):
    """A compound statement whose `connective` is "and", "or", "not", "implies" or "iff"."""

    connective: str
    parts: tuple[Node, ...]


@define_node
class Quantified(Statement):
    """A "forall" or "exists" statement. `binder` is a variable, a membership relation, or a list of these."""

    kind: str
    binder: Node
    body: Node


@define_node
class Qualified(Statement):
    """A formula followed by "if", "for" or "where" and a condition."""

    body: Node
    condition: Node


def make_relation(left: Node, sign: str, right: Node, modulus: Node | None = None) -> Relation:
    """Return the binary relation `left sign right`, whose span covers both operands."""
    return set_source_info(Relation((left, right), (sign,), modulus), span=(left.span[0], right.span[1]))
