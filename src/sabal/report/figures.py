"""The report's figures."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter
from numpy.typing import NDArray

from sabal.config.measures import MEASURES, Measure, as_typed
from sabal.records.evaluations import Calibration, Ranking
from sabal.report.drawing import BLUE, GREY, ORANGE, WIDTH, drawing, printable
from sabal.report.results import Experiment, Runs
from sabal.statistics.curves import FALSE_ALARMS, RECALLS
from sabal.statistics.jackknife import Floats

_MOST_NAMES = 12
_MOST_DOTS = 1000
_LONGEST_NAME = 20
_INCHES_PER_LETTER = 0.0088  # for each point of a font's size


@drawing
def learning_curve(axes: Axes, runs: Runs, measure: str, shown_as: Measure) -> None:
    """`measure` is loss or accuracy."""
    _band(axes, [run.training_curve(measure) for run in runs.runs], color=BLUE, marker="o", label="training")
    if runs.first.evaluation.val:
        curves = [
            np.array([(at.epoch, getattr(at, f"val_{measure}")) for at in run.record.epochs]).T for run in runs.runs
        ]
        _band(axes, curves, color=ORANGE, linestyle="--", marker="s", label="validation")
    if best := runs.first.record.best_epoch:
        axes.axvline(runs.first.record.epochs[best - 1].epoch, color=GREY, linestyle=":", label="weights kept")
    axes.set(xlabel="epoch", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=axes.get_xlim()[1] > 3, steps=[1, 2, 5, 10]))
    _score_axis(axes, shown_as)
    axes.legend(loc="upper right" if measure == "loss" else "lower right")


@drawing
def roc_curve(axes: Axes, runs: Runs) -> None:
    curves = [np.array([[0, *FALSE_ALARMS], [0, *ranking.roc]]) for ranking in _rankings(runs)]
    _band(axes, curves, color=BLUE)
    _unit_square(axes, "false positive rate", "true positive rate", diagonal=True)


@drawing
def precision_curve(axes: Axes, runs: Runs) -> None:
    _band(axes, [np.array([RECALLS, ranking.precision]) for ranking in _rankings(runs)], color=BLUE)
    _unit_square(axes, "recall", "precision", diagonal=False)


@drawing
def reliability(axes: Axes, bins: Calibration, claim: str, outcome: str) -> None:
    counts = np.array(bins.counts)
    claimed, right = (np.array(values, float)[counts > 0] for values in (bins.confidence, bins.accuracy))
    axes.plot(claimed, right, color=BLUE, linewidth=1)
    axes.scatter(claimed, right, 6 + 200 * counts[counts > 0] / counts.sum(), BLUE, clip_on=False, zorder=3)
    _unit_square(axes, claim, outcome, diagonal=True)


@drawing
def setting_effect(axes: Axes, experiment: Experiment, setting: str) -> None:
    """Each trial's validation score, by its value of one setting."""
    measure, scores = experiment.first.select_by, defaultdict(list)
    for trial in sorted(experiment.trials, key=lambda trial: trial.first.trial):
        scores[as_typed(trial.first.values[setting])].append(fmean(trial.scores("val", measure)))
    places = [place for place, own in enumerate(scores.values()) for _ in own]
    axes.scatter(places, [score for own in scores.values() for score in own], 18, BLUE, alpha=0.5)
    axes.plot(list(map(fmean, scores.values())), color=ORANGE, marker="_", markersize=14)
    every = -(-len(scores) // 8)
    width = 40 // len(range(0, len(scores), every))
    labels = [textwrap.fill(printable(value[: 2 * width]), width + 1) for value in scores][::every]
    axes.set_xticks(range(0, len(scores), every), labels, fontsize=7)
    axes.set(xlabel=setting[:50], xlim=(-0.5, len(scores) - 0.5))
    _score_axis(axes, MEASURES[measure], "validation ")


@drawing
def score_by_time(axes: Axes, entries: Sequence[Runs], split: str, measure: str, best: Runs | None) -> None:
    """Experiments, with their names if they are few, or trials."""
    seconds = np.array([each.seconds for each in entries])
    scores = np.array([each.mean(split, measure) for each in entries])
    for is_best, marker, colour, size in ((False, "o", BLUE, 30), (True, "*", ORANGE, 180)):
        chosen = np.array([each is best for each in entries]) == is_best
        axes.scatter(seconds[chosen], scores[chosen], size, colour, marker=marker, zorder=3, edgecolors="white", lw=0.5)
    if seconds.max() > 20 * seconds.min():
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(), minor_locator=NullLocator(), major_formatter="{x:,g}")
    axes.margins(0.12)
    axes.set_xlabel("seconds of training")
    for each, x, y in zip(entries, seconds, scores, strict=True):
        if isinstance(each, Experiment) and len(entries) <= _MOST_NAMES:
            axes.plot([x, x], each.interval(measure) or (y, y), color=GREY, linewidth=1)
            side, offset = ("right", -7) if x > np.median(seconds) else ("left", 7)
            axes.annotate(
                textwrap.fill(each.name, 24, max_lines=2, placeholder="…"),
                (x, y),
                (offset, 0),
                textcoords="offset points",
                ha=side,
                va="center",
                size=7,
            )
    _score_axis(axes, MEASURES[measure], "validation " if split == "val" else "test ")


