"""Solve a CoMAT formalisation independently of the solution's derivation."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from ..algebra.arithmetic import Value, format_value_briefly, is_real
from ..algebra.budget import Budget, EvaluationError, consume_budget
from ..algebra.conditions import make_conjunction
from ..algebra.evaluation import Point, evaluate_statement
from ..algebra.polys.equation_system import Entailment, EquationSystem
from ..algebra.polys.roots import find_real_roots
from ..algebra.tree_summary import (
    Percent,
    WithUnit,
    contains_kind,
    get_free_symbols,
    get_symbol_name,
    is_variable,
    substitute_variables,
)
from ..extraction.comat import Formalisation
from ..syntax import nodes as n

_MAX_INFERENCE_DEPTH = 3  # limits both nested predicate expansion and rounds of forward chaining


def _strip_quantifiers(formula: n.Node) -> tuple[frozenset[str], n.Node]:
    bound_symbols: frozenset[str] = frozenset()
    while isinstance(formula, n.Quantified):
        bound_symbols, formula = (
            bound_symbols | (get_free_symbols(formula.binder) if formula.kind == "forall" else frozenset()),
            formula.body,
        )
    return bound_symbols, formula


def _iter_conjuncts(formula: n.Node) -> Iterator[n.Node]:
    bound_symbols, body = _strip_quantifiers(formula)
    if not bound_symbols and (isinstance(body, n.Listing) or (isinstance(body, n.Logic) and body.connective == "and")):
        for child in body.children():
            yield from _iter_conjuncts(child)
    elif not bound_symbols:
        yield body


class ConstraintModel:
    """The equations and inequalities derived from the rules, the facts and the goal's conditions.

    A predicate that a rule defines with ↔ is expanded. Any other is interpreted as a function whose value is its last
    argument, as in Speed(car, 60). That interpretation is a guess: it sets `has_guessed_predicate`, and no error is
    then reported from the model.
    """

    def __init__(self, formalisation: Formalisation) -> None:
        self.system = EquationSystem()
        self.equations: list[n.Relation] = []
        self.bounds: list[n.Relation] = []
        self.conflicting_equations: list[n.Relation] = []
        self.has_guessed_predicate = False
        self._definitions: dict[str, tuple[tuple[str, ...], n.Node]] = {}
        self._implications: list[tuple[frozenset[str], list[n.Apply], n.Node]] = []
        self._atoms: list[n.Apply] = []
        entries = [*formalisation.rules, *formalisation.facts]
        formulas = [formula for entry in entries for formula in entry.formulas]
        assertions = [formula for formula in formulas if not self._register_rule(formula)]
        for formula in [*assertions, *(formalisation.goal.conditions if formalisation.goal else ())]:
            self._assert_formula(formula, depth=0)
        for _ in range(_MAX_INFERENCE_DEPTH):
            self._apply_implications()

    def _register_rule(self, formula: n.Node) -> bool:
        """Return whether `formula` is a rule, and store it if it is a usable definition or implication."""
        bound_symbols, body = _strip_quantifiers(formula)
        match body:
            case n.Logic("iff", (n.Apply(name, args), definition)) | n.Relation(
                (n.Apply(name, args), definition), ("=",)
            ) if all(isinstance(arg, n.Symbol) for arg in args) and get_free_symbols(*args) & get_free_symbols(
                definition
            ):
                self._definitions.setdefault(get_symbol_name(name), (tuple(map(get_symbol_name, args)), definition))
                return True
            case n.Logic("implies", (antecedent, consequent)):
                atoms = [atom for atom in _iter_conjuncts(antecedent) if isinstance(atom, n.Apply)]
                if bound_symbols and len(atoms) == len(list(_iter_conjuncts(antecedent))):
                    self._implications.append((bound_symbols, atoms, consequent))
                return True
        return bool(bound_symbols)

    def _expand_definition(self, node: n.Node) -> n.Node:
        definition = self._definitions.get(get_symbol_name(node.function)) if isinstance(node, n.Apply) else None
        if isinstance(node, n.Apply) and definition and len(definition[0]) == len(node.args):
            consume_budget(50)
            return substitute_variables(definition[1], dict(zip(definition[0], node.args, strict=True)))
        return node

    def _assert_formula(self, formula: n.Node, depth: int) -> None:
        for conjunct in _iter_conjuncts(formula):
            match conjunct:
                case n.Logic("iff", (n.Apply(), definition)):
                    self._assert_formula(definition, depth + 1)
                case n.Apply() if (definition := self._expand_definition(conjunct)) is not conjunct:
                    if depth < _MAX_INFERENCE_DEPTH:
                        self._assert_formula(definition, depth + 1)
                case n.Apply(name, (*keys, value)) if conjunct not in self._atoms:
                    self._atoms.append(conjunct)
                    self.has_guessed_predicate = True
                    self._add_equation(n.Word(f"{name}({', '.join(map(str, keys))})"), value)
                case n.Relation(modulus=None):
                    for left, sign, right in conjunct.iter_binary_relations():
                        sides = [n.rewrite_tree(side, self._expand_definition) for side in (left, right)]
                        if sign == "=":
                            self._add_equation(*sides)
                        elif sign in "<>≤≥≠":
                            self.bounds.append(n.make_relation(sides[0], sign, sides[1]))

    def _add_equation(self, left: n.Node, right: n.Node) -> None:
        if not get_free_symbols(left, right):
            return
        with suppress(EvaluationError):
            equation = n.make_relation(left, "=", right)
            insertion = self.system.add_equation(left, right, len(self.equations))
            if (
                insertion.entailment is Entailment.CONTRADICTED
                and insertion.premise_ids
                and not self.conflicting_equations
            ):
                self.conflicting_equations = [
                    *(self.equations[index] for index in sorted(insertion.premise_ids)),
                    equation,
                ]
            self.system = insertion.system
            self.equations.append(equation)

    def _apply_implications(self) -> None:
        for bound_symbols, atoms, consequent in self._implications:
            candidates = (
                [fact for fact in self._atoms if (fact.function, len(fact.args)) == (atom.function, len(atom.args))]
                for atom in atoms
            )
            for facts in product(*candidates):
                consume_budget(200)
                binding: dict[str, n.Node] = {}
                pairs = (
                    pair
                    for atom, fact in zip(atoms, facts, strict=True)
                    for pair in zip(atom.args, fact.args, strict=True)
                )
                if all(
                    (
                        binding.setdefault(get_symbol_name(parameter), value)
                        if get_symbol_name(parameter) in bound_symbols
                        else parameter
                    )
                    == value
                    for parameter, value in pairs
                ):
                    self._assert_formula(substitute_variables(consequent, binding), depth=0)

    def solve_for(self, target: n.Node) -> list[Value]:
        """Return the real values that the equations allow for `target`, or an empty list if it is undetermined."""
        target = n.rewrite_tree(target, self._expand_definition)
        if (value := self.system.get_constant_value(target, set())) is not None:
            return [value] if is_real(value) else []
        polynomials = [
            polynomial
            for polynomial, _ in self.system.basis
            if is_variable(target) and polynomial.get_variables() == {get_symbol_name(target)}
        ]
        return find_real_roots(polynomials[0]) if polynomials else []

    def build_algebraic_conditions(self) -> n.Node | None:
        """Return the conjunction of the equations and inequalities.

        Return None if there is no inequality, or if any condition has a function application, word, unit or percentage.
        """
        conditions: list[n.Node] = [*self.equations, *self.bounds]
        return (
            make_conjunction(conditions)
            if self.bounds
            and not any(contains_kind(condition, n.Apply, n.Word, WithUnit, Percent) for condition in conditions)
            else None
        )


def solve_goal(formalisation: Formalisation) -> str | None:
    """Return the values of the goal that satisfy its inequalities, as text, or None if they are undetermined."""
    target = formalisation.goal and formalisation.goal.target
    with suppress(EvaluationError), Budget():
        model = ConstraintModel(formalisation)
        values = model.solve_for(target) if target and not model.conflicting_equations else []
        if target and len(values) > 1:
            bounds = [bound for bound in model.bounds if get_free_symbols(bound) == {get_symbol_name(target)}]
            values = [
                value
                for value in values
                if all(evaluate_statement(bound, Point({get_symbol_name(target): value})) for bound in bounds)
            ]
        return ", ".join(format_value_briefly(value).rstrip("…") for value in values) or None
    return None
