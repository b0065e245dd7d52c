"""The losses behind the models, for each sample. For the classification losses, `y` is -1 or 1."""

import numpy as np
from numpy.typing import ArrayLike

from mercer._runtime.types import Array

__all__ = ["epsilon_insensitive", "hinge", "logistic", "squared_hinge"]


def signed_margin(y: ArrayLike, f: ArrayLike) -> Array:
    """y f"""
    if not np.isin(y, (-1, 1)).all():
        raise ValueError(
            f"y must be -1 or 1, but it holds {np.unique(y)[:5].tolist()}. For labels 0 and 1, pass 2 * y - 1."
        )
    return np.asarray(np.multiply(y, f, dtype=np.float64))


def hinge(y: ArrayLike, f: ArrayLike) -> Array:
    """max(0, 1 - y f)"""
    return np.asarray(np.maximum(0, 1 - signed_margin(y, f)))


def squared_hinge(y: ArrayLike, f: ArrayLike) -> Array:
    """max(0, 1 - y f)^2"""
    return np.square(hinge(y, f))


def logistic(y: ArrayLike, f: ArrayLike) -> Array:
    """log(1 + exp(-y f))"""
    return np.logaddexp(0, -signed_margin(y, f))


def epsilon_insensitive(y: ArrayLike, f: ArrayLike, epsilon: float = 0.1) -> Array:
    """max(0, |y - f| - epsilon)"""
    if not epsilon >= 0:
        raise ValueError(f"epsilon must be at least 0, not {epsilon}.")
    return np.asarray(np.maximum(0, np.abs(np.subtract(y, f, dtype=np.float64)) - epsilon))
