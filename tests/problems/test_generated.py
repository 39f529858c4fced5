from collections import Counter

import pytest

import symverify as sv
from symverify import problems
from symverify.errors import UsageError
from symverify.problems.synthetic import HELD_OUT_FAMILY, TASK_GENERATORS


def get_questions(tasks):
    return {problem.question for problem in tasks}


@pytest.mark.parametrize("family", TASK_GENERATORS)
def test_verifier_confirms_every_step_and_answer_without_gold(family):
    form = {"factorise": "factored", "expand": "expanded", "simplify": "expanded"}.get(family)
    for problem in problems.generate(40, families=[family]):
        lines = [*problem.solution.splitlines(), f"Answer: {problem.gold}"]
        assert {step.verdict for step in sv.verify(lines, problem.question).steps} == {sv.Verdict.VALID}, problem
        assert sv.grade(problem.gold, problem.gold, form=form), problem
        assert sv.verify(f"Answer: {problem.gold} + 1", problem.question).refuted, problem


def test_seeded_set_is_prefix_of_larger_set():
    assert problems.generate(200, seed=3)[:50] == problems.generate(50, seed=3) != problems.generate(50, seed=4)
    assert problems.generate(1, "test")[0].question == "Solve x + 10 = 23"


def test_training_split_excludes_test_tasks_and_held_out_family():
    train_tasks, test_tasks = problems.generate(seed=1), problems.generate(split="test", seed=2)
    assert (len(get_questions(train_tasks)), len(get_questions(test_tasks))) == (5000, 500)
    assert not get_questions(train_tasks) & get_questions(test_tasks)
    assert {problem.knowledge_points[0] for problem in train_tasks} == set(TASK_GENERATORS) - {HELD_OUT_FAMILY}
    task_counts = Counter((problem.knowledge_points, problem.difficulty) for problem in test_tasks)
    assert (len(task_counts), max(task_counts.values())) == (30, 17)


def test_dataset_name_selects_families_and_levels():
    tasks = problems.load("generated:expand+linear:0+2", split="train")
    assert {(*problem.knowledge_points, problem.difficulty) for problem in tasks} == {
        (family, level) for family in ("expand", "linear") for level in (0, 2)
    }
    assert problems.load("generated") == problems.generate(split="test")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("generated:cubic", "unknown task family 'cubic'"),
        ("generated:linear:7", "level 7 is out of range"),
        ("generated::easy", "levels must be integers"),
    ],
)
def test_invalid_dataset_name_raises(name, message):
    with pytest.raises(UsageError, match=message):
        problems.load(name)


def test_size_above_available_task_count_raises():
    with pytest.raises(UsageError, match="only about"):
        problems.generate(5000, families=["factorise"], levels=[0])
