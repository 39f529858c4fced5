import itertools
import json
import pickle
from pathlib import Path

import pytest

dspy = pytest.importorskip("dspy")

from scripted import make_lm, make_question, make_reply, make_sections
from symverify.programs import ChainOfThought, CoMAT, Direct, Faithful, ProgramConfig, Repair, Sample, load, save
from symverify.programs.demos import SOLUTION_DEMO

from symverify.errors import UsageError


def run_program(program, script=make_reply, question=None, **inputs):
    lm = make_lm(script)
    with dspy.context(lm=lm):
        return program(question=question or make_question(6), **inputs), lm.engine.requests


@pytest.mark.parametrize(("two_stage", "expected_call_count"), [(False, 1), (True, 2)])
def test_comat_returns_typed_verified_output(two_stage, expected_call_count):
    solution, requests = run_program(CoMAT(two_stage=two_stage))
    assert (solution.answer, solution.status, solution.parsed, len(requests)) == (
        "42",
        "unverified",
        True,
        expected_call_count,
    )
    assert [str(entry.formulas[0]) for entry in solution.formalisation.facts] == ["jars = 6", "each = 7"]
    assert solution.report.audit[-1].check.code == "follows"
    assert {(request.config.temperature, len(request.messages)) for request in requests} == {(0, 3)}
    assert pickle.loads(pickle.dumps(solution)).answer == "42"


def test_solution_demo_is_valid():
    solution, _ = run_program(CoMAT(), lambda chat: chat[2]["content"], SOLUTION_DEMO["question"])
    assert (solution.answer, solution.parsed, solution.report.feedback) == ("108", True, "No step is refuted.")


@pytest.mark.parametrize(
    "steps", [subset for size in range(5) for subset in itertools.combinations((1, 2, 3, 4), size)]
)
@pytest.mark.parametrize("two_stage", [False, True])
def test_any_conversion_step_can_be_omitted(steps, two_stage):
    solution, requests = run_program(CoMAT(steps, two_stage))
    prompts = " ".join(message.text for request in requests for message in request.messages)
    prompted_steps = tuple(number for number, name in enumerate(list(make_sections(1))[:4], 1) if f"{name}:" in prompts)
    assert (prompted_steps, solution.answer, solution.parsed) == (steps, "42", True)


def test_baselines_return_the_answer():
    assert [run_program(program)[0].answer for program in (Direct(), ChainOfThought(), Faithful())] == ["42"] * 3


@pytest.mark.parametrize(
    ("task", "answer", "expected_status"),
    [
        ("Solve 6x + 11 = 53.", "7", "verified"),
        ("Solve 6x + 11 = 53.", "8", "refuted"),
        ("Factorise x^2 + 3x + 2.", "(x + 1)(x + 2)", "verified"),
        ("Differentiate x^3.", "3x^2", "verified"),
        (make_question(6), "6 + 7 = 13", "unverified"),
    ],
)
def test_an_answer_is_verified_against_the_task(task, answer, expected_status):
    assert run_program(Direct(), lambda chat: f"Final answer: {answer}", task)[0].status == expected_status


def test_a_copy_of_the_question_is_not_verified():
    assert (
        run_program(Direct(), lambda chat: "Final answer: x^2 + 3x + 2", "Factorise x^2 + 3x + 2.")[0].status
        != "verified"
    )


@pytest.mark.parametrize(
    ("program_class", "other_rule", "expected_status"),
    [(CoMAT, "each * jars", "verified"), (CoMAT, "jars + each", "unverified"), (ChainOfThought, "", "unverified")],
)
@pytest.mark.parametrize("options", [None, ["13", "42"]])
def test_answer_is_verified_against_another_samples_conversion(program_class, other_rule, expected_status, options):
    def generate_reply(chat):
        return make_reply(chat, rule=other_rule) if dspy.settings.get("sample") else make_reply(chat)

    assert run_program(Sample(program_class(), 2), generate_reply, options=options)[0].status == expected_status


@pytest.mark.parametrize(
    ("rules", "expected_answer"),
    [("plums^2 = 49\n- plums > 0", "7"), ("plums = jars / 4", "1.5"), ("plums = jars * price", None)],
)
def test_faithful_answer_comes_from_solver(rules, expected_answer):
    solution, _ = run_program(Faithful(), lambda chat: make_reply(chat).replace("plums = jars * each", rules))
    assert solution.answer == expected_answer


def test_the_solver_takes_values_from_definitions_and_reads_possessives():
    text = "Definitions:\n- jars: the jars (6)\nRules:\n- Ola's_share = jars * 7\nGoal: Find Ola's_share"
    assert run_program(Faithful(), lambda chat: text)[0].answer == "42"


