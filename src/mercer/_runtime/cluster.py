"""Whether work runs on a Dask cluster, or should be sent to one. Dask is never imported to find out."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import joblib


def is_collection(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def in_worker() -> bool:
    try:
        return "distributed" in sys.modules and sys.modules["distributed"].get_worker() is not None
    except ValueError, AttributeError:  # not in a task, or another thread is still importing it
        return False


def cluster_threads() -> int:
    """How many tasks joblib's Dask back end can run at once, or 0 if it is not in use."""
    if "distributed" not in sys.modules or in_worker():
        return 0
    backend = joblib.parallel.get_active_backend()[0]
    return int(backend.effective_n_jobs(-1)) if type(backend).__name__ == "DaskDistributedBackend" else 0


def on_cluster[R](function: Callable[..., R], calls: Iterable[tuple[Any, ...]]) -> list[R]:
    return list(joblib.Parallel(n_jobs=-1, batch_size=1)(joblib.delayed(function)(*args) for args in calls))
