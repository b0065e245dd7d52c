"""Files that are damaged by accident, and files whose checksum is right but whose contents are not."""

import copy
import hashlib
import pickle
import struct
import warnings
from contextlib import suppress

import numpy as np
import pytest

import mercer
from mercer.io._container import pack, unpack

from .saved_models import CASES, FIXTURES, GRAM, THREE, X, fitted, outputs

STRAY = [None, True, -1, 0, 2**70, 0.5, "", "array", [], {}, [[]], {"type": "kernels.Precomputed"}, {"type": "SVC"}]
ARRAY_EDITS = [
    lambda a: a[:-1],
    lambda a: a[..., :1],
    lambda a: a[:0],
    lambda a: a[None],
    lambda a: np.concatenate([a, a], axis=-1),
    lambda a: a.T,
    lambda a: a[::-1],
    lambda a: a.astype(np.int8),
    lambda a: a.astype(np.float32),
    lambda a: a + 10**6,
    lambda a: -1 - a,
    lambda a: a * np.nan,
]


def fixture(name):
    return FIXTURES / "format-1" / f"{name}.mercer"


def contents_of(name):
    with fixture(name).open("rb") as file:
        return unpack(file)


def signed(data):
    return data + hashlib.sha256(data).digest()


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places(child)


def mutate(contents, rng):
    if rng.random() < 0.5:
        number = rng.integers(len(contents.arrays))
        with suppress(TypeError, IndexError, OverflowError, ValueError):
            contents.arrays[number] = np.asarray(rng.choice(ARRAY_EDITS)(contents.arrays[number]))
        return
    found = list(places(contents.document["model"]))
    (node, key), (other, other_key) = (found[k] for k in rng.integers(len(found), size=2))
    if (draw := rng.random()) < 0.25:
        del node[key]
    else:
        node[key] = copy.deepcopy(other[other_key] if draw < 0.6 else STRAY[rng.integers(len(STRAY))])


@pytest.fixture
def load(tmp_path):
    def from_contents(data):
        data = data if isinstance(data, bytes) else b"".join(pack(data.document, data.arrays))
        (tmp_path / "model").write_bytes(data)
        return mercer.load(tmp_path / "model")

    return from_contents


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:20], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\n", "oversized"),
        (lambda data: data[:-40] + b"12345678" + data[-32:], "altered"),
        (lambda data: signed(data[:8] + struct.pack("<Q", 99) + data[16:-32]), "format 99.*newer"),
        (lambda data: signed(data[:16] + struct.pack("<Q", 2**40) + data[24:-32]), "oversized"),
        (lambda data: signed(data[:24] + struct.pack("<Q", 2**60) + data[32:-32]), "oversized"),
        (lambda data: signed(data[:-32].replace(b'"<f8","shape":[3]', b'"f8","shape":[99]')), "not a plain array"),
        (lambda data: signed(data[:-32].replace(b'"<f8"', b'"|O8"')), "not a plain array"),
        (lambda data: signed(data[:-32].replace(b'"shape":[3]', b'"shape":[9]')), "oversized"),
        (lambda data: signed(data[:16] + struct.pack("<QQ", 2**16, 0) + b"[" * 2**16), "does not describe a model"),
        (lambda data: pickle.dumps(mercer.SVC()), "not a file that mercer.save wrote"),
        (lambda data: b"svm_type c_svc\n", "read_libsvm_model"),
    ],
)
def test_the_cause_is_named(damage, cause, load):
    with pytest.raises(ValueError, match=f"^model: .*{cause}"):
        load(damage(fixture("svc").read_bytes()))


def test_any_change_of_bytes_is_a_value_error(load):
    rng = np.random.default_rng(0)
    for name in rng.choice(list(CASES), 600):
        data = bytearray(whole := fixture(name).read_bytes())
        start = rng.integers(rng.choice([32, len(data)]))
        data[start : start + rng.choice([0, 1, 1, 8, len(data)])] = rng.bytes(rng.choice([0, 1, 1, 8]))
        if data != whole:
            with pytest.raises(ValueError, match=r"^model: "):
                load(bytes(data))


