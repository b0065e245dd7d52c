"""Whether the validation rows are a fair test: new, and drawn like the training rows."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from mercer._runtime.types import Array, Rows
from mercer.diagnostics._case import Case, Split
from mercer.diagnostics._findings import Finding
from mercer.diagnostics._sampling import as_features, take
from mercer.diagnostics._statistics import auc_error, loss_unit, losses, mean_and_error, share_interval

_LEAST_SHARE = 0.01
_LEAST_FLATTERY = 0.02
_ROUNDING_BITS = np.uint64(16)
_SHIFT_ROWS = 1000
_FEWEST_ROWS = 20
_SHIFT_AUC = 0.65
_LANDMARKS = 50
_CLASS_SHIFT = 0.1


def duplicates(case: Case, valid: Split) -> Iterator[Finding]:
    rows = np.arange(case.train.total)
    blocks = np.array_split(rows, -(-len(rows) // len(case.train.rows)))
    features = (as_features(case.inside.features(take(case.X, block))) for block in blocks)
    keys, counts = np.unique(np.concatenate([_fingerprints(block) for block in features]), return_counts=True)
    seen = np.isin(_fingerprints(valid.features), keys)
    share, natural = float(seen.mean()), float(counts[counts > 1].sum() / len(rows))
    if share < _LEAST_SHARE or seen.sum() < 2:
        return
    # Discrete data repeats itself within the training set too. That is a fault only if it flatters the score.
    flattery = _flattery(valid, seen)
    if share_interval(share, len(seen), 3)[0] > 1.5 * natural + 2 / len(rows) or flattery > _LEAST_FLATTERY:
        yield Finding(
            "duplicates-across-split",
            f"{share:.1%} of the validation rows are also training rows, and {natural:.1%} of the training rows "
            "repeat among themselves." + (f" Without them the score is {flattery:.3f} lower." if flattery else ""),
            "Drop duplicates before splitting, or split by group. Oversample only after the split.",
            {"share": share, "share_within_training": natural, "score_inflation": flattery},
            rows=tuple(np.sort(valid.rows[seen]).tolist()),
        )


def _flattery(valid: Split, seen: Array) -> float:
    """How much the seen rows raise the score, or 0 where chance could explain it."""
    if valid.y is None or seen.all():
        return 0.0
    loss = losses(valid.y, valid.predicted) / loss_unit(valid.y)
    (old, old_error), (new, new_error) = mean_and_error(loss[seen]), mean_and_error(loss[~seen])
    return new - float(loss.mean()) if new - old > 3 * math.hypot(old_error, new_error) else 0.0


def _fingerprints(X: Rows) -> Array:
    """A 64-bit key for each row, the same dense or sparse, and blind to the last bits, which BLAS may vary."""
    if X.dtype.kind == "O":
        return np.array([hash(repr(row)) for row in X.tolist()]).view(np.uint64)
    X = sp.csr_array(X)
    rounded = (X.data.view(np.uint64) + (np.uint64(1) << _ROUNDING_BITS - np.uint64(1))) >> _ROUNDING_BITS
    keys = _scrambled(rounded ^ _scrambled(X.indices.astype(np.uint64) + np.uint64(1))) * (X.data != 0)
    return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(keys))[X.indptr]))


def _scrambled(bits: Array) -> Array:
    """The output stage of the SplitMix64 generator."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(bits ^ bits >> np.uint64(31))


def shift(case: Case, valid: Split) -> Iterator[Finding]:
    """A classifier two-sample test: a forest that can tell the two sets apart shows that they differ."""
    new = (
        np.flatnonzero(valid.y == 1) if case.task == "one-class" and valid.y is not None else np.arange(len(valid.rows))
    )
    landmarks = np.arange(0 if case.tabular else min(_LANDMARKS, len(case.train.rows) // 4))
    old = np.arange(len(landmarks), len(case.train.rows))  # a landmark's similarity to itself would give it away
    count = min(len(old), len(new), _SHIFT_ROWS)
    if count < _FEWEST_ROWS or not (case.tabular or case.has_kernel):
        return
    sides = [
        sp.csr_array(part.features[rows] if case.tabular else case.similarities(part, rows, landmarks))
        for part, rows in ((case.train, old[:count]), (valid, new[:count]))
    ]
    auc, column = _told_apart(sp.vstack(sides, format="csr"), np.repeat([False, True], count))
    if auc - 2 * auc_error(auc, count // 2) > _SHIFT_AUC:
        name = case.names[column] if case.tabular else None
        yield Finding(
            "shifted-validation",
            f"A classifier tells validation rows from training rows with an AUC of {auc:.2f}, where 0.5 means alike."
            + (f" It relies most on {name!r}." if name else ""),
            "Shuffle before splitting, and preprocess both sets with one fitted Pipeline. If the shift is real, as "
            "over time, train on rows like those met in use.",
            {"auc": auc, "feature": name},
        )


def _told_apart(X: Rows, side: Array) -> tuple[float, int]:
    """The held-out AUC, and the column that tells most."""
    filled = np.bincount(X.indices, minlength=X.shape[1])
    columns = np.argsort(-filled, kind="stable")[: min(np.count_nonzero(filled), 1000) or 1]
    X = X[:, columns].toarray()
    X = (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-300)  # trees work in float32
    forest = RandomForestClassifier(25, min_samples_leaf=5, random_state=0).fit(X[::2], side[::2])
    auc = roc_auc_score(side[1::2], forest.predict_proba(X[1::2])[:, 1])
    return float(auc), int(columns[forest.feature_importances_.argmax()])


def class_shift(case: Case, valid: Split) -> Iterator[Finding]:
    before, after = case.class_shares(case.train), case.class_shares(valid)
    errors = np.sqrt(before * (1 - before) * (1 / len(case.train.y) + 1 / len(valid.y)))
    worst = int(np.argmax(np.abs(after - before)))
    if abs(after - before)[worst] > max(_CLASS_SHIFT, 4 * errors[worst]):
        yield Finding(
            "shifted-classes",
            f"Class {case.classes[worst]!r} is {before[worst]:.1%} of the training rows, but {after[worst]:.1%} of "
            "the validation rows. Accuracy, precision and probabilities all depend on that share.",
            "Stratify the split, unless the validation rows have the shares met in use.",
            {"class": case.classes[worst], "train": before[worst], "validation": after[worst]},
            "note",
        )
