import json
import pickle
from pathlib import Path

import pytest
from support import get_check_codes, load_cases

import symverify as sv


@pytest.mark.parametrize(
    "case",
    load_cases("steps.jsonl") + load_cases("steps_hard.jsonl") + load_cases("steps_varied.jsonl"),
    ids=lambda case: case["kind"],
)
def test_first_error_matches_the_labelled_case(case):
    expected = None if case["first_error"] < 0 else case["first_error"]
    assert sv.verify(case["steps"], problem=case["problem"]).first_error == expected


CORRECT_TEXTS = [
    "Half of 6 + 4 = 5.",
    "She pays 2,5 + 1,5 = 4 euros.",
    "They need 50 / 8 = 7 buses.",
    "Each gets 10 / 3 = 3.33, and 3.33 * 3000 = 10000.",
    "3 boxes * 12 = 36 pens, and 2 dozen = 24.",
    "2 hours + 30 minutes = 150 minutes.",
    "4 cars + 2 bikes = 20 wheels",
    "$2n > 5$, so $n > 3 - 1$.",
    "5 * 20 cents = $1.",
    "7 / 2 = 3 and a half.",
    "Figure 2 = 3 + 4 = 7 sticks.",
    "The price is 80 + 10% = 88.",
    "The price is 80 + 10% - 50% = 44.",
    "x^3 + x = 2\nDifferentiating gives 3x^2 + 1 = 0.",
    "2x + 3 = 11\nReplacing x with x+1 gives 2x + 5 = 11.",
    "x + y = 10\nAfter 5 years, this becomes x + y = 20.",
    "3x + 4y = 12\nSo the parallel line through the origin is 3x + 4y = 0.",
    "In Boolean algebra, $1 + 1 = 1$.",
    "The nim-sum is 5 + 3 = 6.",
    "The new bearing is 350° + 20° = 10°.",
    "Ignoring higher-order terms, $(x+h)^2 = x^2 + 2xh$.",
    "7x + 3 = 24\nIgnoring the constant, we get 7x = 24.",
    "Estimate: 49 * 21 = 1000.",
    "Option B says 6 * 7 = 48.",
    "P + 10% = 55\nSo P = 50.",
    "x - 20% off = 40\nSo x = 50.",
    "He has 28 / 1/5 = 140 cups.",
    "- 5 + 3 = 8",
    "Pages 10-20 = 11 pages",
    r"$49\pi = 49 \times \frac{22}{7} = 154$",
    "The digit sum: 2024 = 2 + 0 + 2 + 4 = 8",
    "Units digits: $7^2 = 9$ and $7^3 = 3$.",
    "1 hour 30 minutes + 45 minutes = 2 hours 15 minutes",
    r"$\sqrt{4} = \pm 2$",
    "The slope at x = 0 = 1 + 2 = 3.",
    "15 ÷ 15 : 60 ÷ 15 = 1 : 4",
    "x2 + x4 = 0 and 3x4 = 0",
    r"11:05 AM - \sqrt{-1}10:48 AM = 17 minutes.",
    "Is 3 + 4 = 8? No.",
    "If 2 + 2 = 5, anything follows.",
    "9 + 8 + 7 = 9 + 8 is 17, plus 7.",
    "1000 divided by 2^9=512 is 1 with remainder 488.",
    r"$\sin 30 = 0.5$, $\log 100 = 2$ and $\tan^{-1}(-1) = \frac{3\pi}{4}$.",
    r"$\cos 60^\circ (4 - 2) = 1$",
    r"$\gcd(378-315,315) = 63$",
    r"$\frac{1}{2} \text{ inch} = 20 \text{ miles}$",
    r"Working modulo 12, $8 + 5 = 1$.",
    r"In binary, $101 + 1 = 110$.",
    r"$\sqrt{x^2} = x$ as the side is positive.",
    r"By Pythagoras $(x+1)^2 = x^2 + 25$, so $2x + 1 = 25$.",
    r"$|x - 1| = 2$, so $x - 1 = 2$ or $x - 1 = -2$.",
    "$(x-1)(x-2) = 0$\n\n$x - 1 = 0$\n\n$x - 2 = 0$",
    r"$x^2 - 4x + 3 = 0$ gives \[x = \frac{4 + 2}{2}\] \[x = \frac{4 - 2}{2}\]",
    r"At the origin $h^2 + k^2 = r^2$. The next point gives $(3 - h)^2 + (6 - k)^2 = r^2$.",
    r"$p = 15$ at first. When $c = 25$, $pc = 225$, so $25p = 225$ and $p = 9$.",
    r"Case 1: $2x = 4$, so $x = 2$. Case 2: $-x = 3$, so $x = -3$.",
    r"$\cos A = -\frac12$, so $A = 120^\circ$.",
    r"$M \le J$ and $J \le M$.",
    r"$\int 2x \, dx = x^2 + C$ and $\frac{d}{dx} \ln x = \frac{1}{x}$.",
    r"$\begin{vmatrix} 1 & 2 \\ 3 & 4 \end{vmatrix} = -2$",
]


