"""Result types of the checking rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from ..algebra.arithmetic import Value
from ..algebra.evaluation import Point
from ..extraction.claims import Claim
from ..syntax.nodes import Span
from ..verdicts import Check, Code
from .relations import BinaryRelation


class ConflictKind(Enum):
    """The syntactic relationship between a failing relation and the premises that it fails against."""

    SELF_CONTAINED = auto()
    """False without premises: a calculation, a prose fact, or an answer to the problem's task."""
    IDENTITY = auto()
    """The two sides look like two forms of one expression."""
    CHAIN = auto()
    """The relation continues a chain."""
    SAME_LHS = auto()
    """The relation repeats the previous line's left side and evaluates its right side further."""
    SUBSTITUTION = auto()
    """The relation substitutes values into a formula or a defined function."""
    ONE_SIDE_REWRITE = auto()
    """The relation is a near copy of an earlier line, with one part rewritten."""
    CONTRADICTS_PREVIOUS = auto()
    """The relation is inconsistent with the previous line, which has the same variables."""
    CONTRADICTS_RECENT_FACTS = auto()
    """The relation is inconsistent with the previous line together with other facts."""
    NOT_IMPLIED = auto()
    """The relation has the previous line's variables, but fails at a point where that line holds."""
    NOT_IMPLIED_SIMILAR = auto()
    """The relation shares most terms with the previous line, but fails at a point where that line holds."""
    POSSIBLE_REWRITE = auto()
    """The relation is either a rewrite of an earlier expression or an equation to solve."""
    FINAL_ANSWER = auto()
    """The relation is the final answer."""
    CONTRADICTS_UNRELATED_FACTS = auto()
    """The relation is inconsistent with older or unconnected facts."""


@dataclass(slots=True)
class Conflict:
    """One way in which a claim fails, before the verdict policy decides whether to report it."""

    kind: ConflictKind
    code: Code
    reason: str
    relation: BinaryRelation | None = None
    """The relation that fails. It may be a component of the claim, such as one entry of a matrix."""
    premises: Sequence[BinaryRelation] = ()
    side_values: tuple[Value, Value] | None = None
    """The values of the two sides of `relation`, if they are determined."""
    counterexample: Point | None = None
    """A point that satisfies `premises` but not `relation`. If None, no point satisfies both."""
    is_tentative: bool = False
    """Whether the conflict depends on a hypothesis, a choice among roots or a stale fact."""


@dataclass(slots=True)
class AnalysisResult:
    """The result of checking one claim or relation, before the verdict policy is applied.

    The claim is confirmed if `check` is true. Otherwise it is undecided, or has `conflicts`, ordered from the most
    closely related premises to the least.
    """

    claim: Claim
    check: Check
    relation: BinaryRelation | None = None
    premises: Sequence[BinaryRelation] = ()
    conflicts: list[Conflict] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        """Whether an unexpected exception prevented the claim from being checked."""
        return self.check.code is Code.INTERNAL_ERROR

    @property
    def span(self) -> Span:
        """The character span of the relation in its step, or that of the claim if the relation has none of its own."""
        spans_claim = (
            self.relation is None
            or self.relation.chain.roots
            or self.claim.is_from_prose
            or len(self.relation.chain.sides) == 1
        )
        return (
            self.claim.span
            if spans_claim or self.relation is None
            else self.claim.get_node_span(*self.relation.source_sides)
        )


ASSUMED_CHECK = Check(Code.ASSUMED, "nothing before it settles this")


def make_proved_result(
    relation: BinaryRelation, code: Code, reason: str, premises: Sequence[BinaryRelation] = ()
) -> AnalysisResult:
    """Return a result that confirms `relation` from `premises`, with `code` and `reason`."""
    return AnalysisResult(relation.claim, Check(code, reason), relation, premises)


def make_undecided_result(
    relation: BinaryRelation, *conflicts: Conflict | None, check: Check = ASSUMED_CHECK
) -> AnalysisResult:
    """Return a result that does not confirm `relation`, with those of `conflicts` that are not None."""
    return AnalysisResult(relation.claim, check, relation, (), [conflict for conflict in conflicts if conflict])
