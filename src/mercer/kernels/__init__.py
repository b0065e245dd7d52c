"""Kernels: immutable descriptions of a similarity K(x, z), which every model takes.

They combine by `+`, `*`, `**`, `.exp()`, `.normalized()`, `.weighted(f)` and `.on(columns)`.
"""

from mercer.kernels._base import Kernel
from mercer.kernels._check import KernelCheck, check_kernel
from mercer.kernels._distance import RBF, Chi2, Laplacian, Matern, Periodic, RationalQuadratic
from mercer.kernels._product import Constant, Cosine, Linear, Polynomial, Sigmoid, Substring, White

__all__ = [
    "RBF",
    "Chi2",
    "Constant",
    "Cosine",
    "Kernel",
    "KernelCheck",
    "Laplacian",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "RationalQuadratic",
    "Sigmoid",
    "Substring",
    "White",
    "check_kernel",
]
