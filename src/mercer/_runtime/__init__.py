"""Compilation, explicit vectors, raw memory and threads: all that mercer needs of the machine."""
