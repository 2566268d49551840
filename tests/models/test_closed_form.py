import numpy as np
import pytest
from growhead.models.heads import closed_form
from growhead.models.heads.solver import HEAD_TYPES as HEADS
from growhead.models.statistics import Statistics
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.covariance import oas
from sklearn.linear_model import Ridge


def blobs(counts, width=12, seed=0, spread=2.0):
    centres = np.random.default_rng(99).normal(0, spread, (len(counts), width))
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), width)) * np.linspace(0.5, 1.5, width)
    return (centres[labels] + noise).astype("float32"), labels


X, Y = blobs([20, 20, 20])
STATISTICS = Statistics.of(X, Y, 3)
MEANS = np.array([X[c == Y].mean(0) for c in range(3)], "float64")


def statistics_of(head, encoder, x, y, classes):
    return Statistics.of(encoder(x), y, classes, head.per_class)


def scores_of(head, encoder, statistics, x):
    return head.head(encoder, statistics).scores(encoder(x))


def relative(scores):
    return scores - scores[:, :1]


@pytest.mark.parametrize("name", HEADS)
@given(parts=st.lists(st.integers(0, 3), min_size=60, max_size=60), order=st.permutations(range(4)))
def test_any_split_in_any_order_equals_one_joint_fit(name, parts, order):
    head = HEADS[name]
    encoder, parts = head.encoder([4, 8], 32, 0), np.array(parts)
    pieces = [statistics_of(head, encoder, X[parts == part], Y[parts == part], 3) for part in order]
    joint = scores_of(head, encoder, statistics_of(head, encoder, X, Y, 3), X)
    np.testing.assert_allclose(scores_of(head, encoder, sum(pieces[1:], pieces[0]), X), joint, rtol=1e-3, atol=1e-3)
    assert np.mean(joint.argmax(1) == Y) > 0.95


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize("counts", [[5], [1, 1], [1, 9]])
def test_heads_stay_finite_on_next_to_no_data(name, counts):
    head, (x, y) = HEADS[name], blobs(counts)
    encoder = head.encoder([12], 32, 0)
    scores = scores_of(head, encoder, statistics_of(head, encoder, x, y, len(counts)), x)
    assert np.isfinite(scores).all() and (scores.argmax(1) == y).all()


def test_shrinkage_is_scikit_learns():
    centred = X - MEANS[Y]
    assert closed_form.oas_shrinkage(centred.T @ centred, 60) == pytest.approx(oas(centred, assume_centered=True)[1])


def test_nearest_mean_is_euclidean():
    kernel, bias = closed_form.nearest_mean(STATISTICS)
    np.testing.assert_allclose(relative(X @ kernel + bias), relative(-(cdist(X, MEANS) ** 2) / 2), atol=1e-4)


def test_gaussian_is_mahalanobis_on_scaled_features():
    deviation = (X - MEANS[Y]).std(0, ddof=3)
    scale = deviation + 0.3 * deviation.mean()
    covariance = np.cov(((X - MEANS[Y]) / scale).T, ddof=3)
    pull = closed_form.oas_shrinkage(covariance, 57)
    precision = np.linalg.inv((1 - pull) * covariance + pull * np.trace(covariance) / 12 * np.eye(12))
    expected = -(cdist(X / scale, MEANS / scale, "mahalanobis", VI=precision) ** 2) / 2
    kernel, bias = closed_form.gaussian(STATISTICS)
    np.testing.assert_allclose(relative(X @ kernel + bias), relative(expected), atol=1e-3)


def test_fecam_is_mahalanobis_under_each_correlation():
    head = HEADS["fecam"]
    scores = scores_of(head, head.encoder([12], 0, 0), Statistics.of(X, Y, 3, per_class=True), X)
    covariance = np.cov(X[Y == 1].T)
    pull = closed_form.oas_shrinkage(covariance, 19)
    shrunk = (1 - pull) * covariance + pull * np.trace(covariance) / 12 * np.eye(12)
    correlation = shrunk / np.sqrt(np.outer(np.diag(shrunk), np.diag(shrunk)))
    expected = -(cdist(X, MEANS[1:2], "mahalanobis", VI=np.linalg.inv(correlation))[:, 0] ** 2) / 2
    np.testing.assert_allclose(scores[:, 1], expected, rtol=1e-4)


def test_ridge_is_the_fit_with_the_least_cross_validation_error():
    x, targets = X.astype("float64") - X.mean(0), np.eye(3)[Y]

    def error(penalty):
        hat = x @ np.linalg.solve(x.T @ x + penalty * np.eye(12), x.T) + 1 / 60
        return np.square(targets - hat @ targets).sum() / (60 - np.trace(hat)) ** 2

    best = min(np.square(x).sum() / 12 * np.logspace(-3, 3, 25), key=error)
    np.testing.assert_allclose(closed_form.ridge(STATISTICS)[0], Ridge(best).fit(x, targets).coef_.T, atol=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "nearest_mean"])
def test_a_small_class_is_not_crowded_out(name):
    kernel, bias = HEADS[name].solve(Statistics.of(*blobs([200, 5], 200, spread=0.3), 2))
    x, y = blobs([300, 300], 200, seed=1, spread=0.3)
    assert np.mean((x @ kernel + bias).argmax(1)[y == 1] == 1) > 0.8


def test_removing_a_class_keeps_the_shared_covariance():
    rest = STATISTICS.keeping(np.array([0, 2]))
    assert rest.freedom == 57
    np.testing.assert_allclose(rest.means, MEANS[[0, 2]], atol=1e-5)
