"""Limits, interruption, threads and processes."""

import gc
import multiprocessing
import signal
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from support import blobs

from mercer import SVC, NuSVC
from mercer.diagnostics import certificate

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs timers and fork")


def endless():
    """A problem that would take many minutes."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(200_000, 12)), rng.integers(2, size=200_000)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize(
    ("limit", "cause"),
    [({"max_time": 0.2}, "max_time"), ({"max_time": 1e-6}, "max_time"), ({"max_iter": 50}, "max_iter")],
)
def test_limits_warn_and_leave_a_model(kind, limit, cause):
    X, y = endless() if kind is SVC else blobs(40_000)
    with pytest.warns(ConvergenceWarning, match=f"violation.*{cause}"):
        model = kind(gamma=1, tol=1e-9, **limit).fit(X, y)
    assert model.fit_status_ == 1
    assert model.n_iter_[0] <= limit.get("max_iter", np.inf)
    assert np.isfinite(model.decision_function(X[:9])).all()


@posix
@pytest.mark.parametrize("step", ["fit", "predict"])
def test_ctrl_c_stops_every_thread(step):
    X, y = endless()
    model, many = SVC(C=100).fit(X[:6000], y[:6000]), np.tile(X, (20, 1)) if step == "predict" else X
    before = model.predict(X[:99])
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y) if step == "fit" else model.decision_function(many)
    signal.signal(signal.SIGALRM, previous)
    used = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - used < 0.1
    assert_array_equal(model.predict(X[:99]), before)


@pytest.mark.parametrize(("k", "d"), [(2, 5), (4, 5), (3, 150)])
def test_same_answer_on_any_number_of_threads(k, d):
    X, y = blobs(5000 if d < 100 else 1500, k, d)
    one, *others = (SVC(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 5))
    for other in others:
        assert_array_equal(other.dual_coef_, one.dual_coef_)
        assert_array_equal(other.decision_function(X), one.decision_function(X))


def decisions(seed):
    X, y = blobs(2500, 3, seed=seed)
    return SVC().fit(X, y).decision_function(X)


def test_fits_from_eight_threads():
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(decisions, [0, 1] * 8)), [decisions(0), decisions(1)] * 8)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_after_fork():
    wanted = decisions(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(decisions, [0]).get(120), wanted)


def test_many_fits_keep_memory_flat():
    X, y = blobs()
    SVC().fit(X, y).predict(X)
    tracemalloc.start()
    for _ in range(1000):
        SVC().fit(X, y).predict(X)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 200_000


def test_progress_goes_to_standard_error(capsys):
    X, y = blobs(3000, 3)
    model = SVC(verbose=True, probability=True, shrinking=False).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert "SVC" in err
    assert "100%" in err
    assert certificate(model, X, y).holds
