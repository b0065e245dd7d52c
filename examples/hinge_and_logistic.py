"""The hinge loss is zero past the margin, so samples there have no say. The logistic loss is never zero."""

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from mercer import SVC, losses

print("y f(x)  hinge  logistic")
for margin in (-2, -1, 0, 1, 2, 4):
    print(f"{margin:6} {losses.hinge(1, margin):6.2f} {losses.logistic(1, margin):9.2f}")

X, y = make_blobs(300, centers=[(-1, -1), (1, 1)], random_state=0)
svm, logistic = SVC(kernel="linear", tol=1e-8), LogisticRegression(tol=1e-8)
support = svm.fit(X, y).support_
print(f"\nKeep only the {len(support)} support vectors of {len(X)} samples, and the weights move by:")

moves = {}
for name, model in (("hinge", svm), ("logistic", logistic)):
    before = model.fit(X, y).coef_
    moves[name] = np.linalg.norm(model.fit(X[support], y[support]).coef_ - before)
    print(f"  {name:9} {moves[name]:.4f}")
