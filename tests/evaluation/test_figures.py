import random
from itertools import combinations
from statistics import fmean

import pytest

import symverify as sv
from symverify.errors import UsageError
from symverify.metrics import wilson_interval
from symverify.utils.statistics import compute_paired_difference, compute_pass_at_k, estimate_proportion


def grade_problems(*problems, **keywords):
    rows = [
        {"problem": f"Problem {index}", "gold": gold, "responses": responses}
        for index, (gold, *responses) in enumerate(problems)
    ]
    return sv.grade_table(rows, workers=1, **keywords)


def test_pass_at_k_is_the_mean_over_all_k_subsets():
    for correct_count in range(7):
        samples = [True] * correct_count + [False] * (6 - correct_count)
        assert compute_pass_at_k(6, correct_count, 3) == pytest.approx(fmean(map(any, combinations(samples, 3))))


def test_one_sample_for_each_problem_gives_wilsons_interval():
    estimate = estimate_proportion([(1, 1)] * 7 + [(0, 1)] * 3)
    assert (estimate.low, estimate.high) == pytest.approx(wilson_interval(7, 10))


def test_repeating_each_sample_does_not_narrow_the_interval():
    estimate = estimate_proportion([(16, 16)] * 7 + [(0, 16)] * 3)
    assert (estimate.low, estimate.high) == pytest.approx(wilson_interval(7, 10))


@pytest.mark.parametrize("problem_count", [10, 30])
def test_intervals_have_about_95_percent_coverage(problem_count):
    rng, is_covered, false_positives = random.Random(0), [], []
    for _ in range(600):
        probabilities = [rng.betavariate(0.6, 0.4) for _ in range(problem_count)]
        first_counts, second_counts = (
            [sum(rng.random() < probability for _ in range(8)) for probability in probabilities] for _ in range(2)
        )
        estimate = estimate_proportion((correct_count, 8) for correct_count in first_counts)
        paired_difference = compute_paired_difference(
            (first_count / 8, second_count / 8)
            for first_count, second_count in zip(first_counts, second_counts, strict=True)
        )
        is_covered.append(estimate.low <= 0.6 <= estimate.high)
        false_positives.append(
            paired_difference.p_value < 0.05 or not paired_difference.low <= 0 <= paired_difference.high
        )
    assert 0.93 <= fmean(is_covered) <= 0.98
    assert fmean(false_positives) <= 0.07


def test_a_few_unequal_differences_get_the_exact_test():
    assert compute_paired_difference([(1, 0.75), (1, 0.75), (1, 0.5), (1, 0.25), (1, 0.75), (0, 0)]).p_value == 2 / 2**5
    assert compute_paired_difference([(1, 2 / 3), (1, 1 / 3), (0, 1 / 3)]).p_value == pytest.approx(6 / 8)
    assert compute_paired_difference([(1, 0)] * 1600 + [(0, 1)] * 1500).p_value == pytest.approx(0.0725, abs=1e-3)


def test_majority_vote_groups_equivalent_answers_and_splits_ties():
    gradebook = grade_problems(("0.5", "1/2", "0.5", "3", ""), ("1", "1", "2", "", ""), ("1", "2", "2", "2", "1"))
    assert (gradebook.accuracy.value, gradebook.pass_at(4).value) == (4 / 12, 1)
    assert gradebook.majority_at(4).value == pytest.approx((1 + 0.5 + 0) / 3)
    assert gradebook.majority_at(1).value == pytest.approx(gradebook.pass_at(1).value)
    with pytest.raises(UsageError, match="at most 4"):
        gradebook.pass_at(5)


def test_select_prefers_a_valid_derivation_when_the_vote_is_tied():
    gradebook = grade_problems((42, r"6 * 7 = 44, so \boxed{44}", r"6 * 7 = 42, so \boxed{42}"))
    assert (gradebook.majority_at(2).value, gradebook.select_at(2).value) == (0.5, 1)


