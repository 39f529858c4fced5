"""Claims: parsed formulas with their spans and discourse roles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..verdicts import Check
from .discourse import DiscourseRole, introduces_list

PROBLEM_STEP = -1
"""The step number of claims in the problem statement."""
_MAX_CASE_NODE_COUNT = 12


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    """A parsed formula, its position in a step, and what the surrounding text says about it."""

    step: int
    span: n.Span
    node: n.Node | ParseError
    offset: int
    """The offset that converts spans in `node` to character offsets in the step."""
    role: DiscourseRole = DiscourseRole.NO_CUE
    preceding_text: str = ""
    """The text between the previous formula and this one. It may start in an earlier step."""
    is_delimited: bool = True
    is_display: bool = False
    is_conditional: bool = False
    """Whether the claim holds only under an attached condition."""
    is_universal: bool = False
    """Whether the text states that the claim holds for all values."""
    is_from_prose: bool = False
    """Whether the claim was parsed from prose instead of a formula."""
    has_relation: bool = True
    """Whether the source text contains a relation."""
    failure: Check | None = None
    """The `internal-error` check, if extracting the claim raised. `node` is then a `ParseError`."""

    @property
    def is_hypothesis_or_definition(self) -> bool:
        return self.role in (DiscourseRole.HYPOTHESIS, DiscourseRole.DEFINITION)

    def continues_chain(self, previous_claim: "Claim") -> bool:
        """Return whether this claim, which starts with a relation sign, continues the chain of `previous_claim`."""
        follows_colon = self.preceding_text.rstrip().endswith(":") and len(self.preceding_text) < 200
        if self.preceding_text.strip() in ("}", ")"):  # `previous_claim` was inside brackets
            return False
        return self.role in (DiscourseRole.NO_CONTEXT, DiscourseRole.LIST_ITEM) or (
            previous_claim.is_display and self.is_display and follows_colon
        )

    def get_node_span(self, first_node: n.Node, last_node: n.Node) -> n.Span:
        """Return the span in the step from `first_node` to `last_node`, or `span` if that range is not within it."""
        start = self.span[0] if isinstance(first_node, n.Blank) else self.offset + first_node.span[0]
        is_within_claim = self.span[0] <= start < self.offset + last_node.span[1] <= self.span[1]
        return (start, self.offset + last_node.span[1]) if is_within_claim else self.span


def split_claim(claim: Claim, source: str) -> Iterator[Claim]:
    """Yield one claim for each statement of a list, conjunction or implication. `source` is the formula's text."""
    node = claim.node

    def split_item(
        item: n.Node, role: DiscourseRole | None, preceding_text: str = "", is_conditional: bool = False
    ) -> Iterator[Claim]:
        item_claim = replace(
            claim,
            node=item,
            span=claim.get_node_span(item, item),
            is_conditional=claim.is_conditional or is_conditional,
        )
        return split_claim(
            replace(item_claim, role=role, preceding_text=preceding_text) if role else item_claim, source
        )

    match node:
        case n.Listing((n.Relation((subject, _), ("=",)) as first_equation, *values)) if values and all(
            map(_is_bare_value, values)
        ):
            alternatives = (first_equation, *(n.make_relation(subject, "=", value) for value in values))
            yield replace(claim, node=n.set_source_info(n.Logic("or", alternatives), span=node.span))
        case n.Listing(items) | n.Logic("and", items):
            for index, item in enumerate(items):
                starts_new_row = "\\\\" in source[items[index - 1].span[1] : item.span[0]]
                starts_new_row &= not any(environment in source for environment in ("cases", "array", "matrix"))
                if isinstance(item, n.Statement):
                    role = (
                        None if not index else DiscourseRole.NO_CONTEXT if starts_new_row else DiscourseRole.LIST_ITEM
                    )
                    yield from split_item(item, role, "" if starts_new_row else "and")
        case n.Logic("implies" | "iff", items):
            for index, item in enumerate(items):
                if not isinstance(item, n.Blank):
                    yield from split_item(item, DiscourseRole.DERIVED if index else None)
        case n.Qualified(body) | n.Quantified(_, _, body):
            yield from split_item(body, None, is_conditional=True)
        case _:
            yield claim


def _is_bare_value(item: n.Node) -> bool:
    return isinstance(item, n.Expression) and not item.bracket and not isinstance(item, n.Word)


