"""Scores into probabilities that mean what they say."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from citycast.arrays import Array


def best_blend(scores: Array, truth: Array, prior: Array) -> Array:
    """The weights of scores [case, choice, kind] whose softmax makes the true choices likeliest.

    They are drawn towards `prior`, which decides where the cases are few.
    """
    cases = np.arange(len(truth))

    def loss(weights: Array) -> tuple[float, Array]:
        logs, moved = log_softmax(scores @ weights, 1), weights - prior
        errors = np.exp(logs)
        errors[cases, truth] -= 1
        return moved @ moved - logs[cases, truth].sum(), 2 * moved + np.tensordot(errors, scores, 2)

    return np.asarray(minimize(loss, prior, jac=True, method="L-BFGS-B").x)


def best_sharpness(logits: Array, truth: Array) -> float:
    """The inverse of the temperature."""
    return float(best_blend(logits[..., None].astype(float), truth, np.ones(1))[0])
