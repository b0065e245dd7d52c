"""A model saved by a release opens, whole, in every later release."""

import numpy as np
import pytest

import mercer
from mercer.io import _container, _types

from .saved_models import CASES, FIXTURES, fitted, named_parts, outputs

FILES = sorted(FIXTURES.glob("format-*/*.mercer"))
every_file = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")


def attribute_names(model):
    return {(name, key) for name, part in named_parts(model) for key in _types.taken_apart(name, part)[1]}


@every_file
def test_it_predicts_as_when_it_was_saved(path):
    found = outputs(path.stem, mercer.load(path))
    for method, expected in mercer.io.read_metadata(path).items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=1e-7, atol=1e-8)
        else:
            assert found[method].tolist() == expected


@every_file
def test_it_has_the_attributes_that_a_fit_sets_today(path):
    old, new = (
        {pair for pair in attribute_names(model) if not pair[0].startswith("sklearn.")}
        for model in (mercer.load(path), fitted(path.stem))
    )
    assert old == new, "Fitted attributes have changed: raise FORMAT, and convert the old ones in io/_decoding.py."


def test_every_type_of_ours_has_a_fixture_in_the_present_format():
    paths = list(FIXTURES.glob(f"format-{_container.FORMAT}/*.mercer"))
    assert {path.stem for path in paths} == CASES.keys(), "Run tests/io/make_fixtures.py."
    saved = {name for path in paths for name, _ in named_parts(mercer.load(path))}
    assert saved >= {name for name in _types.HOMES if not name.startswith("sklearn.")}


def test_every_public_class_has_a_name():
    public = [getattr(module, name) for module in (mercer, mercer.kernels) for name in module.__all__]
    nameless = {kind.__name__ for kind in public if isinstance(kind, type) and not _types.name_of(kind)}
    assert nameless == {"Kernel", "KernelCheck"}
