"""Each statistic beside an independent computation, and in simulation."""

import math
from dataclasses import asdict
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from sabal.problems.single_label import SingleLabel
from sabal.statistics.comparison import compare
from sabal.statistics.curves import FALSE_ALARMS, RECALLS
from sabal.statistics.jackknife import Jackknife

PROBLEM = SingleLabel([])  # scores count the classes in the probabilities


def score(labels, probabilities, groups):
    return asdict(PROBLEM.score(labels, probabilities, groups, probabilities))


def answers(seed, images=120, classes=4):
    random = np.random.default_rng(seed)
    labels = random.choice(classes, images, p=random.dirichlet([3] * classes))
    return labels, softmax(random.normal(size=(images, classes)) + 1.5 * np.eye(classes)[labels])


def softmax(scores):
    return (np.exp(scores) / np.exp(scores).sum(1, keepdims=True)).astype(np.float32)


def test_scores_of_a_case_worked_by_hand():
    probabilities = np.array([[0.8, 0.2, 0], [0.5, 0.25, 0.25], [0.4, 0.6, 0], [0.1, 0.9, 0]], np.float32)
    found = score(np.array([0, 0, 0, 1]), probabilities, np.arange(4))
    assert (found["accuracy"], found["balanced_accuracy"]) == pytest.approx((3 / 4, (2 / 3 + 1) / 2))
    assert found["loss"] == pytest.approx(-math.log(0.8 * 0.5 * 0.4 * 0.9) / 4)
    assert found["confusion"] == [[0, 0, 2], [0, 1, 1], [1, 1, 1]]
    assert [found[name] for name in ("precision", "recall", "f1")] == [
        [1, 0.5, None],
        [2 / 3, 1, None],
        [0.8, 2 / 3, None],
    ]
    assert found["intervals"]["recall"][2] == [None, None]


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_scikit_learns(seed):
    labels, probabilities = answers(seed)
    found, predicted = score(labels, probabilities, np.arange(len(labels))), probabilities.argmax(1)
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))
    assert found["loss"] == pytest.approx(metrics.log_loss(labels, probabilities))
    by_class = metrics.precision_recall_fscore_support(labels, predicted)
    assert np.allclose([found[name] for name in ("precision", "recall", "f1", "class_sizes")], by_class)


@given(st.integers(1, 300), st.integers(0, 100))
def test_interval_without_groups_is_wilsons(total, percent):
    right = total * percent // 100
    estimate = Jackknife(np.zeros(total, int), np.arange(total), 2).estimate("accuracy", np.arange(total) >= right)
    assert estimate.interval() == pytest.approx(stats.binomtest(right, total).proportion_ci(method="wilson"), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("macro_f1", lambda *both: metrics.f1_score(*both, average="macro")),
        ("precision", lambda *both: metrics.precision_score(*both, average=None)),
    ],
)
def test_jackknife_equals_scoring_again_without_each_group(name, function):
    labels, probabilities = answers(0)
    predicted, groups = probabilities.argmax(1), np.random.default_rng(0).integers(12, size=len(labels))
    estimate = Jackknife(labels, groups, 4).estimate(name, predicted)
    again = [function(labels[groups != group], predicted[groups != group]) for group in range(12)]
    assert np.allclose(estimate.value + estimate.shifts, again)


def test_balanced_accuracy_of_equal_classes_has_the_interval_of_accuracy():
    labels = np.arange(24) % 4
    found = score(labels, np.eye(4, dtype=np.float32)[[1, *labels[1:]]], np.arange(24))["intervals"]
    assert found["balanced_accuracy"] == pytest.approx(found["accuracy"])


def test_one_group_says_nothing_about_others():
    estimate = Jackknife(np.zeros(50, int), np.zeros(50, int), 2).estimate("accuracy", np.arange(50) > 40)
    assert estimate.interval() == pytest.approx([0, 1], abs=1e-3)


def test_curves_and_areas_agree_with_counting():
    labels, probabilities = answers(1, classes=2)
    found = asdict(PROBLEM.ranking(labels, probabilities))
    rarer = np.bincount(labels).argmin()
    positive, negative = probabilities[labels == rarer, rarer], probabilities[labels != rarer, rarer]
    assert found["positive"] == rarer
    assert found["auc"][rarer] == pytest.approx(np.mean(positive[:, None] > negative))
    precisions = [np.mean(labels[probabilities[:, rarer] >= at] == rarer) for at in sorted(positive, reverse=True)]
    assert found["average_precision"][rarer] == pytest.approx(np.mean(precisions))
    needed = np.ceil(RECALLS[1:] * len(positive) - 1e-9).astype(int)
    assert found["precision"][1:] == pytest.approx(np.take(precisions, needed - 1), abs=1e-4)
    thresholds = np.append(np.sort(negative)[::-1], 0)[(FALSE_ALARMS * len(negative) + 1e-9).astype(int)]
    assert found["roc"] == pytest.approx([np.mean(positive > at) for at in thresholds], abs=1e-4)


@pytest.mark.parametrize("levels", [1, 2, 5, 1000])
def test_areas_of_tied_probabilities_are_scikit_learns(levels):
    labels, probabilities = answers(levels)
    tied, marks = (probabilities * levels).round() / levels, np.eye(probabilities.shape[1])[labels]
    found = PROBLEM.ranking(labels, tied)
    assert found.auc == pytest.approx(metrics.roc_auc_score(marks, tied, average=None))
    assert found.average_precision == pytest.approx(metrics.average_precision_score(marks, tied, average=None))


