"""The scores of several labels and of a number, beside scikit-learn's and in simulation."""

import numpy as np
import pytest
import torch
from sklearn import metrics

from sabal.problems.multi_label import MultiLabel
from sabal.problems.objectives import objective_for
from sabal.problems.regression import Regression
from sabal.records.datasets import Units
from sabal.records.finish import Finish
from sabal.statistics.comparison import compare

LABELS, UNITS = MultiLabel(list("abc"), Finish(cuts=[0.5, 0.4, 0.3])), Units(100, 20)
NUMBER = Regression(["x"], units=UNITS)


def marked(random, count):
    marks = np.int8(random.random((count, 3)) < [0.5, 0.3, 0.15])
    return marks, np.float32(1 / (1 + np.exp(1 - 2 * marks - random.normal(size=(count, 3)))))


def measured(random, count, noise="normal"):
    true = random.normal(size=count)
    errors = {"normal": random.normal(0, 0.4, count), "skewed": random.exponential(0.4, count) * (1 + (true > 0))}
    return 100 + 20 * true, np.float32(true + errors[noise])[:, None]


@pytest.mark.parametrize("seed", range(4))
def test_scores_of_labels_are_scikit_learns_with_ties_too(seed):
    marks, outputs = marked(np.random.default_rng(seed), 150)
    outputs = outputs.round(1 + seed).clip(0.01, 0.99)
    found, predicted = LABELS.score(marks, outputs, np.arange(150), outputs), outputs >= np.array([0.5, 0.4, 0.3])
    assert found.mean_ap == pytest.approx(metrics.average_precision_score(marks, outputs))
    assert found.average_precision == pytest.approx(metrics.average_precision_score(marks, outputs, average=None))
    assert found.macro_f1 == pytest.approx(metrics.f1_score(marks, predicted, average="macro"))
    assert found.exact_match == pytest.approx(metrics.accuracy_score(marks, predicted))
    assert found.loss == pytest.approx(metrics.log_loss(marks.ravel(), outputs.ravel()), rel=1e-5)
    by_label = metrics.precision_recall_fscore_support(marks, predicted)
    assert np.allclose([found.precision, found.recall, found.f1, found.class_sizes], by_label)
    assert LABELS.ranking(marks, outputs).auc == pytest.approx(metrics.roc_auc_score(marks, outputs, average=None))


def test_unknown_marks_and_a_label_without_images_count_neither_way():
    marks, outputs = marked(np.random.default_rng(0), 150)
    marks[:50, 0], marks[:, 2] = -1, 0
    found = LABELS.score(marks, outputs, np.arange(150), outputs)
    each = [metrics.average_precision_score(marks[at:, label], outputs[at:, label]) for label, at in ((0, 50), (1, 0))]
    assert found.mean_ap == pytest.approx(np.mean(each)) and found.average_precision[2] is None
    assert found.precision[0] == pytest.approx(metrics.precision_score(marks[50:, 0], outputs[50:, 0] >= 0.5))


