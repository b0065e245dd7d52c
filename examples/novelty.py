"""Learn what is ordinary, and flag the rest. Anomalies among the training rows spoil that, and diagnose finds them."""

import numpy as np

from mercer import OneClassSVM
from mercer.diagnostics import diagnose

rng = np.random.default_rng(0)
ordinary, later = rng.normal(size=(2, 500, 2))
faults, later_faults = rng.normal(7, 0.3, size=(2, 40, 2))

caught = {}
for name, X in (("clean", ordinary), ("contaminated", np.vstack([ordinary, faults]))):
    model = OneClassSVM(nu=0.05, gamma=0.2).fit(X)
    caught[name] = np.mean(model.predict(later_faults) == -1)
    print(f"Trained on {name} rows: {caught[name]:.0%} of new faults are caught,", end=" ")
    print(f"and {np.mean(model.predict(later) == -1):.0%} of new ordinary rows are flagged.")

diagnosis = diagnose(model, X)
print(f"\n{diagnosis}")
