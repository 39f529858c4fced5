from collections import Counter
from dataclasses import replace

import pytest
from metamath_cases import TINY_CONFIG

import symverify as sv
from symverify.errors import UsageError
from symverify.metamath.data.augmentation import generate_variants
from symverify.metamath.data.calculator import compute_forced_value, format_numeral
from symverify.metamath.data.corpus import build_corpus
from symverify.metamath.data.curriculum import build_curriculum
from symverify.metamath.data.examples import build_labelled_example, extract_equations
from symverify.problems import Problem

ANNOTATED_PROBLEM = Problem(
    "n",
    "Ida fills 3 trays with 8 buns each. She sells 5 buns. How many buns are left?",
    "19",
    solution="Ida bakes 3 * 8 = <<3*8=24>>24 buns.\nSo 24 - 5 = <<24-5=19>>19 are left.\n#### 19",
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12-5=", "7"),
        ("3+4=7\n7/2=", "3.5"),
        ("10/3=", "10/3"),
        ("2-9=", "-7"),
        ("1/1024=", "0.0009765625"),
        ("She pays 6 x 10 =", "60"),
        (r"So $76\div4 =", "19"),
        ("3*x+2=14\nx=", "4"),
        ("7/x+5/x=4\nx=", "3"),
        ("a+b=10\na-b=4\nb=", "3"),
    ],
)
def test_calculator_computes_determined_values(text, expected):
    assert format_numeral(compute_forced_value(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "=",
        "87=",
        "1/0=",
        "x+3*2=",
        "x=",
        "a+b=10\na=",
        "x*x=4\nx=",
        "(x-1)/(x-1)=2\nx=",
        "x=1\nx=2\nx=",
        "apples + 4 + 1 =",
        "50% of 20 + 3 =",
        "2+3<=",
        r"\sqrt{2}=",
        "9^9^9^9=",
    ],
)
def test_calculator_returns_none_for_undetermined_values(text):
    assert compute_forced_value(text) is None


@pytest.mark.parametrize(
    ("equation", "gold", "expected_chain"),
    [
        ("X=((45.0-35.0)/5.0)", "2.0", "45-35=10\n10/5=2\nAnswer: 2"),
        ("20-left=8", "12", "20-8=12\nAnswer: 12"),
        ("60/n=4", "15", "60/4=15\nAnswer: 15"),
        ("3*n-5=2*n+7", "12", "3*x-5=2*x+7\nx=12\nAnswer: 12"),
        ("x=6/(2/3)", "9", "2/3=2/3\n6/(2/3)=9\nAnswer: 9"),
    ],
)
def test_equation_converts_to_chain_that_verifier_accepts(equation, gold, expected_chain):
    assert build_labelled_example(Problem("e", "?", gold, equation=equation), False).chain == expected_chain
    assert not sv.verify(expected_chain, gold=gold).refuted


def test_unusable_problems_are_rejected():
    assert build_labelled_example(Problem("e", "?", "5", equation="x=2+2"), False) is None
    with pytest.raises(UsageError, match="nothing to train on"):
        build_corpus([Problem("e", "?")], TINY_CONFIG)
    with pytest.raises(UsageError, match="longer than max_tokens"):
        build_corpus([ANNOTATED_PROBLEM], replace(TINY_CONFIG, max_tokens=5))


def test_calculator_annotations_yield_chain_formula_level_and_equations():
    example = build_labelled_example(ANNOTATED_PROBLEM, prose=False)
    assert example.chain == "3*8=24\n24-5=19\nAnswer: 19"
    assert (example.formula, example.level) == (("-", ("*", "3", "8"), "5"), 1)
    assert example.points == ("subtraction", "multiplication")
    prose_example = build_labelled_example(ANNOTATED_PROBLEM, prose=True)
    assert prose_example.chain == "Ida bakes 3 * 8 = 24 buns.\nSo 24 - 5 = 19 are left.\nAnswer: 19"
    assert [formula for _, formula in extract_equations([prose_example])] == [("*", "3", "8"), ("-", "24", "5")]


def test_dataset_level_and_knowledge_points_are_preserved():
    problem = Problem("t", "Half of 8?", "B", {"A": "2", "B": "4"}, "It is $$8/2=4$$.", None, 3, ("halves",))
    example = build_labelled_example(problem, prose=False)
    assert (example.chain, example.level, example.points) == ("It is $8/2=4$.\nAnswer: (B)", 3, ("halves",))


def test_variants_have_new_questions_and_correct_answers():
    text = "Mo bought 9 plums and 4 limes. He ate 2 plums. How many plums does Mo have left?"
    solved_problem = Problem("m", text, "7", solution="<<9-2=7>>7")
    variant_examples = generate_variants(
        [(problem, build_labelled_example(problem, False)) for problem in (ANNOTATED_PROBLEM, solved_problem)],
        10,
        seed=1,
    )
    question_by_gold = {example.gold: example.question.lower() for example in variant_examples}
    assert "how many buns does ida bake" in question_by_gold["24"]
    assert "some plums and 4 limes" in question_by_gold["9"]
    assert "how many plums did he eat" in question_by_gold["2"]


def test_variants_compare_two_quantities():
    problem = Problem("c", "Mo has 9 plums. Jo has 4 plums. How many in all?", "13", solution="<<9+4=13>>13")
    (variant,) = generate_variants([(problem, build_labelled_example(problem, False))], 10, seed=0)
    assert "many more plums does Mo have than Jo" in variant.question
    assert variant.chain == "9-4=5\nAnswer: 5"


@pytest.mark.parametrize("seed", range(5))
def test_resampled_numbers_match_in_question_and_chain(seed):
    problem = Problem(
        "r", "Lu had 30 cards. She lost 12 cards. How many cards does Lu have now?", "18", equation="30-12"
    )
    variant_examples = generate_variants([(problem, build_labelled_example(problem, False))], 5, seed)
    assert len(variant_examples) == 3
    for example in variant_examples:
        assert all(number in example.question for number in example.formula[1:])
        assert int(example.gold) > 0
        assert not sv.verify(example.chain, example.question, example.gold).refuted


def test_curriculum_stages_increase_and_sparse_levels_are_filled():
    levels = [0] * 200 + [1] * 150 + [2] * 49 + [4]
    batches = build_curriculum(levels, [1] * 400, 4, replace(TINY_CONFIG, steps=100))
    stages = [batch.stage for batch in batches]
    assert stages == sorted(stages)
    assert min(Counter(stages)[stage] for stage in range(1, 6)) > 5
    assert sorted(index for batch in batches for index in batch.example_indices) == list(range(400))
    assert all(levels[index] < batch.stage for batch in batches for index in batch.example_indices)
