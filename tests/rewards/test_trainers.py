"""Tests that call each reward with the arguments that its training framework passes."""

import asyncio
import inspect
from array import array
from types import SimpleNamespace

import pytest

from symverify import rewards
from symverify.tables.columns import PROBLEM_TABLE_COLUMNS

DERIVED_RESPONSE = r"6 * 7 = 42. \boxed{42}"
QUESTION = "A box holds 6 pens. How many pens are in 7 boxes?"


def test_rewards_for_trl():
    chats = [
        [{"role": "assistant", "content": text}]
        for text in (r"6 * 7 = 42. \boxed{42}", r"\boxed{42}", r"\boxed{41}", "42")
    ]
    columns = {
        "prompts": [[{"role": "user", "content": QUESTION}]] * 4,
        "answer": [42, "42", 42, "(("],
        "trainer_state": None,
    }
    assert rewards.answer_reward(completions=chats, **columns) == [1, 1, 0, None]
    assert rewards.answer_reward(["?"], ["It is 5."], solution=[r"So \boxed{5}"]) == [1]
    derived_score, answer_only_score, incorrect_score, unparsable_gold_score = rewards.step_reward(
        completions=chats, **columns
    )
    assert derived_score > answer_only_score > incorrect_score
    assert unparsable_gold_score is None
    with pytest.raises(ValueError, match="column of gold answers"):
        rewards.answer_reward(["?"], ["5"], result=[5])


def test_rewards_accept_the_column_formats_of_data_sets():
    messages = [
        {"role": "assistant", "content": [{"type": "text", "text": "It is 20."}]},
        {"role": "tool", "content": "3"},
    ]
    assert rewards.answer_reward(["?"], [messages], Answer=["B"], choices=["['10', '20']"]) == [1]
    assert rewards.compute_score("any", r"\boxed{2, 1}", array("i", [1, 2]))["score"] == 1


@pytest.mark.parametrize("column", PROBLEM_TABLE_COLUMNS["gold"])
def test_rewards_find_the_gold_where_grade_does(column):
    assert rewards.answer_reward(["?"], ["It is 5."], **{column: [5], "solution": ["7"]}) == [1]


def test_a_gold_may_be_nested_as_in_verls_files():
    assert rewards.answer_reward(["?"], ["It is 5."], reward_model=[{"ground_truth": "5"}]) == [1]


@pytest.mark.parametrize("choices", [["4", "5", "6", "7"], ["1", "2", "3", "4"], ["3", "0", "1", "2"]])
def test_an_mmlu_gold_is_an_option_index(choices):
    responses = [rf"\boxed{{{letter}}}" for letter in "ABCD"]
    assert rewards.answer_reward(["?"] * 4, responses, answer=[1] * 4, choices=[choices] * 4) == [0, 1, 0, 0]
    assert rewards.compute_score("mmlu", responses[0], 0, {"choices": choices})["acc"] == 1


def test_a_gold_equal_to_an_option_text_is_not_an_index():
    assert rewards.answer_reward(["?"] * 2, ["A", "B"], answer=["1"] * 2, choices=[["1", "2", "3"]] * 2) == [1, 0]
    assert rewards.answer_reward(["?"], ["B"], answer=[1], options=[["7", "8", "9"]]) == [None]


def test_separate_reasoning_content_scores_the_same_as_inline_reasoning():
    def make_completion(reasoning, content):
        return [{"role": "assistant", "reasoning_content": reasoning, "content": content}]

    columns = {"prompts": [QUESTION] * 2, "answer": [42] * 2}
    inline_response = "<think>\n6 * 7 = 42.\n</think>\n\n\\boxed{42}"
    separate_score, inline_score = rewards.step_reward(
        completions=[make_completion("6 * 7 = 42.", r"\boxed{42}"), inline_response], **columns
    )
    assert separate_score == inline_score
    assert rewards.answer_reward(
        completions=[make_completion(DERIVED_RESPONSE, ""), make_completion(DERIVED_RESPONSE, None)], **columns
    ) == [0, 0]


def test_thinking_opened_by_the_prompt_requires_a_closing_tag():
    prompts = [f"{QUESTION}<think>\n"] * 2
    assert rewards.answer_reward(prompts, [DERIVED_RESPONSE, r"Hm.</think> \boxed{42}"], answer=[42, 42]) == [0, 1]


