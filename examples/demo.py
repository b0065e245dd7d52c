"""Run the command on scikit-learn's handwritten digits, then time mercer against scikit-learn on shifted copies."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import sklearn.svm
from scipy.ndimage import shift
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mercer

FOLDER = Path("build/demo")


def command(line):
    print(f"\n$ mercer {line}", flush=True)
    subprocess.run([sys.executable, "-m", "mercer", *line.split()], cwd=FOLDER, check=True)


known, new = train_test_split(load_digits(as_frame=True).frame.astype(int), random_state=0)
FOLDER.mkdir(parents=True, exist_ok=True)
known.to_csv(FOLDER / "digits.csv", index=False)
new.to_csv(FOLDER / "new.csv", index=False)
print(f"Wrote digits.csv and new.csv in {FOLDER}. The first fit ever compiles, which takes a while.")
command("train digits.csv --target target --scale range -o digits.mercer")
command("predict digits.mercer new.csv --keep target -o predictions.csv")

labels, truth = known.pop("target").to_numpy(), new.pop("target").to_numpy()
images = known.to_numpy(float).reshape(-1, 8, 8)
moves = [(0, down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
X, y = np.concatenate([shift(images, move, order=0) for move in moves]).reshape(-1, 64), np.tile(labels, len(moves))

mercer.SVC().fit(X[:1000], y[:1000])  # loads the compiled code
print(f"\n{len(X):,} images of digits")
for name, model in (("mercer", mercer.SVC(C=10)), ("scikit-learn", sklearn.svm.SVC(C=10))):
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    print(f"{name:13} fit {seconds:6.3f} s   accuracy {model.score(new.to_numpy(float), truth):.4f}")
