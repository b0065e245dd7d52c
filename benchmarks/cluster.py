"""On local Dask workers of one thread each: the gain from a second worker, and data twice their memory.

python benchmarks/cluster.py
"""

import logging
import tempfile
import time
from pathlib import Path

from measuring import machine, waves  # isort: skip

import dask
import dask.array as da
import numpy as np
from distributed import Client, get_task_stream

from mercer import ApproxSVC, LinearSVC

ROWS, LIMIT = 100_000, 600e6


def on_disk(folder, chunks, d):
    """A Dask array whose chunks are read from files whenever they are needed."""
    labels = []
    for k in range(chunks):
        X, y = waves(ROWS * 20 // d, d, seed=k)
        np.save(Path(folder, f"{d}-{k}.npy"), X)
        labels.append(y)
    parts = [da.from_delayed(dask.delayed(np.load)(f"{folder}/{d}-{k}.npy"), X.shape, float) for k in range(chunks)]
    return da.concatenate(parts), np.concatenate(labels)


def fit(model, X, y, workers):
    options = {"threads_per_worker": 1, "memory_limit": LIMIT, "dashboard_address": None, "silence_logs": logging.ERROR}
    with Client(n_workers=workers, host="127.0.0.1", **options):
        few = X.chunks[0][0]
        model.fit(X[: 4 * few : 50], y[: 4 * few : 50])  # imports and compilation
        with get_task_stream() as stream:
            start = time.perf_counter()
            model.fit(X, y)
            seconds = time.perf_counter() - start
    passes = [task for task in stream.data if str(task["key"]).startswith("_run")]
    sent = sum(task["nbytes"] for task in passes) / X.npartitions / 1e6
    print(
        f"{type(model).__name__}, {X.shape[0]:,} x {X.shape[1]} ({X.nbytes / 1e9:.2f} GB), {workers} workers of "
        f"{LIMIT / 1e9} GB: {seconds:.1f} s, {len(passes) // X.npartitions} passes, {sent:.2f} MB from each chunk"
    )
    return seconds


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        X, y = on_disk(folder, 8, 20)
        one, two = (fit(ApproxSVC(), X, y, workers) for workers in (1, 2))
        print(f"Two workers are {one / two:.2f} times as fast as one.")
        fit(LinearSVC(), *on_disk(folder, 152, 200), 2)
