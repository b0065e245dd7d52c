"""Train on scikit-learn's handwritten digits, each also shifted by a pixel, with mercer and with scikit-learn."""

import time

import numpy as np
import sklearn.svm
from scipy.ndimage import shift
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mercer

digits = load_digits()
images, unseen, labels, truth = train_test_split(digits.images, digits.target, random_state=0)
moves = [(0, down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
X, y = np.concatenate([shift(images, move, order=0) for move in moves]).reshape(-1, 64), np.tile(labels, len(moves))

mercer.SVC().fit(X[:1000], y[:1000])  # the first fit ever compiles
print(f"{len(X):,} images of digits")
for name, model in (("mercer", mercer.SVC(C=10)), ("scikit-learn", sklearn.svm.SVC(C=10))):
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    print(f"{name:13} fit {seconds:6.3f} s   accuracy {model.score(unseen.reshape(-1, 64), truth):.4f}")
