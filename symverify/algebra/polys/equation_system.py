"""An incremental equation system that tests whether a new equation is entailed or contradicted.

An equation that is linear in some variable eliminates it. The others are completed towards a Gröbner basis, within a
budget, and reduce each new equation by polynomial division. Both methods are sound: `ENTAILED` and `CONTRADICTED` are
proofs, while `UNKNOWN` only means that neither proof was found.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from ...syntax import nodes as n
from ..arithmetic import ZERO, Value, divide_values, is_real
from ..budget import Budget, EvaluationError, OutOfBudgetError, UndefinedValueError, consume_budget
from ..evaluation import Point, evaluate_expression
from ..tree_summary import contains_kind, get_free_symbols
from .polynomial import Polynomial
from .rational_function import Expander, RationalFunction, expand_cached, make_constant_function
from .roots import find_roots

PremiseIds = frozenset[int]
"""The ids of the equations that a result depends on."""

_MAX_BASIS_SIZE, _MAX_BASIS_OPERATIONS = 10, 10_000
"""Limits on the basis: its size, and the operations that it may cost for each new equation."""
_MAX_S_POLYNOMIALS, _MAX_S_POLYNOMIAL_TERMS, _MAX_S_POLYNOMIAL_DEGREE = 6, 5, 4
"""Limits on Buchberger's algorithm for one new equation: the number of S-polynomials and their size."""


class Entailment(Enum):
    """The logical status of an equation relative to a system."""

    ENTAILED = auto()
    CONTRADICTED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class InsertionResult:
    """The result of adding one equation to a system."""

    entailment: Entailment
    premise_ids: PremiseIds
    system: EquationSystem
    """The system with the equation added, or unchanged if the equation is contradicted."""


