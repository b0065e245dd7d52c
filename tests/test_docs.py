"""Each page's Python snippets run, in order, in an empty folder."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
SNIPPETS = {
    page.name: snippets
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (snippets := re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))
}


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:.*non-interactive")
@pytest.mark.parametrize("page", SNIPPETS)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    for snippet in SNIPPETS[page]:
        exec(compile(snippet, page, "exec"), names)
    plt.close("all")
    assert len(names) > 2
