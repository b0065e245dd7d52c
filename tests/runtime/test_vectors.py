import subprocess
import sys

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mercer._runtime.elementary import exp2
from mercer._runtime.vectors import REGISTER_BYTES, lanes, load, store, tagged, winning_tag


@numba.njit
def vector_exp2(x, out):
    for i in range(0, len(x), lanes(load(x, 0, 1))):
        store(out, i, exp2(load(x, i, 1)))


@numba.njit
def tagged_argmax(x):
    return winning_tag(tagged(load(x, 0, 2), 64))


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_exp2_is_within_rounding(real):
    x, out = np.linspace(-70, 70, 4096, dtype=real), np.empty(4096, real)
    vector_exp2(x, out)
    assert_allclose(out, np.exp2(x.astype(float)), rtol=3 * np.finfo(real).eps)


def test_a_tagged_maximum_carries_its_position():
    rng = np.random.default_rng(0)
    for _ in range(20):
        x = rng.permutation(REGISTER_BYTES // 2).astype(np.float32) - 40.5
        assert tagged_argmax(x) == 64 + x.argmax()


def test_importing_mercer_loads_nothing_heavy():
    code = "import sys, mercer; print(sorted({'numba', 'sklearn', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_later_process_compiles_nothing():
    code = """
import numpy as np, scipy.sparse as sp, mercer
from numba.core import event
X = np.random.default_rng(0).normal(size=(400, 60))
with event.install_recorder("numba:run_pass") as passes:
    for samples in (X, sp.csr_array(X * (X > 1))):
        for kernel in ("rbf", "poly", mercer.kernels.Matern() + mercer.kernels.Linear()):
            mercer.SVC(kernel=kernel).fit(samples, X[:, 0] > 0).predict(samples)
print(len(passes.buffer))
"""
    outputs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert outputs[1].strip() == "0"
