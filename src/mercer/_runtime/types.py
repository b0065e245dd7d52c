"""Type names shared by every layer."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Any
"""Data with one sample a row: a float64 array in C order, or a CSR matrix with sorted indices."""

# These exist only inside compiled code.
Vector: TypeAlias = Any
Pointer: TypeAlias = Any
Record: TypeAlias = Any
