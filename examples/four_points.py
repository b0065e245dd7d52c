"""Four points on a line: solve the dual by a general optimiser, check the KKT conditions, and compare with SVC."""

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from mercer import SVC
from mercer.diagnostics import certificate

X, y, C = np.array([[-2.0], [-1], [1], [2]]), np.array([-1, -1, 1, 1]), 10

# Maximise sum(alpha) - alpha' Q alpha / 2, with 0 <= alpha <= C and y . alpha = 0.
Q = np.outer(y, y) * (X @ X.T)
alpha = minimize(
    lambda a: a @ Q @ a / 2 - a.sum(),
    np.zeros(4),
    bounds=[(0, C)] * 4,
    constraints=LinearConstraint(y, 0, 0),
    tol=1e-12,
).x
w = (alpha * y) @ X
b = np.mean((y - X @ w)[alpha > 1e-6])
margin = y * (X @ w + b)

print("    x  alpha  y f(x)  KKT")
for x, a, m in zip(X[:, 0], alpha, margin, strict=True):
    print(f"{x:5.0f} {a:6.2f} {m:7.2f}  {'alpha > 0, so y f = 1' if a > 1e-6 else 'alpha = 0, so y f >= 1'}")
print(f"w = {w[0]:.2f}, b = {b:z.2f}, primal = {w @ w / 2:.2f}, dual = {alpha.sum() - alpha @ Q @ alpha / 2:.2f}\n")

model = SVC(kernel="linear", C=C, tol=1e-10).fit(X, y)
print(certificate(model, X, y))
