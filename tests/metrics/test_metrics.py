import numpy as np
import pytest
from growhead import metrics
from growhead.metrics.calibration import best_temperature, overconfidence_curve

# Tasks of two classes and one. Image 1 is right only within its task; image 2 is wrong either way.
SCORES = np.array([[3.0, 1, 2], [1, 2, 3], [2, 1, 0], [0, 1, 2]])
LABELS, SIZES = np.array([0, 1, 1, 2]), [2, 1]
MATRIX = [[0.9], [0.6, 0.8], [0.3, 0.7, 0.5]]


def test_accuracies():
    assert metrics.global_accuracy(SCORES, LABELS, SIZES) == pytest.approx([1 / 3, 1])
    assert metrics.local_accuracy(SCORES, LABELS, SIZES) == pytest.approx([2 / 3, 1])
    assert metrics.per_class_accuracy(SCORES, LABELS) == {0: 1, 1: 0, 2: 1}


def test_confusion_and_bias():
    confusion = metrics.task_confusion(SCORES, LABELS, SIZES)
    assert confusion.tolist() == [[2, 1], [0, 1]]
    assert metrics.recency_bias(confusion) == 2 / 4 - 1 / 4


def test_global_forgetting_weighs_tasks_by_classes():
    after_second, after_third = 6 / 8 * 0.3, 6 / 10 * 0.6 + 2 / 10 * 0.1
    assert metrics.global_forgetting(MATRIX, [6, 2, 2]) == pytest.approx((after_second + after_third) / 2)


def test_global_forgetting_of_a_learner_that_keeps_nothing_is_the_papers_63():
    naive = [[0.0] * task + [0.8] for task in range(10)]
    assert metrics.global_forgetting(naive, [10] * 10) == pytest.approx(0.63, abs=0.005)


def test_local_forgetting_is_positive_when_accuracy_falls():
    assert metrics.local_forgetting(MATRIX) == pytest.approx((0.6 + 0.1) / 2)
    assert metrics.local_forgetting([[0.9]]) == metrics.global_forgetting([[0.9]], [5]) == 0


def test_cka_against_the_feature_space_formula():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(30, 4)), random.normal(size=(30, 7))
    a, b = x - x.mean(0), y - y.mean(0)
    expected = np.linalg.norm(b.T @ a) ** 2 / np.linalg.norm(a.T @ a) / np.linalg.norm(b.T @ b)
    assert metrics.linear_cka(x, y) == pytest.approx(expected)
    assert metrics.linear_cka(x, 3 * x @ np.linalg.qr(y[:4, :4])[0] + 1) == pytest.approx(1)
    assert metrics.linear_cka(x, np.ones((30, 2))) == 0


def test_calibration_error():
    confidence, correct = np.array([0.9, 0.9, 0.55, 1.0]), np.array([True, False, True, True])
    assert metrics.expected_calibration_error(confidence, correct) == pytest.approx(0.4 / 2 + 0.45 / 4)


def test_temperature_is_recovered_from_evidence_added_in_parts():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (4000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(1)
    curve = overconfidence_curve(7 * logits[:2000], labels[:2000]) + overconfidence_curve(
        7 * logits[2000:], labels[2000:]
    )
    assert best_temperature(curve) == pytest.approx(7, rel=0.12)


def test_flawless_evidence_does_not_give_certainty():
    scores, labels = np.tile([5.0, 0.0], (20, 1)), np.zeros(20, int)
    confidence = metrics.softmax(scores / best_temperature(overconfidence_curve(scores, labels))).max()
    assert confidence == pytest.approx(19.5 / 20, abs=0.003)
