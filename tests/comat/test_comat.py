import pytest

import symverify as sv
from symverify.syntax import nodes as n

PROBLEM = "Tickets cost 14 dollars each and bring in 238 dollars. How many are sold?"
OPTIONS = ["15", "17", "19"]


def build_trace(rule="∀n, m: Takings(n, m) ↔ m = 14n", fact="Takings(k, 238)", goal="Find k", answer="B"):
    return (
        "Define predicates:\n- Takings(n, m): n tickets bring in m dollars\n- k: the tickets sold\n\n"
        f"Parse the problem into logic rules:\n1. {rule}\n\nWrite facts:\n- {fact}: what the problem says\n\n"
        f"Parse the question:\n{goal}\n\nAnswer:\nDivide the takings by the price.\n\nFinal Answer: {answer}"
    )


def collect_findings(text):
    return [(finding.stage, finding.check.code.value) for finding in sv.verify(text, PROBLEM, options=OPTIONS).audit]


def test_sections_parse_to_typed_objects():
    formalisation = sv.read_comat(build_trace())
    assert [(definition.symbol, definition.parameters) for definition in formalisation.definitions] == [
        ("Takings", ("n", "m")),
        ("k", ()),
    ]
    assert isinstance(formalisation.rules[0].formulas[0], n.Quantified)
    assert isinstance(formalisation.facts[0].formulas[0], n.Apply)
    assert (formalisation.goal.target, formalisation.steps, formalisation.answer) == (
        n.Symbol("k"),
        ("Divide the takings by the price.",),
        "B",
    )


@pytest.mark.parametrize("style", ["### {}. {}:", "**Step {}: {}**", "{}) {}"])
def test_alternative_heading_styles_are_recognized(style):
    headings = [
        "Define predicates and functions",
        "Parse problem into logical rules",
        "Facts",
        "Parse the question",
        "Solve step by step",
    ]
    text = "\n".join(f"{style.format(number, heading)}\nSomething." for number, heading in enumerate(headings, 1))
    assert list(sv.read_comat(text).sections) == ["definitions", "rules", "facts", "goal", "execution"]


def test_non_comat_solution_has_no_audit():
    assert sv.read_comat("2 + 2 = 4") is None
    assert collect_findings("2 + 2 = 4") == []


def test_a_sound_formalisation_is_solved():
    assert collect_findings(build_trace()) == [("facts", "consistent"), ("goal", "proved"), ("answer", "follows")]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"answer": "C"}, ("answer", "answer-mismatch")),
        ({"fact": "Takings(k, 266)"}, ("facts", "ungrounded")),
        ({"fact": "Income(k, 238)"}, ("facts", "undefined-symbol")),
        ({"fact": "Takings(k, 238) ∧ k + 1 = 10"}, ("facts", "inconsistent")),
        ({"fact": "k > 0"}, ("goal", "undetermined")),
    ],
)
def test_each_finding_names_its_stage(overrides, expected):
    assert expected in collect_findings(build_trace(**overrides))


def test_a_mismatch_lowers_the_score():
    correct_report, incorrect_report = (
        sv.verify(build_trace(answer=option_letter), PROBLEM, options=OPTIONS) for option_letter in "BC"
    )
    assert correct_report.score > incorrect_report.score
    assert "k = 17" in incorrect_report.feedback


def test_implications_are_forward_chained():
    text = build_trace(
        rule="∀x, p, m: Price(x, p) ∧ Total(x, m) → Count(x, m/p)",
        fact="Price(show, 14) ∧ Total(show, 238)",
        goal="Find k such that Count(show, k)",
    )
    assert ("answer", "follows") in collect_findings(text)


def build_named_trace(rule, reasoning, answer):
    facts = "Facts:\n- day_1_sales = 50\n- tan = 2\nGoal:\nFind left"
    return f"Rules:\n- {rule}\n{facts}\nReasoning:\n{reasoning}\nFinal answer: {answer}"


@pytest.mark.parametrize(
    ("rule", "reasoning", "answer", "expected_code"),
    [
        ("left = day_1_sales - tan", "50 - 2 = 48", "48", "follows"),
        ("left = day_1_sales - tan", "50 + 2 = 52", "52", "answer-mismatch"),
        ("left = day_1_sales - tan", "50 - 2 = 48 yards, and 48 * 3 = 144", "144", "other-reading"),
        ("left = day_1_sales - 20%", "50 * 0.8 = 40", "40", "other-reading"),
        ("left = day_1_sales - spent", "50 - 2 = 48", "48", "undetermined"),
    ],
)
def test_multi_letter_variables_are_audited(rule, reasoning, answer, expected_code):
    assert sv.verify(build_named_trace(rule, reasoning, answer)).audit[-1].check.code == expected_code
