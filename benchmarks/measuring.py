"""Data and clocks that the benchmarks share. Import this first: it frees OpenBLAS to pick its own kernels."""

import os
import platform
import re
import time
from pathlib import Path

for pinned in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(pinned, None)

import numpy as np  # noqa: E402
import scipy.sparse as sp  # noqa: E402


def waves(n, d=20, classes=2, seed=0):
    """Gaussian samples and a smooth nonlinear target with noise, cut into equal classes unless `classes` is 0."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(d)
    latent = rng.standard_normal((n, min(d, 20)))
    X = latent if d <= 20 else latent @ fixed.normal(size=(20, d)) / 20**0.5 + 0.3 * rng.standard_normal((n, d))
    directions = fixed.normal(size=(min(d, 4), 3)) * 0.8
    y = np.sin(latent[:, :4] @ directions).sum(axis=1) + 0.25 * rng.standard_normal(n)
    return X, np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y) if classes else y


def clusters(n, d, classes, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    return rng.standard_normal((n, d)) + np.random.default_rng(d).normal(size=(classes, d))[y] * 3 / d**0.5, y


def words(n, d=50_000, classes=2, seed=0):
    """Unit-length rows of about 60 words with Zipf frequencies, a sixth of them from the class's own topic."""
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    ranks = (d ** rng.random((n, 80))).astype(np.int32) - 1
    ranks[:, :13] = (ranks[:, :13] + 97 * (1 + y[:, None])) % d
    X = sp.csr_matrix((np.log(ranks.ravel() + 2.0), ranks.ravel(), np.arange(n + 1) * 80), shape=(n, d))
    X.sum_duplicates()
    return sp.csr_matrix(X.multiply(1 / sp.linalg.norm(X, axis=1)[:, None])), y


def best_time(action, budget=0.5):
    """The best of as many runs as fit in the budget, and the last result."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes(action):
    """The rise in resident memory during the action, on Linux, and its result."""

    def read(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before, result = read("VmRSS"), action()
    return read("VmHWM") - before, result


def machine():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{found[1] if found else platform.processor()}, {os.cpu_count()} cores"
