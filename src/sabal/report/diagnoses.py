"""What a teacher would say of a study's curves and scores, with the line of config to try."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from sabal.config.measures import MEASURES, as_typed
from sabal.config.settings import is_own
from sabal.errors import some
from sabal.report.findings import Finding
from sabal.report.results import Experiment, Run
from sabal.report.standings import Standings
from sabal.report.views import VIEWS
from sabal.report.words import counted, percent

DIVERGED, GUESSES, OVERFITS, IMPROVING = "diverged", "no better than guessing", "overfits", "still improving"
FAR_FROM_TEST, FEW_TEST_IMAGES, NEVER_PREDICTED = "validation far from test", "few test images", "misses a class"
_WILD_LOSS = 50  # five times that of guessing among 10,000 classes
_USUAL_RATES = {"adam": 0.001, "adamw": 0.001, "sgd": 0.01, "muon": 0.2, "muon-sgd": 0.2}
_MEMORISED, _RISEN_LOSS, _LOST = 0.15, 1.25, 0.03
_STILL_GAINING, _FITS_BETTER = 0.03, 0.05
_FAR = 0.1
_FEWEST_IMAGES, _FEWEST_GROUPS = 100, 20
_FEWEST_OF_A_CLASS = 3  # test images, below which a good model may well miss them all

Check = Callable[[Standings, Experiment], Finding | None]


def diagnose(standings: Standings) -> list[Finding]:
    """The best experiment's first. Lesser faults are not worth saying where there is a great one."""
    findings = []
    for experiment in standings.ranked:
        own = [
            _diverged(standings, experiment) or _guesses(standings, experiment),
            _far_from_test(standings, experiment),
        ]
        if not any(own):
            own = [check(standings, experiment) for check in _LESSER]
        findings += [each._replace(experiment=experiment.name) for each in own if each]
    return [*findings, *_few_test_images(standings)]


def _diverged(standings: Standings, experiment: Experiment) -> Finding | None:
    for run in experiment.runs:
        settings = run.record.identity.settings
        losses = [point[1] for point in run.record.trace] + [epoch.train_loss for epoch in run.record.epochs]
        usual = abs(losses[0]) if is_own(settings.loss) or settings.class_weights else 1
        if max(losses) > _WILD_LOSS * max(usual, 1) or (
            losses[-1] > 2 * losses[0] > 0 and _guesses(standings, experiment)
        ):
            text = f"{experiment.name} diverged: with seed {run.seed} its loss rose to {max(losses):.3g}."
            if experiment.is_auto:
                return Finding(DIVERGED, text, "Keep to its frozen network, which cannot diverge:", "effort: low")
            rate = min(settings.lr / 10, _USUAL_RATES.get(settings.optimizer, math.inf))
            return Finding(DIVERGED, text, "Give it a smaller learning rate:", f"lr: {as_typed(rate)}")
    return None


def _guesses(standings: Standings, experiment: Experiment) -> Finding | None:
    if standings.beats_guessing(experiment):
        return None
    measure = MEASURES[name := standings.task.select_by]
    text = (
        f"{experiment.name} is not clearly better than guessing: its test "
        f"{measure.words} is {measure.text(experiment.mean('test', name), 1)}, against "
        f"{measure.text(standings.chance(name), 1)} by chance."
    )
    if experiment.is_auto:
        larger = [2 * side for side in standings.data.record.shape[:2]]
        advice = "Check that the labels belong to these images. If what matters is small, give the experiment:"
        return Finding(GUESSES, text, advice, f"size: {larger}")
    return Finding(GUESSES, text, "Check that the labels belong to these images, and try:", "recipe: auto")


def _overfits(standings: Standings, experiment: Experiment) -> Finding | None:
    run, task = (experiment.validation or experiment).first, standings.task
    settings, last = run.record.identity.settings, run.record.epochs[-1]
    if run.record.best_epoch or settings.optimizer == "ridge":  # which have been held back as far as helps
        return None
    split, scores = ("validation", run.evaluation.val) if run.evaluation.val else ("test", run.test)
    ends, of_fair = scores.interval(task.like_running), scores.interval(task.fair)
    is_poor = of_fair is not None and of_fair[1] < (1 + max(0, standings.chance(task.fair))) / 2
    curve = [(each.val_loss, each.val_accuracy or 0) for each in run.record.epochs if each.val_loss is not None]
    best = min(range(len(curve)), key=curve.__getitem__, default=0)
    if curve and curve[-1][0] > _RISEN_LOSS * curve[best][0] > 0 and curve[-1][1] < curve[best][1] - _LOST:
        evidence = f"on the validation images its loss was lowest in epoch {best + 1}, and then rose"
    elif is_poor and ends and last.train_accuracy > ends[1] + _MEMORISED:  # a good network may well know them by heart
        evidence = (
            f"its {task.running} is {percent(last.train_accuracy, 0)} on the training images and "
            f"{percent(scores.named(task.like_running), 0)} on the {split} images"
        )
    else:
        return None
    text = f"{experiment.name} overfits: {evidence}."
    if experiment.is_auto:
        return Finding(OVERFITS, text, "More images help most. If a rotated image keeps its label, try:", "rotate: 20")
    return Finding(OVERFITS, text, "More images, or augmentation, help most. To stop at its best:", "patience: 3")


