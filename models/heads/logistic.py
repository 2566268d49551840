"""Logistic regression on fixed features."""

import numpy as np
from scipy import optimize, special


def fit(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    decay: float,
    *,
    multi_label: bool = False,
    other_logit: np.ndarray | None = None,
) -> np.ndarray:
    """The kernel K that minimises Σ weight * cross-entropy(x K, target) + ½ decay ‖K‖².

    `other_logit` is a fixed logit for each row, of one more class. A row of targets that are all 0 belongs to it.
    """
    x, targets = features.astype(np.float32), targets.astype(np.float32)
    shape = x.shape[1], targets.shape[1]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        kernel = flat.reshape(shape)
        logits = x @ kernel.astype(np.float32)
        wanted = (targets * logits).sum(1)
        if multi_label:
            normalisers = np.logaddexp(0, logits).sum(1)
            predicted = special.expit(logits)
        else:
            normalisers = special.logsumexp(logits, axis=1)
            if other_logit is not None:
                normalisers = np.logaddexp(normalisers, other_logit)
                wanted = wanted + other_logit * (1 - targets.sum(1))
            predicted = np.exp(logits - normalisers[:, None])
        errors = ((predicted - targets) * weights[:, None]).astype(np.float32)
        loss = weights @ (normalisers - wanted) + decay * np.vdot(flat, flat) / 2
        return loss, (x.T @ errors + decay * kernel).ravel()

    options = {"maxiter": 100, "ftol": 1e-6}
    solution = optimize.minimize(
        loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return solution.x.reshape(shape)
