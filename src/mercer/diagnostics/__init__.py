"""Evidence about a fitted model: is it the optimum, and is it any good?"""

from mercer.diagnostics._certificate import Certificate, certificate
from mercer.diagnostics._margins import Margins, margins

__all__ = ["Certificate", "Margins", "certificate", "margins"]
