"""The options of `Reward`, its logged rates, and the reward with no gold."""

import asyncio
import pickle
from functools import partial
from types import SimpleNamespace

import pytest

from symverify import rewards
from symverify.harnesses.lm_eval import process_results
from symverify.rewards import Reward, scoring


def test_options_apply_from_the_constructor_and_from_each_trainers_call():
    batch = {"completions": [r"\boxed{0.333}"], "answer": ["1/3"]}
    assert rewards.answer_reward(**batch) == [1]
    assert Reward(exact=True)(**batch) == partial(rewards.answer_reward, exact=True)(**batch) == [0]
    assert rewards.compute_score("", r"\boxed{0.333}", "1/3", {}, exact=True)["score"] == 0
    assert rewards.compute_step_score("", r"\boxed{101}", "100", {}, tolerance=0.02)["score"] == 0.8
    assert rewards.openrlhf_reward([r"? \boxed{2/4}"], ["?"], ["1/2"], form="lowest-terms")["rewards"] == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: Reward(exat=True),
        lambda: rewards.answer_reward(["?"], ["1"], answer=[1], exat=True),
        lambda: rewards.compute_score("", "1", "1", {}, exat=True),
        lambda: rewards.openrlhf_reward(["?1"], ["?"], ["1"], exat=True),
    ],
)
def test_a_misspelt_option_raises(call):
    with pytest.raises(TypeError, match="exat"):
        call()


@pytest.mark.parametrize(
    "options",
    [{"exact": "no"}, {"tolerance": 5}, {"tolerance": "1e-3"}, {"form": "tidy"}, {"use_gold": False, "exact": True}],
)
def test_an_invalid_option_value_raises_before_training(options):
    with pytest.raises((TypeError, ValueError), match=list(options)[-1]):
        Reward(**options)


def test_columns_and_trainer_arguments_are_not_options():
    keywords = {"steps": [["a"]], "level": [3], "trainer_state": SimpleNamespace(), "log_extra": print}
    assert rewards.answer_reward(["?"], [r"\boxed{1}"], answer=[1], **keywords) == [1]
    assert rewards.compute_score("", "1", "1", {}, reward_router_address="host", reward_model_tokenizer=None)["acc"]


def test_require_box():
    completions = [
        r"\boxed{5}",
        r"\boxed{5}. The answer is 5.",
        "5",
        r"<think>\boxed{5}</think> 5",
        r"\boxed{4} Answer: 5",
    ]
    assert Reward(require_box=True)(completions=completions, answer=[5] * 5) == [1, 1, 0, 0, 0]
    assert Reward(require_box=True, use_gold=False)(["Solve 2x = 10"] * 5, completions) == [1, 1, 0, 0, 0]


def test_check_thinking_scores_the_derivation_inside_the_tags():
    batch = {"prompts": ["What is 6 times 7?"], "completions": ["<think>6 * 7 = 42</think> 42"], "answer": [42]}
    assert (rewards.step_reward(**batch), rewards.step_reward(**batch, check_thinking=True)) == ([0.8], [1])


def test_trl_logs_each_rate():
    logged_metrics = {}
    completions = [r"\boxed{1}", "", r"<think>\boxed{1}", r"\boxed{((}", r"\boxed{1}"]
    Reward(name="maths")(
        ["?", "?", "?", "?", ""], completions, answer=[1, 1, 1, 1, None], log_metric=logged_metrics.__setitem__
    )
    counts = {name.removeprefix("rewards/maths/"): round(5 * rate) for name, rate in logged_metrics.items()}
    assert counts == {
        "acc": 1,
        "no_answer": 2,
        "unfinished_thinking": 1,
        "undecided": 1,
        "unreadable_gold": 1,
        "missing_problem": 1,
    }


def test_verifiers_records_the_metrics_on_the_trace():
    metrics = {}
    trace = SimpleNamespace(last_reply="", record_metrics=metrics.update)
    assert asyncio.run(rewards.verifiers_task_reward({"prompt": "?", "answer": 1}, trace)) == 0
    assert metrics["answer_reward/no_answer"] == 1


@pytest.mark.parametrize(("responses", "expected"), [(["4"], 1), (["4", "5"], 0.5), (["4", "5", "5", "5"], 0.25)])
def test_verls_main_eval_averages_the_results(responses, expected):
    numpy = pytest.importorskip("numpy")
    assert numpy.mean([rewards.compute_score("set", response, "4") for response in responses]) == expected


