"""A kernel tied to training data. This layer owns memory, precision and threads, and names no kernel."""

from mercer.gram._gram import Gram

__all__ = ["Gram"]