@pytest.mark.parametrize(
    ("text", "expected_answer"),
    [
        ("Well, 6 * 7 = 42, so the answer is 42.", "42"),
        ("<think>Facts:\nnone. Final answer: 1</think>It is \\boxed{42}", "42"),
        ("Rules:\n- multiply them\nFinal answer: 42", "42"),
        ("", None),
    ],
)
def test_malformed_output_keeps_its_answer_without_retry(text, expected_answer):
    solution, requests = run_program(CoMAT(), lambda chat: text)
    assert (solution.answer, solution.status, solution.parsed, len(requests)) == (
        expected_answer,
        "unverified",
        False,
        1,
    )


@pytest.mark.parametrize(
    ("original_text", "replacement"),
    [
        ("Final answer:\n42", "Answer: 42"),
        ("Final answer:\n42", "**Answer:**\n42"),
        ("Final answer:\n42", "### Answer\n42\n\nI hope that this helps."),
        ("Final answer:\n42", "So the answer is \\boxed{42}."),
        ("Definitions:", "## Variables"),
        ("Rules:", "**Equations:**"),
        ("Facts:", "Given:"),
        ("Reasoning:", "Step-by-step solution:"),
        ("Find plums", "plums"),
        ("Find plums", "Find the number `plums`."),
        ("Find plums", "Find plums (those used in all)"),
        ("Find plums", "Find the whole crop (jars * each)"),
        ("Find plums", "Find jars * each"),
        ("- each = 7", "- each = 7  # from the problem"),
        ("- each = 7", "- `each = 7`"),
        ("- each = 7", "- each = 7 (given)"),
        ("- each = 7", "- each = $7"),
    ],
)
def test_reply_format_variants_are_parsed(original_text, replacement):
    solution, _ = run_program(CoMAT(), lambda chat: make_reply(chat).replace(original_text, replacement))
    assert (solution.answer, solution.unparsed, solution.report.audit[-1].check.code) == ("42", "", "follows")


@pytest.mark.parametrize(
    ("original_text", "replacement", "expected_error"),
    [
        ("Facts:\n- jars = 6\n- each = 7\n", "", "the Facts section is missing"),
        ("plums = jars * each", "multiply them", "a line of the rules is not a formula: “multiply them”"),
        ("Find plums", "Find it all out", "the goal names no unknown: “Find it all out”"),
        ("answer:\n42", "answer: maybe 42, or maybe 43", "the final answer commits to no single value"),
    ],
)
def test_unparsed_states_the_format_error(original_text, replacement, expected_error):
    solution, _ = run_program(CoMAT(), lambda chat: make_reply(chat).replace(original_text, replacement))
    assert (solution.parsed, solution.unparsed) == (False, expected_error)


def test_configured_adapter_is_used_and_echoed_placeholder_is_ignored():
    with dspy.context(adapter=dspy.XMLAdapter()):
        solution, requests = run_program(Direct(), lambda chat: "<answer>\n{answer}\n</answer>")
    assert (solution.answer, "<question>" in requests[0].messages[-1].text) == (None, True)
    with dspy.context(adapter=dspy.ChatAdapter(use_json_adapter_fallback=False)):
        assert run_program(ChainOfThought(), lambda chat: "The answer is 42.")[0].answer == "42"


def test_option_matching_is_independent_of_order_and_labels():
    prompts = set()
    for options in itertools.permutations(["$40", "42 plums", "13"]):
        solution, requests = run_program(CoMAT(), options=list(options))
        assert solution.answer == "ABC"[options.index("42 plums")]
        prompts |= {request.messages[-1].text for request in requests}
    assert len(prompts) == 1
    assert run_program(CoMAT(), question=f"{make_question(6)}\n(A) 13\n(B) 40\n(C) 42")[0].answer == "C"


def test_the_model_matches_only_what_the_verifier_cannot():
    def generate_reply(chat):
        return "Final answer: More than forty." if "Result: 42" in chat[-1]["content"] else make_reply(chat)

    solution, requests = run_program(CoMAT(), generate_reply, options={"P": "a dozen", "Q": "more than forty"})
    assert (solution.answer, len(requests)) == ("Q", 2)


