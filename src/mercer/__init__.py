"""Fast, exact support vector machines and kernel methods, with scikit-learn's interface."""

lazy import mercer.diagnostics as diagnostics
lazy import mercer.io as io
lazy import mercer.kernels as kernels
lazy import mercer.losses as losses
lazy import mercer.plot as plot
lazy import mercer.tables as tables
lazy from mercer.approximation import ApproxKernelRidge, ApproxSVC, ApproxSVR, Nystroem, RBFSampler
lazy from mercer.decomposition import KernelPCA
lazy from mercer.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
lazy from mercer.io import load, save
lazy from mercer.linear import LinearSVC, LinearSVR, StreamingSVC
lazy from mercer.ridge import KernelRidge
lazy from mercer.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
lazy from mercer.tuning import TunedSVC, TunedSVR

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVR",
    "ApproxKernelRidge",
    "ApproxSVC",
    "ApproxSVR",
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "KernelPCA",
    "KernelRidge",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "OneClassSVM",
    "RBFSampler",
    "StreamingSVC",
    "TunedSVC",
    "TunedSVR",
    "diagnostics",
    "io",
    "kernels",
    "load",
    "losses",
    "plot",
    "save",
    "tables",
]
