import json
import re

import pytest

dspy = pytest.importorskip("dspy")

from scripted import make_lm, make_problems, make_question, make_reply
from symverify.programs import ChainOfThought, CoMAT, examples, metric, optimize

IMPROVED_INSTRUCTION = "Multiply with care."


def reply_with_errors_until_optimized(chat):
    """Answer correctly for even jar counts, or for all given a demo or `IMPROVED_INSTRUCTION`.

    An optimiser's request for new instructions gets `IMPROVED_INSTRUCTION`.
    """
    if "Reply under these headings" not in chat[0]["content"]:
        fields = re.search(r"output fields are:\n((?:\d.*\n?)+)", chat[0]["content"])[1]
        values = {
            name: f"<solve>{IMPROVED_INSTRUCTION}</solve>" if "dict" in type_name else IMPROVED_INSTRUCTION
            for name, type_name in re.findall(r"`(\w+)` \((.*?)\)", fields)
        }
        if "JSON object" in chat[-1]["content"]:
            return json.dumps(values)
        return "\n".join(f"<{name}>{value}</{name}>" for name, value in values.items())
    jar_count = int(re.search(r"(\d+) jars", chat[-1]["content"])[1])
    return make_reply(
        chat, product=None if jar_count % 2 == 0 or IMPROVED_INSTRUCTION in chat[0]["content"] or len(chat) > 4 else 1
    )


def measure_accuracy(program):
    return sum(program(question=problem.question).answer == problem.gold for problem in make_problems(20)[10:]) / 10


@pytest.mark.parametrize("optimizer", ["bootstrap", "mipro", "gepa"])
@pytest.mark.parametrize("has_golds", [True, False])
def test_each_optimiser_improves_a_program(optimizer, has_golds):
    train_problems = [
        problem if has_golds else type(problem)(problem.id, problem.question)
        for problem in make_problems(9)
        if problem.id != "4"
    ]
    with dspy.context(lm=make_lm(reply_with_errors_until_optimized)):
        program = CoMAT()
        optimized_program = optimize(program, train_problems, optimizer, rounds=4, workers=2)
        assert (measure_accuracy(program), measure_accuracy(optimized_program)) == (0.5, 1)
        assert (
            optimized_program(question=make_question(2), options=["14", "15"]).answer == "A"
            and optimized_program.match.demos == []
        )


def test_simba_learns_a_rule_from_better_and_worse_samples():
    call_counter = iter(range(10**6))

    def reply_with_intermittent_errors(chat):
        is_unoptimized_solve = (
            "Reply under these headings" in chat[0]["content"] and IMPROVED_INSTRUCTION not in chat[0]["content"]
        )
        return (
            make_reply(chat, product=1 if next(call_counter) % 3 else None)
            if is_unoptimized_solve
            else reply_with_errors_until_optimized(chat)
        )

    with dspy.context(lm=make_lm(reply_with_intermittent_errors)):
        optimized_program = optimize(ChainOfThought(), make_problems(4), "simba", rounds=1, workers=1)
    assert IMPROVED_INSTRUCTION in optimized_program.solve.signature.instructions


def test_bootstrapping_keeps_only_correct_unrefuted_demos():
    def generate_reply(chat):
        text = make_reply(chat)
        return text.replace("* 7 = 14", "* 7 = 15").replace("3 * 7 = 21", "3 + 7 = 10").replace("\n21", "\n10")

    with dspy.context(lm=make_lm(generate_reply)):
        optimized_program = dspy.BootstrapFewShot(metric).compile(ChainOfThought(), trainset=examples(make_problems(3)))
        optimized_program(question=make_question(9))
        demo_texts = [
            message.text for message in dspy.settings.lm.engine.requests[-1].messages if message.role == "assistant"
        ]
    assert [text.rpartition(" ")[2] for text in demo_texts] == ["108", "28"]


def test_threaded_evaluate_scores_failures_as_zero():
    def generate_reply(chat):
        return make_reply(chat) if " 2 jars" not in chat[-1]["content"] else 1 / 0

    with dspy.context(lm=make_lm(generate_reply)):
        result = dspy.Evaluate(devset=examples(make_problems(4)), metric=metric, num_threads=4)(CoMAT())
    assert [score > 0.9 for *_, score in result.results] == [False, True, True, True]
    assert (metric(examples(make_problems(1))[0], None), metric({}, None, [])) == (0, 0)


@pytest.mark.parametrize("wrapper", [dspy.BestOfN, dspy.Refine])
def test_metric_works_as_reward_function(wrapper):
    products = iter([48, 42])

    def generate_reply(chat):
        if "program_code" in chat[0]["content"]:
            return reply_with_errors_until_optimized(chat)
        product = next(products)
        text = f"6 * 7 = {product}"
        has_hint = IMPROVED_INSTRUCTION in chat[-1]["content"]
        return (
            f"<reasoning>{text}</reasoning><answer>{product}</answer>"
            if has_hint
            else f"{text}\nFinal answer: {product}"
        )

    with dspy.context(lm=make_lm(generate_reply)):
        prediction = wrapper(ChainOfThought(), N=2, reward_fn=metric, threshold=0.9)(question=make_question(6))
        assert (prediction.answer, dspy.settings.lm.engine.requests[0].config.temperature) == ("42", 1)


def test_gepa_feedback_is_specific_to_each_predictor():
    program, example = CoMAT(two_stage=True), dspy.Example(question=make_question(6), answer="42")
    with dspy.context(lm=make_lm(lambda chat: make_reply(chat, product=48, rule="jars * cost")), trace=[]):
        pred = program(question=example.question)
        convert_result, execute_result = (
            metric(example, pred, dspy.settings.trace, "name", [call]) for call in dspy.settings.trace
        )
    assert convert_result.score == execute_result.score == metric(example, pred) < 0.5
    assert ("gives cost" in convert_result.feedback, "not 48" in convert_result.feedback) == (True, False)
    assert ("gives cost" in execute_result.feedback, "not 48" in execute_result.feedback) == (False, True)


def test_the_metric_scores_any_program():
    example = dspy.Example(question=make_question(6), answer="42")
    correct, miscalculated = (dspy.Prediction(reasoning=f"6 * 7 = {product}", result=42) for product in (42, 48))
    assert metric(example, correct) > metric(example, miscalculated) > 0.5 > metric(example, dspy.Prediction(answer=0))
    assert "not 48" in metric(example, miscalculated, [], "predict", None).feedback
