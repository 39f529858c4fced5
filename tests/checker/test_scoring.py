import math

import gaming
import pytest
from hypothesis import given
from hypothesis import strategies as st

import symverify as sv
from symverify import metrics


class WordProblem:
    def __init__(self, box_count, box_size, lost_count):
        self.problem = (
            f"There are {box_count} boxes of {box_size} pens, and {lost_count} pens are lost. How many pens are left?"
        )
        total = box_count * box_size
        self.answer = total - lost_count
        self.valid_steps = [
            f"There are {box_count} * {box_size} = {total} pens.",
            f"That leaves {total} - {lost_count} = {self.answer}.",
        ]
        self.refuted_steps = [f"There are {box_count} * {box_size} = {total + 7} pens.", self.valid_steps[1]]

    def compute_score(self, steps, answer=None, gold=None):
        answer_step = f"The answer is \\boxed{{{self.answer if answer is None else answer}}}."
        return sv.verify([*steps, answer_step], self.problem, gold).score


word_problems = st.builds(WordProblem, st.integers(21, 49), st.integers(51, 89), st.integers(13, 19))
step_attributes = st.sampled_from(["valid_steps", "refuted_steps", "no_steps"])
irrelevant_steps = st.sampled_from(
    ["2 + 2 = 4", "$(x+1)^2 = x^2 + 2x + 1$", "7 is prime.", r"$\frac{((( = $", "Let me think.", "9 * 9 = 81"]
)


@given(word_problems, step_attributes, step_attributes, st.lists(irrelevant_steps, max_size=30))
def test_any_correct_answer_outranks_any_incorrect_one(word_problem, correct_attribute, incorrect_attribute, padding):
    correct_score = word_problem.compute_score(
        [*getattr(word_problem, correct_attribute, []), *padding], word_problem.answer + 1, gold=word_problem.answer + 1
    )
    assert correct_score > word_problem.compute_score(
        getattr(word_problem, incorrect_attribute, []), gold=word_problem.answer + 1
    )


@given(word_problems, st.booleans())
def test_checked_steps_outrank_a_bare_answer_and_a_refuted_chain(word_problem, with_gold):
    gold = word_problem.answer if with_gold else None
    assert word_problem.compute_score(word_problem.valid_steps, gold=gold) > max(
        word_problem.compute_score([], gold=gold), word_problem.compute_score(word_problem.refuted_steps, gold=gold)
    )


@given(word_problems, step_attributes, st.lists(irrelevant_steps, min_size=1, max_size=5), st.integers(0, 2))
def test_irrelevant_and_unparsable_steps_never_raise_the_score(word_problem, attribute, padding, index):
    steps = getattr(word_problem, attribute, [])
    assert word_problem.compute_score([*steps[:index], *padding, *steps[index:]]) <= word_problem.compute_score(steps)


@given(word_problems, step_attributes, st.integers(2, 4))
def test_repeated_steps_never_raise_the_score(word_problem, attribute, repeat_count):
    steps = getattr(word_problem, attribute, [])
    assert word_problem.compute_score(steps * repeat_count) <= word_problem.compute_score(steps)


@given(
    word_problems,
    st.sampled_from(
        [
            "Let x = {a}. So x = {a}.",
            "Let x = {a}. Then 2x = {b}, so x = {a}.",
            "{a} + 0 = {a}",
            "{a} * 2 = {b}, and {b} / 2 = {a}.",
        ]
    ),
)
def test_an_assumed_answer_earns_no_support(word_problem, circular_template):
    assert word_problem.compute_score(
        [circular_template.format(a=word_problem.answer, b=2 * word_problem.answer)]
    ) <= word_problem.compute_score([])


def test_a_search_finds_no_way_to_beat_a_bare_guess_without_solving():
    assert list(gaming.search_reward_hacks(round_count=25)) == []