@pytest.mark.parametrize("count", [2, 150])
def test_scores_of_a_number_are_scikit_learns(count):
    true, outputs = measured(np.random.default_rng(0), count)
    predicted = 100 + 20 * outputs[:, 0].astype(float)
    for own in (true, 0 * true + 3):
        found = NUMBER.score(own, outputs, np.arange(count), outputs)
        scorers = (metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score)
        assert [found.mae, found.rmse, found.r2] == pytest.approx([scorer(own, predicted) for scorer in scorers])


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(
    ("problem", "draw", "measure"),
    [(LABELS, marked, name) for name in ("mean_ap", "macro_f1")] + [(NUMBER, measured, name) for name in ("mae", "r2")],
)
def test_intervals_of_scores_hold_the_truth_with_groups_too(problem, draw, measure, copies):
    random = np.random.default_rng(0)
    truth, held = problem.value(measure, *draw(random, 200_000)), 0
    for _ in range(300):
        targets, outputs = (np.repeat(each, copies, 0) for each in draw(random, 150))
        low, high = problem.estimate(measure, targets, outputs, np.arange(150 * copies) // copies).interval()
        held += low <= truth <= high
    assert 0.92 <= held / 300 < 1


@pytest.mark.parametrize("noise", ["normal", "skewed"])
@pytest.mark.parametrize("held_out", [15, 30, 250])
def test_nine_in_ten_new_numbers_lie_within_their_intervals(noise, held_out):
    random, objective, shares = np.random.default_rng(0), objective_for("regression"), []

    def calibrated(outputs, affine):
        return objective.calibrated(torch.tensor(outputs), affine).numpy()

    for _ in range(100):
        (true, outputs), (new, new_outputs) = measured(random, held_out, noise), measured(random, 200, noise)
        affine = objective.calibration(torch.tensor(outputs), objective.to_learn(true, UNITS)).affine
        finish = NUMBER.fitted(Finish(calibration=affine), true, calibrated(outputs, affine), None)
        stated = Regression(["x"], finish, UNITS).stated(calibrated(new_outputs, affine))
        shares += [each.low <= number <= each.high for each, number in zip(stated, new, strict=True)]
    assert 0.87 <= np.mean(shares) <= 0.93


def test_too_few_held_out_numbers_give_no_interval_and_say_so():
    finish = NUMBER.fitted(Finish(), *measured(np.random.default_rng(0), 8), None)
    assert finish.margin is None and "needs 9 validation images" in finish.notes[0]


def test_label_that_cannot_be_learnt_is_not_given_to_every_image():
    random = np.random.default_rng(0)
    for share in (0.02, 0.1):
        marks, outputs = marked(random, 150)
        marks[:, 2], outputs[:, 2] = random.random(150) < share, random.uniform(0.5, 1.5, 150) * share
        finish = LABELS.fitted(Finish(), marks, outputs, None)
        assert finish.uncut == ["c"] and finish.cuts[2] == 0.5 > finish.cuts[0]


def test_chance_is_the_mean_average_precision_of_random_outputs():
    random, problem = np.random.default_rng(0), MultiLabel(list(map(str, range(400))))
    marks = np.int8(random.random((200, 400)) < 0.02)
    found = problem.value("mean_ap", marks, random.random((200, 400), np.float32))
    assert problem.chance("mean_ap", marks, problem.plain_guess(marks)) == pytest.approx(found, rel=0.15)


def test_equally_good_regressions_are_seldom_told_apart_and_a_better_one_is():
    random, clear = np.random.default_rng(0), []
    for spread in [0.4] * 200 + [0.8]:
        true, outputs = measured(random, 150)
        other = np.float32((true - 100) / 20 + random.normal(0, spread, 150))[:, None]
        clear.append(
            compare(*([NUMBER.estimate("mae", true, each, np.arange(150))] for each in (outputs, other))).is_clear
        )
    assert sum(clear[:-1]) <= 16 and clear[-1]


def test_each_label_gets_its_own_calibration_and_a_threshold_that_suits_f1():
    random, objective = np.random.default_rng(0), objective_for("multi-label")
    logits = torch.tensor(random.normal([0, -2, -3], 1.5, (6000, 3)), dtype=torch.float32)
    marks = np.int8(random.random((6000, 3)) < logits.sigmoid().numpy())
    claimed = (logits * torch.tensor([2, 0.5, 1]) + torch.tensor([0, 0, 2])).sigmoid()
    affine = objective.calibration(claimed[:3000], torch.tensor(marks[:3000]).float()).affine
    calibrated = objective.calibrated(claimed, affine).numpy()
    assert np.abs(calibrated - logits.sigmoid().numpy()).mean(0).max() < 0.02
    cuts = LABELS.fitted(Finish(), marks[:3000], calibrated[:3000], None).cuts
    for new, probabilities, cut in zip(marks[3000:].T, calibrated[3000:].T, cuts, strict=True):
        best = max(metrics.f1_score(new, probabilities >= other) for other in np.linspace(0.05, 0.7, 14))
        assert metrics.f1_score(new, probabilities >= cut) > best - 0.02
