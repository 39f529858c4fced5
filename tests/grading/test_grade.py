import pytest
from support import load_cases

import symverify as sv


@pytest.mark.parametrize("case", load_cases("answers.jsonl"), ids=lambda case: case["kind"])
def test_grade_matches_labelled_cases(case):
    assert bool(sv.grade(case["response"], case["gold"], case.get("problem"))) == case["correct"]


@pytest.mark.parametrize(
    ("response", "gold"),
    [
        ("3 + 4 = 7 in all.\n#### 7", 7),
        ("<think>8?</think><answer>7</answer>", 7.0),
        ("So she pays $18 at each of the 2 markets, since 9 * 2 = 18.", "18"),
        ("Therefore, Tom has 1,250 marbles.", 1250),
        ("উত্তর: ১৮", "18"),
        ("సమాధానం ౧౮", "18"),
        ("คำตอบคือ ๑๘", "18"),
        ("最终答案：【1/2】", "0.5"),
        (r"\boxed{7}. So the answer is correct.", "7"),
        (r"\boxed{7}", "Work.\n#### 7"),
        (r"\boxed{\frac12}", r"Halving gives $\boxed{0.5}$."),
        (r"\boxed{\frac12}", "\frac{1}{2}"),
        (r"\boxed{0.0000001}", 1e-7),
        (r"\boxed{0.333}", "1/3"),
        (r"\boxed{50\%}", "0.5"),
        (r"\boxed{2,74}", "2.74"),
        (r"\boxed{1.5 \text{ million}}", "1500000"),
        (r"\boxed{x = 3}", "3"),
        (r"\boxed{y = 2, x = 1}", "(1, 2)"),
        (r"\boxed{f(m) = 2m + 1}", "f(n) = 1 + 2n"),
        (r"\boxed{(\pm 1, \pm 2)}", "(1,2), (1,-2), (-1,2), (-1,-2)"),
        (r"\boxed{(-1)^{n+2}}", "(-1)^n"),
        ("(a) \\boxed{1}\n(b) \\boxed{2}", "1, 2"),
        (r"First $x = \boxed{3}$, and the total cost is \boxed{12}.", "12"),
        (r"\boxed{4:30 \text{ p.m.}}", "16:30"),
        ("The answer is yes, it converges.", r"\text{Yes}"),
        (r"\boxed{\text{an Ellipse}}", "ellipse"),
        ("The answer is (B) 20.", "B"),
        ("The answer is A because 3 > 2.", "A"),
        (r"\boxed{A, C}", "AC"),
        (r"So she has $\$18$ left.", 18),
        ("The answer is 7, not 5.", 7),
        ("Therefore the line is 2x + 3y + 1 = 5.", "2x + 3y = 4"),
        ("She had 70.\nIf she gives 10 away, she keeps 70-10 = <<70-10=60>>60 dogs.", 60),
        ("So he saved $730 + $1095 = $<<730+1095=1825>>1,825.", 1825),
        (r"\boxed{\emptyset}", r"\text{no solution}"),
        (r"\boxed{7^\circ C}", 7),
    ],
)
def test_correct_answer_is_accepted(response, gold):
    assert sv.grade(response, gold)


@pytest.mark.parametrize(
    ("response", "gold", "code"),
    [
        (r"\boxed{8}", "7", "wrong-answer"),
        (r"\boxed{0.33}", "1/3", "wrong-answer"),
        (r"\boxed{2m}", "2", "wrong-answer"),
        (r"\boxed{x^2 = 4}", "4", "wrong-answer"),
        (r"\boxed{y = 3}", "x = 3", "wrong-answer"),
        (r"\boxed{2:15}", "4:30", "wrong-answer"),
        (r"\boxed{1, 2, 7}", "7", "wrong-answer"),
        ("", "7", "no-answer"),
        (r"It is \boxed{7", "7", "no-answer"),
        (r"The answer is not \boxed{7}.", "7", "no-answer"),
        (r"\boxed{7} is wrong.", "7", "no-answer"),
        (r"\boxed{6} or \boxed{7}", "7", "no-answer"),
        ("Maybe it is 7.", "7", "no-answer"),
        (r"\boxed{7 \text{ or more}}", "7", "undecided"),
        (r"\boxed{(1 + }", "7", "unreadable"),
        (r"\boxed{9^{9^{9^9}}}", "7", "out-of-budget"),
        (r"\boxed{1.2}", "1,2", "ambiguous"),
        (r"\boxed{7}", r"\frac{7", "unreadable-gold"),
        (r"\boxed{1250}", "1.250", "ambiguous"),
        (r"\boxed{7}", "NaN", "unreadable-gold"),
        (r"\boxed{7}", None, "unreadable-gold"),
    ],
)
def test_failure_outcomes_have_distinct_codes(response, gold, code):
    assert sv.grade(response, gold).code == code


