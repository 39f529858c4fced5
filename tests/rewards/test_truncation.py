"""Completions that are truncated inside a thinking block that the chat template opened."""

import asyncio
from types import SimpleNamespace

import pytest

from symverify.rewards import Reward

FINISHED = r"So it is 42.</think> The answer is \boxed{42}."
TRUNCATED = r"So the answer is \boxed{42}. Multiplying once more to be sure, we"
ANSWER_ONLY = r"The answer is \boxed{42}."
ANSWER_WITH_SIGN_OFF = r"The answer is \boxed{42}. Ask if you need more 🙂"
STOP_TOKEN_ID = 2


def score_group(reward, completions, prompt="What is 6 times 7?", **keywords):
    prompts = [[{"role": "user", "content": prompt}]] * len(completions)
    return reward(prompts, completions, answer=[42] * len(completions), **keywords)


def test_a_closing_tag_in_the_group_requires_one_of_the_others():
    assert score_group(Reward(), [TRUNCATED, FINISHED, ANSWER_ONLY]) == [0, 1, 0]


def test_a_closing_tag_earlier_in_the_run_applies_to_single_calls():
    compute_score = Reward().score_for_verl
    scores = [compute_score("set", response, "42", {})["score"] for response in (FINISHED, TRUNCATED, ANSWER_ONLY)]
    assert scores == [1, 0, 1]


def test_a_stray_closing_tag_does_not_affect_a_model_that_does_not_think():
    reward = Reward()
    assert score_group(reward, [ANSWER_ONLY] * 14 + [FINISHED, ANSWER_WITH_SIGN_OFF]) == [1] * 16
    assert score_group(reward, [ANSWER_WITH_SIGN_OFF]) == [1]


def test_a_run_may_mix_templates():
    assert Reward()(["a", "a", "b", "b"], [FINISHED, TRUNCATED, ANSWER_ONLY, "42"], answer=[42] * 4) == [1, 0, 1, 1]


def test_a_model_that_writes_its_own_opening_tag_need_not_think():
    assert score_group(Reward(), ["<think>" + FINISHED, ANSWER_WITH_SIGN_OFF, "<think>" + TRUNCATED]) == [1, 1, 0]


@pytest.mark.parametrize(
    ("completion_ids", "expected"),
    [
        ([[7] * 311, [8] * 311], [0, 0]),
        ([[7] * 512, [7] * 99 + [STOP_TOKEN_ID]], [0, 1]),
        ([[7] * 511 + [STOP_TOKEN_ID], [7] * 99 + [STOP_TOKEN_ID]], [1, 1]),
        ([[7] * 310 + [STOP_TOKEN_ID]] * 2, [1, 1]),
        ([[7] * 310 + [3], [7] * 99 + [STOP_TOKEN_ID]], [1, 1]),
    ],
)
def test_truncation_is_inferred_from_token_counts(completion_ids, expected):
    assert score_group(Reward(), [ANSWER_ONLY, ANSWER_ONLY], completion_ids=completion_ids) == expected


def test_the_trainers_truncation_flag():
    def score_trace(**fields):
        return asyncio.run(
            Reward().score_for_verifiers({"answer": 42}, SimpleNamespace(last_reply=ANSWER_ONLY, **fields))
        )

    assert (score_trace(is_truncated=True), score_trace(is_truncated=False)) == (0, 1)
    assert score_trace(is_truncated=True, assistant_messages=[SimpleNamespace(reasoning_content="Hmm.")]) == 1
    assert Reward().score_for_verl("set", ANSWER_ONLY, "42", {"truncated": True})["unfinished_thinking"] == 1


def test_require_reasoning_end_overrides_the_inference():
    assert score_group(Reward(require_reasoning_end=True), [ANSWER_ONLY, ANSWER_ONLY, FINISHED]) == [0, 0, 1]
    lenient_reward = Reward(require_reasoning_end=False)
    assert score_group(lenient_reward, [FINISHED, TRUNCATED, "<think>" + TRUNCATED]) == [1, 1, 0]
    assert lenient_reward(["What is 6 times 7?<think>\n"], [ANSWER_ONLY], answer=[42]) == [1]


def test_a_closing_tag_without_preceding_thinking_is_ignored():
    assert score_group(Reward(), [ANSWER_ONLY, "</think>no"]) == [1, 0]


def test_only_the_assistants_turn_can_open_the_thinking():
    assert score_group(Reward(), [ANSWER_ONLY], "What is 6 times 7? Begin with <think>") == [1]
    prefilled_prompt = [
        {"role": "user", "content": "What is 6 times 7?"},
        {"role": "assistant", "content": "<think>\n"},
    ]
    assert Reward()([prefilled_prompt], [ANSWER_ONLY], answer=[42]) == [0]