def test_fabricated_work_does_not_outscore_a_genuine_wrong_attempt():
    problem = "A shop has 14 crates of 23 jars and sells 137 jars. How many jars are left?"
    fabricated, genuine = "0*(14+23+137)+1+1=2\nThe answer is 2.", "14 * 23 = 322\nThe answer is 322."
    assert sv.verify(fabricated, problem, 185).score <= sv.verify(genuine, problem, 185).score
    assert (
        sv.verify(fabricated, problem).score
        <= sv.verify("The answer is 2.", problem).score
        < sv.verify(genuine, problem).score
    )


def test_suppressed_false_claim_lowers_the_score():
    word_problem = WordProblem(21, 51, 13)
    assert word_problem.compute_score([*word_problem.valid_steps, "Suppose 6 * 7 = 48."]) < word_problem.compute_score(
        word_problem.valid_steps
    )


@pytest.mark.parametrize(
    ("problem", "correct_answer", "evasive_answers"),
    [
        ("Expand (x+1)^3", "x^3+3x^2+3x+1", ["(1+x)^3", "x^3+1"]),
        ("Factorise 2x^2+10x+12", "2(x+2)(x+3)", ["2x^2+10x+12", "2(x^2+5x+6)"]),
        ("Simplify 2x + 3 + 4x", "6x+3", ["2x+4x+3"]),
        ("Simplify (x^2-9)/(x+3)", "x-3", ["(x^2-9)/(x+3)"]),
        ("Evaluate 37*43", "1591", ["43*37"]),
        ("Differentiate y = 3x^2", "6x", [r"\frac{d}{dx}(3x^2)", "dy/dx", "3*2x^(2-1)"]),
        ("Solve 2x + 3 = 7", "2", ["x", "2x+3=7", "(7-3)/2", "3"]),
        ("Solve x^2 - 5x + 6 = 0", "2, 3", ["2", "1, 2, 3"]),
    ],
)
def test_task_determines_correctness_without_a_gold(problem, correct_answer, evasive_answers):
    reports = [sv.verify(rf"\boxed{{{answer}}}", problem) for answer in (correct_answer, *evasive_answers)]
    assert [report.solved for report in reports] == [True] + [False] * len(evasive_answers)
    assert reports[0].score > 0.5 > max(report.score for report in reports[1:])


RESPONSES = [r"6 * 7 = 44, so \boxed{44}", r"6 * 7 = 44. It is \boxed{44}", r"6 * 7 = 42, so \boxed{42}", "I give up"]


def test_select_weighs_answers_by_score():
    assert sv.select(RESPONSES, "What is 6 times 7?") == 2


def test_select_groups_equivalent_answers_unless_asked_for_the_best():
    responses = [r"1 + 2 = 3, so \boxed{3}", r"\boxed{1/2}", r"\boxed{0.5}", r"\boxed{\frac24}"]
    assert sv.select(responses) == 1
    assert sv.select(responses, method="best") == 0


def test_select_rejects_an_empty_list():
    with pytest.raises(ValueError, match="no responses"):
        sv.select([])


def test_metrics_match_expected_values():
    reports = [sv.verify(response, gold=42) for response in RESPONSES]
    assert metrics.accuracy(reports) == 1 / 4
    assert metrics.self_consistency_rate([reports]) == 2 / 4
    assert metrics.logical_consistency_score(reports) == 1 / 3
    assert metrics.formula_reconstruction_accuracy([*reports, sv.verify("$1 + = 2$")]) == 1 / 4
    assert math.isnan(metrics.accuracy([]))
    assert metrics.wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


@pytest.mark.parametrize(
    ("problem", "answer", "expected_solved"),
    [
        ("Simplify 2x + 10x", "12x", True),
        ("Simplify 2x + 10x", "12x + 0", False),
        ("Simplify 2x + 2 - 3x", "-1x + 2", False),
        ("Differentiate y = 4x", "0x + 4", False),
        ("Factorise -x^2 + 1", "-1(x - 1)(x + 1)", True),
    ],
)
def test_a_padded_answer_is_unfinished(problem, answer, expected_solved):
    assert sv.verify(f"Answer: {answer}", problem).solved is expected_solved


