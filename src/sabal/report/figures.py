"""The learning curves, drawn by Matplotlib as SVG."""

import io

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sabal.report.pictures import data_url
from sabal.report.results import Experiment, Run

# Blue and vermilion from Okabe and Ito's palette, which colour-blind readers can tell apart.
_TRAIN, _VAL = "#0072b2", "#d55e00"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sabal",
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e9e6",
}


def learning_curve(experiment: Experiment, measure: str) -> str:
    """`measure` is loss or accuracy. A line for each seed."""
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5, 3))
        axes = figure.add_axes((0.15, 0.16, 0.82, 0.8))
        for run in experiment.runs:
            _draw(axes, run, measure, alpha=1 if len(experiment.runs) == 1 else 0.6)
        axes.set(xlabel="epoch", ylabel=measure, xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=axes.get_xlim()[1] > 3, steps=[1, 2, 5, 10]))
        if measure == "accuracy":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.set_ylim(top=min(axes.get_ylim()[1], 1.002))
        lines = {label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        axes.legend(lines.values(), lines.keys(), frameon=False)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return data_url(buffer.getvalue(), "image/svg+xml")


def _draw(axes: Axes, run: Run, measure: str, alpha: float) -> None:
    epochs = run.record["epochs"]
    ends = [scores["epoch"] for scores in epochs]
    trace = np.array(run.record["trace"])
    if trace[-1, 0] == ends[-1]:  # a run so short that its epochs alone would make no curve
        training = trace[:, 0], trace[:, 1 if measure == "loss" else 2]
    else:
        training = np.array(ends), np.array([scores[f"train_{measure}"] for scores in epochs])
    marker = "o" if len(training[0]) == 1 else ""
    axes.plot(*training, color=_TRAIN, marker=marker, alpha=alpha, label="training")
    if f"val_{measure}" in epochs[0]:
        values = [scores[f"val_{measure}"] for scores in epochs]
        axes.plot(
            ends, values, "o--", color=_VAL, markersize=4 if len(ends) < 30 else 0, alpha=alpha, label="validation"
        )
    if best := run.record["best_epoch"]:
        axes.axvline(ends[best - 1], color="#555", linestyle=":", alpha=alpha, label="weights kept")
