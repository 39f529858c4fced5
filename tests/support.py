"""Shared test helpers: case file loading, and Hypothesis strategies that generate formulas."""

import json
from pathlib import Path

from hypothesis import strategies as st

import symverify as sv
from symverify.syntax import nodes as n


def load_cases(file_name):
    """Return the rows of the JSON Lines file `file_name` in tests/cases."""
    return [json.loads(line) for line in (Path(__file__).parent / "cases" / file_name).read_text("utf-8").splitlines()]


def to_jsonl(rows):
    """Return `rows` as JSON Lines text."""
    return "".join(json.dumps(row) + "\n" for row in rows)


def get_check_codes(solution, problem=None):
    """Verify `solution` and return the code of each check, in order."""
    return [check.code.value for step in sv.verify(solution, problem).steps for check in step.checks]


numbers = st.one_of(st.integers(0, 99).map(str), st.sampled_from(["0.5", "12.75", "1000"])).map(n.Number)
variables = st.sampled_from("xyzt").map(n.Symbol)


def _build_nary_nodes(node_type, children):
    return st.lists(children, min_size=2, max_size=3).map(lambda items: node_type(tuple(items)))


def _build_ring_operations(children):
    exponents = st.sampled_from("23").map(n.Number)
    return (
        _build_nary_nodes(n.Sum, children)
        | _build_nary_nodes(n.Product, children)
        | children.map(n.Negative)
        | st.builds(n.Power, children, exponents)
    )


def _build_function_calls(function_names, children):
    return st.builds(lambda name, argument: n.Call(name, (argument,)), st.sampled_from(function_names), children)


polynomials = st.recursive(numbers | variables, _build_ring_operations, max_leaves=6)
analytic_expressions = st.recursive(
    numbers | variables | st.just(n.Symbol("pi")),
    lambda children: (
        _build_ring_operations(children)
        | st.builds(n.Quotient, children, children)
        | _build_function_calls(["sin", "cos", "atan", "abs"], children)
    ),
    max_leaves=6,
)
expressions = st.recursive(
    numbers | variables | st.sampled_from(["pi", "theta", "oo"]).map(n.Symbol),
    lambda children: st.one_of(
        _build_ring_operations(children),
        st.builds(n.Quotient, children, children),
        st.builds(n.Power, children, children),
        _build_function_calls(["sin", "ln", "sqrt", "abs", "floor", "factorial"], children),
        st.builds(
            lambda name, left, right: n.Call(name, (left, right)),
            st.sampled_from(["log", "gcd", "binomial", "mod"]),
            children,
            children,
        ),
        st.builds(lambda argument: n.Apply(n.Symbol("f"), (argument,)), children),
        st.builds(n.Indexed, st.just(n.Symbol("a")), children),
    ),
    max_leaves=8,
)
relations = st.builds(n.make_relation, expressions, st.sampled_from("=≠<≤>≥≈"), expressions)
formulas = st.one_of(
    expressions,
    relations,
    _build_nary_nodes(n.Tuple, expressions),
    _build_nary_nodes(n.FiniteSet, expressions),
    st.builds(n.Interval, expressions, expressions, st.sampled_from([(True, True), (True, False), (False, True)])),
    st.builds(lambda cells: n.Matrix(tuple(cells), 2), st.lists(expressions, min_size=4, max_size=4)),
    st.builds(
        lambda name, left, right: n.Logic(name, (left, right)),
        st.sampled_from(["and", "or", "implies"]),
        relations,
        relations,
    ),
)
