"""The `mercer` command: a thin shell over `mercer.workflow`, which is imported only when a command runs."""

from mercer.cli._commands import app

__all__ = ["app"]
