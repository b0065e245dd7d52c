"""LIBSVM's model file, in LIBSVM's own terms.

A header of `key values` lines ends at `SV`. Then each support vector has a line, class by class, with its k - 1
coefficients and its `index:value` features. Pair (i, j), i < j, has f = sum(coef K) - rho, which is positive for i.
A vector of class i keeps its coefficient against class j in place j if j < i, and else in place j - 1.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from mercer._estimator.validation import MOST_CLASSES
from mercer._runtime.types import Array, Rows
from mercer.tables._libsvm import parse_lines

CLASSIFIERS = "c_svc", "nu_svc"
SVM_TYPES = (*CLASSIFIERS, "one_class", "epsilon_svr", "nu_svr")
KERNEL_PARAMETERS: dict[str, dict[str, type]] = {
    "linear": {},
    "polynomial": {"degree": int, "gamma": float, "coef0": float},
    "rbf": {"gamma": float},
    "sigmoid": {"gamma": float, "coef0": float},
    "precomputed": {},
}
_KEYS = {"svm_type", "kernel_type", "nr_class", "total_sv", "rho", "label", "probA", "probB", "nr_sv"}
_KEYS |= {"prob_density_marks", *KERNEL_PARAMETERS["polynomial"]}


@dataclass(frozen=True)
class ModelFile:
    """`vectors` is CSR, with index j in column j. `platt` has the rows probA and probB."""

    svm_type: str
    kernel_type: str
    parameters: dict[str, Any]
    vectors: Rows
    coef: Array
    rho: Array
    labels: Array | None = None
    counts: Array | None = None
    platt: Array | None = None

    def reordered(self, order: Array) -> Self:
        """The same classifier, with its old class `order[i]` in place i. A pair that turns round changes its signs."""
        assert self.labels is not None
        assert self.counts is not None
        k, starts = len(order), np.append(0, np.cumsum(self.counts))
        rows, blocks = [np.arange(starts[old], starts[old + 1]) for old in order], []
        for new, old in enumerate(order):
            rivals = np.delete(order, new)
            signs = np.where((rivals > old) == (np.arange(k - 1) >= new), 1, -1)
            blocks.append(self.coef[np.ix_(rivals - (rivals > old), rows[new])] * signs[:, None])
        first, second = np.triu_indices(k, 1)
        places = np.zeros((k, k), int)
        places[first, second] = places[second, first] = np.arange(len(first))
        pairs, signs = places[order[first], order[second]], np.sign(order[second] - order[first])
        return replace(
            self,
            vectors=self.vectors[np.concatenate(rows)],
            coef=np.hstack(blocks),
            rho=self.rho[pairs] * signs,
            labels=self.labels[order],
            counts=self.counts[order],
            platt=None if self.platt is None else np.array([self.platt[0, pairs], self.platt[1, pairs] * signs]),
        )

    def lines(self) -> Iterator[str]:
        """Numbers are written with all their digits, where svm-train keeps eight of a feature's."""
        probA, probB = (None, None) if self.platt is None else self.platt
        header = {"svm_type": self.svm_type, "kernel_type": self.kernel_type, **self.parameters}
        header |= {"nr_class": len(self.coef) + 1, "total_sv": self.coef.shape[1], "rho": self.rho}
        header |= {"label": self.labels, "probA": probA, "probB": probB, "nr_sv": self.counts}
        for key, values in header.items():
            if values is not None:
                yield " ".join(map(str, [key, *np.ravel(values).tolist()])) + "\n"
        yield "SV\n"
        X = self.vectors
        for coef, (start, stop) in zip(self.coef.T, pairwise(X.indptr), strict=True):
            entries = zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True)
            features = (f"{index}:{value!r}".removesuffix(".0") for index, value in entries)
            yield " ".join([*map(repr, coef.tolist()), *features]) + " \n"

    @classmethod
    def parse(cls, lines: Iterable[str]) -> Self:
        numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
        header = _Header(numbered)
        svm_type, kernel_type = header.word("svm_type", SVM_TYPES), header.word("kernel_type", KERNEL_PARAMETERS)
        parameters = {key: header.numbers(key, kind).item() for key, kind in KERNEL_PARAMETERS[kernel_type].items()}
        k, total = header.numbers("nr_class", int).item(), header.numbers("total_sv", int).item()
        if not 2 <= k <= (most := MOST_CLASSES if svm_type in CLASSIFIERS else 2):
            raise ValueError(f"nr_class is {k}, and must be from 2 to {most:,}.")
        pairs = k * (k - 1) // 2
        rho = header.numbers("rho", float, pairs)
        file = cls(svm_type, kernel_type, parameters, *_vectors(list(numbered), k - 1, total), rho)
        if svm_type not in CLASSIFIERS:
            return file
        labels, counts = header.numbers("label", int, k), header.numbers("nr_sv", int, k)
        if len(set(labels)) < k:
            raise ValueError(f"The labels {labels.tolist()} are not all different.")
        if counts.min() < 0 or sum(counts.tolist()) != total:
            raise ValueError(f"nr_sv is {counts.tolist()}, which does not add up to total_sv, {total}.")
        calibrated = "probA" in header.entries or "probB" in header.entries
        platt = np.array([header.numbers(key, float, pairs) for key in ("probA", "probB")]) if calibrated else None
        return replace(file, labels=labels, counts=counts, platt=platt)


class _Header:
    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self.entries: dict[str, tuple[int, list[str]]] = {}
        for number, line in lines:
            key, *words = line.split()
            if key == "SV":
                return
            if key == "solver_type":
                raise ValueError("This is a LIBLINEAR model, not a LIBSVM model.")
            if key not in _KEYS or key in self.entries:
                raise ValueError(f"Line {number} starts with {key[:40]!r}, which a LIBSVM model does not have there.")
            self.entries[key] = number, words
        raise ValueError("The file ends before the line 'SV': it is cut short, or is not a LIBSVM model.")

    def _entry(self, key: str) -> tuple[int, list[str]]:
        if key not in self.entries:
            raise ValueError(f"The header has no line {key!r}.")
        return self.entries[key]

    def word(self, key: str, choices: Iterable[str]) -> str:
        number, words = self._entry(key)
        if (word := " ".join(words)) not in choices:
            raise ValueError(f"Line {number} has {key} {word[:40]!r}, which is not one of {', '.join(choices)}.")
        return word

    def numbers(self, key: str, kind: type, count: int = 1) -> Array:
        number, words = self._entry(key)
        return _numbers(words, kind, count, f"Line {number} must have, after {key!r},")


def _numbers(words: list[str], kind: type, count: int, complaint: str) -> Array:
    try:
        values: Array = np.array([kind(word) for word in words], kind)
    except ValueError, OverflowError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f"{complaint} {count} {'whole' if kind is int else 'finite'} number{'s' * (count > 1)}.")
    return values


def _vectors(lines: list[tuple[int, str]], width: int, total: int) -> tuple[Rows, Array]:
    if len(lines) != total:
        raise ValueError(f"total_sv is {total}, but the file has {len(lines)} support vectors.")
    if lines and not lines[-1][1].endswith(("\n", "\r")):
        raise ValueError(f"Line {lines[-1][0]} has no line end, so the file may be cut short.")
    coef, features = [], []
    for number, line in lines:
        words = line.split(None, width)
        coef.append(_numbers(words[:width], float, width, f"Line {number} must start with"))
        features.append((number, " ".join([words[0], *words[width:]]).strip()))
    return parse_lines(features)[0], np.reshape(coef, (total, width)).T
