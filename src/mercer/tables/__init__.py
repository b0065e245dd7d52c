"""From a file of rows to numbers that a model can take."""

from mercer.tables._decisions import Decision
from mercer.tables._encoder import TableEncoder
from mercer.tables._libsvm import feature_matrix
from mercer.tables._names import find_column
from mercer.tables._options import Chunk, TableWarning
from mercer.tables._reading import read_chunks, read_table

__all__ = [
    "Chunk",
    "Decision",
    "TableEncoder",
    "TableWarning",
    "feature_matrix",
    "find_column",
    "read_chunks",
    "read_table",
]
