"""The result of `verify`, with its terminal and notebook representations."""

from ..checker.scoring import compute_score
from ..limits import MAX_SOLUTION_CHARS
from ..report_data import ReportData, Step
from ..verdicts import Check, Code

TOO_LARGE_CHECK = Check(Code.TOO_LARGE, f"the solution and problem are longer than {MAX_SOLUTION_CHARS:,} characters")


class Report(ReportData):
    """The checked steps, final answer, score and risk of a solution.

    `str(report)` renders it for a terminal, and a notebook displays it as HTML. `bool(report)` raises `TypeError`.
    """

    __slots__ = ()

    def __bool__(self) -> bool:
        raise TypeError(
            "a Report has no truth value: use .refuted or .first_error. To compare an answer with a gold, "
            "as Math-Verify's verify does, call symverify.grade(answer, gold) or symverify.math_verify.verify"
        )

    def __str__(self) -> str:
        from ..render.terminal import render_report

        return render_report(self)

    def _repr_html_(self) -> str:
        from ..render.html import render_html_fragment

        return render_html_fragment(self)


def make_unchecked_report(cause: Check, grade: Check | None = None) -> Report:
    """Return the report on a solution whose steps could not be checked, with `cause` as its only check."""
    steps = (Step("", (cause,)),)
    return Report(steps, None, compute_score(steps, (), is_correct=None if grade is None else bool(grade)), grade)
