"""Convert claims to binary relations, grouped into chains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ..algebra.conditions import expand_plus_minus
from ..algebra.tree_summary import NodeKind, WithUnit, contains_kind, get_free_symbols, is_variable, make_difference
from ..extraction.claims import Claim
from ..extraction.discourse import DiscourseRole
from ..syntax import nodes as n

_NON_SCALAR_KINDS: tuple[NodeKind, ...] = (
    *(n.Dots, n.Derivative, n.Integral, n.Matrix, n.Tuple, n.PlusMinus, n.FiniteSet, n.Interval, "oo"),
    *("vec", "bold", "triangle", "script", "norm", "union", "intersection", "det", "counting"),
)


@dataclass(slots=True, eq=False)
class BinaryRelation:
    """One relation `left operator right` of a chain."""

    left: n.Node
    operator: str
    right: n.Node
    claim: Claim
    source_sides: tuple[n.Node, n.Node]
    """The sides as they appear in the claim, before definitions are expanded."""
    chain: RelationChain
    modulus: n.Node | None = None
    is_continuation: bool = False
    """Whether the relation continues a chain of equalities, as `b = c` does in `a = b = c`."""
    definitions: tuple[Claim, ...] = ()
    """The claims of the definitions that were expanded in the sides."""
    both_sides: n.Node = field(init=False)
    symbols: frozenset[str] = field(init=False)
    _text: str = field(init=False, default="")

    def __post_init__(self) -> None:
        self.both_sides = n.Listing((self.left, self.right))
        self.symbols = get_free_symbols(self.both_sides)

    @property
    def node(self) -> n.Relation:
        """The relation as a syntax node, with "≈" replaced by "="."""
        return n.make_relation(self.left, "=" if self.operator == "≈" else self.operator, self.right, self.modulus)

    @property
    def is_equation(self) -> bool:
        return self.operator in "=≈" and self.modulus is None

    @property
    def is_inequality(self) -> bool:
        return self.operator in "<>≤≥"

    @property
    def has_name_on_lhs(self) -> bool:
        """Whether the left side is a single name, such as `x`, `a_n` or `f(2)`."""
        return is_variable(self.left) or isinstance(self.left, n.Indexed | n.Apply)

    @property
    def is_constant_assignment(self) -> bool:
        """Whether the relation has the form `variable = constant`."""
        return self.is_equation and is_variable(self.left) and not get_free_symbols(self.right)

    @property
    def is_scalar(self) -> bool:
        """Whether all symbols and words in the relation denote scalars."""
        match self.left, self.right:
            case n.Product((n.Symbol("d"), n.Symbol())), _ if "d" in get_free_symbols(self.right):  # du = 2x dx
                return False
            case n.Number(), n.Word():  # 300 = not a square
                return False
            case n.Quantity(n.Number(), label), n.Apply() | n.Word() if label[0].isalpha():  # 3 dice = C(6, 3)
                return False
        has_phrase = contains_kind(self.both_sides, n.Word) and any(map(_is_phrase, self.both_sides.walk()))
        return not has_phrase and not contains_kind(self.both_sides, *_NON_SCALAR_KINDS)

    def replace_sides(self, left: n.Node, right: n.Node, as_source: bool = False) -> BinaryRelation:
        """Return a copy with the sides `left` and `right`. With `as_source`, they replace `source_sides` too."""
        source_sides = (left, right) if as_source else self.source_sides
        return BinaryRelation(
            left,
            self.operator,
            right,
            self.claim,
            source_sides,
            self.chain,
            self.modulus,
            self.is_continuation,
            self.definitions,
        )

    def __str__(self) -> str:
        self._text = self._text or str(
            self.chain.roots or n.make_relation(self.source_sides[0], self.operator, self.source_sides[1], self.modulus)
        )
        return self._text


def _is_phrase(node: n.Node) -> bool:
    """Return whether `node` is prose that parsed as a product, such as "the units digit of 7"."""
    pairs = pairwise(node.factors) if isinstance(node, n.Product) else ()
    return any(isinstance(factor, n.Word) and next_factor.span[0] - factor.span[1] < 2 for factor, next_factor in pairs)


@dataclass(slots=True, eq=False)
class RelationChain:
    """A chain of relations over any number of text lines, a lone expression, or a list of roots."""

    sides: list[n.Node]
    claim: Claim
    """The latest claim in the chain."""
    roots: n.Node | None = None
    """The root list, such as `x = 2 or x = 3`, which has the single relation `(x - 2)(x - 3) = 0`."""
    relations: list[BinaryRelation] = field(default_factory=list)
    """The relations of the chain that have been analysed."""
    fact_ids: set[int] = field(default_factory=set)
    """The ids of the facts that the chain depends on or added."""
    is_derived: bool = False
    """Whether the chain's first relation follows from earlier facts."""
    constant_sides: list[n.Node] = field(init=False, default_factory=list)
    """The sides without unknowns. Like `quantities`, it is updated incrementally, to avoid rescanning a long chain."""
    quantities: dict[str, n.Quantity] = field(init=False, default_factory=dict)
    """One quantity for each unit that occurs in the sides."""

    def __post_init__(self) -> None:
        for side in self.sides:
            self._index_side(side)

    def append_side(self, side: n.Node) -> None:
        """Append `side`, and update `constant_sides` and `quantities`."""
        self.sides.append(side)
        self._index_side(side)

    def _index_side(self, side: n.Node) -> None:
        if not get_free_symbols(side):
            self.constant_sides.append(side)
        if contains_kind(side, WithUnit):
            self.quantities |= {subnode.unit: subnode for subnode in side.walk() if isinstance(subnode, n.Quantity)}

    @property
    def has_unknowns(self) -> bool:
        return len(self.constant_sides) < len(self.sides)

    @property
    def is_variable_update(self) -> bool:
        """Whether the chain is an assignment such as `s = s + 5`, which no number satisfies."""
        match self.sides:
            case [n.Symbol() as variable, n.Sum((first_term, increment)), *_]:
                return first_term == variable and get_free_symbols(variable).isdisjoint(get_free_symbols(increment))
        return False


