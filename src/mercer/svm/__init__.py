"""The five kernel SVMs. Each is a short formulation of the one dual problem."""

from mercer.svm._classifiers import SVC, NuSVC
from mercer.svm._one_class import OneClassSVM
from mercer.svm._regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