@pytest.mark.parametrize("text", CORRECT_TEXTS)
def test_correct_text_is_not_refuted(text):
    report = sv.verify(text)
    assert report.first_error is None
    assert any(step.checks for step in report.steps)


@pytest.mark.parametrize(
    ("steps", "expected_code"),
    [
        (["It costs $194/meter × 490 meters = $94,860."], "false-arithmetic"),
        (["Total = $4.20 + $9.45 + $1.35 = $14.99."], "false-arithmetic"),
        (["So **12 × 12 = 124** tiles."], "false-arithmetic"),
        (["共有 ３６÷４＝８ 个。"], "false-arithmetic"),
        (["3 * 40 + 2 * 35\n= 180"], "false-arithmetic"),
        ([r"$45 + 40 + 35 + \cdots + 5 = 220$"], "false-arithmetic"),
        ([r"$7 \mid 50$"], "false-arithmetic"),
        ([r"$\int_0^\pi \sin x \, dx = 1$"], "false-arithmetic"),
        ([r"$\lim_{x \to 0} \frac{\sin 2x}{x} = 1$"], "false-arithmetic"),
        ([r"$2(1, 2) + (3, 4) = (5, 6)$"], "false-arithmetic"),
        ([r"$\frac{12}{18}$ simplifies to $\frac{3}{4}$."], "false-arithmetic"),
        ([r"$\int x \cos x \, dx = x \sin x + C$"], "false-identity"),
        (["$x^3 - 4x^2 + 3 = (x-1)(x^2 - 3x + 3)$"], "false-identity"),
        (["$2(x + 3y) - y = z$", "Expanding gives $2x + 3y - y = z$."], "does-not-follow"),
        (["5 cats + 3 dogs = 9 pets"], "false-arithmetic"),
        (["The area is 1/2 × 10 × 6 = 60 cm²"], "false-arithmetic"),
        (["Distributing, $3(x+2) = 3x + 2$."], "false-identity"),
        (["Let $f(x) = x^3$.", "So $f'(x) = 3x$."], "false-identity"),
        (["x(1 + 10%) = 55", "So x = 40."], "does-not-follow"),
        (["$2x + 3 > 7$", "$2x > 4$", "$x > 3$"], "does-not-follow"),
        (["Half of 30 is 12."], "false-fact"),
        (["But 51 is not divisible by 3."], "false-fact"),
        ([r"\[\text{Total} = 52 + 24 + 44\]", r"\[\text{Total} = 130\]"], "does-not-follow"),
        (["$2a^2 - a - 3 = 0$", "Factoring, $(2a + 3)(a - 1) = 0$."], "does-not-follow"),
        (["$x^2 - x - 6 = 0$", "Factoring, $(x - 3)(x - 2) = 0$."], "does-not-follow"),
        (["$a - 1 + 2c = 0$ and $2a + 4 + c = 0$.", "Solving, we get $a = -6$."], "does-not-follow"),
        (["Let $a_1 = 3$ and $a_{n+1} = 2a_n + 1$.", "Then $a_2 = 7$.", "So $a_3 = 14$."], "does-not-follow"),
        ([r"$n \ln(4/5) \le \ln(1/4)$", r"So $n \le \frac{\ln(1/4)}{\ln(4/5)}$."], "wrong-direction"),
        (["$3x = 12$, so $x = 4$.", r"Thus the value of $2x$ is $\boxed{6}$."], "answer-mismatch"),
    ],
)
def test_errors_are_found_in_the_last_step(steps, expected_code):
    report = sv.verify(steps)
    assert report.first_error == len(steps) - 1
    assert [check.code for check in report.steps[-1].checks if check.refuted] == [expected_code]