def mark_list_items(claims: list[Claim]) -> list[Claim]:
    """Return `claims` with the role `LIST_ITEM` on consecutive formulas that the text introduces as a list."""
    marked_claims, is_in_list = claims.copy(), False
    for index, claim in enumerate(claims):
        if claim.role is not DiscourseRole.NO_CONTEXT and claim.preceding_text.strip():
            is_in_list = claim.step != PROBLEM_STEP and introduces_list(claim.preceding_text)
        elif is_in_list and claim.role is DiscourseRole.NO_CONTEXT:
            marked_claims[index] = replace(claim, role=DiscourseRole.LIST_ITEM)
            if (
                marked_claims[index - 1].role in (DiscourseRole.DERIVED, DiscourseRole.REWRITTEN)
                and marked_claims[index - 1].preceding_text.strip()
            ):
                marked_claims[index - 1] = replace(marked_claims[index - 1], role=DiscourseRole.LOCALLY_DERIVED)
    return marked_claims


def merge_alternatives(claims: list[Claim]) -> list[Claim]:
    """Return `claims` with "x = 1 or x = 2" and "x = 1 and x = 2" merged into one claim, regardless of delimiters."""
    merged_claims: list[Claim] = []
    for claim, next_claim in zip(claims, [*claims[1:], None], strict=False):
        previous_claim, connective = merged_claims[-1] if merged_claims else None, claim.preceding_text.strip(" \n,")
        if previous_claim and isinstance(previous_claim.node, n.Node) and isinstance(claim.node, n.Relation):
            alternatives = (
                previous_claim.node.parts
                if isinstance(previous_claim.node, n.Logic) and previous_claim.node.connective == "or"
                else (previous_claim.node,)
            )
            if _is_alternative(alternatives[0], claim.node, claim):
                merged_claims[-1] = replace(
                    previous_claim,
                    span=(previous_claim.span[0], claim.span[1]),
                    node=n.Logic("or", (*alternatives, claim.node)),
                )
                continue
        if connective in ("or", "或") and isinstance(claim.node, n.Relation):
            # A long relation after a comma restates the previous one: "..., or (x - 1)^2 + y^2 = 2".
            is_restatement = "," in claim.preceding_text and len(claim.node.walk()) > _MAX_CASE_NODE_COUNT
            claim = replace(
                claim,
                role=DiscourseRole.HYPOTHESIS
                if _is_assignment(claim.node)
                else DiscourseRole.DERIVED
                if is_restatement
                else DiscourseRole.LIST_ITEM,
            )
        elif previous_claim and claim.role is DiscourseRole.LIST_ITEM and previous_claim.is_hypothesis_or_definition:
            ends_sentence = next_claim is None or next_claim.preceding_text.lstrip().startswith(
                "."
            )  # "When x = 2, y = 4."
            is_consequence = (
                ends_sentence
                and not connective
                and previous_claim.preceding_text.lower().split()[-1:] in (["when"], ["at"], ["if"])
            )
            claim = replace(claim, role=DiscourseRole.DERIVED if is_consequence else previous_claim.role)
        merged_claims.append(claim)
    return merged_claims


def _is_assignment(relation: n.Relation) -> bool:
    return isinstance(relation.operands[0], n.Symbol | n.Indexed) and relation.signs[0] == "="


def _is_alternative(first_alternative: n.Node, relation: n.Relation, claim: Claim) -> bool:
    """Return whether `relation`, the node of `claim`, is another case of the disjunction with `first_alternative`."""
    connective = claim.preceding_text.strip(" \n,")
    if connective not in ("or", "或", "and", "和", ""):
        return False
    if (
        isinstance(first_alternative, n.Relation)
        and first_alternative.operands[0] == relation.operands[0]
        and first_alternative.signs[0] == "="
    ):
        has_variable = any(
            isinstance(node, n.Symbol) and node.name not in ("i", "pi") for node in relation.operands[-1].walk()
        )
        are_values_short = all(len(node.children()[-1].walk()) < 4 for node in (first_alternative, relation))
        are_adjacent = (
            are_values_short
            and not claim.is_delimited
            and claim.preceding_text.isspace()
            and "\n" not in claim.preceding_text
        )
        if (
            relation.signs[0] == "="
            and (claim.preceding_text.strip() or are_adjacent)
            and not (connective == "and" and has_variable)
        ):
            return True
    return connective in ("or", "或") and "," not in claim.preceding_text and not _is_assignment(relation)
