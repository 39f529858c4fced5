import pickle

import pytest

from symverify.pipeline.batch import explain_many
from symverify.pipeline.diagnosis import explain

PROBLEM = "A shop sells 14 boxes of 35 pens and 17 loose pens. How many pens?"


@pytest.mark.parametrize(
    ("response", "gold", "cause", "step"),
    [
        ("14 * 35 = 490.\n490 + 17 = 507.\nThe answer is 507.", 507, None, None),
        ("14 * 35 = 490.\n490 + 17 = 517.\nThe answer is 517.", 507, "arithmetic-slip", 1),
        ("x - 17 = 490\nSo x = 473.\nThe answer is 473.", 507, "algebra-slip", 1),
        ("x - 17 = 490, so x = 507.\nThus the value of $x$ is \\boxed{570}.", 507, "miscopied", 1),
        ("The answer is 3.2.", r"\sqrt{10.1}", "rounding", None),
        ("The answer is x = -507.", 507, "sign", None),
        ("The answer is 50.7.", 507, "scale", None),
        (r"\boxed{\frac{3}{2}}", "2/3", "reciprocal", None),
        (r"\boxed{3}", "-3, 3", "missing-parts", None),
        (r"\boxed{1, 2, 3}", "3, 1", "extra-parts", None),
        ("14 * 35 + 17 = 507.\n507 + 14 = 521.\nThe answer is 521.", 507, "passed-the-gold", 0),
        ("14 * 53 = 742.\nThe answer is 742.", 507, "ungrounded", 0),
        ("14 * 35 = 490.\n490 - 17 = 473.\nThe answer is 473.", 507, "setup", None),
        ("The answer is 473.", 507, "unchecked", None),
        (" ", 507, "empty", None),
        ("<think>First 14 * 35.", 507, "cut-off", None),
        ("We count the boxes and then the pens in them. " * 3 + "Next we need to", 507, "cut-off", None),
        ("The answer is not 7", 507, "uncommitted", None),
        ("The answer is 7.", "", None, None),
    ],
)
def test_explain_reports_cause_and_step(response, gold, cause, step):
    diagnosis = explain(response, gold, PROBLEM)
    assert (diagnosis.cause, diagnosis.step, bool(diagnosis.evidence)) == (cause, step, cause is not None)


def test_explain_accepts_non_ascii_digits():
    assert explain("14 * 35 = 490, so 490.", 507, "၁၄ boxes of ၃၅, and ၁၇").cause == "setup"


def test_explain_many_returns_picklable_diagnoses():
    diagnoses = list(explain_many(["5 + 5 = 11", "2"], [10, 2]))
    assert [diagnosis.evidence for diagnosis in diagnoses] == ["“5 + 5 = 11”: 5 + 5 is 10, not 11", ""]
    assert pickle.loads(pickle.dumps(diagnoses)) == diagnoses
