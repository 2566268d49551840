import numpy as np
import pytest
from growhead.models import statistics
from growhead.models.heads import drift, logistic
from growhead.models.statistics import Statistics
from sklearn.linear_model import LogisticRegression

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(90, 5)) + np.arange(90)[:, None] % 3, np.arange(90) % 3


def assert_same(a, b, tolerance=1e-9):
    for name, value in vars(a).items():
        np.testing.assert_allclose(getattr(b, name), value, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("per_class", [False, True])
def test_statistics_are_stored_as_triangles(per_class, monkeypatch):
    whole = Statistics.of(X, Y, 3, per_class)
    assert whole.arrays()["triangles"].shape == ((3, 15) if per_class else (15,))
    assert_same(whole, Statistics.from_arrays(whole.arrays()), 0)
    monkeypatch.setattr(statistics, "WIDEST_IN_FLOAT64", 4)
    assert whole.arrays()["triangles"].dtype == "float32"
    assert_same(whole, Statistics.from_arrays(whole.arrays()), 1e-6)


def test_spreads_merge_exactly():
    merged = Statistics.of(X[:10], Y[:10], 3) + Statistics.of(X[10:], Y[10:], 3)
    np.testing.assert_allclose(merged.spreads, [30 * X[c == Y].var(0).sum() for c in range(3)])


@pytest.mark.parametrize("per_class", [False, True])
def test_an_affine_drift_is_carried_without_the_old_images(per_class, monkeypatch):
    monkeypatch.setattr(drift, "PENALTY", 0)
    mapping, shift, new_task = RANDOM.normal(size=(5, 5)), RANDOM.normal(size=5), RANDOM.normal(size=(40, 5)) - 4
    sums = sum(drift.products(part, part @ mapping + shift) for part in np.split(new_task, 2))
    carried, expected = (
        drift.carry(Statistics.of(X, Y, 3, per_class), sums),
        Statistics.of(X @ mapping + shift, Y, 3, per_class),
    )
    np.testing.assert_allclose(carried.means, expected.means, atol=1e-6)
    np.testing.assert_allclose(carried.scatter, expected.scatter, atol=1e-5)


def test_what_the_map_cannot_explain_widens_the_scatter():
    before, new_task = Statistics.of(X, Y, 3), RANDOM.normal(size=(20_000, 5))
    assert_same(before, drift.carry(before, drift.products(new_task, new_task)))
    after = drift.carry(before, drift.products(new_task, new_task + RANDOM.normal(0, 2, new_task.shape)))
    np.testing.assert_allclose(np.diag(after.scatter - before.scatter) / 87, 4, rtol=0.1)


def test_logistic_regression_is_scikit_learns():
    targets, plain = np.eye(3)[Y], LogisticRegression(C=1 / 2.0, fit_intercept=False, tol=1e-8)
    np.testing.assert_allclose(logistic.fit(X, targets, np.ones(90), 2.0), plain.fit(X, Y).coef_.T, atol=5e-3)
    binary = plain.fit(X, Y == 1).coef_.T
    np.testing.assert_allclose(logistic.fit(X, targets[:, 1:2], np.ones(90), 2.0, multi_label=True), binary, atol=5e-3)
    np.testing.assert_allclose(
        logistic.fit(X, targets[:, 1:2], np.ones(90), 2.0, other_logit=np.zeros(90)), binary, atol=5e-3
    )
