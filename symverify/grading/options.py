"""Grading options. Importing this module loads no algebra."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..forms import Form

if TYPE_CHECKING:
    from ..symbols.assumptions import Assuming, Assumptions


@dataclass(frozen=True, slots=True)
class GradingOptions:
    """The `exact`, `tolerance`, `form` and `assuming` arguments of `grade`."""

    exact: bool = False
    tolerance: float | None = None
    form: Form | None = None
    assumptions: "Assumptions | None" = None

    @classmethod
    def from_arguments(
        cls, exact: bool, tolerance: float | None, form: Form | str | None, assuming: "Assuming" = None
    ) -> "GradingOptions":
        """Return validated options.

        Raises ValueError if `tolerance` is outside [0, 1), `form` is unknown or `assuming` is unreadable.
        """
        if tolerance is None and form is None and assuming is None and not exact:
            return DEFAULT_OPTIONS
        if tolerance is not None and not 0 <= tolerance < 1:
            raise ValueError(f"tolerance is relative and must be in [0, 1) (0.01 allows 1%), not {tolerance!r}")
        options = cls(exact, tolerance, None if form is None else Form(form))
        if assuming is None:
            return options
        from ..symbols.assumptions import parse_assumptions

        return replace(options, assumptions=parse_assumptions(assuming))


DEFAULT_OPTIONS = GradingOptions()
