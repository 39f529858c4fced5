import asyncio
import re

import pytest

dspy = pytest.importorskip("dspy")

from scripted import ScriptedServer, make_lm, make_problems, make_question, make_reply
from symverify.programs import ChainOfThought, CoMAT, Repair, Sample, language_model, load, metric, optimize, save
from symverify.programs.solvers.attempts import run_attempt


class UserModule(dspy.Module):
    def __init__(self):
        super().__init__()
        self.predictor = dspy.Predict("task -> working, total: int")

    def forward(self, task, note=""):
        prediction = self.predictor(task=task)
        return dspy.Prediction(steps=[prediction.working], final_answer=prediction.total, note=None, confidence=0.5)


class AsyncOnlyModule(dspy.Module):
    def __init__(self):
        super().__init__()
        self.predictor = dspy.ChainOfThought("question -> final_answer: int")

    async def aforward(self, task):
        return await self.predictor.acall(question=task)


def reply_correctly_after_feedback(chat):
    return make_reply(chat, product=None if "went wrong at" in chat[-1]["content"] else 48)


def call_program(program, call_method):
    return (
        program(task=make_question(6)) if call_method == "call" else asyncio.run(program.acall(task=make_question(6)))
    )


@pytest.mark.parametrize("call_method", ["call", "acall"])
@pytest.mark.parametrize("module_class", [UserModule, AsyncOnlyModule])
def test_repair_passes_findings_to_user_module(module_class, call_method):
    with (
        ScriptedServer(reply_correctly_after_feedback) as server,
        dspy.context(lm=language_model("tiny", server.url), trace=[]),
    ):
        prediction = call_program(Repair(module_class(), rounds=3), call_method)
        assert len(dspy.settings.trace) == 1
    assert (prediction.final_answer, prediction.status, prediction.report.first_error, len(server.calls)) == (
        42,
        "unverified",
        None,
        2,
    )
    assert "status" not in prediction and metric({"question": make_question(6), "answer": "42"}, prediction) == 1


@pytest.mark.parametrize("call_method", ["call", "acall"])
@pytest.mark.parametrize("has_module_lm", [False, True])
@pytest.mark.parametrize("module_class", [UserModule, AsyncOnlyModule])
def test_sample_varies_temperature_and_selects_valid_attempt(module_class, has_module_lm, call_method):
    products, program = iter([48, None, 48]), module_class()
    with ScriptedServer(lambda chat: make_reply(chat, product=next(products))) as server:
        lm = language_model("tiny", server.url)
        program.set_lm(lm if has_module_lm else None)
        with dspy.context(lm=None if has_module_lm else lm, trace=[]):
            prediction = call_program(Sample(program, 3), call_method)
            assert [predictor for predictor, *_ in dspy.settings.trace] == program.predictors()
    assert (prediction.final_answer, len(prediction.samples)) == (42, 3)
    assert sorted(call.get("temperature", 0) for call in server.calls) == [0, 0.7, 0.7]


def test_unparsable_sample_is_skipped():
    with dspy.context(lm=make_lm(lambda chat: make_reply(chat) if dspy.settings.lm.kwargs["temperature"] else "Hm.")):
        prediction = Sample(UserModule(), 2)(make_question(6))
    assert (prediction.final_answer, len(prediction.samples)) == (42, 1)


def test_builtin_programs_support_repair_save_and_acall(tmp_path):
    save(Repair(ChainOfThought()), tmp_path / "mine.json")
    with dspy.context(lm=make_lm(reply_correctly_after_feedback)):
        for program in (load(tmp_path / "mine.json"), Sample(Repair(CoMAT()), 2)):
            assert asyncio.run(program.acall(question=make_question(6))).answer == "42"


def test_user_module_in_repair_is_optimised():
    class QuestionModule(UserModule):
        def forward(self, question, options=None):
            return super().forward(question)

    with dspy.context(lm=make_lm(reply_correctly_after_feedback)):
        optimized_program = optimize(Repair(QuestionModule()), make_problems(3), demos=2)
    assert [demo.total for demo in optimized_program.program.predictor.demos] == [14, 21]


@pytest.mark.parametrize(
    ("fields", "expected_status"),
    [
        ({"result": 7, "confidence": 1.0}, "refuted"),
        ({"result": 1, "confidence": 0.9}, "verified"),
        ({"reasoning": "2x = 2\nx = 1", "answer": ""}, "unverified"),
        ({"answer": [1]}, "verified"),
    ],
)
def test_status_is_computed_from_answer_field(fields, expected_status):
    class ConstantModule(dspy.Module):
        def forward(self, problem):
            return dspy.Prediction(**fields)

    assert Repair(ConstantModule())(problem="Solve 2x + 1 = 3").status == expected_status


def test_empty_answer_field_is_missing_not_truncated():
    prediction = dspy.Prediction(reasoning=r"2x = 2, so \boxed{1}", answer="")
    solution = run_attempt(lambda: prediction, "Solve 2x + 1 = 3", {}).solution
    assert solution.answer is None and not solution.truncated
    assert solution.unparsed.endswith("section is missing")


def test_truncated_reply_has_no_answer():
    with (
        ScriptedServer(lambda chat: (make_reply(chat), "length")) as server,
        dspy.context(lm=language_model("tiny", server.url)),
    ):
        assert Repair(UserModule())(task=make_question(6)).report.answer is None


def test_samples_with_constant_rules_are_unverified():
    with dspy.context(
        lm=make_lm(lambda chat: make_reply(chat, rule="99").replace("6 * 7 = 42", "99").replace("42", "99"))
    ):
        solution = Sample(CoMAT(), k=3)(question=make_question(6))
    assert (solution.answer, solution.status) == ("99", "unverified")


@pytest.mark.parametrize("template", ["### ✅ {}", r"\textbf{{{}:}}", "{}:"])
def test_decorated_and_synonymous_headings_are_parsed(template):
    def reply_with_synonyms(chat):
        synonyms = {"Goal": "To find", "Reasoning": "Working", "Final answer": "Answer"}
        return re.sub(
            r"(?m)^([A-Z][a-z ]+):$", lambda match: template.format(synonyms.get(match[1], match[1])), make_reply(chat)
        )

    with dspy.context(lm=make_lm(reply_with_synonyms)):
        solution = CoMAT()(question=make_question(6))
    assert (solution.answer, solution.unparsed) == ("42", "")


def test_answer_contradicting_rules_and_reasoning_is_refuted():
    with dspy.context(lm=make_lm(lambda chat: make_reply(chat).replace("Final answer:\n42", "Final answer:\n99"))):
        assert CoMAT()(question=make_question(6)).status == "refuted"


def test_facts_in_rules_section_are_accepted():
    with dspy.context(lm=make_lm(lambda chat: make_reply(chat).replace("Facts:\n", ""))):
        assert CoMAT()(question=make_question(6)).parsed