def test_calibration_is_scikit_learns():
    labels, probabilities = answers(2)
    found, right = asdict(PROBLEM.calibration(labels, probabilities)), probabilities.argmax(1) == labels
    accuracy, confidence = calibration_curve(right, probabilities.max(1), n_bins=10)
    assert [each for each in found["accuracy"] if each is not None] == pytest.approx(accuracy)
    weights = [count for count in found["counts"] if count]
    assert found["error"] == pytest.approx(np.average(np.abs(accuracy - confidence), weights=weights))


def test_difference_of_two_models_is_a_paired_t_interval_for_all_comparisons():
    labels, (ours, theirs) = np.zeros(2000, int), np.random.default_rng(0).random((2, 2000)) < [[0.2], [0.25]]
    sample = Jackknife(labels, np.arange(2000), 2)
    found = compare([sample.estimate("accuracy", ours)], [sample.estimate("accuracy", theirs)], comparisons=4)
    expected = stats.ttest_rel(1.0 - ours, 1.0 - theirs).confidence_interval(1 - 0.05 / 4)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-4)
    assert found.is_clear and not found.of_recipes


def test_difference_of_recipes_whose_seeds_vary_is_welchs_interval():
    sample, random = Jackknife(np.zeros(50_000, int), np.arange(50_000), 2), np.random.default_rng(0)
    errors = ([0.1, 0.2, 0.15], [0.3, 0.5, 0.35, 0.45])
    sides = [[sample.estimate("accuracy", random.random(50_000) < error) for error in side] for side in errors]
    expected = stats.ttest_ind(*([each.value for each in side] for side in sides), equal_var=False)
    found = compare(*sides)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=1e-3) and found.of_recipes


def simulated(random, sizes, groups, models=1, seeds=1, between_seeds=0.0):
    """Equally good models. Each image, and each group, is hard for all of them or for one. Also the true accuracy."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    count = len(labels)
    group = random.integers(groups, size=count) if groups else np.arange(count)

    def ease():
        return random.normal(size=count) + bool(groups) * random.normal(size=count)[group]

    common, sample, sides = 1.4 + ease(), Jackknife(labels, group, len(sizes)), []
    for own in (common + ease() / 2 for _ in range(models)):
        rights = (own + between_seeds * random.normal() + random.normal(size=count) / 2 > 0 for _ in range(seeds))
        sides.append([np.where(right, labels, (labels + 1) % len(sizes)) for right in rights])
    return sample, sides, stats.norm.cdf(1.4 / math.sqrt(1.25 * (1 + bool(groups)) + 0.25))


@pytest.mark.parametrize(("sizes", "groups"), [([80] * 3, 0), ([200, 30, 10], 0), ([150] * 3, 30), ([150] * 3, 10)])
def test_intervals_cover_the_truth_95_times_in_100(sizes, groups):
    random, covered = np.random.default_rng(1), []
    names = ("accuracy", "balanced_accuracy", "recall", *(("macro_f1", "precision", "f1") * (len(set(sizes)) == 1)))
    for _ in range(1000):
        sample, [[predicted]], truth = simulated(random, sizes, groups)
        ends = [np.atleast_2d(sample.estimate(name, predicted).interval())[-1] for name in names]
        covered.append([low <= truth <= high for low, high in ends])
    assert np.mean(covered, 0) == pytest.approx([0.955] * len(names), abs=0.032)


@pytest.mark.parametrize(
    ("groups", "seeds", "between_seeds", "models"),
    [(0, 1, 0, 2), (0, 1, 0, 5), (0, 5, 0, 2), (0, 2, 0.5, 2), (0, 5, 0.5, 2), (12, 1, 0, 2), (30, 3, 0.5, 2)],
)
def test_equal_models_are_called_different_at_most_5_times_in_100(groups, seeds, between_seeds, models):
    random, alarms = np.random.default_rng(2), []
    for _ in range(500):
        sample, sides, _ = simulated(random, [150] * 3, groups, models, seeds, between_seeds)
        first, *others = ([sample.estimate("balanced_accuracy", each) for each in side] for side in sides)
        alarms.append(any(compare(other, first, len(others)).is_clear for other in others))
    assert fmean(alarms) <= 0.07  # 5%, and twice the simulation's own error


@pytest.mark.parametrize(
    ("classes", "groups", "images"), [(100, 1, 1), (10, 1, 30), (2, 1, 100), (10, 2, 15), (2, 5, 20)]
)
def test_equal_models_are_not_called_different_when_each_class_has_few_groups(classes, groups, images):
    random, alarms = np.random.default_rng(3), []
    group = np.arange(classes * groups).repeat(images)
    labels = group // groups
    sample = Jackknife(labels, group, classes)
    for _ in range(500):
        rights = random.normal(1, 1, (2, classes * groups))[:, group] + random.normal(size=(2, len(group))) > 0
        answers = np.where(rights, labels, (labels + 1) % classes)
        alarms.append(compare(*([sample.estimate("balanced_accuracy", each)] for each in answers)).is_clear)
    assert fmean(alarms) <= 0.07


def test_planted_wrong_labels_head_the_suspects():
    random = np.random.default_rng(0)
    truth = random.integers(5, size=1000)
    probabilities = softmax(random.normal(size=(1000, 5)) + 4 * np.eye(5)[truth])
    labels = np.where(np.arange(1000) < 50, (truth + 1) % 5, truth)
    found = PROBLEM.suspects([(labels, probabilities)]).positions
    assert (
        len(found) >= 30
        and np.mean(found < 50) > 0.95
        and len(PROBLEM.suspects([(truth, probabilities)]).positions) < 3
    )
