import json
import sys
from dataclasses import replace
from random import Random

import pytest
from metamath_cases import ENCODER_PARTS, build_tiny_model

import symverify as sv
from symverify.cli import main
from symverify.errors import UsageError
from symverify.metamath import PRESETS, load, train
from symverify.metamath.data.corpus import build_corpus
from symverify.metamath.generation.inference import verify_chain
from symverify.metamath.training.sampling import ChainSampler
from symverify.metamath.training.self_training import SelfTrainingBuffer, extract_chain_answer, is_verified
from symverify.problems import Problem

SMALL_CONFIG = replace(
    PRESETS["scratch"], steps=40, warmup=4, batch=8, max_tokens=24, sampled_chains=12, sample_every=4
)
TASKS = [
    Problem(
        f"{addend} {root}", f"Solve x + {addend} = {root + addend}", str(root), solution=f"x = {root}", difficulty=0
    )
    for addend in range(1, 7)
    for root in range(1, 4)
]
LABELLED_TASKS, UNLABELLED_TASKS = TASKS[:6], [replace(task, gold=None, solution=None) for task in TASKS[6:]]
SELF_TRAINING_CONFIG = replace(SMALL_CONFIG, lead_in=0.0, save_every=16)


def read_accepted_chains(checkpoint_directory):
    return [json.loads(line) for line in (checkpoint_directory / "samples.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def start_directory(tmp_path_factory):
    train(LABELLED_TASKS, SMALL_CONFIG, checkpoint_directory := tmp_path_factory.mktemp("start"), progress=False)
    return checkpoint_directory


@pytest.fixture(scope="module")
def self_trained_directory(start_directory, tmp_path_factory):
    train(
        UNLABELLED_TASKS,
        SELF_TRAINING_CONFIG,
        checkpoint_directory := tmp_path_factory.mktemp("practised"),
        start=start_directory,
        progress=False,
    )
    return checkpoint_directory


def test_self_training_improves_accuracy_without_gold_answers(start_directory, self_trained_directory):
    def count_correct_answers(checkpoint_directory):
        answers = load(checkpoint_directory).ask([task.question for task in TASKS[6:]], k=1, max_new_tokens=16)
        return sum(bool(sv.grade(answer.text, task.gold)) for answer, task in zip(answers, TASKS[6:], strict=True))

    gold_by_question = {task.question: task.gold for task in TASKS}
    assert all(
        sv.grade(row["solution"], gold_by_question[row["problem"]])
        for row in read_accepted_chains(self_trained_directory)
    )
    assert count_correct_answers(self_trained_directory) > count_correct_answers(start_directory)


def test_self_training_resumes_to_identical_weights(start_directory, self_trained_directory, tmp_path):
    with pytest.raises(SystemExit):
        train(
            UNLABELLED_TASKS,
            SELF_TRAINING_CONFIG,
            tmp_path,
            start=start_directory,
            on_step=lambda step, _: step == 18 and sys.exit(),
        )
    with pytest.raises(UsageError, match="differs in start"):
        train(UNLABELLED_TASKS, SELF_TRAINING_CONFIG, tmp_path, start=self_trained_directory)
    train(UNLABELLED_TASKS, SELF_TRAINING_CONFIG, tmp_path, start=start_directory)
    assert (tmp_path / "model.safetensors").read_bytes() == (self_trained_directory / "model.safetensors").read_bytes()
    assert read_accepted_chains(tmp_path) == read_accepted_chains(self_trained_directory)


def test_train_command_accepts_table_without_answers(start_directory, tmp_path, capsys):
    (tmp_path / "tasks.csv").write_text(
        "\n".join(["problem", "How old is Ann?", *(task.question for task in UNLABELLED_TASKS)])
    )
    arguments = [
        "table",
        "--data",
        tmp_path / "tasks.csv",
        "--start",
        start_directory,
        "--steps",
        4,
        "--out",
        tmp_path / "out",
    ]
    assert main(["train", *map(str, arguments)]) == 0
    assert "12 for self-training of 13" in capsys.readouterr().err
    assert read_accepted_chains(tmp_path / "out")


def test_worked_option_limits_labelled_problems(tmp_path, capsys):
    arguments = "generated:factorise:0 --worked 10 --preset scratch --steps 1 --out"
    assert main(["train", *arguments.split(), str(tmp_path)]) == 0
    assert "10 usable problems of 10" in capsys.readouterr().err


def test_empty_buffer_and_incompatible_start_raise_usage_errors(start_directory, tmp_path):
    with pytest.raises(UsageError, match="solved none"):
        train(UNLABELLED_TASKS[:1], SMALL_CONFIG, tmp_path)
    with pytest.raises(UsageError, match="differs in lora_rank"):
        train(UNLABELLED_TASKS, replace(SMALL_CONFIG, lora_rank=2), tmp_path, start=start_directory)


@pytest.mark.parametrize(
    ("question", "chain", "expected"),
    [
        ("Solve 3x + 7 = 19", "3x = 12\nx = 4\nAnswer: 4", True),
        ("Solve 3x + 7 = 19", "3x = 15\nx = 4\nAnswer: 4", False),
        ("Solve 3x + 7 = 19", "3x = 12\n3x = 12\nx = 4\nAnswer: 4", False),
        ("Solve 3x + 7 = 19", "3x 12 )\nAnswer: 4", False),
        ("Solve 3x + 7 = 19", "3x = 12\nAnswer: 3x = 12", False),
        ("Solve 3x + 7 = 19", "3x = 12\nAnswer: (19 - 7)/3", False),
        ("Solve 3x + 7 = 19", "3x = 12\nAnswer: 4 or 5", False),
        ("Solve 3x + 7 = 19", "Answer: 4", False),
        ("Solve x^2 - 5x + 6 = 0", "(x - 2)(x - 3) = 0\nAnswer: 2", False),
        ("Differentiate y = 3x^2", "dy/dx = 6x\nAnswer: 6x", True),
        ("Differentiate y = 3x^2", "dy/dx = 6x\nAnswer: d/dx(3x^2)", False),
    ],
)
def test_is_verified_rejects_reward_hacking(question, chain, expected):
    assert is_verified(verify_chain(chain, question), prose=False) == expected


@pytest.mark.parametrize(
    ("verb", "expression", "final_form", "intermediate_forms"),
    [
        ("Factorise", "2x^2 + 10x + 12", "2(x + 2)(x + 3)", ["2(x^2 + 5x + 6)", "2x^2 + 10x + 12"]),
        ("Simplify", "2x + 3 + 4x", "6x + 3", ["2x + 4x + 3"]),
        ("Simplify", "8x - 4 + 4x + 4", "12x", ["12x + 0", "12x - 0"]),
        ("Simplify", "2x + 4 - 2x", "4", ["-0x + 4"]),
        ("Simplify", "x + 2 - 2x", "-x + 2", ["-1x + 2"]),
        ("Expand", "2(x + 3)", "2x + 6", ["2(x + 3)"]),
    ],
)
def test_is_verified_requires_answer_in_final_form(verb, expression, final_form, intermediate_forms):
    for answer in (final_form, *intermediate_forms):
        report = verify_chain(f"{expression} = {final_form}\nAnswer: {answer}", f"{verb} {expression}")
        assert is_verified(report, prose=False) == (answer == final_form), answer


def test_chain_answer_must_be_unique_and_on_last_line():
    chains = ["x = 4\nAnswer: 4", "Answer: 3\nAnswer: 4", "Answer: 4\nx = 5", "x = 4", "Answer: 3 Answer: 4"]
    assert list(map(extract_chain_answer, chains)) == ["4", "", "", "", ""]


@pytest.mark.parametrize(("judge", "expected_index"), [("verifier", 4), ("gold", 3), ("vote", 0)])
def test_each_judge_selects_most_probable_accepted_chain(judge, expected_index, monkeypatch):
    chains = [*["x = 2\nAnswer: 2"] * 3, "x = 3\nAnswer: 1", "x = 1\nAnswer: 1"]
    model = build_tiny_model(judge=judge, sampled_chains=5, without=(*ENCODER_PARTS, "cell"))
    monkeypatch.setattr(
        ChainSampler, "sample_chains", lambda *_: [[model.create_decoding_state(0, "?", chain) for chain in chains]]
    )
    corpus = build_corpus([], model.config, TASKS[:1])
    assert corpus.examples[0].gold == ("1" if judge == "gold" else "")
    assert SelfTrainingBuffer(corpus, model.config).sample_accepted_chains([0], ChainSampler(model)) == [
        (0, chains[expected_index])
    ]


def test_unsolved_problem_is_replaced_by_example_of_same_level():
    level_3_tasks = [replace(task, difficulty=3) for task in (LABELLED_TASKS[1], UNLABELLED_TASKS[0])]
    buffer = SelfTrainingBuffer(build_corpus([LABELLED_TASKS[0], *level_3_tasks], SMALL_CONFIG), SMALL_CONFIG)
    assert {example.question for example in buffer.select_examples([2] * 9, Random(0))} == {LABELLED_TASKS[1].question}
    buffer.add_chains([(2, "Answer: 1")])
    assert (buffer.get_unsolved_indices([0, 2]), buffer.select_examples([2], Random(0))[0].gold) == ([], "1")
