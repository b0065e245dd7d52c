"""Laying out a classifier's binary problems, a few million variables at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mercer._estimator.multiclass import Scheme
from mercer._runtime.types import Array
from mercer.gram import Gram
from mercer.svm._formulations import Problems

_BATCH_VARIABLES = 1_000_000
_MANY_CLASSES = 12


@dataclass(frozen=True)
class Part:
    """The scheme's problems from `first` on. `lines` is where each sample's coefficient goes in `dual_coef_`."""

    first: int
    problems: Problems
    lines: Array | int

    def scatter(self, values: Array, coef: Array) -> None:
        """Write the problems' coefficients into `coef`, which starts as zeros in the layout of `dual_coef_`."""
        if isinstance(self.lines, int):
            coef[self.lines] = values
        else:
            used = np.flatnonzero(values != 0)
            coef[self.lines[used], self.problems.rows[used]] = values[used]


def class_problems(scheme: Scheme, labels: Array, weights: Array, copies: int = 1, least: int = 0) -> Iterator[Part]:
    """The problems in batches that are small enough to hold `copies` times over, and about `least` or more."""
    n = len(labels)
    if scheme.n_classes == 2:
        yield Part(0, Problems.single(2.0 * labels - 1, weights), 0)
        return
    members = _members(labels)
    counts = np.bincount(labels)
    sizes = counts[scheme.positive] + counts[scheme.negative] if scheme.pairwise else np.full(scheme.n_classes, n)
    batches = (np.cumsum(sizes) - 1) // max(1, min(_BATCH_VARIABLES // copies, -(-sizes.sum() // max(least, 1))))
    for chosen in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batches)) + 1):
        positive, negative = scheme.positive[chosen], scheme.negative[chosen]
        if scheme.pairwise:
            sides = np.column_stack([positive, negative]).ravel()
            rows = np.concatenate([members[label] for label in sides.tolist()])
            signs = np.repeat(np.tile([1.0, -1.0], len(chosen)), counts[sides])
            lines = np.repeat(np.column_stack([negative - 1, positive]).ravel(), counts[sides])
        else:
            rows, lines = np.tile(np.arange(n), len(chosen)), np.repeat(positive, n)
            signs = np.where(labels[rows] == lines, 1.0, -1.0)
        starts = np.append(0, np.cumsum(sizes[chosen]))
        yield Part(int(chosen[0]), Problems(starts, rows, signs, weights[rows]), lines)


def share_values(gram: Gram, scheme: Scheme, labels: Array, copies: int = 1) -> None:
    """Store the kernel values that many problems will need, if they are costly and there is room."""
    if gram.costly(gram.fastest):
        if copies > 1 or (scheme.n_classes > 2 and not scheme.pairwise):
            gram.keep_all()
        if scheme.pairwise and scheme.n_classes >= _MANY_CLASSES:
            gram.keep_blocks(_members(labels))


def _members(labels: Array) -> list[Array]:
    return np.split(labels.astype(np.int16).argsort(kind="stable"), np.cumsum(np.bincount(labels))[:-1])
