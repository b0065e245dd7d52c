"""Evidence about a fitted model: is it the optimum, and is it any good?"""

from mercer.diagnostics._certificate import Certificate, certificate
from mercer.diagnostics._diagnose import diagnose
from mercer.diagnostics._explain import explain
from mercer.diagnostics._explanation import Breakdown, Explanation, Importance, Term
from mercer.diagnostics._findings import Diagnosis, Finding
from mercer.diagnostics._ladder import Ladder, scaling_ladder
from mercer.diagnostics._margins import Margins, margins

__all__ = [
    "Breakdown",
    "Certificate",
    "Diagnosis",
    "Explanation",
    "Finding",
    "Importance",
    "Ladder",
    "Margins",
    "Term",
    "certificate",
    "diagnose",
    "explain",
    "margins",
    "scaling_ladder",
]
