"""Finite features whose dot product stands in for a kernel, and the models built on them."""

from mercer.approximation._maps import Nystroem, RBFSampler
from mercer.approximation._models import ApproxKernelRidge, ApproxSVC, ApproxSVR

__all__ = ["ApproxKernelRidge", "ApproxSVC", "ApproxSVR", "Nystroem", "RBFSampler"]
