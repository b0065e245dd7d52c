"""Time, memory and accuracy from ten thousand samples to ten million, on one nonlinear problem with 20 features.

python benchmarks/ladder.py [LARGEST]
"""

import sys
from functools import partial

from measuring import best_time, machine, peak_megabytes  # isort: skip

import numpy as np

from mercer import SVC, ApproxSVC, LinearSVC, StreamingSVC

largest = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
rng = np.random.default_rng(0)
hidden = rng.standard_normal((largest + 10_000, 4))
y = np.sin(2 * hidden[:, 0]) + hidden[:, 1] * hidden[:, 2] + np.cos(2 * hidden[:, 3]) > rng.normal(0, 0.25, len(hidden))
X = hidden @ rng.normal(0, 0.5, (4, 20)) + rng.normal(0, 0.1, (len(hidden), 20))
steps = [10_000, 100_000, 1_000_000, 10_000_000]
print(f"{machine()}\n\n| Model | Samples | Fit, s | Memory, MB | Accuracy |\n|---|---|---|---|---|")
for model in (SVC(), ApproxSVC(), LinearSVC(), StreamingSVC()):
    model.fit(X[:2000], y[:2000])  # it may have to compile
    for n in (n for n in ([10_000, 100_000, 200_000] if isinstance(model, SVC) else steps) if n <= largest):
        memory, (seconds, _) = peak_megabytes(partial(best_time, partial(model.fit, X[:n], y[:n])))
        score = model.score(X[largest:], y[largest:])
        print(f"| `{type(model).__name__}` | {n:,} | {seconds:.3g} | {memory:.0f} | {score:.3f} |", flush=True)
