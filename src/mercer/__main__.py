"""`python -m mercer`."""

from mercer.cli import app

app(prog_name="mercer")
