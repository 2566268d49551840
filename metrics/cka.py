"""Similarity of two representations of the same examples."""

import numpy as np


def _centred_gram(features: np.ndarray) -> np.ndarray:
    flat = features.reshape(len(features), -1).astype(np.float64)
    flat -= flat.mean(0)
    return flat @ flat.T


def linear_cka(first: np.ndarray, second: np.ndarray) -> float:
    """‖YᵀX‖² / (‖XᵀX‖ ‖YᵀY‖) on centred features (Kornblith et al., 2019); 0 if either is constant."""
    a, b = _centred_gram(first), _centred_gram(second)
    scale = np.linalg.norm(a) * np.linalg.norm(b)
    return float(np.vdot(a, b) / scale) if scale else 0.0
