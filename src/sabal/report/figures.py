"""The page's figures, drawn by Matplotlib as SVG."""

import io
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import wraps
from statistics import fmean
from typing import Any, Concatenate, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from sabal.config.measures import MEASURES, as_typed
from sabal.records.evaluations import Calibration, Ranking
from sabal.report.pictures import data_url
from sabal.report.results import Experiment, Run, Runs
from sabal.statistics.curves import FALSE_ALARMS, RECALLS

Arguments = ParamSpec("Arguments")
# Blue and vermilion from Okabe and Ito's palette, which colour-blind readers can tell apart.
_BLUE, _RED, _GREY = "#0072b2", "#d55e00", "#777"
_MOST_NAMES = 12
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sabal",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e9e6",
    "legend.frameon": False,
}


def _figure(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
    """Gives a function its axes, and returns what it drew as a URL."""

    @wraps(draw)
    def as_url(*arguments: Arguments.args, **named: Arguments.kwargs) -> str:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
            figure = Figure(figsize=(4.4, 3))
            draw(figure.add_axes((0.18, 0.17, 0.77, 0.79)), *arguments, **named)
            buffer = io.BytesIO()
            figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
        return data_url(buffer.getvalue(), "image/svg+xml")

    return as_url


@_figure
def learning_curve(axes: Axes, runs: Runs, measure: str) -> None:
    """`measure` is loss or accuracy."""
    _band(axes, [_training_curve(run, measure) for run in runs.runs], color=_BLUE, label="training")
    if runs.first.evaluation.val:
        curves = [
            np.array([(at.epoch, getattr(at, f"val_{measure}")) for at in run.record.epochs]).T for run in runs.runs
        ]
        _band(axes, curves, color=_RED, linestyle="--", label="validation")
    if best := runs.first.record.best_epoch:
        axes.axvline(runs.first.record.epochs[best - 1].epoch, color=_GREY, linestyle=":", label="weights kept")
    axes.set(xlabel="epoch", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=axes.get_xlim()[1] > 3, steps=[1, 2, 5, 10]))
    _score_axis(axes, measure)
    axes.legend(loc="upper right" if measure == "loss" else "lower right")


@_figure
def roc_curve(axes: Axes, runs: Runs) -> None:
    curves = [np.array([[0, *FALSE_ALARMS], [0, *ranking.roc]]) for ranking in _rankings(runs)]
    _band(axes, curves, color=_BLUE)
    _unit_square(axes, "false positive rate", "true positive rate", diagonal=True)


@_figure
def precision_curve(axes: Axes, runs: Runs) -> None:
    _band(axes, [np.array([RECALLS, ranking.precision]) for ranking in _rankings(runs)], color=_BLUE)
    _unit_square(axes, "recall", "precision", diagonal=False)


@_figure
def reliability(axes: Axes, bins: Calibration) -> None:
    counts = np.array(bins.counts)
    claimed, right = (np.array(values, float)[counts > 0] for values in (bins.confidence, bins.accuracy))
    axes.plot(claimed, right, color=_BLUE, linewidth=1)
    axes.scatter(claimed, right, 6 + 200 * counts[counts > 0] / counts.sum(), _BLUE, clip_on=False, zorder=3)
    _unit_square(axes, "confidence", "share that is right", diagonal=True)


@_figure
def setting_effect(axes: Axes, experiment: Experiment, setting: str) -> None:
    """Each trial's validation score, by its value of one setting."""
    measure, scores = experiment.first.select_by, defaultdict(list)
    for trial in sorted(experiment.trials, key=lambda trial: trial.first.trial):
        scores[as_typed(trial.first.values[setting])].append(fmean(trial.scores("val", measure)))
    places = [place for place, own in enumerate(scores.values()) for _ in own]
    axes.scatter(places, [score for own in scores.values() for score in own], 18, _BLUE, alpha=0.5)
    axes.plot(list(map(fmean, scores.values())), color=_RED, marker="_", markersize=14)
    every = -(-len(scores) // 8)
    width = 44 // len(range(0, len(scores), every))
    labels = [textwrap.fill(value[: 2 * width], width + 1) for value in scores][::every]
    axes.set_xticks(range(0, len(scores), every), labels, fontsize=8.5)
    axes.set(xlabel=setting[:50], xlim=(-0.5, len(scores) - 0.5))
    _score_axis(axes, measure, "validation ")


@_figure
def score_by_time(axes: Axes, entries: Sequence[Runs], split: str, measure: str, best: Runs | None) -> None:
    """Experiments, with their names if they are few, or trials."""
    seconds = np.array([each.seconds for each in entries])
    scores = np.array([each.mean(split, measure) for each in entries])
    for is_best, marker, colour, size in ((False, "o", _BLUE, 30), (True, "*", _RED, 180)):
        chosen = np.array([each is best for each in entries]) == is_best
        axes.scatter(seconds[chosen], scores[chosen], size, colour, marker=marker, zorder=3, edgecolors="white", lw=0.5)
    if seconds.max() > 20 * seconds.min():
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(), minor_locator=NullLocator(), major_formatter="{x:,g}")
    axes.margins(0.12)
    axes.set_xlabel("seconds of training")
    for each, x, y in zip(entries, seconds, scores, strict=True):
        if isinstance(each, Experiment) and len(entries) <= _MOST_NAMES:
            axes.plot([x, x], each.interval(measure), color=_GREY, linewidth=1)
            side, offset = ("right", -7) if x > np.median(seconds) else ("left", 7)
            axes.annotate(
                textwrap.fill(each.name, 24, max_lines=2, placeholder="…"),
                (x, y),
                (offset, 0),
                textcoords="offset points",
                ha=side,
                va="center",
                size=8.5,
            )
    _score_axis(axes, measure, "validation " if split == "val" else "test ")


def _rankings(runs: Runs) -> list[Ranking]:
    return [run.evaluation.ranking for run in runs.runs if run.evaluation.ranking]


def _training_curve(run: Run, measure: str) -> np.ndarray:
    epochs, trace = run.record.epochs, np.array(run.record.trace)
    if trace[-1, 0] == epochs[-1].epoch:  # a run so short that its epochs alone would make no curve
        return trace[:, [0, 1 if measure == "loss" else 2]].T
    return np.array([(at.epoch, getattr(at, f"train_{measure}")) for at in epochs]).T


def _band(axes: Axes, curves: list[np.ndarray], **style: Any) -> None:
    """The mean of some curves, each of x and y, and their range. A run that stopped early counts while it lasts."""
    x = max(curves, key=lambda curve: curve[0, -1])[0]
    ys = np.array([y if np.array_equal(own, x) else np.interp(x, own, y, right=np.nan) for own, y in curves])
    axes.plot(x, np.nanmean(ys, 0), marker="o" if len(x) < 15 else "", markersize=3.5, **style)
    if len(curves) > 1:
        axes.fill_between(x, np.nanmin(ys, 0), np.nanmax(ys, 0), color=style["color"], alpha=0.2, linewidth=0)


def _score_axis(axes: Axes, measure: str, prefix: str = "") -> None:
    axes.set_ylabel(prefix + MEASURES[measure])
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if measure != "loss":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -0.01), min(high, 1 + (1 - low) / 40))


def _unit_square(axes: Axes, x: str, y: str, diagonal: bool) -> None:
    if diagonal:
        axes.plot([0, 1], [0, 1], color=_GREY, linestyle=":", linewidth=1)
    axes.set(xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(0, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
