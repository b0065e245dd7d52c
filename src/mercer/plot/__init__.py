"""Pictures of fitted models. Each function draws on `ax`, or on a new figure, and returns the axes.

They need Matplotlib: `pip install matplotlib`.
"""

from mercer.plot._boundary import boundary
from mercer.plot._curves import calibration, learning_curve
from mercer.plot._regression import posterior, tube
from mercer.plot._surface import response_surface

__all__ = ["boundary", "calibration", "learning_curve", "posterior", "response_surface", "tube"]
