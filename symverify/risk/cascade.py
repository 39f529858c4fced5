"""Call a judge only when no step is refuted and the estimated risk is inconclusive."""

import threading
from typing import Any

from ..report_data import ReportData
from .judge import StepJudge


class Cascade:
    """A judge that forwards only uncertain solutions to another judge.

    A solution is forwarded if no step is refuted and its risk is within `doubt`. The others keep their estimate.

    Args:
        judge: The judge of steps to call.
        calls: The maximum number of calls to `judge`, or None for no limit.
        doubt: The inclusive range (minimum, maximum) of `report.risk` in which `judge` is called.

    Attributes:
        asked: The number of calls made to `judge` so far.

    Raises:
        ValueError: If `calls` is negative, or `doubt` is not an ordered pair of values from 0 to 1.
    """

    def __init__(self, judge: StepJudge, calls: int | None = None, doubt: tuple[float, float] = (0.1, 0.9)) -> None:
        if (calls or 0) < 0 or not 0 <= doubt[0] <= doubt[1] <= 1:
            raise ValueError(
                "calls must be 0 or more, and doubt must be (minimum, maximum) with 0 <= minimum <= maximum <= 1; "
                f"got calls={calls!r}, doubt={doubt!r}"
            )
        self.judge, self.calls, self.doubt = judge, calls, doubt
        self.asked = 0
        self._lock = threading.Lock()

    def __call__(self, report: ReportData) -> Any:
        """Forward `report` to the judge if it qualifies.

        Args:
            report: The verifier's report on one solution.

        Returns:
            The judge's result, or `NotImplemented` if the judge was not called.

        Raises:
            Exception: Any exception that the judge raises.
        """
        min_risk, max_risk = self.doubt
        with self._lock:
            has_calls_left = self.calls is None or self.asked < self.calls
            should_call = has_calls_left and report.first_error is None and min_risk <= report.risk <= max_risk
            self.asked += should_call
        return self.judge(report) if should_call else NotImplemented
