"""Models in files."""

from mercer.io._libsvm import read_libsvm_model, write_libsvm_model

__all__ = ["read_libsvm_model", "write_libsvm_model"]
