"""End-to-end runs of the evaluation harnesses with the symverify grader, and grading of the logs that they write."""

import json
from contextlib import chdir

import pytest
from recipes import run_recipe, run_shell_command

import symverify as sv


def load_outcomes(output_directory):
    return {record["id"]: record["outcome"] for record in map(json.loads, (output_directory / "verdicts.jsonl").open())}


def test_the_recipe_for_lm_evaluation_harness(tmp_path):
    pytest.importorskip("lm_eval")
    run_recipe("lm-evaluation-harness", tmp_path)
    (samples_path,) = tmp_path.glob("results/*/samples_*.jsonl")
    scores_by_id = {row["doc_id"]: row["math_answer"] for row in map(json.loads, samples_path.open())}
    assert scores_by_id == {problem_id: outcome == "right" for problem_id, outcome in load_outcomes(tmp_path).items()}


def test_the_metric_of_lm_evaluation_harness_with_repeats_and_filters(tmp_path):
    lm_eval, datasets = pytest.importorskip("lm_eval"), pytest.importorskip("datasets")
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models.dummy import DummyLM
    from lm_eval.tasks import TaskManager

    from symverify.harnesses.lm_eval import math_answer

    class ScriptedModel(DummyLM):
        def generate_until(self, requests):
            return [("The answer is 0.5.", "The answer is 3.")[index % 2] for index in range(len(requests))]

    rows = datasets.Dataset.from_list([{"question": "Half?", "half": "1/2"}, {"question": "Four?", "half": "4"}])
    task = {
        "task": "halves",
        "custom_dataset": lambda **_: {"test": rows},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "question",
        "doc_to_target": "half",
        "repeats": 2,
        "filter_list": [
            {"name": "first", "filter": [{"function": "take_first"}]},
            {"name": "both", "filter": [{"function": "take_first_k", "k": 2}]},
        ],
        "metric_list": [{"metric": math_answer, "aggregation": "mean", "higher_is_better": True}],
    }
    tracker = EvaluationTracker(output_path=str(tmp_path))
    manager = TaskManager(include_defaults=False)
    evaluation = lm_eval.simple_evaluate(
        ScriptedModel(), tasks=[task], task_manager=manager, evaluation_tracker=tracker
    )
    metrics, samples = evaluation["results"]["halves"], evaluation.pop("samples")
    assert (metrics["math_answer,first"], metrics["math_answer,both"]) == (0.5, 0.25)
    tracker.save_results_aggregated(evaluation, samples)
    tracker.save_results_samples("halves", samples["halves"])
    gradebook = sv.grade_table(tmp_path.glob("**/samples_*.jsonl"))
    assert (len(gradebook), gradebook.accuracy.value, gradebook.pass_at(2).value) == (4, 0.25, 0.5)


def test_the_recipe_for_inspect(tmp_path):
    log = pytest.importorskip("inspect_ai.log")
    run_recipe("Inspect", tmp_path)
    (path,) = tmp_path.glob("logs/*.eval")
    with chdir(tmp_path):
        run_shell_command(
            f"inspect score {path} --scorer symverify/math_answer --action append --overwrite --model mockllm/model"
        )
    for sample in log.read_eval_log(path).samples:
        is_correct = load_outcomes(tmp_path)[sample.id] == "right"
        assert [score.value == "C" for score in sample.scores.values()] == [is_correct, is_correct]


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_inspect_logs_with_epochs_multiple_targets_and_reasoning(tmp_path, log_format):
    inspect = pytest.importorskip("inspect_ai")
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ContentReasoning, ContentText, ModelOutput, ModelUsage, get_model

    from symverify.harnesses.inspect import math_answer

    def generate_reply(messages, *_):
        answer_content = ContentText(text="We work it out. " * 20 + "The answer is 0.5.")
        output = ModelOutput.from_content("mockllm", [ContentReasoning(reasoning=r"Is it \boxed{4}?"), answer_content])
        output.usage = ModelUsage()  # otherwise the mock downloads a tokeniser to count tokens
        return output

    problems = [Sample("Half? " * 40, target="1/2"), Sample("Either?", target=["3", ".5"]), Sample("Four?", target="4")]
    task = inspect.Task(dataset=problems, scorer=math_answer(), epochs=2)
    model = get_model("mockllm/model", custom_outputs=generate_reply)
    (log,) = inspect.eval(task, model=model, log_dir=str(tmp_path), log_format=log_format, display="none")
    gradebook = sv.grade_table(log.location)
    assert log.results.scores[0].metrics["accuracy"].value == gradebook.accuracy.value == pytest.approx(2 / 3)
    assert gradebook.samples_per_problem == {2: 3}


@pytest.mark.parametrize(("heading", "library"), [("DSPy", "dspy"), ("transformers", "transformers")])
def test_the_tool_recipes_run(tmp_path, heading, library):
    pytest.importorskip(library)
    run_recipe(heading, tmp_path)
