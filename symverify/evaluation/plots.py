"""Plot the tables of an experiment as bar charts."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import require_extra
from ..utils.atomic_io import write_atomically
from .experiments import ExperimentTable


def plot_tables(tables: Sequence[ExperimentTable], path: Path) -> None:
    """Write a PNG to `path`, with one chart for each of `tables`. Requires the "plots" extra."""
    require_extra("plots")
    from matplotlib.figure import Figure

    max_bar_count = max(len(table.rows) * table.plotted for table in tables)
    figure = Figure(figsize=(6 * len(tables), max(3, 1.2 + 0.25 * max_bar_count)), layout="constrained")
    for table, axes in zip(tables, figure.subplots(1, len(tables), squeeze=False)[0], strict=True):
        bar_height = 0.8 / table.plotted
        for column_index, column in enumerate(table.columns[: table.plotted]):
            bar_positions = [
                row_index - 0.4 + (column_index + 0.5) * bar_height for row_index in range(len(table.rows))
            ]
            bars = axes.barh(
                bar_positions, [values[column_index] for values in table.rows.values()], bar_height, label=column
            )
            axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
        axes.set_yticks(range(len(table.rows)), list(table.rows), parse_math=False)
        axes.set_title(table.title)
        axes.margins(x=0.12)
        axes.invert_yaxis()
        if table.plotted > 1:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=table.plotted, frameon=False)
    write_atomically(path, lambda partial_path: figure.savefig(partial_path, format="png", dpi=130))
