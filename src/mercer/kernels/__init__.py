"""Kernels: immutable descriptions of a similarity K(x, z)."""

from mercer.kernels._base import Kernel
from mercer.kernels._standard import RBF, Linear, Polynomial, Sigmoid

__all__ = ["RBF", "Kernel", "Linear", "Polynomial", "Sigmoid"]