def test_the_problem_is_context():
    report = sv.verify(["Then $f(3) = 10$."], problem="Let $f(x) = x^2 + 2$. Find $f(3)$.")
    assert (report.first_error, report.steps[0].premises) == (0, (-1,))


def test_a_problem_may_define_its_own_operation():
    assert get_check_codes("So 3 * 4 = 11.", "Define a * b = a + 2b. Find 3 * 4.")[0] == "other-reading"


def test_error_is_reported_once_with_premises_and_reason():
    report = sv.verify(["53 = 6x + 11", "So 6x = 64.", "Then x = 32/3."])
    assert [step.verdict for step in report.steps] == ["unknown", "invalid", "valid"]
    assert [step.premises for step in report.steps] == [(), (0,), (1,)]
    check = report.steps[1].checks[0]
    assert report.steps[1].get_excerpt(check) == "6x = 64"
    assert check.reason == "step 1 (53 = 6x + 11) gives x = 7, and then 6x is 42"
    assert check.reason in report.feedback


def test_lost_and_gained_solutions_are_notes():
    assert get_check_codes(["$x^2 = 49$", "So $x = 7$."]) == ["assumed", "lost-solutions"]
    assert get_check_codes(["$x^2 = 49$", "A length is positive, so $x = 7$."]) == ["assumed", "chosen"]
    assert get_check_codes(["$2x = 14$", "So $x = 7$ or $x = 1$."]) == ["assumed", "gained-solutions"]


def test_bounds_and_domains_are_context():
    assert get_check_codes(["$x^2 = 49$", "So $x = 7$."], "Find $x > 0$.") == ["assumed", "follows"]
    assert get_check_codes(["$3n > 45$", r"So $n \ge 16$."], "Find the least integer $n$.") == ["assumed", "follows"]
    assert get_check_codes(["$3n > 45$", r"So $n \ge 16$."]) == ["assumed", "other-reading"]


def test_ungrounded_number_is_a_note():
    assert get_check_codes("She has 17 + 43 = 60.", "Ann has 17 pens and buys 20 more.") == ["computed", "ungrounded"]


@pytest.mark.parametrize(
    ("text", "expected_step_count"),
    [
        ("One.\nTwo.\nThree.", 3),
        ("One.\nStill one.\n\nTwo.", 2),
        ("We get:\n\n\\[\na = 1\n\n+ 2\n\\]\n\nTwo.", 2),
        ("## Step 1\nOne.\n\nMore.\n## Step 2\nTwo.", 2),
        ("2 + 3\n= 5\nTwo.", 2),
        ("", 0),
    ],
)
def test_steps_are_split(text, expected_step_count):
    assert len(sv.verify(text).steps) == expected_step_count


def test_a_list_keeps_its_numbering():
    assert sv.verify(["", "a\n\nb", "2 + 2 = 5"]).first_error == 2