@pytest.mark.parametrize("blank", [None, "", " ", float("nan")])
def test_a_blank_gold_column_is_skipped(blank):
    assert rewards.answer_reward(["?"], ["It is 18."], answer=[blank], answer_number=[18]) == [1]
    assert process_results({"question": "?", "answer": blank, "answer_number": 18}, ["18"]) == {"math_answer": 1}


def test_a_reward_pickles_and_has_a_name():
    restored = pickle.loads(pickle.dumps(rewards.step_reward))
    assert (restored.__name__, restored(["?"], ["1"], answer=[1])) == ("step_reward", [0.8])
    assert pickle.loads(pickle.dumps(rewards.compute_score))("", "1", "1", {})["score"] == 1


def test_an_unexpected_exception_makes_one_completion_undecided(monkeypatch, internal_errors):
    monkeypatch.setattr(scoring, "grade", lambda *_, **__: [][0])
    assert rewards.compute_score("", "1", "1", {})["undecided"] == 1
    assert len(internal_errors) == 1
    internal_errors.clear()


@pytest.mark.parametrize(
    ("problem", "correct_answer", "incorrect_answer"),
    [
        ("Solve 4x - 5 = 23", "7", "8"),
        ("Solve x^2 - 7x + 12 = 0", "3, 4", "3"),
        ("Solve 2x + 3 > 11", "x > 4", "x > 5"),
        ("Solve x + y = 10 and x - y = 2", "x = 6, y = 4", "x = 4, y = 6"),
        ("Simplify 2x + 3 + 4x", "6x + 3", "2x + 4x + 3"),
        ("Expand (x + 1)^2", "x^2 + 2x + 1", "x^2 + 1"),
        ("Factorise x^2 - 9", "(x - 3)(x + 3)", "x^2 - 9"),
        ("If x = 3, find x^2 + 1.", "10", "7"),
        ("Solve x^2 + 9 = 0", r"\pm 3i", "3i"),
        ("Solve z^4 = 16", "2, -2, 2i, -2i", "2, -2, 2i"),
        ("Find the real solutions of x^2 + 9 = 0", "no solution", r"\pm 3i"),
        (r"Simplify \sin^2 x + \cos^2 x", "1", r"\cos^2 x + \sin^2 x"),
        ("Simplify sqrt(72)", "6 sqrt(2)", "72^{1/2}"),
        ("Evaluate 37 * 43", "1591", "1581"),
        ("Differentiate y = 3x^2", "6x", "3x"),
        ("Integrate 2x", "x^2 + C", "2x^2 + C"),
    ],
)
def test_task_reward_checks_each_kind_of_task(problem, correct_answer, incorrect_answer):
    completions = [rf"\boxed{{{answer}}}" for answer in (correct_answer, incorrect_answer, "banana")] + [
        "I am not sure",
        "",
    ]
    assert rewards.task_reward([problem] * 5, completions) == [1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "problem",
    [
        "Ann has 3 pens and buys 4. How many has she?",
        "Solve 2x + 1 = 9 and double the result.",
        "Solve sin(x) = 0",
        "Solve x + y = 3",
        "",
    ],
)
def test_task_reward_is_none_for_every_completion_of_an_uncheckable_problem(problem):
    assert rewards.task_reward([problem] * 3, [r"\boxed{7}", r"\boxed{8}", ""]) == [None] * 3


@pytest.mark.parametrize(
    "template",
    [
        "<|im_start|>system\nUse at most 99 words.<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
        "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n",
        "<bos><start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n",
        "<s>[INST] {} [/INST]",
        "A conversation between two people. User: {} Assistant:",
        "{} /no_think",
    ],
)
def test_the_task_is_read_from_a_templated_prompt(template):
    prompt = template.format("Solve 4x = 28.")
    result = Reward(use_gold=False).score_for_openrlhf([prompt + r"\boxed{7}"], [prompt], [None])
    assert (result["rewards"], rewards.task_reward([prompt], [r"\boxed{7}"])) == (1, [1])


def test_an_unreadable_gold_is_none_for_every_completion():
    assert rewards.answer_reward(["?"] * 3, [r"\boxed{1}", "", "<think>a"], answer=[r"\frac{"] * 3) == [None] * 3
