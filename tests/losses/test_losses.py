import numpy as np
import pytest
from growhead import losses
from scipy.special import expit, softmax

random = np.random.default_rng(0)
LOGITS, TEACHER = random.normal(0, 2, (2, 6, 5)).astype("float32")
LABELS = np.array([2, 3, 4, 2, 3, 4])
ONE_HOT = np.eye(5)[LABELS]
NEW, OLD = np.float32([0, 0, 1, 1, 1]), np.float32([1, 1, 0, 0, 0])


def bce(logits, targets):
    p = expit(logits.astype("float64"))
    return -(targets * np.log(p) + (1 - targets) * np.log(1 - p))


def near(expected):
    return pytest.approx(expected, rel=1e-5)


def test_bce_sums_classes_and_averages_images():
    assert float(losses.sigmoid_bce(LOGITS, LABELS)) == near(bce(LOGITS, ONE_HOT).sum() / 6)
    assert float(losses.sigmoid_bce(LOGITS, LABELS, NEW)) == near(bce(LOGITS, ONE_HOT)[:, 2:].sum() / 6)


def test_bce_survives_huge_logits():
    assert float(losses.sigmoid_bce(np.float32([[-500, 500]]), np.array([0]))) == near(1000)


def test_balanced_bce_gives_positives_and_negatives_equal_halves():
    each, positive = bce(LOGITS, ONE_HOT), ONE_HOT == 1
    halves = sum(each[positive[:, c], c].mean() / 2 + each[~positive[:, c], c].mean() / 2 for c in (2, 3, 4))
    assert float(losses.balanced_bce(LOGITS, LABELS, NEW)) == near(halves)
    assert float(losses.balanced_bce(LOGITS, LABELS, present=NEW)) == near(halves + each[:, :2].sum() / 6)


def test_balanced_bce_of_a_lone_class_is_plain_bce():
    lone = losses.balanced_bce(LOGITS, np.full(6, 4), np.float32([0, 0, 0, 0, 1]))
    assert float(lone) == near(bce(LOGITS[:, 4], 1).mean())


def test_softmax_ignores_masked_classes():
    expected = -np.log(softmax(LOGITS[:, 2:], axis=1)[np.arange(6), LABELS - 2]).mean()
    assert float(losses.softmax_cross_entropy(LOGITS, LABELS, NEW)) == near(expected)


def test_sigmoid_predkd_and_bce_make_one_bce_over_all_classes():
    targets = np.hstack([expit(TEACHER[:, :2]), ONE_HOT[:, 2:]])
    total = losses.sigmoid_distillation(LOGITS, TEACHER, OLD) + losses.sigmoid_bce(LOGITS, LABELS, NEW)
    assert float(total) == near(bce(LOGITS, targets).sum() / 6)


def test_softmax_predkd_has_no_temperature_factor():
    p, q = softmax(TEACHER[:, :2] / 2, axis=1), softmax(LOGITS[:, :2] / 2, axis=1)
    assert float(losses.softmax_distillation(LOGITS, TEACHER, OLD)) == near(-(p * np.log(q)).sum() / 6)


def test_featkd_is_the_squared_distance():
    a, b = random.normal(size=(2, 4, 3, 3, 2)).astype("float32")
    assert float(losses.feature_distillation(a, b)) == near(np.mean([np.linalg.norm(d) ** 2 for d in a - b]))


def test_penalties_have_no_half():
    weights, anchors = [np.float32([1, 2]), np.float32([[3]])], [np.float32([0, 4]), np.float32([[0]])]
    assert float(losses.l2_penalty(weights, anchors)) == 1 + 4 + 9
    assert float(losses.ewc_penalty(weights, anchors, [np.float32([2, 0.5]), np.float32([[0]])])) == 2 + 2


def test_fisher_squares_before_it_averages():
    assert np.asarray(losses.diagonal_fisher([np.float32([[1, 2], [-1, 4]])])[0]).tolist() == [1, 10]
