"""Logistic regression, quick enough to be fitted anew after every tap."""

from dataclasses import dataclass

import numpy as np

_STEPS, _SETTLED = 12, 0.05
_BIAS_VARIANCE = 10.0


@dataclass(frozen=True, eq=False)
class Logistic:
    weights: np.ndarray
    bias: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The log of the odds, for features along the last axis."""
        return (features.reshape(-1, len(self.weights)) @ self.weights).reshape(features.shape[:-1]) + self.bias


def fit_logistic(
    features: np.ndarray,
    is_true: np.ndarray,
    shares: np.ndarray,
    variance: float,
    offsets: np.ndarray | float = 0.0,
    centre: np.ndarray | float = 0.0,
) -> Logistic:
    """By Newton's method. With no examples it says 0 everywhere.

    `shares` weigh the examples, `variance` is the prior's on each weight, and `offsets` are the logits that the result
    will be added to. The bias is learnt at `centre`.
    """
    count = features.shape[1]
    rows = np.column_stack([(features - centre) * variance**0.5, np.full(len(features), _BIAS_VARIANCE**0.5)])
    rows, solved = rows.astype(np.float32), np.zeros(count + 1, np.float32)
    for _ in range(_STEPS if len(rows) else 0):
        chances = sigmoid(rows @ solved + offsets)
        slope = rows.T @ (shares * (chances - is_true)).astype(np.float32) + solved
        # Curvature is never taken for less than this, or an example that `offsets` gets very wrong would overshoot.
        curvature = np.maximum(chances * (1 - chances), np.abs(chances - is_true) / 4)
        step = _solve(rows * np.sqrt(shares * curvature, dtype=np.float32)[:, None], slope)
        solved -= step
        if np.abs(rows @ step).max() < _SETTLED:
            break
    weights = solved[:count] * np.float32(variance**0.5)
    return Logistic(weights, float(solved[count] * _BIAS_VARIANCE**0.5 - np.sum(weights * centre)))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def _solve(rows: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """(I + rows' rows)^-1 slope, by way of the smaller of its two sides."""
    count, width = rows.shape
    if count < width:
        return slope - rows.T @ np.linalg.solve(rows @ rows.T + np.eye(count, dtype=np.float32), rows @ slope)
    return np.linalg.solve(rows.T @ rows + np.eye(width, dtype=np.float32), slope)