@pytest.mark.parametrize(
    ("make_cells", "expected_counts"),
    [
        (lambda problem, sample: {"id": problem}, {3: 4}),
        (lambda problem, sample: {"question": f"Q{problem}"}, {3: 4}),
        (lambda problem, sample: {"id": f"{problem}-{sample}", "question": f"Q{problem}"}, {3: 4}),
        (lambda problem, sample: {"id": sample, "question": f"Q{problem}"}, {3: 4}),
        (lambda problem, sample: {"id": f"{problem}-{sample}", "prompt": "zero-shot"}, {1: 12}),
        (lambda problem, sample: {}, {1: 12}),
    ],
)
def test_rows_are_grouped_by_problem(make_cells, expected_counts):
    rows = [
        make_cells(problem_index, sample_index) | {"response": "1", "gold": problem_index % 2}
        for sample_index in range(3)
        for problem_index in range(4)
    ]
    assert sv.grade_table(rows).samples_per_problem == expected_counts


def test_metrics_are_grouped_by_any_column():
    rows = [
        {"response": "1", "gold": index % 2, "doc": {"level": 10 if index < 3 else 9}, "odd": index % 2}
        for index in range(5)
    ]
    levels = sv.grade_table([*rows, {"response": "1", "gold": 1}]).by("level")
    assert [(level, group.accuracy.value) for level, group in levels.items()] == [
        ("9", 0.5),
        ("10", 1 / 3),
        ("(none)", 1),
    ]
    assert {odd: len(group) for odd, group in levels["10"].by("odd").items()} == {"0": 2, "1": 1}
    with pytest.raises(UsageError, match="topic"):
        sv.grade_table(rows).by("topic")


def test_a_comparison_pairs_problems_in_any_order():
    first_rows = [{"question": f"Q{index}", "gold": "Add.\n#### 1", "response": int(index < 30)} for index in range(41)]
    second_rows = [
        {"question": f"Q{index}", "gold": 1, "response": int(index < 20 or index == 39)}
        for index in reversed(range(40))
    ]
    comparison = sv.grade_table(first_rows).compare(sv.grade_table(second_rows))
    paired_difference = comparison.difference
    assert (
        comparison.better,
        comparison.paired_by,
        comparison.unpaired,
        paired_difference.wins,
        paired_difference.losses,
    ) == ("first", "text", (1, 0), 10, 1)
    assert (paired_difference.value, paired_difference.p_value) == pytest.approx((9 / 40, 2 * 12 / 2**11))
    assert sv.grade_table(first_rows).compare(sv.grade_table(first_rows)).better is None


def test_other_prompts_pair_by_id_and_other_data_sets_not_at_all():
    def grade_run(prompt, gold):
        return sv.grade_table(
            [{"id": index, "prompt": f"{prompt} {index}", "response": "1", "gold": gold} for index in range(3)]
        )

    assert grade_run("Solve", 1).compare(grade_run("Think, then solve", 1)).paired_by == "id"
    with pytest.raises(UsageError, match="share no problem"):
        grade_run("Solve", 1).compare(grade_run("Name", 2))


def test_unreadable_and_contradicted_golds_are_suspect():
    gradebook = grade_problems(
        ("((", "1", "2"), ("5", "1/2", "0.5", "5"), ("5", "1", "2", "3"), ("5", "4"), ("5", "4", "5")
    )
    assert [(suspect.place, suspect.answer, suspect.votes) for suspect in gradebook.suspect_golds()] == [
        ("row 1", None, 0),
        ("row 2", "1/2", 2),
    ]


def test_causes_are_computed_lazily():
    problems = (42, "6 * 7 = 44.\nThe answer is 44.", "-42", "42"), (1, "-1")
    assert grade_problems(*problems).causes() == grade_problems(*problems, explain=True).causes()
    assert {cause: count for cause, (count, _) in grade_problems(*problems).causes().items()} == {
        "sign": 2,
        "arithmetic-slip": 1,
    }
