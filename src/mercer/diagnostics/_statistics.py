"""Estimates with their uncertainty, so that a small sample raises no alarm by chance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.types import Array, Rows

_SIMULATIONS = 1000


def mean_and_error(values: Array) -> tuple[float, float]:
    """The mean and its standard error."""
    return float(values.mean()), float(values.std() / math.sqrt(len(values)))


def share_interval(share: Array | float, count: Array | float, z: float = 2.0) -> tuple[Array, Array]:
    """Wilson's score interval for a share of so many trials."""
    centre, half = share + z * z / (2 * count), z * np.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    return np.asarray((centre - half) / (1 + z * z / count)), np.asarray((centre + half) / (1 + z * z / count))


def auc_error(auc: float, fewer: int) -> float:
    """Birnbaum and Klose's bound on the standard error of an AUC, from the size of the smaller side."""
    return math.sqrt(auc * (1 - auc) / fewer)


def losses(y: Array, predicted: Array) -> Array:
    """Each sample's squared error, or for class numbers whether it is wrong."""
    return np.asarray(np.square(y - predicted).sum(axis=1) if y.ndim == 2 else y != predicted, float)


def score(y: Array, predicted: Array) -> float:
    """R^2, or for class numbers the accuracy."""
    return 1 - float(losses(y, predicted).mean()) / loss_unit(y)


def loss_unit(y: Array) -> float:
    return (float(y.var(axis=0).sum()) or 1.0) if y.ndim == 2 else 1.0


def balancing_weights(labels: Array) -> Array:
    """Weights of mean one that give every class present the same total."""
    counts = np.bincount(labels)
    return np.asarray(len(labels) / np.count_nonzero(counts) / counts[labels])


def deviations(X: Rows) -> Array:
    """Each column's standard deviation."""
    if not sp.issparse(X):
        return np.asarray(X.std(axis=0))
    return np.asarray(np.sqrt(np.maximum(X.multiply(X).mean(axis=0) - X.mean(axis=0) ** 2, 0)))


@dataclass(frozen=True)
class Reliability:
    """Stated chances against what happened, in bins of equal width that hold any samples.

    The chance is the second class's, or with more classes the likeliest one's.
    """

    stated: Array
    observed: Array
    mass: Array
    weights: Array
    bins: Array

    @classmethod
    def of(cls, probabilities: Array, labels: Array, weights: Array, n_bins: int = 10) -> Reliability:
        about = np.ones(len(labels), int) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
        chances = probabilities[np.arange(len(labels)), about]
        chances, happened, weights = (values[weights > 0] for values in (chances, labels == about, weights))
        bins = np.unique(np.minimum(chances * n_bins, n_bins - 1).astype(int), return_inverse=True)[1]
        mass = np.bincount(bins, weights)
        stated, observed = (np.bincount(bins, weights * values) / mass for values in (chances, happened))
        return cls(stated, observed, mass, weights, bins)

    @property
    def error(self) -> float:
        """The expected calibration error: the mean distance between stated and observed."""
        return float(np.average(np.abs(self.stated - self.observed), weights=self.mass))

    @property
    def counts(self) -> Array:
        """The number of unweighted samples that each bin is worth."""
        return np.asarray(self.mass**2 / np.bincount(self.bins, self.weights**2))

    def error_by_chance(self) -> float:
        """The error that true probabilities stay under, 99 times in 100, on this many samples."""
        counts = np.rint(self.counts).astype(int)
        draws = np.random.default_rng(0).binomial(counts, self.stated.clip(0, 1), (_SIMULATIONS, len(counts)))
        return float(np.quantile(np.average(np.abs(draws / counts - self.stated), axis=1, weights=self.mass), 0.99))


def deployment_weights(classes: list[Any], labels: Array, prevalence: float | Mapping[Any, float] | None) -> Array:
    """Weights that give the samples the class shares met in use. A number is the second of two classes' share."""
    if prevalence is None:
        return np.ones(len(labels))
    if not isinstance(prevalence, Mapping):
        if len(classes) != 2:
            raise ValueError("With more than two classes, prevalence must be a dict from each class to its share.")
        prevalence = {classes[0]: 1 - prevalence, classes[1]: prevalence}
    shares = np.array([prevalence.get(label, 0) for label in classes], float)
    if not (shares > 0).all() or abs(shares.sum() - 1) > 1e-6:
        raise ValueError(f"prevalence must give each of {classes} a share above 0, in all 1, but is {prevalence}.")
    counts = np.bincount(labels, minlength=len(classes))[: len(classes)]
    if not counts.all():
        raise ValueError(f"prevalence needs samples of every class, but there is none of {classes[counts.argmin()]!r}.")
    return np.asarray(np.append(len(labels) * shares / counts, 0)[labels])