def _improving(standings: Standings, experiment: Experiment) -> Finding | None:
    run = (experiment.validation or experiment).first
    record, held_out = run.record, (run.evaluation.val or run.test).named(standings.task.like_running)
    losses = [each.val_loss for each in record.epochs if each.val_loss is not None]
    has_turned = bool(losses) and losses[-1] > min(losses)
    if experiment.is_auto or has_turned or record.epochs[-1].train_accuracy > held_out + _FITS_BETTER:
        return None
    if record.identity.settings.optimizer == "ridge" or (gain := _late_gain(run)) < _STILL_GAINING:
        return None
    text = (
        f"{experiment.name} was still improving when it ended: in the last quarter of training, its "
        f"{standings.task.running} on the training images rose by {100 * gain:.0f} points."
    )
    return Finding(IMPROVING, text, "Train it for longer:", f"epochs: {math.ceil(3 * record.epochs[-1].epoch)}")


def _late_gain(run: Run) -> float:
    """From the third quarter to the fourth, or 0 if the loss did not fall or luck could have done it."""
    epochs, scores = run.training_curve("accuracy")
    losses, quarter = run.training_curve("loss")[1], np.ceil(4 * epochs / epochs[-1] - 1e-9)
    third, fourth = quarter == 3, quarter == 4
    if not third.any() or losses[fourth].mean() >= losses[third].mean():
        return 0
    gain = float(scores[fourth].mean() - scores[third].mean())
    return gain if gain > 2 * math.sqrt(0.5 / (epochs[-1] * run.record.train_images / 4)) else 0


def _far_from_test(standings: Standings, experiment: Experiment) -> Finding | None:
    if not (validation := experiment.validation):
        return None
    scores = validation.first.evaluation.val
    assert scores
    has_same_classes = list(map(bool, scores.class_sizes)) == list(map(bool, experiment.first.test.class_sizes))
    measure = MEASURES[name := standings.task.fair if has_same_classes else standings.task.like_running]
    val, test = validation.mean("val", name), experiment.mean("test", name)
    of_val, of_test = scores.interval(name), experiment.interval(name)
    if val is None or test is None or not (of_val and of_test):
        return None
    luck = math.hypot(of_val[1] - of_val[0], of_test[1] - of_test[0]) / 2
    if abs(val - test) < max(_FAR, 1.25 * luck):
        return None
    text = (
        f"{experiment.name} has a validation {measure.words} of {measure.text(val, 1)} and a test one of "
        f"{measure.text(test, 1)}, which luck does not explain."
    )
    advice = "The two sets differ in their images or labels, so look at both."
    if experiment.is_auto or validation.folds:
        line = f"split: {{seed: {standings.listed.split_seed + 1}}}"
        return Finding(
            FAR_FROM_TEST, text, f"{advice} Unless they came with the data, draw others in the dataset:", line
        )
    return Finding(FAR_FROM_TEST, text, f"{advice} To validate on all but the test images:", "folds: 5")


def _never_predicted(standings: Standings, experiment: Experiment) -> Finding | None:
    data, sizes = standings.data, experiment.first.test.class_sizes
    labels = VIEWS[data.record.task](experiment, data).never_predicted()
    if not (missed := [f"“{data.classes[label]}”" for label in labels if sizes[label] >= _FEWEST_OF_A_CLASS]):
        return None
    text = f"{experiment.name} never answers {some(missed)} on the test images."
    if experiment.first.record.identity.settings.class_weights == "balanced":
        line = "effort: high" if experiment.is_auto else "recipe: auto"
        return Finding(NEVER_PREDICTED, text, "Add such images, or try:", line)
    return Finding(NEVER_PREDICTED, text, "Give every class the same weight:", "class_weights: balanced")


def _few_test_images(standings: Standings) -> Iterator[Finding]:
    record, (sample, noun) = standings.data.record, standings.test_sample
    if record.has_groups and sample < _FEWEST_GROUPS:
        text = f"With only {counted(sample, noun)}, the scores are rough, and even their intervals may be too narrow."
    elif record.images[2] < _FEWEST_IMAGES:
        text = f"With only {counted(record.images[2], 'test image')}, the scores are rough."
    else:
        return
    share = record.images[2] / sum(record.images)
    if "test" in record.given_splits or share >= 0.28:
        advice = "Add test images. Meanwhile folds, in any experiment but auto, judge a model on all the others:"
        yield Finding(FEW_TEST_IMAGES, text, advice, "folds: 5")
    else:
        advice = "Add images, or before you rely on any score, hold out more with this line in the dataset:"
        yield Finding(FEW_TEST_IMAGES, text, advice, "split: {test: 0.3}")


_LESSER: tuple[Check, ...] = (_overfits, _improving, _never_predicted)
