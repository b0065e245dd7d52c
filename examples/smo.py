"""Platt's sequential minimal optimisation in plain NumPy: the dual, solved two multipliers at a time."""

import numpy as np
from sklearn.datasets import make_moons

from mercer import SVC
from mercer.kernels import RBF


def pair_step(K, y, C, alpha, error, i, j):
    """The best new alpha[j], when alpha[i] moves with it to keep y . alpha at zero."""
    if y[i] == y[j]:
        low, high = max(0, alpha[i] + alpha[j] - C), min(C, alpha[i] + alpha[j])
    else:
        low, high = max(0, alpha[j] - alpha[i]), min(C, C + alpha[j] - alpha[i])
    slope, eta = y[j] * (error[i] - error[j]), K[i, i] + K[j, j] - 2 * K[i, j]
    if eta <= 0:  # the same point twice: the objective is a straight line, so take its better end
        return high if slope > 0 else low
    return np.clip(alpha[j] + slope / eta, low, high)


def smo(K, y, C, tol=1e-6):
    """The multipliers and the intercept. `error` is f(x) - y, without the intercept."""
    alpha, error, edge = np.zeros(len(y)), -y.astype(float), 1e-12 * C
    while True:
        # The pair that breaks the KKT conditions most, which is Keerthi's form of Platt's choice.
        may_rise = np.where(y > 0, alpha < C - edge, alpha > edge)
        may_fall = np.where(y > 0, alpha > edge, alpha < C - edge)
        i, j = np.where(may_rise, error, np.inf).argmin(), np.where(may_fall, error, -np.inf).argmax()
        if error[j] - error[i] <= tol:
            return alpha, -(error[i] + error[j]) / 2
        change = pair_step(K, y, C, alpha, error, i, j) - alpha[j]
        alpha[j] += change
        alpha[i] -= y[i] * y[j] * change
        error += y[j] * change * (K[j] - K[i])


X, labels = make_moons(120, noise=0.25, random_state=0)
y, kernel = 2 * labels - 1, RBF(gamma=2)

alpha, b = smo(kernel(X), y, C=1)
plain = kernel(X) @ (alpha * y) + b
model = SVC(kernel=kernel, C=1, tol=1e-6).fit(X, y)
difference = np.abs(plain - model.decision_function(X)).max()

print(f"support vectors: {np.sum(alpha > 1e-9)} here, {len(model.support_)} in SVC")
print(f"largest difference between the decision values: {difference:.1e}")