def test_report_serializes_to_pickle_and_json():
    report = sv.verify("2 + 3 = 5.\nThe answer is 5.", gold=5)
    assert pickle.loads(pickle.dumps(report)) == report
    serialized = json.loads(json.dumps(report.to_dict()))
    assert all(hasattr(report, key) for key in serialized.keys() - {"format_version"})
    assert (
        serialized["format_version"],
        serialized["answer"],
        serialized["coverage"],
        serialized["grade"]["verdict"],
    ) == (
        2,
        "5",
        1,
        "valid",
    )


def test_a_report_that_release_0_2_0_stored_keeps_its_keys_and_codes():
    stored = json.loads((Path(__file__).parents[1] / "cases" / "report-version-1.json").read_text("utf-8"))
    checks = [check for step in stored["steps"] for check in step["checks"]]
    assert [sv.Code(check["code"]) for check in checks] == ["assumed", "ambiguous", "does-not-follow"]
    current = sv.verify([step["text"] for step in stored["steps"]], stored["problem"], 7).to_dict()
    assert stored.keys() <= current.keys() and stored["steps"][0].keys() <= current["steps"][0].keys()
    assert (checks[0].keys(), stored["first_error"]) == (
        current["steps"][0]["checks"][0].keys(),
        current["first_error"],
    )


def test_report_has_no_truth_value():
    with pytest.raises(TypeError, match=r"symverify\.grade"):
        bool(sv.verify("1/2", "0.7"))


def test_a_report_prints_as_in_the_terminal():
    assert str(sv.verify(["53 = 6x + 11", "So 6x = 64."])).startswith("error[does-not-follow]: step 2\n  So 6x = 64.")


def test_step_lists_its_assumptions():
    steps = sv.verify(["Let x = 3, so 2x = 6.", "So 4x = 12.", "There are 45 more, and 6 + 12 = 18."]).steps
    assert [(step.verdict, step.assumes) for step in steps] == [
        ("unknown", ("x = 3",)),
        ("valid", ()),
        ("unknown", ("45",)),
    ]


def test_feedback_does_not_reveal_the_gold():
    feedback = sv.verify("The answer is 5.", gold=7777).feedback
    assert "wrong" in feedback
    assert "7777" not in feedback


@pytest.mark.parametrize(
    "steps",
    [
        ["The equations simplify to:", r"\[p + 2q = 1,\] \[p + 4q = 2,\] \[p + 8q = 5.\]"],
        [r"One root is 1. The rest give \[x = \frac{3 \pm \sqrt{21}}{2}\] Therefore, the solutions are: \[x = 1\]"],
        [r"We had $\frac{1}{c} = 3$. Therefore, we discard the solution $c = 0$."],
        [r"The sum is $9a - 1$ divided by $a$, which simplifies to $9 - \frac{1}{a}$."],
        [r"$(k + m)^2 = k^2 + 2km + m^2$ and $ax + by = 3$."],
        [
            r"Let $\angle B = 45^\circ$ and $\frac{c}{2} = \frac{9}{\sin \angle B}$.",
            r"So $\frac{c}{2} = \frac{9}{\sin 45^\circ}$.",
        ],
        [r"We get $\lambda = \frac{2x}{y} = \frac{2y}{x}$."],
        ["1. $x + y = 2x - 1$, which simplifies to $x - y = 1$; 2. $x + y = 1 - 2x$."],
        ["Let $u = x + 1$ and $d = 5$.", "Then $du = dx$."],
    ],
)
def test_correct_derivations_are_not_refuted(steps):
    assert sv.verify(steps).first_error is None


@pytest.mark.parametrize(
    "text",
    [
        r"$\int_0^{\pi/4} (\sec^2 x - 1) dx - 1 + \frac{\pi}{4} = 0$",
        r"$\int_0^1 e^x dx - e^1 + 1 = 0$",
    ],
)
def test_a_value_from_sympy_cancels_against_an_exact_one(text):
    assert sv.verify(text).steps[0].checks[-1].verdict == "valid"


def test_formula_continued_by_a_delimited_symbol_is_not_refuted():
    assert sv.verify(r"We need 70 ≤ 24\( K \).").first_error is None
    assert sv.verify(r"We have 70 ≤ 24, where \( K \) is whole.").first_error == 0


