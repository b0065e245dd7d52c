"""Time every estimator and method beside scikit-learn's.

python benchmarks/against_scikit_learn.py [--only TEXT] [FOLDER]

FOLDER may hold .npz files with arrays X and y, each of which is timed with an SVC or an SVR too.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from measuring import best_time, clusters, machine, waves, words  # isort: skip

import numpy as np
import pandas as pd
from sklearn import decomposition, gaussian_process, kernel_approximation, kernel_ridge, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import mercer

HOMES = svm, kernel_ridge, decomposition, gaussian_process, kernel_approximation
GRID = {"C": [0.3, 3, 30], "gamma": [0.01, 0.1]}
MAP = {"gamma": 0.03, "n_components": 300, "random_state": 0}
PEER_SCRIPT = """
import sys, pandas
from sklearn import model_selection as m, pipeline, preprocessing, svm
table = pandas.read_csv(sys.argv[1])
X, y = table.drop(columns="y"), table["y"]
grid = {"svc__C": [4.0**k for k in range(-1, 5)], "svc__gamma": [4.0**k / 10 for k in range(-3, 2)]}
search = m.GridSearchCV(pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC()), grid)
m.cross_val_score(search, X, y, n_jobs=-1)
search.set_params(n_jobs=-1).fit(X, y)
"""


def both(name, **params):
    return getattr(mercer, name)(**params), next(getattr(home, name) for home in HOMES if hasattr(home, name))(**params)


def converted(change, data):
    return lambda n: (change(data(n)[0]), data(n)[1])


def cases():
    """The title, our model and theirs, the data for a number of samples, that number, and the methods to time."""
    values, decide = partial(waves, classes=0), ["predict", "decision_function"]
    for n in (100, 1000, 10_000):
        yield f"SVC, {n:,} x 20", both("SVC"), waves, n, [*decide, "predict:1"]
    for d in (2, 2000):
        yield f"SVC, 2,000 x {d:,}", both("SVC", C=10), partial(waves, d=d), 2000, ["predict:1000", "predict:1"]
    for k in (10, 100):
        yield f"SVC, {k} classes", both("SVC"), partial(clusters, d=30, classes=k), 4000, ["predict:1000", "predict:1"]
    yield "SVC, 100 rows in 10 classes", both("SVC"), partial(clusters, d=5, classes=10), 100, ["predict:1000000"]
    yield "SVC, sparse, 50,000 features", both("SVC"), words, 3000, ["predict:1000", "predict:1"]
    yield "SVC, float32", both("SVC"), converted(np.float32, waves), 3000, ["predict"]
    yield "SVC, data frame", both("SVC"), converted(pd.DataFrame, waves), 300, ["predict", "predict:1"]
    for kernel in ("linear", "poly", "sigmoid"):
        for n in (100, 3000):
            yield f"SVC, {kernel}, {n:,} rows", both("SVC", kernel=kernel), waves, n, ["predict"]
    yield "SVC, linear, sparse", both("SVC", kernel="linear"), words, 3000, ["predict:1000"]
    for n in (100, 3000):
        yield f"NuSVC, {n:,} rows", both("NuSVC"), waves, n, ["predict"]
        yield f"OneClassSVM, {n:,} rows", both("OneClassSVM"), waves, n, ["predict", "score_samples"]
        for name in ("SVR", "NuSVR"):
            yield f"{name}, {n:,} rows", both(name), values, n, ["predict"]
        models = mercer.SVC(probability=True), CalibratedClassifierCV(svm.SVC(), ensemble=False)
        yield f"SVC, probabilities, {n:,} rows", models, partial(waves, classes=3), n, ["predict_proba"]
        yield f"KernelRidge, {n:,} rows", both("KernelRidge", kernel="rbf"), values, n, ["predict", "predict:1"]
        yield f"KernelPCA, {n:,} rows", both("KernelPCA", kernel="rbf", n_components=5), waves, n, ["transform"]
    for n in (100, 600):
        kernel = 1.0 * RBF(2.0) + WhiteKernel(0.1)
        models = both("GaussianProcessRegressor", kernel=kernel)
        yield f"GaussianProcessRegressor, {n} rows", models, partial(values, d=4), n, ["predict"]
        models = both("GaussianProcessClassifier", kernel=kernel.k1)
        yield f"GaussianProcessClassifier, {n} rows", models, partial(waves, d=4), n, ["predict", "predict_proba"]
    for n in (100, 100_000):
        yield f"LinearSVC, {n:,} x 20", both("LinearSVC"), waves, n, ["predict:1000000", "predict:1"]
        yield f"LinearSVC, hinge, {n:,} rows", both("LinearSVC", loss="hinge"), waves, n, []
        yield f"LinearSVR, {n:,} rows", both("LinearSVR"), values, n, ["predict"]
        yield f"StreamingSVC, {n:,} rows", (mercer.StreamingSVC(), linear_model.SGDClassifier()), waves, n, ["predict"]
    topics = partial(words, classes=10)
    for params in ({}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}):
        yield f"LinearSVC, sparse, {params or 'defaults'}", both("LinearSVC", **params), topics, 10_000, ["predict"]
    for params in ({"penalty": "l1"}, {"multi_class": "crammer_singer"}):
        yield f"LinearSVC, dense, {params}", both("LinearSVC", **params), partial(clusters, d=30, classes=5), 5000, []
    yield "LinearSVC, 3,000 x 2,000", both("LinearSVC", C=0.1), partial(waves, d=2000), 3000, ["predict:1000"]
    for name in ("Nystroem", "RBFSampler"):
        yield name, both(name, **MAP), waves, 5000, ["transform", "transform:1"]
    heads = {"SVC": svm.LinearSVC(), "SVR": svm.LinearSVR(epsilon=0.1), "KernelRidge": linear_model.Ridge()}
    for name, head in heads.items():
        for n in (300, 30_000):
            models = getattr(mercer, f"Approx{name}")(**MAP), make_pipeline(both("Nystroem", **MAP)[1], head)
            yield f"Approx{name}, {n:,} rows", models, waves if name == "SVC" else values, n, ["predict"]
    for name, data in (("SVC", waves), ("SVR", values)):
        ours = getattr(mercer, f"Tuned{name}")(Cs=GRID["C"], gammas=GRID["gamma"])
        for n in (100, 2000):
            yield f"Tuned{name}, {n:,} rows", (ours, GridSearchCV(both(name)[1], GRID, n_jobs=-1)), data, n, []
    yield (
        "SVC in GridSearchCV(n_jobs=-1)",
        [GridSearchCV(each, GRID, n_jobs=-1) for each in both("SVC")],
        waves,
        2500,
        [],
    )


def cases_in(folder):
    for path in sorted(folder.glob("*.npz")):
        if "X" in (file := np.load(path)):
            order = np.random.default_rng(0).permutation(len(file["y"]))
            X, y = scale(file["X"][order].astype(float)), file["y"][order]
            name, y = ("SVC", y) if len(np.unique(y)) <= 100 else ("SVR", scale(y))
            yield f"{name}, {path.stem}", both(name), lambda n, X=X, y=y: (X[:n], y[:n]), 5000, ["predict"]


def timings(models, data, n, methods):
    X, y = data(n)
    for step in ["fit", *methods]:
        method, _, rows = step.partition(":")
        args = (X, y) if step == "fit" else (data(max(int(rows or 5000), 100))[0][: int(rows or 5000)],)
        getattr(models[0], method)(*args)  # it may have to compile
        label = f"{method}, {int(rows):,} row{'s' * (rows != '1')}" if rows else method
        yield label, *(best_time(partial(getattr(model, method), *args), 0.2)[0] for model in models)


def command_timings():
    with tempfile.TemporaryDirectory() as folder:
        X, y = waves(800, 6)
        pd.DataFrame(X.round(4), columns=list("abcdef")).assign(y=y).to_csv(table := f"{folder}/t.csv", index=False)
        commands = ["-m", "mercer", "train", table, "--target", "y", "-o", f"{folder}/m"], ["-c", PEER_SCRIPT, table]
        run = partial(subprocess.run, check=True, capture_output=True)
        yield "train", *(best_time(partial(run, [sys.executable, *command]), 5)[0] for command in commands)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", default="", help="cases whose title holds this text")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    work = [(title, timings(*rest)) for title, *rest in [*cases(), *(cases_in(args.folder) if args.folder else [])]]
    print(f"{machine()}\n\n| Case | Step | mercer, ms | scikit-learn, ms | Ratio |\n|---|---|---|---|---|")
    ratios = {}
    for title, results in [*work, ("The command, 800 rows", command_timings())]:
        for step, ours, theirs in results if args.only in title else ():
            ratios[f"{title}: {step}"] = theirs / ours
            print(f"| {title} | {step} | {1e3 * ours:,.2f} | {1e3 * theirs:,.2f} | {theirs / ours:.1f} |", flush=True)
    print(f"\nGeometric mean of {len(ratios)} ratios: {np.exp(np.log(list(ratios.values())).mean()):.1f}. The worst:")
    for name in sorted(ratios, key=ratios.get)[:5]:
        print(f"  {ratios[name]:.2f}  {name}")


if __name__ == "__main__":
    main()