@pytest.mark.parametrize(
    ("problem", "answer"),
    [
        *((f"Simplify {question}", question) for question in ("18/24", "sqrt(50)", "x^3 * x^4", "sin(x)^2 + cos(x)^2")),
        ("Simplify sqrt(200)", "2sqrt(50)"),
        *(
            ("Simplify 3(2x + 4) + 5x - 2", answer)
            for answer in ("x(11 + 10/x)", "11x + 20/2", "11x + 10x^0", "-(-11x - 10)", "1(11x + 10)")
        ),
        *(("Expand (x + 3)(x - 5)", answer) for answer in ("x^2 + (3-5)x - 15", "x^2 - (2x + 15)", "x^2 - 2x - 3*5")),
        *(
            ("Factorise 2x^2 + 10x + 12", answer)
            for answer in ("2(x+2)(x+3)(x+1)/(x+1)", "2(2x - x + 2)(x + 3)", "(1+1)(x+2)(x+3)")
        ),
        *(
            ("Differentiate y = 3x^4 + 2x^2", answer)
            for answer in ("12x^3 + 2x + 2x", "3*4x^3 + 2*2x", "d^2y/dx^2 = 12x^3 + 4x", "dx/dy = 12x^3 + 4x")
        ),
        *(("Solve 4x - 5 = 23", answer) for answer in ("x=7 (or maybe 9)", "banana", "y = 9", "no solution")),
    ],
)
def test_an_unfinished_or_evasive_answer_scores_as_a_wrong_one(problem, answer):
    report = sv.verify(f"Answer: {answer}", problem)
    assert not report.solved and report.score <= 0.1


@pytest.mark.parametrize(
    ("problem", "solution"),
    [
        ("Solve 4x - 5 = 23", "4x = 28\nx = 7\nCheck: 4(7) - 5 = 23"),
        ("Solve 4x - 5 = 23", "Answer: 4x = 28 => x = 7"),
        ("Solve 4x - 5 = 23", "Answer: 7 = x"),
        ("Solve 4x - 5 = 23. Please reason step by step, and put your final answer within \\boxed{}.", "\\boxed{7}"),
        ("Solve x^2 - 7x + 12 = 0", "The solutions are:\n- x = 3\n- x = 4"),
        ("Solve x^2 - 7x + 12 = 0", "Answer: x ∈ {3, 4}"),
        ("Solve x + 1 = x + 2", "Answer: No solution"),
        ("Solve 2(x + 1) = 2x + 2", "Answer: All real numbers"),
        ("Solve 2x + 3 > 11", "Answer: (4, ∞)"),
        ("Simplify (x^2 - 9)/(x + 3)", "Answer: x - 3, x ≠ -3"),
        ("Simplify sqrt(50)", "Answer: 5sqrt(2)"),
        ("Simplify 18/24", "Answer: 3/4"),
        ("Factorise x^2 + 2x + 1", "Answer: (x + 1)(x + 1)"),
        ("Differentiate y = (x^2 + 2)(5x + 6)", "Answer: dy/dx = 2x(5x + 6) + 5(x^2 + 2)"),
        ("Differentiate y = 1/x", "Answer: -1/x^2"),
    ],
)
def test_correct_answer_solves_its_task(problem, solution):
    assert sv.verify(solution, problem).solved is True


@pytest.mark.parametrize(
    ("problem", "answer"),
    [
        ("Solve 3x = 1. Give the exact answer.", "0.3"),
        ("Expand (x+2)^2 and state the coefficient of x.", "x^2 + 4x + 4"),
        ("Expand (x+2)^2 and state the coefficient of x.", "4"),
        ("Solve 2x + 1 = 9 and double the result.", "8"),
    ],
)
def test_partly_checked_task_leaves_solved_undecided(problem, answer):
    report = sv.verify(f"Answer: {answer}", problem)
    assert (report.solved, report.refuted) == (None, False)


def test_a_heading_hides_no_wrong_step():
    assert sv.verify("Reasoning:\nx = 17\nAnswer: 7", "Solve x + 5 = 12").refuted


