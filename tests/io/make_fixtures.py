"""Write a saved model of every kind, with its outputs, for all later releases to open.

    python tests/io/make_fixtures.py [--replace]

It adds the cases that the present format lacks. `--replace` rewrites them all, which is only for a format that has not
been released.
"""

import runpy
import sys
from pathlib import Path

import mercer
from mercer.io._container import FORMAT

if __name__ == "__main__":
    models = runpy.run_path(str(Path(__file__).with_name("saved_models.py")))
    (folder := models["FIXTURES"] / f"format-{FORMAT}").mkdir(parents=True, exist_ok=True)
    for name in models["CASES"]:
        if not (path := folder / f"{name}.mercer").exists() or "--replace" in sys.argv:
            model = models["fitted"](name)
            mercer.save(model, path, metadata=models["outputs"](name, model))
            print(path)
