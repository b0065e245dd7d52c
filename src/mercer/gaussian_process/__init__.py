"""Gaussian processes, after Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006."""

from mercer.gaussian_process._classifier import GaussianProcessClassifier
from mercer.gaussian_process._regressor import GaussianProcessRegressor

__all__ = ["GaussianProcessClassifier", "GaussianProcessRegressor"]