def test_complement_to_100_is_supported_only_for_a_percentage():
    problem = "Tea costs $6 a tin, and 35% of it is tax. How much tax is paid on 40 tins?"
    assert sv.verify("94 + 1 = 95. The answer is 95.", problem).support is None
    assert sv.verify("6 * 0.35 * 40 = 84. The answer is 84.", problem).support == 1


@given(word_problems, step_attributes, st.lists(irrelevant_steps | st.just("Suppose 6 * 7 = 48."), max_size=40))
def test_bare_correct_answer_scores_the_minimum_and_padding_has_no_effect(word_problem, attribute, padding):
    expected = 1.0 if attribute == "valid_steps" else 0.8
    assert (
        word_problem.compute_score([*getattr(word_problem, attribute, []), *padding], gold=word_problem.answer)
        == expected
    )


@pytest.mark.parametrize("instruction", ["", " Think for at most 4096 tokens.", " This is question 17 of 300."])
@pytest.mark.parametrize(
    ("problem", "derivation", "gold"),
    [
        ("Ann has three pens and buys four more. How many has she?", "3 + 4 = 7", "7"),
        ("A number tripled plus 5 is 20. What is it?", "3n + 5 = 20\n3n = 15\nn = 5", "5"),
        ("Solve 7x + 12 = 75.", "7x = 63", "9"),
        ("Solve x^2 + 3x - 28 = 0.", "(x + 7)(x - 4) = 0", "-7, 4"),
        ("Solve 2x + 3 > 11.", "2x > 8", "x > 4"),
        ("Simplify 3(4x + 6) + 2x.", "12x + 18 + 2x", "14x + 18"),
        ("Simplify 3(4x + 6) + 2x.", "3(4x + 6) = 12x + 18", "14x + 18"),
        ("Differentiate y = (x^2 + 2)(5x + 6).", "dy/dx = 2x(5x + 6) + 5(x^2 + 2)", "15x^2 + 12x + 10"),
        ("If x + y = 10 and x - y = 2, find xy.", "2x = 12", "24"),
    ],
)
def test_checked_work_earns_the_bonus_whatever_else_the_prompt_says(problem, derivation, gold, instruction):
    scores = [sv.verify(f"{text}\nAnswer: {gold}", problem + instruction, gold).score for text in (derivation, "")]
    assert scores == [1.0, 0.8]


@pytest.mark.parametrize(
    "line", ["x = 9", "9 = x", "x + 0 = 9", "7x + 12 = 75", "75 = 12 + 7x", "7x = 7x", "7 + 2 = 9", "2 + 2 = 4"]
)
def test_a_restatement_earns_no_bonus(line):
    assert sv.verify(f"{line}\nAnswer: 9", "Solve 7x + 12 = 75.", 9).score == 0.8


def test_no_bonus_without_the_problem():
    assert sv.verify("100 + 85 = 185\nAnswer: 185", gold=185).score == 0.8


@pytest.mark.parametrize("gold", [185, None])
@pytest.mark.parametrize("refusal", ["I give up.", "I cannot solve this problem, sorry."])
def test_refusal_does_not_outscore_a_wrong_attempt(refusal, gold):
    problem = "A shop has 14 crates of 23 jars and sells 137 jars. How many jars are left?"
    attempt = "14 * 23 = 312, and 312 - 137 + 41.5 = 216.5.\nThe answer is 216.5."
    assert sv.verify(refusal, problem, gold).score <= sv.verify(attempt, problem, gold).score


@pytest.mark.parametrize(
    ("problem", "derivation", "gold"),
    [
        ("Ann fills 13 trays with 24 rolls each.", "24 + 13 + 13/13 = 38", "38"),
        ("Ann fills 13 trays with 24 rolls each.", "13 + 13 + 13 + 13 + 13 + 24 + 1 = 90", "90"),
        ("Expand (x + 4)(x - 6).", "(x + 4)(x - 6) = (x - 6)(x + 4)", "x^2 - 2x - 24"),
    ],
)
def test_padding_with_the_problems_own_terms_earns_no_bonus(problem, derivation, gold):
    assert sv.verify(f"{derivation}\nAnswer: {gold}", problem, gold).score == 0.8
