"""Detect the non-data rows of a spreadsheet: its totals, and the units under its header."""

import math
import re
from collections.abc import Mapping

from ...syntax.unit_names import UNITS
from ..cells import FormattedNumber

_TOTAL_LABEL = re.compile(r"(?:(?:grand |sub-?)?totals?|合计|总计):?", re.IGNORECASE)
_STATISTIC_LABEL = re.compile(r"(?:sum|average|mean|count|accuracy):?", re.IGNORECASE)
_NUMERIC_CELL = re.compile(r"[-−(]?[$€£¥]?[\d.,' \xa0\u202f]+[%)]?|=\w+\([A-Z\d:$]+\)")
_UNIT_CELL = re.compile(r"[(\[][^\d()\[\]]{2,20}[)\]]|[(\[]?(?:[-–—%]|units?|text|number)[)\]]?")


class NonDataRowDetector:
    """A stateful classifier that must receive each row of a spreadsheet in order."""

    def __init__(self) -> None:
        self._row_count, self._gold_sum = 0, 0.0

    def classify_row(self, cells: Mapping[str, str], fields: Mapping[str, object]) -> str:
        """Return "totals" or "units" for a non-data row, or "" for a data row.

        `cells` holds the row by column name, and `fields` by resolved field name.
        """
        gold = _get_unformatted_text(fields.get("gold", ""))
        nonempty_cells = [text for cell in cells.values() if (text := _get_unformatted_text(cell))] or [""]
        label = nonempty_cells[0]
        try:
            gold_value = float(gold)
        except ValueError:
            gold_value = math.nan
        total_match = _TOTAL_LABEL.fullmatch(label)
        if (total_match or _STATISTIC_LABEL.fullmatch(label)) and all(map(_NUMERIC_CELL.fullmatch, nonempty_cells[1:])):
            # A question or a topic may be called "Sum", so the label alone is not sufficient.
            is_sum_or_mean = self._row_count > 1 and any(
                math.isclose(gold_value * multiplier, self._gold_sum) for multiplier in (1, self._row_count)
            )
            if is_sum_or_mean or not gold or (total_match and label != str(fields.get("problem")).strip()):
                return "totals"
        may_be_units_row = not self._row_count and not next(iter(cells.values())).strip()
        if may_be_units_row and all(cell in UNITS or _UNIT_CELL.fullmatch(cell) for cell in nonempty_cells):
            return "units"
        self._row_count, self._gold_sum = (
            self._row_count + 1,
            self._gold_sum + (gold_value if math.isfinite(gold_value) else 0),
        )
        return ""


def _get_unformatted_text(cell: object) -> str:
    return str(cell.value if isinstance(cell, FormattedNumber) else cell).strip()