class RelationBuilder:
    """Convert claims to binary relations. A claim that starts with "=" continues `current_chain`."""

    def __init__(self) -> None:
        self.current_chain: RelationChain | None = None

    def iter_relations(self, claim: Claim, node: n.Node | None) -> Iterator[BinaryRelation]:
        """Yield the binary relations in `node`, the bound formula of `claim`, and update `current_chain`."""
        previous_chain, self.current_chain = self.current_chain, None
        match node:
            case n.Relation((subject, roots), ("=",), None) if _is_root_list(subject, roots):
                self.current_chain = RelationChain([subject, roots], claim)
                yield from _iter_disjunction_relations(node, (node,), claim)
            case n.Relation((n.Blank() as blank, *other_sides), operators, modulus):
                if previous_chain and claim.continues_chain(previous_chain.claim):
                    first_side = n.set_source_info(previous_chain.sides[-1].copy(), span=blank.span)
                    yield from self._extend_chain(previous_chain, claim, [first_side, *other_sides], operators, modulus)
                else:
                    yield from self._extend_chain(
                        RelationChain(other_sides[:1], claim), claim, other_sides, operators[1:], modulus
                    )
            case n.Relation(sides, operators, modulus):
                yield from self._extend_chain(RelationChain([sides[0]], claim), claim, list(sides), operators, modulus)
            case n.Logic("or", disjuncts):
                yield from _iter_disjunction_relations(node, disjuncts, claim)
            case n.Expression() if not contains_kind(node, n.Listing, n.Word):
                self.current_chain = RelationChain([node], claim)
                if claim.role is DiscourseRole.EQUATED and previous_chain and _can_rewrite_last_side(previous_chain):
                    relation = BinaryRelation(
                        previous_chain.sides[-1],
                        "=",
                        node,
                        claim,
                        (previous_chain.sides[-1], node),
                        self.current_chain,
                        None,
                        True,
                    )
                    yield relation

    def _extend_chain(
        self,
        chain: RelationChain,
        claim: Claim,
        sides: list[n.Node],
        operators: tuple[str, ...],
        modulus: n.Node | None,
    ) -> Iterator[BinaryRelation]:
        self.current_chain, chain.claim = chain, claim
        for index, operator in enumerate(operators):
            is_continuation = (
                operators[index - 1] in "=≈≡" if index else len(chain.sides) > 1 or sides[0] is not chain.sides[0]
            )
            left, right = sides[index : index + 2]
            if is_continuation and operators[index : index + 2] == ("=", "=") and _is_implication_sign(chain, right):
                claim = replace(claim, role=DiscourseRole.DERIVED)
                yield from self._extend_chain(
                    RelationChain([right], claim), claim, sides[index + 1 :], operators[index + 1 :], modulus
                )
                return
            chain.append_side(right)
            yield BinaryRelation(left, operator, right, claim, (left, right), chain, modulus, is_continuation)


