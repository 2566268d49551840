import numpy as np
import pytest
from growhead import losses, metrics
from growhead.losses import dreaming
from scipy.special import expit, log_softmax, softmax
from sklearn.metrics import average_precision_score

Z, TEACHER = np.random.default_rng(0).normal(0, 2, (2, 4, 8)).astype("float32")
# Two softmax heads, an unused one, two sigmoid columns and a new class.
HEADS = np.float32([[1, 1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 0, 0, 0], [0] * 8])
SIGMOIDS = np.float32([0, 0, 0, 0, 0, 1, 1, 0])
OLD, NEW, LABELS = np.float32([1, 1, 1, 0, 0, 0, 0, 0]), np.float32([0, 0, 0, 1, 1, 0, 0, 0]), np.int32([3, 4, 0, 2])


def answers(z):
    return np.hstack([softmax(z[:, :3], 1), softmax(z[:, 3:5], 1), expit(z[:, 5:7])])


@pytest.mark.parametrize(("kind", "temperature"), [("kd", 3), ("cross_entropy", 1), ("l1", 1), ("l2", 1)])
def test_response_losses(kind, temperature):
    p, q = answers(Z / temperature), answers(TEACHER / temperature)
    entropy = -(q * np.log(p)).sum() - ((1 - q) * np.log(1 - p))[:, 5:].sum()
    expected = {"l1": np.abs(p - q).sum(), "l2": np.square(p - q).sum()}.get(kind, entropy) / 4
    assert float(losses.response_loss(Z, TEACHER, HEADS, SIGMOIDS, kind, 3)) == pytest.approx(expected, rel=1e-4)


def test_multi_label_bce():
    targets = (TEACHER > 0).astype("uint8")
    expected = -np.log(np.where(targets, expit(Z), 1 - expit(Z)))[:, 5:7].sum() / 4
    assert float(losses.multi_label_bce(Z, targets, SIGMOIDS)) == pytest.approx(expected, rel=1e-4)


def test_the_losses_of_dreaming():
    local, overall = log_softmax(Z[:, 3:5], 1), log_softmax(Z[:, :5], 1)[np.arange(4), LABELS]
    kernel = np.random.default_rng(1).normal(size=(8, 8)).astype("float32")
    pairs = [
        (dreaming.cross_entropy_on_new(Z, LABELS, NEW, NEW), -(local[0, 0] + local[1, 1]) / 4),
        (
            dreaming.task_balanced_cross_entropy(Z, LABELS, OLD, NEW),
            -(0.4 * overall[:2].mean() + 0.6 * overall[2:].mean()) / 2,
        ),
        (
            dreaming.padded_distillation(Z, TEACHER, OLD, OLD + NEW, 2),
            -(softmax(TEACHER[:, :3] / 2, 1) * log_softmax(Z[:, :5] / 2, 1)[:, :3]).sum(),
        ),
        (
            dreaming.weighted_feature_distillation(Z, TEACHER, kernel, OLD),
            0.1 * np.square((Z - TEACHER) @ kernel[:, :3]).mean(),
        ),
    ]
    assert [float(ours) for ours, _ in pairs] == pytest.approx([expected for _, expected in pairs], rel=1e-4)


def test_average_precision_is_scikit_learns_even_with_ties():
    scores, positive = np.round(Z.ravel()), TEACHER.ravel() > 0
    assert metrics.average_precision(scores, positive) == pytest.approx(average_precision_score(positive, scores))
