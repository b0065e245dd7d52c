"""Fast, exact support vector machines and kernel methods, with scikit-learn's interface.

Names load on first use, so importing mercer costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mercer.decomposition import KernelPCA as KernelPCA
    from mercer.gaussian_process import GaussianProcessClassifier as GaussianProcessClassifier
    from mercer.gaussian_process import GaussianProcessRegressor as GaussianProcessRegressor
    from mercer.ridge import KernelRidge as KernelRidge
    from mercer.svm import SVC as SVC
    from mercer.svm import SVR as SVR
    from mercer.svm import NuSVC as NuSVC
    from mercer.svm import NuSVR as NuSVR
    from mercer.svm import OneClassSVM as OneClassSVM

__version__ = "0.1.0"

_NAMES = {
    "svm": ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"],
    "ridge": ["KernelRidge"],
    "decomposition": ["KernelPCA"],
    "gaussian_process": ["GaussianProcessRegressor", "GaussianProcessClassifier"],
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