@pytest.mark.parametrize("two_stage", [False, True])
@pytest.mark.parametrize(
    ("reply_overrides", "expected_finding", "keeps_conversion"),
    [({"product": 48}, "6*7 is 42, not 48", True), ({"rule": "jars + each"}, "give plums = 13, but", False)],
)
def test_repair_retries_the_failed_stage(two_stage, reply_overrides, expected_finding, keeps_conversion):
    def generate_reply(chat):
        return make_reply(chat) if "Findings:" in chat[-1]["content"] else make_reply(chat, **reply_overrides)

    with dspy.context(trace=[]):
        solution, requests = run_program(Repair(CoMAT(two_stage=two_stage)), generate_reply)
        traced_outputs = [dict(outputs) for *_, outputs in dspy.settings.trace]
    last_prompt = requests[-1].messages[-1].text
    assert (solution.answer, solution.status, len(requests)) == ("42", "unverified", 2 + two_stage)
    assert (expected_finding in last_prompt, "Rules:" in last_prompt) == (True, keeps_conversion)
    assert "48" not in str(traced_outputs) and "+" not in str(traced_outputs)


def test_repair_stops_when_nothing_is_wrong_or_nothing_changes():
    assert len(run_program(Repair(rounds=5))[1]) == 1
    solution, requests = run_program(Repair(rounds=5), lambda chat: make_reply(chat, product=48, rule="jars * cost"))
    assert (solution.status, len(requests)) == ("refuted", 3)


def test_repair_discards_misleading_conversion():
    def generate_reply(chat):
        return make_reply(chat, product=13, rule="jars + cost") if "Rules:" in chat[0]["content"] else make_reply(chat)

    solution, requests = run_program(Repair(), generate_reply)
    assert (solution.answer, solution.formalisation, len(requests)) == ("42", None, 3)


def test_repair_falls_back_to_solver_if_reasoning_stays_refuted():
    solution, requests = run_program(Repair(rounds=5), lambda chat: make_reply(chat, product=48))
    assert (solution.sections["reasoning"], solution.status, len(requests)) == (
        "Solving gives: plums = 42",
        "unverified",
        2,
    )


def test_sampling_prefers_valid_minority():
    products = iter([48, 48, 42, 42, 48])
    solution, requests = run_program(Sample(ChainOfThought()), lambda chat: make_reply(chat, product=next(products)))
    assert (solution.answer, len(solution.samples)) == ("42", 5)
    assert sorted(request.config.temperature for request in requests) == [0, 0.7, 0.7, 0.7, 0.7]


def test_constrain_is_rejected_without_grammar_support():
    with pytest.raises(UsageError, match="hf:"):
        run_program(CoMAT(constrain=True))


def test_saved_program_round_trips(tmp_path):
    program = Sample(Repair(CoMAT((1, 3), two_stage=True), rounds=1), k=2)
    stage = program.program.program.execute
    stage.signature = stage.signature.with_instructions("Be brief.")
    stage.demos = [dspy.Example(question="Q", definitions="D", facts="F", reasoning="R", answer="A")]
    save(program, tmp_path / "p.json")
    assert ProgramConfig.from_program(load(tmp_path / "p.json")) == ProgramConfig(
        "comat-two-stage", (1, 3), False, 1, 2
    )
    _, requests = run_program(load(tmp_path / "p.json", k=1, repair=0))
    assert (requests[1].system.split("\n")[0], requests[1].messages[3].text) == (
        "Be brief.",
        "Reasoning:\nR\nFinal answer: A",
    )


def test_version_1_program_file_loads(tmp_path):
    config = {"program": "cot", "steps": [1, 2, 3, 4], "constrain": False, "repair": 0, "k": 1}
    stages = {"solve": {"instructions": "Count.", "demos": [{"question": "Q", "reasoning": "R", "answer": "A"}]}}
    (tmp_path / "p.json").write_text(json.dumps({"format_version": 1, "recipe": config, "stages": stages}), "utf-8-sig")
    program = load(tmp_path / "p.json")
    assert (program.solve.signature.instructions, program.solve.demos[0].answer) == ("Count.", "A")


def test_program_saved_by_0_2_0_round_trips(tmp_path):
    path = Path(__file__).parents[1] / "cases/program-version-1.json"
    save(load(path), tmp_path / "again.json")
    stored_document = json.loads(path.read_text("utf-8"))
    assert json.loads((tmp_path / "again.json").read_text("utf-8")) == stored_document
    solution, (first_request, *_) = run_program(load(path))
    assert solution.answer == "42" and first_request.system.startswith("Name each quantity – briefly.")
    assert stored_document["stages"]["convert"]["demos"][0]["facts"] in first_request.messages[3].text


@pytest.mark.parametrize(
    ("text", "expected_error"), [("[1]", "not a program"), ('{"format_version": 9}', "later release")]
)
def test_load_rejects_malformed_and_newer_files(tmp_path, text, expected_error):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(UsageError, match=expected_error):
        load(tmp_path / "p.json")
