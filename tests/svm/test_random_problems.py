"""Awkward random problems: each fit is certified, or says why not. MERCER_PROBLEMS sets how many."""

import os
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

import mercer
from mercer import kernels
from mercer.diagnostics import certificate

FLAWS = {
    "none": lambda X, rng: X,
    "repeated rows": lambda X, rng: X[rng.integers(len(X) // 4 + 1, size=len(X))],
    "nearly repeated rows": lambda X, rng: X[rng.integers(len(X) // 4 + 1, size=len(X))] + 1e-7 * X,
    "one point": lambda X, rng: X * 0 + 1,
    "rank one": lambda X, rng: np.outer(X[:, 0], X[0]),
    "a grid": lambda X, rng: X.round(),
    "mostly zeros": lambda X, rng: X * (rng.random(X.shape) < 0.1),
    "sentinels": lambda X, rng: np.where(rng.random(X.shape) < 0.01, -9999, X),
    "mixed units": lambda X, rng: X * 10 ** rng.uniform(-2, 2, X.shape[1]),
    "far from zero": lambda X, rng: X + 1e4,
}


def random_problem(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    name = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"][seed % 5]
    n, d, k = pick(6, 30, 150, 250, 600), pick(1, 2, 5, 20, 120), pick(2, 2, 3)
    y = np.arange(n) % k if pick(0, 1, 1) else np.maximum(k - 1 - np.arange(n), 0)
    X = FLAWS[pick("none", *FLAWS)](rng.normal(size=(n, d)) + pick(0, 0.5, 3) * y[:, None], rng)
    X = X * pick(1, 1, 1, 1e-3, 1e3)
    gamma = 10 ** rng.uniform(-2, 1.5) / (d * (X.var() or 1))
    objects = kernels.Matern(length_scale=gamma**-0.5), kernels.RBF(gamma=gamma) + kernels.Cosine()
    params = {"kernel": pick("rbf", "rbf", "linear", "poly", "sigmoid", "laplacian", *objects), "gamma": gamma}
    if name in ("SVC", "SVR", "NuSVR"):
        params["C"] = np.inf if name == "SVC" and rng.random() < 0.1 else 10 ** rng.uniform(-4, 4)
    if name not in ("SVC", "SVR"):
        params["nu"] = pick(0.01, 0.2, 0.5, 0.9)
    if name.endswith("SVR"):
        y = (y + rng.normal(size=n) * pick(0, 0.3)) * pick(1, 1, 1e-4, 1e4)
    weights = pick(None, None, rng.integers(0, 4, n) + (np.arange(n) < k), 10 ** rng.uniform(-3, 3, n))
    storage = pick(np.asarray, np.asarray, np.float32, sp.csr_array)
    return getattr(mercer, name)(coef0=pick(0, 1), **params), storage(X), y, weights


@pytest.mark.parametrize("seed", range(int(os.environ.get("MERCER_PROBLEMS", 40))))
def test_certified_or_explained(seed, record_property):
    model, X, y, weights = random_problem(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        try:
            model.fit(X, y, weights)
        except (ValueError, UserWarning) as problem:
            outcome = str(problem)
        else:
            outcome = "certified" if certificate(model, X, y, weights).holds else "wrong, in silence"
    record_property("outcome", outcome)
    assert any(cause in outcome for cause in ("certified", "infeasible", "margin", "separable", "violation"))
