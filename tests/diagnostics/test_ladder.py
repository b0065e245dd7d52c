import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from support import blobs

from mercer import SVC, OneClassSVM
from mercer.diagnostics import _ladder, scaling_ladder


def test_forecast_and_budget_on_a_known_clock(monkeypatch):
    clock = [0.0]

    class Quadratic(DummyClassifier):
        def fit(self, X, y):
            clock[0] += 1e-6 * len(X) ** 2
            return super().fit(X, y)

    monkeypatch.setattr(_ladder.time, "perf_counter", lambda: clock[0])
    ladder = scaling_ladder(Quadratic(), *blobs(100_000), budget=60)
    assert [ladder.exponent, ladder.forecast] == pytest.approx([2, 1e4])
    assert 15 < ladder.seconds.sum() <= 60
    assert "Forecast for 100,000 samples" in repr(ladder)


def test_real_models():
    X, y = blobs(3000)
    y[0] = 2
    ladder = scaling_ladder(SVC(), X, y)
    assert ladder.sizes.tolist() == [600, 1200, 2400]
    assert np.all(np.diff(ladder.support_vectors) > 0)
    assert ladder.scores == pytest.approx(0.8, abs=0.05)
    assert np.isnan(scaling_ladder(OneClassSVM(), X).scores).all()
