"""The progress bar of `verbose=True`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Watch = Callable[[float], None]
"""Is told what share of the work is done."""


def progress(title: str, shown: bool) -> AbstractContextManager[Watch | None]:
    """A bar on standard error that never moves backwards, or None."""
    return _bar(title) if shown else nullcontext()


@contextmanager
def _bar(title: str) -> Iterator[Watch]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=max(share, bar.tasks[task].completed))
        bar.update(task, completed=1)


def part_of(watch: Watch | None, start: float, stop: float) -> Watch | None:
    """The watch for a stage that takes the work from `start` to `stop`."""
    return None if watch is None else lambda share: watch(start + share * (stop - start))
