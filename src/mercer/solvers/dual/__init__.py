"""The one dual problem behind every SVM, solved in batches over one Gram matrix K.

    minimise    beta' K beta / 2 - linear' beta
    subject to  low <= beta <= high, and each group's beta sums to its total.

There is one group, or two for the nu forms. Each variable names a row of K; the two variables of a regression row
name the same one. With the gradient g = linear - K beta, beta is optimal when each group has a bias b such that
g <= b wherever beta could rise and g >= b wherever it could fall.

The method is decomposition (Joachims, 1999) around second-order SMO, with shrinking and Newton steps. It works in
float32 where it can, and always ends with a check in float64.
"""

from mercer.solvers.dual.batch import Batch, Settings, Solution, Start, solve
from mercer.solvers.dual.state import Status

__all__ = ["Batch", "Settings", "Solution", "Start", "Status", "solve"]
