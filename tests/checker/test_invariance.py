"""Transformations that must not change a verdict, and the validity of counterexamples."""

import re

import pytest
import sympy
from derivations import DERIVATION_BUILDERS, derivations, errors, operand_triples
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symverify as sv

UNRELATED_SENTENCES = [
    "Nothing wrong.",
    "That was actually easy.",
    "Mira buys a ring.",
    "She has to wait for the bus.",
    "The profit is the same in every group.",
    "Boolean.",
    "He would discard the box.",
    "I can see no mistake.",
]
CONNECTIVES = ["Thus", "Hence", "Therefore,", "Consequently,", "It follows that", "This gives", "From this,", "∴"]


def get_verdicts(solution, problem=None):
    return [step.verdict for step in sv.verify(solution, problem).steps]


@pytest.mark.parametrize("kind", DERIVATION_BUILDERS)
@settings(max_examples=8)
@given(operand_triples, errors)
def test_injected_error_is_refuted_and_correct_step_is_confirmed(kind, operands, error):
    correct_steps, incorrect_steps = (DERIVATION_BUILDERS[kind](*operands, offset) for offset in (0, error))
    assert get_verdicts(correct_steps)[-1] == "valid"
    assert sv.verify(incorrect_steps).first_error == len(incorrect_steps) - 1


@given(derivations, st.sampled_from(UNRELATED_SENTENCES), st.sampled_from(UNRELATED_SENTENCES))
def test_unrelated_sentences_change_no_verdict_and_raise_no_score(steps, suffix, problem):
    padded = [f"{step}{'.' * step.endswith('$')} {suffix}" for step in steps]
    assert get_verdicts(padded, problem) == get_verdicts(steps, "Go on.")
    answer_steps = ["The answer is 3."]
    assert sv.verify(padded + answer_steps).score <= sv.verify(steps + answer_steps).score


@given(derivations, st.sampled_from(CONNECTIVES))
def test_consequence_connectives_give_the_same_verdicts(steps, connective):
    assert get_verdicts([step.replace("So ", f"{connective} ") for step in steps]) == get_verdicts(steps)


@given(derivations, st.permutations("pqruvw"))
def test_renaming_variables_changes_nothing(steps, new_symbols):
    renaming = dict(zip("xyz", new_symbols, strict=False))
    renamed = [
        re.sub(r"(?<![a-w\\])[xyz]+\b|(?<= d)x", lambda match: " ".join(map(renaming.get, match[0])), step)
        for step in steps
    ]
    assert get_verdicts(renamed) == get_verdicts(steps)


@given(derivations)
def test_list_text_and_page_inputs_give_the_same_verdicts(steps):
    page = sv.verify_page("Q1 7 + 1 = 8\n\nQ2\n" + "\n".join(steps))
    page_verdicts = [step.verdict for step in page[-1][1].steps if step.checks]
    assert get_verdicts("\n\n".join(steps)) == get_verdicts(steps) == page_verdicts


@given(derivations)
def test_step_span_indexes_its_text(steps):
    text = "  \n" + "\n\n\n".join(steps)
    assert [text[slice(*step.span)] for step in sv.verify(text).steps] == steps


x, y = sympy.symbols("x y")
REWRITE_BUILDERS = [
    lambda a, b, c: (sympy.Eq(a * x**2 + a * b * y**2, a * c), sympy.Eq(x**2 + a * b * y**2 + y, c)),
    lambda a, b, c: (sympy.Eq(x**2 + a * y, b), sympy.Eq(x**2, b + a * y)),
    lambda a, b, c: (-a * x + b > c, x > sympy.Rational(b - c, a)),
    lambda a, b, c: (x**2 > (a + 1) ** 2, x**2 > (a + b + 2) ** 2),
    lambda a, b, c: (sympy.true, sympy.Eq((x + a) ** 2 * (y + b), sympy.expand((x**2 + a * a) * (y + b)))),
]


@given(st.sampled_from(REWRITE_BUILDERS), operand_triples)
def test_counterexample_satisfies_the_premise_and_violates_the_claim(build_rewrite, operands):
    premise, claim = build_rewrite(*operands)
    premise_steps = [] if premise is sympy.true else [f"${sympy.latex(premise)}$"]
    check = sv.verify([*premise_steps, f"Simplifying, ${sympy.latex(claim)}$."]).steps[-1].checks[0]
    assume(check.refuted)
    values = {
        sympy.Symbol(name): sympy.nsimplify(re.sub(r" \(.*|…", "", value), rational=True)
        for name, value in check.counterexample.items()
    }

    def is_satisfied(relation):
        if isinstance(relation, sympy.Eq):
            return abs((relation.lhs - relation.rhs).subs(values)) < 1e-6
        return bool(relation.subs(values))

    assert (is_satisfied(premise), is_satisfied(claim)) == (True, False)
