"""Data and slow, obvious references that the tests share."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.exceptions import SkipTestWarning
from sklearn.utils.estimator_checks import check_estimator

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"
LINE, LINE_LABELS = np.array([[-2.0], [-1], [1], [2]]), np.array([-1, -1, 1, 1])
RANDOM_FOLD_CHECKS = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "random folds, landmarks or order",
)


def blobs(n=60, k=2, d=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    return rng.normal(size=(n, d)) + y[:, None], y


def real_file(name):
    if not (REAL_DATA / name).exists():
        pytest.skip("the real data sets are not here")
    return REAL_DATA / name


def rbf(A, B, gamma):
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def values(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def solve_qp(Q, linear, bounds, A, b):
    """The least x'Qx / 2 - linear'x with A x = b, by a general solver."""
    found = minimize(
        lambda x: (x @ Q @ x / 2 - linear @ x, Q @ x - linear),
        np.zeros(len(linear)),
        jac=True,
        bounds=bounds,
        constraints={"type": "eq", "fun": lambda x: A @ x - b, "jac": lambda x: A},
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return found.fun


def passes_estimator_checks(model, excused=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SkipTestWarning)
        warnings.filterwarnings("ignore", "Can't check dok")
        results = check_estimator(model, expected_failed_checks=excused, on_fail=None)
    failed = {result["check_name"]: repr(result["exception"]) for result in results if result["status"] == "failed"}
    assert not failed, "\n".join(f"{name}: {error}" for name, error in failed.items())
    return len(results) > 30