@drawing
def matrix(axes: Axes, counts: Floats, shades: Floats, names: list[str], down: str, across: str) -> None:
    """`shades` are from 0 to 1."""
    count, size = len(names), min(8, max(4, 70 / len(names)))
    names = [printable(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…") for name in names]
    longest = _INCHES_PER_LETTER * size * max(map(len, names))
    side = WIDTH - 0.4 - longest
    is_upright = longest < side / count
    below = 0.35 + (0.1 if is_upright else longest)
    height = below + side + 0.05
    axes.get_figure(root=True).set_figheight(height)  # type: ignore[union-attr]
    axes.set_position(((0.35 + longest) / WIDTH, below / height, side / WIDTH, side / height))
    edges = np.arange(count + 1) - 0.5
    axes.pcolormesh(edges, edges, shades, cmap="Blues", vmin=0, vmax=1)
    digits = min(size, 0.9 * side / count / _INCHES_PER_LETTER / len(f"{counts.max():.0f}"))
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shades[row, column] > 0.62 else "black"
        axes.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", size=digits, color=colour)
    axes.set_xticks(range(count), names, size=size, rotation=0 if is_upright else 90)
    axes.set_yticks(range(count), names, size=size)
    axes.set(xlabel=across, ylabel=down, ylim=(count - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)


@drawing
def predicted_against_true(axes: Axes, true: Floats, predicted: Floats, name: str) -> None:
    _dots(axes, true, predicted)
    ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    axes.plot(ends, ends, color=GREY, linestyle=":", linewidth=1)
    axes.set(xlabel=f"true {printable(name[:30])}", ylabel="predicted")


@drawing
def residuals(axes: Axes, true: Floats, predicted: Floats, name: str, margin: float | None) -> None:
    _dots(axes, predicted, true - predicted)
    axes.axhline(0, color=GREY, linestyle=":", linewidth=1)
    for end in () if margin is None else (-margin, margin):
        axes.axhline(end, color=ORANGE, linestyle="--")
    axes.set(xlabel=f"predicted {printable(name[:30])}", ylabel="true less predicted")


def _dots(axes: Axes, x: Floats, y: Floats) -> None:
    """Of many, evenly spaced ones, with the farthest on each side."""
    rows: NDArray[np.intp] = np.arange(0, len(x), -(-len(x) // _MOST_DOTS))
    rows = np.union1d(rows, np.argsort(y - x)[[0, -1]])
    axes.plot(x[rows], y[rows], "o", color=BLUE, alpha=0.4, markersize=3, markeredgewidth=0)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(scilimits=(-3, 4))
    axes.set_position((0.2, 0.18, 0.75, 0.74))  # with room for a power of ten above


def _rankings(runs: Runs) -> list[Ranking]:
    return [run.evaluation.ranking for run in runs.runs if run.evaluation.ranking]


def _band(axes: Axes, curves: list[np.ndarray], **style: Any) -> None:
    """The mean of some curves, each of x and y, and their range. A run that stopped early counts while it lasts."""
    x = max(curves, key=lambda curve: curve[0, -1])[0]
    ys = np.array([y if np.array_equal(own, x) else np.interp(x, own, y, right=np.nan) for own, y in curves])
    axes.plot(x, np.nanmean(ys, 0), markersize=3, markevery=None if len(x) < 15 else [], **style)
    if len(curves) > 1:
        axes.fill_between(x, np.nanmin(ys, 0), np.nanmax(ys, 0), color=style["color"], alpha=0.2, linewidth=0)


def _score_axis(axes: Axes, measure: Measure, prefix: str = "") -> None:
    axes.set_ylabel(prefix + measure.words)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if not measure.is_share:
        axes.yaxis.set_major_formatter("{x:.4g}")
    else:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        low, high = axes.get_ylim()
        low = max(low, -0.01) if high > 0 else low
        axes.set_ylim(low, min(high, 1 + (1 - low) / 40))


def _unit_square(axes: Axes, x: str, y: str, diagonal: bool) -> None:
    if diagonal:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    axes.set(xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(0, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
