"""Type names shared by every layer."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Rows = Any
"""Data with one sample a row: a float64 array in C order, or a CSR matrix with sorted indices."""

# These exist only inside compiled code.
type Vector = Any
type Pointer = Any
type Record = Any