@pytest.mark.parametrize("missing_kind", ["None", "NaN", "NA"])
@pytest.mark.parametrize("reward", [rewards.answer_reward, rewards.step_reward])
def test_missing_values_do_not_raise(missing_kind, reward):
    missing_value = (
        pytest.importorskip("pandas").NA if missing_kind == "NA" else {"None": None, "NaN": float("nan")}[missing_kind]
    )
    correct_score, missing_gold_score, missing_response_score = reward(
        [missing_value] * 3,
        [DERIVED_RESPONSE, DERIVED_RESPONSE, missing_value],
        answer=[42, missing_value, 42],
        problem=[missing_value] * 3,
        options=[missing_value] * 3,
    )
    assert (correct_score > 0.5, missing_gold_score, missing_response_score < 0.1) == (True, None, True)
    assert rewards.compute_step_score(missing_value, missing_value, missing_value, missing_value)["acc"] == 0
    assert (
        rewards.compute_score("", DERIVED_RESPONSE, 42, {"question": missing_value, "options": missing_value})["acc"]
        == 1
    )
    assert (
        rewards.openrlhf_reward([missing_value], [missing_value], [missing_value])["rewards"]
        == rewards.verifiers_reward(missing_value, missing_value, missing_value, missing_value)
        == 0
    )


def test_verl_gets_the_score_and_the_accuracy():
    keywords = {"data_source": "any", "ground_truth": "42", "extra_info": {"question": QUESTION, "answer": "#### 7"}}
    assert set(rewards.compute_score(solution_str="#### 4", **keywords).values()) == {0}
    derived_result, answer_only_result = (
        rewards.compute_step_score(solution_str=text, **keywords) for text in (DERIVED_RESPONSE, "#### 42")
    )
    assert derived_result["score"] > answer_only_result["score"]
    assert derived_result["acc"] == answer_only_result["acc"] == 1
    batch = {"data_sources": ["a", "b"], "solution_strs": [DERIVED_RESPONSE, "3"], "ground_truths": [42, 42]}
    assert [result["score"] for result in rewards.compute_score(**batch, extra_infos=[{}, {}])] == [1, 0]


@pytest.mark.parametrize("decode_prompt", [lambda prompt: prompt, lambda prompt: "<s>" + prompt.replace("\n", " \n")])
def test_openrlhf_is_scored_on_the_response_and_not_on_the_prompt(decode_prompt):
    prompt = f"<|im_start|>user\n{QUESTION} Answer like \\boxed{{42}}.<|im_end|>\n<|im_start|>assistant\n"
    responses = ["<|im_end|>", "The answer is 42<|im_end|>", "#### 41</s>"]
    results = [rewards.openrlhf_reward([decode_prompt(prompt) + response], [prompt], ["42"]) for response in responses]
    assert [result["rewards"] for result in results] == [0, 1, 0]
    assert (results[1]["scores"], results[1]["extra_logs"]["acc"], results[0]["extra_logs"]["no_answer"]) == (1, 1, 1)
    batch_result = rewards.openrlhf_step_reward(
        [prompt + DERIVED_RESPONSE, prompt + "#### 42"], [prompt] * 2, ["42"] * 2
    )
    assert (batch_result["rewards"][0] > batch_result["rewards"][1], batch_result["scores"]) == (True, [1, 1])


class FakePydanticModel(SimpleNamespace):
    def model_dump(self):
        return vars(self)


def test_verifiers_passes_arguments_by_parameter_name():
    def call_by_signature(function, **available_arguments):
        return function(**{name: available_arguments[name] for name in inspect.signature(function).parameters})

    completion = [FakePydanticModel(role="assistant", content=DERIVED_RESPONSE, reasoning_content=None)]
    state = {"prompt": [FakePydanticModel(role="user", content=QUESTION)], "completion": completion, "info": {}}
    assert [call_by_signature(rewards.verifiers_reward, answer=answer, **state) for answer in ("42", "41")] == [1, 0]
    assert call_by_signature(rewards.verifiers_step_reward, answer="42", **state) > 0.5
    available_arguments = {
        "task": FakePydanticModel(prompt=QUESTION, answer="42"),
        "trace": SimpleNamespace(last_reply=DERIVED_RESPONSE),
    }
    assert asyncio.run(call_by_signature(rewards.verifiers_task_reward, **available_arguments)) == 1
    assert asyncio.run(call_by_signature(rewards.verifiers_task_step_reward, **available_arguments)) > 0.5


def test_a_gold_may_be_nested_in_a_mapping():
    assert [rewards.compute_score("d", response, {"target": "12"})["acc"] for response in ("12", "13")] == [1, 0]
    assert rewards.answer_reward(completions=["12", "12"], answer=[{"ground_truth": 12}, {"seed": 12}]) == [1, None]
