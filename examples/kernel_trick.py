"""A kernel is a dot product of features that are never made. Here they are made, to see that nothing changes."""

from math import comb

import numpy as np
from sklearn.datasets import make_circles

from mercer import SVC
from mercer.kernels import Polynomial

X, y = make_circles(200, noise=0.08, factor=0.5, random_state=0)
kernel = Polynomial(degree=2, gamma=1, coef0=0)
features = np.column_stack([X[:, 0] ** 2, X[:, 1] ** 2, np.sqrt(2) * X[:, 0] * X[:, 1]])
print(f"(x . z)^2 against the three features' dot product: {np.abs(kernel(X) - features @ features.T).max():.0e}")

flat = SVC(kernel="linear").fit(X, y)
explicit = SVC(kernel="linear", tol=1e-8).fit(features, y)
implicit = SVC(kernel=kernel, tol=1e-8).fit(X, y)
difference = np.abs(explicit.decision_function(features) - implicit.decision_function(X)).max()

print(f"accuracy of a line: {flat.score(X, y):.2f}")
print(f"of a plane in the features: {explicit.score(features, y):.2f}")
print(f"with the kernel: {implicit.score(X, y):.2f}, with decision values {difference:.0e} from the plane's")
print(f"Degree 5 on 784 pixels would take {comb(784 + 5 - 1, 5):,} features. The kernel still takes 784 products.")
