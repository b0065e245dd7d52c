"""Fast, exact support vector machines and kernel methods, with scikit-learn's interface.

Names load on first use, so importing mercer costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mercer.approximation import ApproxKernelRidge as ApproxKernelRidge
    from mercer.approximation import ApproxSVC as ApproxSVC
    from mercer.approximation import ApproxSVR as ApproxSVR
    from mercer.approximation import Nystroem as Nystroem
    from mercer.approximation import RBFSampler as RBFSampler
    from mercer.decomposition import KernelPCA as KernelPCA
    from mercer.gaussian_process import GaussianProcessClassifier as GaussianProcessClassifier
    from mercer.gaussian_process import GaussianProcessRegressor as GaussianProcessRegressor
    from mercer.io import load as load
    from mercer.io import save as save
    from mercer.linear import LinearSVC as LinearSVC
    from mercer.linear import LinearSVR as LinearSVR
    from mercer.linear import StreamingSVC as StreamingSVC
    from mercer.ridge import KernelRidge as KernelRidge
    from mercer.svm import SVC as SVC
    from mercer.svm import SVR as SVR
    from mercer.svm import NuSVC as NuSVC
    from mercer.svm import NuSVR as NuSVR
    from mercer.svm import OneClassSVM as OneClassSVM
    from mercer.tuning import TunedSVC as TunedSVC
    from mercer.tuning import TunedSVR as TunedSVR

__version__ = "0.1.0"

_NAMES = {
    "svm": ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"],
    "linear": ["LinearSVC", "LinearSVR", "StreamingSVC"],
    "approximation": ["Nystroem", "RBFSampler", "ApproxSVC", "ApproxSVR", "ApproxKernelRidge"],
    "tuning": ["TunedSVC", "TunedSVR"],
    "ridge": ["KernelRidge"],
    "decomposition": ["KernelPCA"],
    "gaussian_process": ["GaussianProcessRegressor", "GaussianProcessClassifier"],
    "io": ["save", "load"],
}
_SUBMODULES = ["diagnostics", "io", "kernels", "losses", "plot", "tables"]
_HOMES = {name: home for home, names in _NAMES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"mercer.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mercer' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"mercer.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
