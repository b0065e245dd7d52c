"""Linear models, for data with very many samples or features."""

from mercer.linear._models import LinearSVC, LinearSVR
from mercer.linear._streaming import StreamingSVC

__all__ = ["LinearSVC", "LinearSVR", "StreamingSVC"]
