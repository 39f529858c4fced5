"""Text in thinking blocks is checked only with `check_thinking=True`."""

import pytest

import symverify as sv

PROBLEM = "What is 6 times 7?"
THINKING, REPLY = "Maybe so.\n\n6 * 7 = 48.", "6 * 7 = 42.\n\nThe answer is 42."


@pytest.mark.parametrize(
    "template",
    [
        "<think>{}</think>{}",
        "{}\n</think>\n\n{}",
        "[THINK]{}[/THINK]{}",
        "<think>{0}</think><think>{0}</think>{1}",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    ],
)
def test_only_the_text_after_the_thinking_is_checked(template):
    response = template.format(THINKING, REPLY)
    report = sv.verify(response, PROBLEM, 42)
    assert (report.refuted, report.score) == (False, 1.0)
    assert [response[slice(*step.span)] for step in report.steps] == REPLY.split("\n\n")
    assert sv.verify(response, PROBLEM, 42, check_thinking=True).refuted


def test_a_step_that_repeats_the_thinking_has_its_own_span():
    assert sv.verify("<think>1 + 1 = 2</think>1 + 1 = 2").steps[0].span == (24, 33)


def test_text_before_the_thinking_is_checked():
    assert sv.verify("1 + 1 = 3 <think>Hmm.</think> The answer is 2.").first_error == 0


@pytest.mark.parametrize(
    ("response", "problem"), [("<think>6 * 7 = 48.", PROBLEM), ("6 * 7 = 48.", PROBLEM + "<think>")]
)
def test_unfinished_thinking_has_no_steps_and_no_answer(response, problem):
    report = sv.verify(response, problem, 42)
    assert (report.steps, report.answer, report.score) == ((), None, 0)


def test_a_list_of_steps_keeps_its_numbering():
    report = sv.verify(["<think>1 + 1 = 3", "2 + 2 = 5</think> 1 + 1 = 2", "3 + 3 = 7"])
    assert ([len(step.checks) for step in report.steps], report.first_error) == ([0, 1, 1], 2)
    assert report.steps[0].text == "<think>1 + 1 = 3"
