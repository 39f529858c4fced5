from itertools import islice

import pytest
from fuzzing import OTHER_PAIRS, TASK_PAIRS, check_pair, generate_pairs

import symverify as sv
from symverify.extraction.task import TaskType, extract_task

PAIRS_PER_SEED = 100


@pytest.mark.parametrize("verb", TaskType)
def test_the_generator_covers_every_kind_of_task(verb):
    assert {extract_task(pair.problem).task_type for pair in TASK_PAIRS[verb]} == {verb}


@pytest.mark.parametrize("seed", range(3))
def test_no_generated_pair_raises(seed):
    for *texts, options in islice(generate_pairs(seed), PAIRS_PER_SEED):
        check_pair(*texts, *options)


@pytest.mark.parametrize("completion", ["I am not sure", "none", "The answer is unknown.", r"\boxed{\text{no idea}}"])
def test_a_prose_answer_is_neither_confirmed_nor_refuted(completion):
    for pair in [*(pair for pairs in TASK_PAIRS.values() for pair in pairs), *OTHER_PAIRS]:
        report = sv.verify(completion, pair.problem)
        assert (report.first_error, report.solved) == (None, None), pair.problem
