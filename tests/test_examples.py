"""Every example runs, and shows what it says that it shows."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
CLAIMS = {
    "boundary": lambda run: Path("boundary.png").stat().st_size > 10_000,
    "c_and_gamma": lambda run: (
        run["scores"][100, 50][0] == 1 and max(run["scores"], key=lambda key: run["scores"][key][1])[1] == 2
    ),
    "co2": lambda run: run["error"] < 3 and run["coverage"] > 0.5,
    "four_points": lambda run: np.allclose([run["alpha"], run["margin"]], [[0, 0.5, 0.5, 0], [2, 1, 1, 2]], atol=1e-5),
    "hinge_and_logistic": lambda run: run["moves"]["hinge"] < 1e-5 and run["moves"]["logistic"] > 0.1,
    "kernel_trick": lambda run: run["difference"] < 1e-5 and run["implicit"].score(run["X"], run["y"]) > 0.97,
    "moons": lambda run: run["accuracy"]["exact"] > 0.85 and run["accuracy"]["random features"] > 0.8,
    "novelty": lambda run: (
        run["caught"]["clean"] == 1
        and run["caught"]["contaminated"] < 0.6
        and run["diagnosis"]["contaminated-training"].rows == tuple(range(500, 540))
    ),
    "smo": lambda run: run["difference"] < 1e-5,
    "text": lambda run: (
        run["diagnosis"].ok and all(word.name in run["TOPICS"][word.label] for word in run["explanation"].features)
    ),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    run = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    plt.close("all")
    assert CLAIMS[name](run)


def test_no_example_is_left_out():
    assert {path.stem for path in EXAMPLES.glob("*.py")} - {"demo"} == set(CLAIMS)
