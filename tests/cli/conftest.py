import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mercer.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its status. With --json it gives the parsed result."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in line and not status else result

    return run


@pytest.fixture
def shop(run):
    rng = np.random.default_rng(0)
    spend, plan = rng.normal(50, 10, 120).round(3), rng.choice(["basic", "plus"], 120)
    churn = np.where(spend + 8 * (plan == "plus") + rng.normal(0, 3, 120) < 48, "yes", "no")
    table = pd.DataFrame({"id": [f"{k:04}" for k in range(120)], "spend": spend, "plan": plan, "churn": churn})
    table.to_csv("shop.csv", index=False)
    return table