@pytest.mark.parametrize(
    ("text", "expected_verdict"),
    [
        ("She buys 3 * 4 = 12 pairs of socks.", "valid"),
        ("He has 2 + 3 = 5 dozen eggs.", "valid"),
        ("He has 2 * 12 = 2 dozen.", "valid"),
        ("She sold $120 / $3 = 40 dozen eggs.", "valid"),
        ("2 dozen + 6 = 30 eggs", "valid"),
        ("She buys 3 * 4 = 13 pairs of socks.", "invalid"),
        ("5 dozen = 5 pairs", "invalid"),
    ],
)
def test_bare_numbers_may_count_pairs_or_dozens(text, expected_verdict):
    assert sv.verify(text).steps[0].verdict == expected_verdict


@pytest.mark.parametrize(
    "text",
    [
        "2:30 + 45 min = 3:15",
        "7:30 + 2 hours = 9:30",
        "20 miles = 32 km",
        "10 kg = 22 pounds",
        "1 ton = 1000 kg",
        "On the plan 1 cm = 2 m. So 6 cm = 12 m.",
        "50 / 12 = 4 dozen and 2 eggs",
        "1/3 of 2 hours = 40",
        "120 minutes / 2 hours = 60",
        "5 hours x 60 minutes = 300 minutes",
    ],
)
def test_informal_unit_usage_is_not_refuted(text):
    assert sv.verify(text).first_error is None


@pytest.mark.parametrize(
    "text",
    [
        "60 km / 30 min = 2 km/h",
        "60 km/h x 30 minutes = 1800 km",
        "$12 per hour x 30 minutes = $360",
        "2 m x 50 cm = 100 cm^2",
        "30 minutes / 2 hours = 15",
        "2 hours + 30 minutes = 32",
        "2 dozen + 6 = 8 eggs",
        "3 dozen eggs = 3 eggs",
        "9:45 + 30 minutes = 9:75",
        "20 miles = 35 km",
        "1/4 = 0.2",
        "1.5 x 1.5 = 2.2",
    ],
)
def test_numbers_that_agree_only_without_their_units_or_last_digit_are_not_confirmed(text):
    assert sv.verify(text).steps[0].verdict != "valid"


def test_a_word_that_begins_like_a_function_is_a_word():
    assert sv.verify("The two cost 35 + 40 = 76 dollars.").first_error == 0


@pytest.mark.parametrize(
    ("text", "expected_verdict"),
    [
        ("3 packs + 2 pencils = 5 pencils", "unknown"),
        ("3 tens + 4 ones = 7", "unknown"),
        ("1 half + 1 quarter = 2", "unknown"),
        ("3 boys + 2 girls = 5 children", "valid"),
        ("3 red marbles + 2 blue marbles = 5 marbles", "valid"),
        ("20 students - 8 girls = 12 students", "valid"),
    ],
)
def test_sum_is_confirmed_only_with_compatible_labels(text, expected_verdict):
    assert sv.verify(text).steps[0].verdict == expected_verdict


def test_valid_step_is_confirmed_despite_inconsistent_premises():
    equations = ["2c^3 + 2c + a b d = 6", "a d + c + a b d = 2", "2a c + 2a^2 + 2a = 2", "2a + 2d = 3"]
    steps = [*(f"Given {equation}." for equation in equations), "Let a + b + c = 0.", "So 2a + 2b = -2c."]
    assert sv.verify(steps).steps[-1].verdict == "valid"


def test_valid_step_is_confirmed_despite_unbounded_basis_growth():
    equations = ["a^2 d + d + c^2 = 8", "a b + 2c d^2 + d^3 = 5", "4b c + d^3 = 5", "2a d + 3b c + 2c d^2 = 5"]
    steps = [*(f"Given {equation}." for equation in equations), "Let a + b + c = 0.", "So 2a + 2b = -2c."]
    assert sv.verify(steps).steps[-1].verdict == "valid"
