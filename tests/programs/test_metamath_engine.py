import json

import pytest

dspy = pytest.importorskip("dspy")
metamath = pytest.importorskip("symverify.metamath", exc_type=ImportError)

from symverify.programs import language_model

from symverify.cli import main
from symverify.problems import Problem

QUESTION = "Ola has 6 plums and picks 7. How many has she?"


@pytest.fixture(scope="module")
def model_name(tmp_path_factory):
    checkpoint_directory = tmp_path_factory.mktemp("metamath")
    config = metamath.PRESETS["tiny"].apply_overrides(["steps=60", "check_every=100"])
    metamath.train([Problem("1", QUESTION, "13", equation="x=6+7")], config, checkpoint_directory, progress=False)
    return f"metamath:{checkpoint_directory}"


def test_solve_shows_the_routing_beside_each_step(model_name, capsys):
    assert main(["solve", QUESTION, "--model", model_name]) == 0
    first_line, *_, last_line = capsys.readouterr().out.splitlines()
    assert ("6+7=13" in first_line, "| parser 0." in first_line, last_line[:22]) == (
        True,
        True,
        "Answer: 13 (unverified",
    )


def test_eval_reports_chain_statistics(model_name, capsys, tmp_path):
    (tmp_path / "p.csv").write_text(f"question,answer\n{QUESTION},13\n{QUESTION},14\n")
    assert (
        main(["eval", f"{tmp_path}/p.csv", "--model", model_name, "-k3", f"-o{tmp_path}/r.jsonl", "--format=json"]) == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert (result["right"], result["self_consistency_rate"] > 0, result["output_tokens"] > 0) == (1, True, True)


@pytest.mark.parametrize("adapter", [None, dspy.ChatAdapter()])
def test_metamath_model_works_as_dspy_lm(model_name, adapter):
    with dspy.context(lm=language_model(model_name), adapter=adapter):
        result = dspy.ChainOfThought("question -> answer: int")(question=QUESTION)
    assert (result.answer, "6+7" in str(result.reasoning)) == (13, True)