@pytest.mark.parametrize("name", CASES)
def test_wrong_contents_with_a_right_checksum_work_or_are_a_value_error(name, load):
    for seed in range(20):
        with warnings.catch_warnings(), suppress(ValueError):
            warnings.simplefilter("ignore")
            mutate(contents := contents_of(name), np.random.default_rng([seed, *name.encode()]))
            outputs(name, model := load(contents))
            if name == "streaming":
                model.partial_fit(X, THREE)


@pytest.mark.parametrize(
    ("name", "attribute", "edit"),
    [
        ("svc", "n_support_", lambda a: a + 1),
        ("svc", "support_vectors_", lambda a: a[:, :2]),
        ("svc", "dual_coef_", lambda a: a[:1]),
        ("svc", "intercept_", lambda a: a[:1]),
        ("svc_precomputed", "support_", lambda a: a + 24),
        ("svc_precomputed", "support_", lambda a: -a),
        ("streaming", "_sums", lambda a: a[..., 1:]),
        ("nystroem", "components_", lambda a: np.hstack([a, a])),
        ("gp_regressor", "X_train_", lambda a: a[1:]),
    ],
)
def test_arrays_that_do_not_fit_are_named(name, attribute, edit, load):
    contents = contents_of(name)
    number = contents.document["model"]["state"][attribute]["number"]
    contents.arrays[number] = edit(contents.arrays[number])
    with pytest.raises(ValueError, match="do not fit together"):
        load(contents)


@pytest.mark.parametrize(("part", "edit"), [(1, lambda a: a + 20), (1, lambda a: a - 20), (2, lambda a: a[::-1])])
def test_sparse_indices_out_of_range(part, edit, load):
    contents = contents_of("svc_sparse")
    number = contents.document["model"]["state"]["support_vectors_"]["items"][part]["number"]
    contents.arrays[number] = edit(contents.arrays[number])
    with pytest.raises(ValueError, match="indices of a sparse matrix"):
        load(contents)


@pytest.mark.parametrize(
    ("name", "attribute", "edit"),
    [
        ("svc", "n_support_", lambda a: a + 1),
        ("svc", "support_vectors_", lambda a: a[:, :2]),
        ("svc", "dual_coef_", lambda a: a.astype(np.float32)),
        ("svc_precomputed", "support_", lambda a: a + 24),
    ],
)
def test_a_model_edited_in_memory_neither_predicts_nor_saves(name, attribute, edit, tmp_path):
    model = copy.deepcopy(fitted(name))
    setattr(model, attribute, edit(getattr(model, attribute)))
    with pytest.raises(ValueError, match="model's"):
        model.predict(X if name == "svc" else GRAM)
    with pytest.raises(ValueError, match="do not fit together"):
        mercer.save(model, tmp_path / "model")


@pytest.mark.parametrize(
    ("section", "key", "value", "cause"),
    [
        ("params", "kernel", {"type": "pathlib.Path"}, "'pathlib.Path' is unknown"),
        ("params", "shiny", 1, "no parameter 'shiny'.*newer"),
        ("params", "device", "", "device must be 'cpu'"),
        ("state", "predict", 1, "cannot have"),
        ("state", "_derived", 1, "cannot have"),
        ("state", "__class__", 1, "cannot have"),
        ("state", "kernel_", {"type": "kernels.RBF", "state": {"gamma": 1}}, "cannot have"),
    ],
)
def test_a_file_names_only_what_the_table_allows(section, key, value, cause, load):
    contents = contents_of("svc")
    contents.document["model"][section][key] = value
    with pytest.raises(ValueError, match=cause):
        load(contents)


def test_a_parameter_that_the_file_lacks_takes_its_default(load):
    contents = contents_of("svc")
    del contents.document["model"]["params"]["cache_size"]
    assert load(contents).cache_size == mercer.SVC().cache_size
