"""The five SVMs as read from LIBSVM's files. They keep two of svm-predict's habits until they are fitted again.

A file gives only the highest feature that a support vector uses, so samples of any width are taken. And a tied vote
goes to the class that the file lists first, though `classes_` is sorted.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms

from mercer._estimator.expansion import Expansion, Hyperplanes
from mercer._runtime.types import Array, Rows
from mercer.kernels._samples import as_rows
from mercer.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.svm._base import KernelSVM
from mercer.svm._classifiers import KernelClassifier


class _AnyWidth(KernelSVM):
    """The support vectors are zero beyond their width, so all of a sample's further features act as one: their norm."""

    _any_width = False
    _listed: Array | None = None

    def _samples(self, X: Any, *, reset: bool = False) -> Rows:
        if reset:
            self._any_width, self._listed = False, None
        if not self._any_width:
            return super()._samples(X, reset=reset)
        X, width = as_rows(check_array(X, accept_sparse="csr", dtype=np.float64)), self.n_features_in_
        if self._precomputed:
            return super()._samples(X[:, :width])
        if sp.issparse(X):
            X = _widened(X, max(width + 1, X.shape[1]))
            return sp.hstack([X[:, :width], sp.csr_matrix(row_norms(X[:, width:])[:, None])], format="csr")
        if X.shape[1] < width:
            raise ValueError(f"X has {X.shape[1]} features, but the model's support vectors use {width}.")
        return np.column_stack([X[:, :width], row_norms(X[:, width:])])

    @property
    def _predictor(self) -> Expansion | Hyperplanes:
        def build() -> Expansion | Hyperplanes:
            centres = _widened(self.support_vectors_, self.n_features_in_ + 1)
            return Expansion(self._placed_kernel, centres, self._weights(), self.intercept_, self._threads)

        return self._keep("predictor", build) if self._any_width and not self._precomputed else super()._predictor


def _widened(X: Rows, width: int) -> Rows:
    if sp.issparse(X):
        return sp.csr_matrix((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
    return np.pad(X, ((0, 0), (0, width - X.shape[1])))


class _ListedOrder(_AnyWidth, KernelClassifier):
    """`_listed` has the positions in `classes_` of the file's labels."""

    def predict(self, X: Any) -> Array:
        """As svm-predict has it: with `-b 1` if the model has probabilities."""
        if self._listed is None or self._curves is not None or self.break_ties:
            return super().predict(X)
        return np.asarray(self.classes_.take(self._from_margins(X, self._vote)))

    def _vote(self, margins: Array) -> Array:
        assert self._listed is not None
        scheme, rank = self._scheme, self._listed.argsort()
        votes = np.zeros((len(rank), margins.shape[1]), np.int32)
        for margin, one, other in zip(margins, rank[scheme.positive], rank[scheme.negative], strict=True):
            wins = margin > 0 if one < other else margin >= 0
            votes[one] += wins
            votes[other] += ~wins
        return np.asarray(self._listed[votes.argmax(axis=0)])


class LibsvmSVC(_ListedOrder, SVC):
    """An `SVC` from a LIBSVM model file."""


class LibsvmNuSVC(_ListedOrder, NuSVC):
    """A `NuSVC` from a LIBSVM model file."""


class LibsvmOneClassSVM(_AnyWidth, OneClassSVM):
    """A `OneClassSVM` from a LIBSVM model file."""


class LibsvmSVR(_AnyWidth, SVR):
    """An `SVR` from a LIBSVM model file."""


class LibsvmNuSVR(_AnyWidth, NuSVR):
    """A `NuSVR` from a LIBSVM model file."""
