from symverify.grading import clustering
from symverify.grading.clustering import group_answers


def test_equivalent_answers_are_grouped():
    answers = ["1/3", "x > 1", None, "0.333", r"50\%", r"(1, \infty)", "x = 0.5", "2(y+1)", "2y + 2", "1/3", "7"]
    assert group_answers(answers) == [[0, 3, 9], [1, 5], [4, 6], [7, 8], [10]]


def test_option_letter_is_grouped_with_its_content():
    assert group_answers(["B", "10", "20"], options=["10", "20"]) == [[0, 2], [1]]


def test_distinct_numbers_are_not_compared_pairwise(monkeypatch):
    comparisons = []
    monkeypatch.setattr(clustering, "grade", lambda *pair: comparisons.append(pair))
    assert len(group_answers([rf"\sqrt{{{k}}}" for k in range(512)])) == 512
    assert not comparisons