def _is_implication_sign(chain: RelationChain, next_side: n.Node) -> bool:
    """Return whether the "=" before `next_side` means "implies", as the second one in `2x = 8 = x = 4` does."""
    first_side, last_side = chain.sides[0], chain.sides[-1]
    return (
        len(chain.sides) == 2
        and not get_free_symbols(last_side)
        and get_free_symbols(next_side) == get_free_symbols(first_side) != frozenset()
    )


def _can_rewrite_last_side(chain: RelationChain) -> bool:
    """Return whether "which simplifies to" after `chain` refers to its last side.

    After an equation it refers to the whole equation, unless the left side is only a name for the right side.
    """
    return bool(chain.sides[-1].children()) and (len(chain.sides) == 1 or is_variable(chain.sides[0]))


def _is_root_list(subject: n.Node, roots: n.Node) -> bool:
    return (
        contains_kind(roots, n.PlusMinus)
        and bool(get_free_symbols(subject))
        and not contains_kind(subject, n.PlusMinus)
    )


def extract_roots(node: n.Node) -> list[n.Relation]:
    """Return the equations of `x = 2 or x = 3` or `x = 1 ± 2`, or [] unless each is an equation with an unknown."""
    equations = []
    for disjunct in node.parts if isinstance(node, n.Logic) else (node,):
        if not isinstance(disjunct, n.Relation) or disjunct.modulus or not set(disjunct.signs) <= {"=", "≈"}:
            return []
        if not get_free_symbols(disjunct.operands[0]) or contains_kind(disjunct, n.Blank):
            return []
        equations += [
            n.make_relation(disjunct.operands[0], disjunct.signs[-1], value)
            for value in expand_plus_minus(disjunct.operands[-1])
        ]
    return equations


def _iter_disjunction_relations(node: n.Node, disjuncts: tuple[n.Node, ...], claim: Claim) -> Iterator[BinaryRelation]:
    for relation in (
        disjunct for disjunct in disjuncts if isinstance(disjunct, n.Relation) and len(disjunct.signs) > 1
    ):
        for left, operator, right in relation.iter_binary_relations():
            if not get_free_symbols(left, right) and not contains_kind(relation, n.Blank):
                yield BinaryRelation(
                    left,
                    operator,
                    right,
                    claim,
                    (left, right),
                    RelationChain([left, right], claim),
                    relation.modulus,
                    True,
                )
    if roots := extract_roots(node):
        sides: list[n.Node] = [n.Product(tuple(make_difference(*root.operands) for root in roots)), n.Number("0")]
        operator = "≈" if any("≈" in root.signs for root in roots) else "="
        placeholder = n.set_source_info(n.Blank(), span=(0, 0))
        yield BinaryRelation(
            sides[0], operator, sides[1], claim, (placeholder, placeholder), RelationChain(sides, claim, node)
        )
