import json
import math
import pickle

import pytest

import symverify as sv
from symverify.render.html import render_html_fragment

PROBLEM = "A hall has 14 rows of 23 seats, and 137 are taken. How many are free?"
SOUND_STEPS = ["There are 14 * 23 = 322 seats.", "So 322 - 137 = 185 are free.", "The answer is 185."]
UNSUPPORTED_STEPS = [
    SOUND_STEPS[0],
    "We can assume that 41 more seats are added instead, considering that about 6.5 rows are at the back.",
    "However, this does not seem right. Let us re-evaluate.",
    "The answer is 57.5.",
]
REFUTED_STEPS = [SOUND_STEPS[0], "So 322 - 137 = 195 are free.", "The answer is 195."]


def test_confirmed_derivation_has_low_risk_and_unsupported_one_has_high_risk():
    sound_report, unsupported_report = (sv.verify(steps, PROBLEM) for steps in (SOUND_STEPS, UNSUPPORTED_STEPS))
    assert (sound_report.suspect, sound_report.reasons) == (None, ())
    assert (unsupported_report.suspect, unsupported_report.first_error, bool(unsupported_report.reasons)) == (
        1,
        None,
        True,
    )
    assert sound_report.risk < 0.5 < unsupported_report.risk


@pytest.mark.parametrize("steps", [SOUND_STEPS, UNSUPPORTED_STEPS, REFUTED_STEPS])
def test_step_risks_compose_to_report_risk(steps):
    report = sv.verify(steps, PROBLEM)
    assert 1 - math.prod(1 - step.risk for step in report.steps) == pytest.approx(report.risk)


def test_refuted_step_has_risk_one():
    report = sv.verify(REFUTED_STEPS, PROBLEM)
    assert (report.risk, report.steps[1].risk, report.suspect, report.reasons) == (1, 1, 1, ("it is refuted",))
    assert "suspicion" not in str(report)


def test_wording_changes_risk_but_not_score():
    plain_report, hedged_report = (
        sv.verify([prefix + SOUND_STEPS[0], *SOUND_STEPS[1:]], PROBLEM) for prefix in ("", "Clearly, I assume. ")
    )
    assert (plain_report.score == hedged_report.score, plain_report.risk < hedged_report.risk) == (True, True)


def test_suspect_step_is_rendered_differently_from_refuted_step():
    report = sv.verify(UNSUPPORTED_STEPS, PROBLEM)
    assert str(report).startswith("suspicion: step 2\n")
    assert "An estimate, not a proof" in str(report)
    assert 'class="unknown suspect"' in render_html_fragment(report)
    assert 'class="invalid' not in render_html_fragment(report)


@pytest.mark.parametrize(
    ("steps", "judge_output", "expected_suspect"),
    [
        (SOUND_STEPS, 1, 1),
        (SOUND_STEPS, [0.1, 0.2, 0.9], 2),
        (UNSUPPORTED_STEPS, None, None),
        (UNSUPPORTED_STEPS, NotImplemented, 1),
        (REFUTED_STEPS, 0, 0),
        (REFUTED_STEPS, 2, 1),
        (REFUTED_STEPS, None, 1),
    ],
)
def test_judge_changes_only_the_suspect(steps, judge_output, expected_suspect):
    baseline_report, judged_report = (
        sv.verify(steps, PROBLEM),
        sv.verify(steps, PROBLEM, judge=lambda report: judge_output),
    )
    assert judged_report.suspect == expected_suspect
    assert (judged_report.steps, judged_report.score, judged_report.risk) == (
        baseline_report.steps,
        baseline_report.score,
        baseline_report.risk,
    )
    assert pickle.loads(pickle.dumps(judged_report)) == judged_report
    assert json.loads(json.dumps(judged_report.to_dict()))["suspect"] == expected_suspect


@pytest.mark.parametrize(
    "judge",
    [
        lambda report: 1 / 0,
        *(
            lambda report, judge_output=judge_output: judge_output
            for judge_output in (7, "1", True, 0.9, [0.5], [True] * 3)
        ),
    ],
)
def test_judge_failure_is_reported_and_preserves_refutations(judge):
    report = sv.verify(REFUTED_STEPS, PROBLEM, judge=judge)
    assert (report.first_error, report.suspect) == (1, 1)
    assert f"the judge failed: {report.opinion.failure}" in str(report)


def test_a_very_long_solution_has_a_risk():
    assert 0 < sv.verify(["Clearly we assume this instead."] * 3000).risk <= 1
