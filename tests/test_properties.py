from fractions import Fraction

import sympy as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from support import analytic_expressions, formulas, polynomials

import symverify as sv
from symverify.algebra.budget import Budget, EvaluationError
from symverify.algebra.evaluation import evaluate_expression, make_literal
from symverify.algebra.tree_summary import substitute_variables
from symverify.syntax import nodes as n
from symverify.syntax.vocabulary import NOTATIONS, TOKENS

notations = st.sampled_from(NOTATIONS)
fragments = [
    *TOKENS,
    *"0123456789 xyn\n",
    r"\boxed{",
    "$",
    "<think>",
    "####",
    "The answer is ",
    " so ",
    r"\begin{cases}",
]
fuzz_texts = st.text() | st.lists(st.sampled_from(fragments), max_size=25).map("".join)


@given(formulas, notations)
def test_printing_and_parsing_round_trip(tree, notation):
    assert sv.parse(tree.to_text(notation)) == tree


@given(analytic_expressions, st.lists(st.fractions(-5, 5, max_denominator=7), min_size=4, max_size=4))
def test_the_evaluator_agrees_with_sympy(tree, values):
    substituted_tree = substitute_variables(
        tree, {name: make_literal(value) for name, value in zip("xyzt", values, strict=True)}
    )
    try:
        with Budget():
            actual = evaluate_expression(substituted_tree)
    except EvaluationError:
        assume(False)
    expected = sp.N(substituted_tree.to_sympy(), 40)
    assert abs(float(actual) - float(expected)) <= 1e-12 * (1 + abs(float(expected)))


@given(formulas, notations)
def test_equivalence_is_reflexive(tree, notation):
    assert sv.equivalent(tree.to_text(notation), tree.to_text("latex"))


@given(analytic_expressions, analytic_expressions)
def test_equivalence_is_symmetric(left, right):
    assert sv.equivalent(left, right).verdict == sv.equivalent(right, left).verdict


@given(polynomials, st.sampled_from([sp.expand, sp.factor]))
def test_equivalence_survives_sound_rewrites(tree, rewrite):
    assert sv.equivalent(tree, str(rewrite(tree.to_sympy())))


@given(polynomials, st.sampled_from(["1", "x", "0.001", "y^2 t"]))
def test_equivalence_rejects_mutations(tree, extra_term):
    assert sv.equivalent(tree, f"{sp.expand(tree.to_sympy())} + {extra_term}").verdict == "invalid"


@st.composite
def derivations(draw):
    """Generate a function that renders a linear equation's solution steps, followed by an arithmetic step.

    The function adds `delta` to the right side of the step at `error_index`.
    """
    a, b, x, c = (draw(st.integers(2, 60)) for _ in range(4))
    template = draw(st.sampled_from(["{}", "${}$", r"\({}\)", r"\[ {} \]"]))
    lines = [
        ("We need", f"{a}(x + {b})", a * (x + b)),
        ("Expanding gives", f"{a}x + {a * b}", a * (x + b)),
        ("So", f"{a}x", a * x),
        ("Therefore", "x", x),
        ("The cost is", f"{x} * {c} + {b}", x * c + b),
    ]
    return lambda error_index=None, delta=0: [
        f"{prefix} {template.format(f'{left} = {right + delta * (index == error_index)}')}."
        for index, (prefix, left, right) in enumerate(lines)
    ]


@given(derivations())
def test_a_sound_derivation_is_confirmed(render_steps):
    assert [step.verdict for step in sv.verify(render_steps()).steps[1:]] == ["valid"] * 4


@given(derivations(), st.integers(1, 4), st.integers(1, 50))
def test_injected_error_is_reported_at_its_step(render_steps, index, delta):
    assert sv.verify(render_steps(index, delta)).first_error == index


@given(st.fractions(-1000, 1000, max_denominator=500), st.fractions(-1000, 1000, max_denominator=500))
def test_fractions_are_graded_exactly(prediction, gold):
    numerator, denominator = Fraction(prediction).as_integer_ratio()
    assert bool(sv.grade(rf"\boxed{{\frac{{{2 * numerator}}}{{{2 * denominator}}}}}", str(gold))) == (
        prediction == gold
    )


@given(fuzz_texts, fuzz_texts)
def test_arbitrary_text_raises_only_parse_errors(left_text, right_text):
    assert isinstance(sv.equivalent(left_text, right_text), sv.Check)
    assert isinstance(sv.grade(left_text, right_text, right_text, [left_text, right_text]), sv.Check)
    assert 0 <= sv.verify(f"{left_text} = {right_text}", right_text, left_text).score <= 1
    assert sv.select([left_text, right_text]) in (0, 1)
    try:
        assert isinstance(sv.parse(left_text), n.Node)
    except sv.ParseError as error:
        assert 0 <= error.position <= len(left_text)