class EquationSystem:
    """A persistent equation system: adding an equation returns a new system."""

    def __init__(self, atoms: dict[str, n.Node] | None = None) -> None:
        self.atoms = {} if atoms is None else atoms
        self.substitutions: dict[str, tuple[Polynomial, PremiseIds]] = {}
        self.basis: tuple[tuple[Polynomial, PremiseIds], ...] = ()
        self._substitution_cache: dict[str, tuple[RationalFunction, PremiseIds] | None] = {}

    @staticmethod
    def from_equations(equations: Iterable[n.Relation]) -> EquationSystem:
        """Return the system of `equations`, omitting any that contradicts earlier ones, or raise `EvaluationError`."""
        system = EquationSystem()
        for equation in equations:
            system = system.add_equation(equation.operands[0], equation.operands[1], 0).system
        return system

    def check_entailment(self, equation: n.Relation) -> Entailment:
        """Return whether `equation` is entailed, contradicted or unknown, or raise `EvaluationError`."""
        return self.add_equation(equation.operands[0], equation.operands[1], -1).entailment

    def _copy(self) -> EquationSystem:
        copy = EquationSystem(self.atoms)
        copy.substitutions, copy.basis = dict(self.substitutions), self.basis
        return copy

    def expand_expression(self, node: n.Node, used_ids: set[int]) -> RationalFunction:
        """Return `node` expanded with all substitutions applied, and add the ids of those to `used_ids`."""
        if get_free_symbols(node).isdisjoint(self.substitutions) and not contains_kind(node, n.Indexed):
            fraction, atoms = expand_cached(node)
            if self.substitutions.keys().isdisjoint(atoms):
                self.atoms |= atoms
                return fraction
        return Expander(lambda name: self._resolve_variable(name, used_ids), self.atoms).expand_expression(node)

    def compute_residual(self, left: n.Node, right: n.Node, used_ids: set[int]) -> RationalFunction:
        """Return the expansion of `left - right`, and add the ids of its premises to `used_ids`."""
        return self.expand_expression(left, used_ids).subtract(self.expand_expression(right, used_ids))

    def get_constant_value(self, node: n.Node, used_ids: set[int]) -> Value | None:
        """Return the value of `node`, or None if it is not constant, and add the ids of its premises to `used_ids`."""
        return self.expand_expression(node, used_ids).get_constant_value()

    def _resolve_variable(self, name: str, used_ids: set[int]) -> RationalFunction | None:
        if name not in self.substitutions:
            return None
        if name not in self._substitution_cache:
            self._substitution_cache[name] = None  # Guards against a recursive definition.
            polynomial, premise_ids = self.substitutions[name]
            dependency_ids = set(premise_ids)
            self._substitution_cache[name] = (
                self._apply_substitutions(polynomial, dependency_ids),
                frozenset(dependency_ids),
            )
        if substitution := self._substitution_cache[name]:
            used_ids |= substitution[1]
        return substitution[0] if substitution else None

    def _apply_substitutions(self, polynomial: Polynomial, used_ids: set[int]) -> RationalFunction:
        replacements = {}
        for name in sorted(polynomial.get_variables()):
            if name in self.atoms and not get_free_symbols(self.atoms[name]).isdisjoint(self.substitutions):
                replacements[name] = self.expand_expression(self.atoms[name], used_ids)
            elif substitution := self._resolve_variable(name, used_ids):
                replacements[name] = substitution
        if not replacements:
            return RationalFunction(polynomial)
        result = make_constant_function(ZERO)
        for monomial, coefficient in polynomial.terms.items():
            term = RationalFunction(
                Polynomial({tuple(item for item in monomial if item[0] not in replacements): coefficient})
            )
            for name, exponent in monomial:
                if name in replacements:
                    term = term.multiply(
                        RationalFunction(
                            replacements[name].numerator ** exponent, replacements[name].denominator ** exponent
                        )
                    )
            result = result.add(term)
        return result

    def add_equation(self, left: n.Node, right: n.Node, equation_id: int) -> InsertionResult:
        """Return the result of adding `left = right` as `equation_id`, or raise `EvaluationError`."""
        used_ids: set[int] = set()
        residual, system = self.compute_residual(left, right, used_ids).numerator, self
        if self.basis:
            with suppress(OutOfBudgetError), Budget(_MAX_BASIS_OPERATIONS):
                return self._insert_residual(residual, set(used_ids), equation_id, get_free_symbols(left))
            system = self._copy()
            system.basis = ()  # The basis diverges, and would again for each later equation.
        return system._insert_residual(residual, used_ids, equation_id, get_free_symbols(left))

    def _insert_residual(
        self, residual: Polynomial, used_ids: set[int], equation_id: int, preferred_variables: frozenset[str]
    ) -> InsertionResult:
        polynomial = self._reduce_by_basis(residual, used_ids)
        if polynomial.get_constant_value() is not None:
            return InsertionResult(
                Entailment.CONTRADICTED if polynomial else Entailment.ENTAILED, frozenset(used_ids), self
            )
        system, worklist = (
            self._copy(),
            [(polynomial, frozenset(used_ids | {equation_id})), *self._iter_radical_axioms(polynomial)],
        )
        remaining_pairs, already_reduced = _MAX_S_POLYNOMIALS, polynomial if len(worklist) == 1 else None
        while worklist:
            consume_budget(20)
            polynomial, premise_ids = worklist.pop()
            dependency_ids = set(premise_ids)
            try:
                polynomial = (
                    polynomial
                    if polynomial is already_reduced
                    else system._reduce_by_basis(
                        system._apply_substitutions(polynomial, dependency_ids).numerator, dependency_ids
                    )
                )
            except UndefinedValueError:
                continue
            if polynomial.get_constant_value() is None:
                worklist += system._insert_reduced(polynomial, frozenset(dependency_ids), preferred_variables)
                if system.basis and system.basis[-1][0] is polynomial:
                    s_polynomials = list(islice(system._iter_s_polynomials(), remaining_pairs))
                    worklist, remaining_pairs = s_polynomials + worklist, remaining_pairs - len(s_polynomials)
            elif polynomial:
                return InsertionResult(Entailment.CONTRADICTED, frozenset(dependency_ids - {equation_id}), self)
        return InsertionResult(Entailment.UNKNOWN, frozenset(used_ids), system)

    def _iter_radical_axioms(self, polynomial: Polynomial) -> Iterator[tuple[Polynomial, PremiseIds]]:
        """Yield sqrt(u)² = u and |u|² = u² for the atoms of `polynomial`, so that a squared equation is entailed."""
        for name in sorted(polynomial.get_variables()):
            match self.atoms.get(name):
                case n.Call("sqrt" | "abs" as function, (argument,)) if not contains_kind(argument, "i"):
                    used_ids: set[int] = set()
                    numerator, denominator = self.expand_expression(
                        argument if function == "sqrt" else n.Product((argument, argument)), used_ids
                    )
                    yield Polynomial.from_variable(name) ** 2 * denominator - numerator, frozenset(used_ids)

    def _iter_s_polynomials(self) -> Iterator[tuple[Polynomial, PremiseIds]]:
        """Yield the S-polynomials of the newest basis element with each of the others, within the size limits."""
        *others, (newest, premise_ids) = self.basis
        for other, other_premise_ids in others if len(newest.terms) <= _MAX_S_POLYNOMIAL_TERMS else ():
            s_polynomial = newest.compute_s_polynomial(other) if len(other.terms) <= _MAX_S_POLYNOMIAL_TERMS else None
            if (
                s_polynomial
                and len(s_polynomial.terms) <= _MAX_S_POLYNOMIAL_TERMS
                and s_polynomial.get_degree() <= _MAX_S_POLYNOMIAL_DEGREE
            ):
                yield s_polynomial, premise_ids | other_premise_ids

    def _reduce_by_basis(self, polynomial: Polynomial, used_ids: set[int]) -> Polynomial:
        has_changed = bool(self.basis)
        while has_changed and polynomial:
            has_changed = False
            for divisor, premise_ids in self.basis:
                if (remainder := polynomial.divide_with_remainder(divisor)[1]) is not polynomial:
                    polynomial, has_changed = remainder, True
                    used_ids |= premise_ids
        return polynomial

    def _insert_reduced(
        self, polynomial: Polynomial, premise_ids: PremiseIds, preferred_variables: frozenset[str]
    ) -> list[tuple[Polynomial, PremiseIds]]:
        """Insert the reduced `polynomial`, and return the equations that must be reduced again as a result."""
        variables = polynomial.get_variables()
        atom_variables = get_free_symbols(*(self.atoms[name] for name in variables if name in self.atoms))
        for name in sorted(
            variables - atom_variables, key=lambda name: (name in self.atoms, name not in preferred_variables, name)
        ):
            if (solution := polynomial.solve_for(name)) is not None:
                stale_atoms = [
                    atom
                    for atom in self.substitutions
                    if atom in self.atoms and name in get_free_symbols(self.atoms[atom])
                ]
                requeued = [
                    (Polynomial.from_variable(atom) - self.substitutions[atom][0], self.substitutions.pop(atom)[1])
                    for atom in stale_atoms
                ]
                self.substitutions[name], self._substitution_cache = (solution, premise_ids), {}
                return requeued + self._remove_from_basis(
                    [self._depends_on(basis_polynomial, name) for basis_polynomial, _ in self.basis]
                )
        requeued = self._remove_from_basis(
            [
                basis_polynomial.divide_with_remainder(polynomial)[1] is not basis_polynomial
                for basis_polynomial, _ in self.basis
            ]
        )
        self.basis = (*self.basis[-_MAX_BASIS_SIZE:], (polynomial, premise_ids))
        return requeued

    def _depends_on(self, polynomial: Polynomial, name: str) -> bool:
        return any(
            variable == name or (variable in self.atoms and name in get_free_symbols(self.atoms[variable]))
            for variable in polynomial.get_variables()
        )

    def _remove_from_basis(self, removal_mask: list[bool]) -> list[tuple[Polynomial, PremiseIds]]:
        removed = [item for item, is_removed in zip(self.basis, removal_mask, strict=True) if is_removed]
        self.basis = tuple(item for item, is_removed in zip(self.basis, removal_mask, strict=True) if not is_removed)
        return removed

    def iter_candidate_points(self, variables: list[str], default_point: Point) -> Iterator[Point]:
        """Yield candidate real solutions for `variables`. Free variables take their values from `default_point`."""
        with suppress(EvaluationError):
            yield from self._iter_completions(default_point, variables)

    def _iter_completions(self, default_point: Point, variables: list[str]) -> Iterator[Point]:
        system = self
        for _ in variables:
            relevant_polynomials = (member for member, _ in system.basis if member.get_variables() <= set(variables))
            if (
                polynomial := min(relevant_polynomials, key=lambda member: len(member.get_variables()), default=None)
            ) is None:
                break
            *other_variables, last_variable = sorted(polynomial.get_variables())
            if other_variables:
                system = system._assign_variable(other_variables[0], default_point.values[other_variables[0]])
                continue
            for root in filter(is_real, find_roots(polynomial)):
                yield from system._assign_variable(last_variable, root)._iter_completions(default_point, variables)
            return
        values = {name: default_point.values[name] for name in variables if name not in system.substitutions}
        point = Point(dict(values), default_point.seed, real_only=True)
        for name in variables:
            if name not in values and (substitution := system._resolve_variable(name, set())):
                point.values[name] = divide_values(
                    system._evaluate_polynomial(substitution.numerator, point),
                    system._evaluate_polynomial(substitution.denominator, point),
                )
        yield point

    def _assign_variable(self, name: str, value: Value) -> EquationSystem:
        system = self._copy()
        for polynomial, premise_ids in system._insert_reduced(
            Polynomial.from_variable(name) - Polynomial.from_constant(value), frozenset(), frozenset()
        ):
            if (remainder := system._apply_substitutions(polynomial, set()).numerator).get_constant_value() is None:
                system._insert_reduced(remainder, premise_ids, frozenset())
        return system

    def _evaluate_polynomial(self, polynomial: Polynomial, point: Point) -> Value:
        values = {
            name: evaluate_expression(self.atoms.get(name) or n.Symbol(name), point)
            for name in polynomial.get_variables()
        }
        return polynomial.evaluate_at(values)
