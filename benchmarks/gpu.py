"""Time the PyTorch Gram beside the CPU path, and beside cuML if it is installed.

python benchmarks/gpu.py [--device cuda] [--rows 100000 300000 1000000] [--profile]
"""

import argparse
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from measuring import best_time, machine, waves  # isort: skip

import torch

from mercer import SVC, ApproxSVC

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 300_000, 1_000_000])
parser.add_argument("--profile", action="store_true", help="also list the costliest operations of one fit")
args = parser.parse_args()

models = {
    f"{kind.__name__}, {place}": kind(device=place) for kind in (SVC, ApproxSVC) for place in (args.device, "cpu")
}
if find_spec("cuml"):
    models["SVC, cuML"] = import_module("cuml.svm").SVC()
print(machine(), torch.cuda.get_device_name() if args.device.startswith("cuda") else "")
print("\n| Model | Samples | Features | Fit, s | Predict 100,000, s | Accuracy |\n|---|---|---|---|---|---|")
for n in args.rows:
    for d in (20, 300):
        X, y = waves(n + 100_000, d)
        for name, model in models.items():
            model.fit(X[:2000], y[:2000]).predict(X[n:])  # it may have to compile
            fit, _ = best_time(partial(model.fit, X[:n], y[:n]))
            predict, labels = best_time(partial(model.predict, X[n:]))
            print(f"| {name} | {n:,} | {d} | {fit:.3g} | {predict:.3g} | {(labels == y[n:]).mean():.4f} |", flush=True)
if args.profile:
    with torch.profiler.profile() as profile:
        SVC(device=args.device).fit(*waves(args.rows[0]))
    print(profile.key_averages().table(sort_by="self_device_time_total", row_limit=15))
