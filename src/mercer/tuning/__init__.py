"""Searches over C and gamma that share their work across the grid and the folds."""

from mercer.tuning._searches import TunedSVC, TunedSVR

__all__ = ["TunedSVC", "TunedSVR"]
