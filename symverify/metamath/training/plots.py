"""The plot of a run's losses."""

from itertools import pairwise
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from .checkpoint import StepRecord
from .losses import LOSS_WEIGHTS

_MAX_POINTS_PER_PANEL = 60


def plot_losses(history: list[StepRecord], path: Path) -> None:
    """Write a PNG to `path` with a panel for each loss in `history`.

    Losses are averaged over windows of consecutive steps, and a vertical line marks each change of stage.
    """
    loss_names = [loss_name for loss_name in LOSS_WEIGHTS if any(loss_name in record for record in history)]
    column_count = min(4, len(loss_names))
    row_count = -(-len(loss_names) // column_count)
    figure = Figure(figsize=(3.2 * column_count, 2.6 * row_count), layout="constrained")
    stage_change_steps = [
        step
        for step, (previous_record, next_record) in enumerate(pairwise(history), 2)
        if previous_record["stage"] != next_record["stage"]
    ]
    for panel_number, loss_name in enumerate(loss_names, 1):
        series = [(step, record[loss_name]) for step, record in enumerate(history, 1) if loss_name in record]
        window_size = -(-len(series) // _MAX_POINTS_PER_PANEL)
        window_means = [
            [fmean(column) for column in zip(*series[window_start : window_start + window_size], strict=True)]
            for window_start in range(0, len(series), window_size)
        ]
        axes = figure.add_subplot(row_count, column_count, panel_number, title=loss_name, xlabel="step")
        axes.plot(*zip(*window_means, strict=True), marker=".", markersize=3)
        for step in stage_change_steps:
            axes.axvline(step, color="0.85", zorder=0)
    figure.savefig(path, format="png")