def test_rounding_is_reported_and_disabled_by_exact():
    assert sv.grade("0.333", "1/3").code == "rounded"
    assert sv.grade("0.333", "1/3", exact=True).code == "wrong-answer"


def test_check_contains_answer_and_span():
    response = r"So it is $\boxed{x+1}$."
    check = sv.grade(response, "1 + x")
    assert (check.answer, response[slice(*check.span)]) == ("x+1", r"\boxed{x+1}")


@pytest.mark.parametrize("options", [["10", "1/2", "30"], ["C) 30", "A) 10", "B) 1/2"], {"A": 10, "B": "1/2", "C": 30}])
@pytest.mark.parametrize("gold", ["B", "0.5"])
def test_option_letter_matches_its_content(options, gold):
    responses = [
        "Final Answer: B",
        r"\boxed{0.5}",
        "The answer is (B) 1/2.",
        "Final Answer: A",
        r"\boxed{30}",
        "Answer: B) 30",
    ]
    assert [bool(sv.grade(response, gold, options=options)) for response in responses] == [True] * 3 + [False] * 3


def test_options_are_found_in_the_problem():
    assert sv.grade(r"\boxed{6}", "C", problem="What is 2 × 3?\nA. 4\nB. 5\nC. 6\nD. 7")


@pytest.mark.parametrize(
    "response",
    [
        "The answer is at least 7.",
        "The answer is greater than 7.",
        "The answer is half of 7.",
        "The answer is 7 more than x.",
        "So he has more than 7 pens.",
        r"\boxed{3 + 4 = 7 \text{ or } 3 + 4 = 8}",
    ],
)
def test_mentioned_number_is_not_accepted(response):
    assert not sv.grade(response, 7)


@pytest.mark.parametrize(
    ("answer", "gold", "code"),
    [
        ("1.250,75", "1250.75", "computed"),
        ("1 250,75", "1250.75", "computed"),
        ("2,5 kg", "2.5", "computed"),
        (r"12,5\%", "0.125", "computed"),
        ("1,125", "1.125", "ambiguous"),
        ("2.500", "2500", "ambiguous"),
        ("12.5", "12,5 €", "ambiguous"),
        ("2,6", "2.5", "wrong-answer"),
        ("(2,5)", "2.5", "wrong-answer"),
    ],
)
def test_decimal_comma_is_parsed_or_reported_as_ambiguous(answer, gold, code):
    assert sv.grade(rf"\boxed{{{answer}}}", gold).code == code


def test_parenthesised_gold_may_be_negative():
    assert [sv.grade(answer, "(2.50)").code for answer in ("-2.5", "-3")] == ["ambiguous", "wrong-answer"]


@pytest.mark.parametrize(
    ("response", "gold", "code"),
    [
        (r"\boxed{2\angle 90^\circ}", "2i", "undecided"),
        (r"\boxed{XIV}", "14", "undecided"),
        (r"\boxed{0x1F}", "31", "undecided"),
        (r"\boxed{5k}", "5000", "undecided"),
        ("they never meet", "the lines are parallel", "undecided"),
        ("3", "TBD", "unreadable-gold"),
        (r"\boxed{5x}", "5000", "wrong-answer"),
        (r"\boxed{5k}", "6k", "wrong-answer"),
        (r"\boxed{\text{acute triangle}}", "obtuse triangle", "wrong-answer"),
    ],
)
def test_unsupported_notation_is_not_refuted(response, gold, code):
    assert sv.grade(response, gold).code == code


def test_trailing_verification_is_not_the_answer():
    response = "4x = 28\nx = 7\nCheck: 4(7) - 5 = 23"
    assert [bool(sv.grade(response, gold)) for gold in (7, 23)] == [True, False]


def test_unsupported_set_is_not_refuted():
    assert not sv.grade(r"\boxed{\text{all even integers}}", r"2\mathbb{Z}").refuted


@pytest.mark.parametrize("separator", [". ", ", "])
def test_last_calculation_on_line_is_the_answer(separator):
    assert [bool(sv.grade(f"4 * 6 = 24{separator}24 - 5 = 19.", gold)) for gold in (19, 24)] == [True, False]


def test_pence_are_converted_to_pounds():
    assert [bool(sv.grade(answer, "£1.35")) for answer in ("135p", "153p")] == [True, False]


def test_rounded_series_value_is_accepted():
    gold = r"\sum_{n=1}^\infty 1/n^2"
    assert sv.grade("1.645", gold).code == "rounded"
    assert sv.grade("1.655", gold).refuted and sv.grade("1.645", r"\infty").refuted


@pytest.mark.parametrize(
    ("response", "problem", "answer"),
    [
        ("There are 3 boys and 2 girls.", "How many girls are there?", "2"),
        ("Ann has 42 apples. Note that Bob has 75.", "How many apples does Ann have?", "42"),
    ],
)
def test_requested_number_is_extracted(response, problem, answer):
    assert sv.grade(response, 0, problem).answer == answer
