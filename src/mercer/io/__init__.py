"""Models in files."""

lazy from mercer.io._libsvm import read_libsvm_model, write_libsvm_model
lazy from mercer.io._saving import load, read_metadata, save

__all__ = ["load", "read_libsvm_model", "read_metadata", "save", "write_libsvm_model"]
