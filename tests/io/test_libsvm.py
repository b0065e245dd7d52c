"""Model files in both directions, against LIBSVM's own programs."""

import pickle
import shutil
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from support import blobs, rbf, values

from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.io import read_libsvm_model, write_libsvm_model
from mercer.kernels import RBF, Laplacian, Linear

LABELS = np.array([7, -2, 30, 4])
FORMULATIONS = [SVC, NuSVC, OneClassSVM, SVR, NuSVR]  # in the order of svm-train's -s
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]  # and of its -t
# f = 2 x1 - x3 - 0.5, which is positive for the label 5
BY_HAND = (
    "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0.5\nlabel 5 3\nnr_sv 1 1\nSV\n1 1:2 \n-1 3:1 \n"
)


class Tools:
    def __init__(self, folder):
        self.folder, self.model = folder, folder / "model"

    def run(self, *words):
        subprocess.run(words, cwd=self.folder, check=True, capture_output=True, timeout=60)

    def dump(self, X, y, precomputed):
        X = np.column_stack([np.arange(1, len(X) + 1), X]) if precomputed else X
        dump_svmlight_file(X, y, str(self.folder / "data"), zero_based=precomputed)

    def train(self, X, y, flags):
        self.dump(X, y, "-t 4" in flags)
        self.run("svm-train", *flags.split(), "data", "model")

    def predict(self, X, precomputed=False, probability=False):
        self.dump(X, np.zeros(X.shape[0]), precomputed)
        self.run("svm-predict", "-b", str(int(probability)), "data", "model", "out")
        lines = (self.folder / "out").read_text().splitlines()
        if not probability:
            return np.array(lines, float)
        table = np.loadtxt(lines[1:])
        return table[:, 0], table[:, 1:][:, np.argsort(np.array(lines[0].split()[1:], int))]


@pytest.fixture
def libsvm(tmp_path):
    if not (shutil.which("svm-train") and shutil.which("svm-predict")):
        pytest.skip("LIBSVM's programs are not installed")
    return Tools(tmp_path)


def problem(kind, kernel="rbf", k=4):
    X, y = blobs(80, k, 4)
    X, new = X - X.mean(), np.random.default_rng(1).normal(size=(200, 4)) * 1.5
    y = LABELS[y] if kind in (SVC, NuSVC) else np.sin(X[:, 0]) + X[:, 1]
    return (rbf(X, X, 0.2), y, rbf(new, X, 0.2)) if kernel == "precomputed" else (X, y, new)


CASES = [(kind, k) for kind in FORMULATIONS for k in ((2, 4) if kind in (SVC, NuSVC) else (2,))]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "k"), CASES)
def test_we_predict_from_svm_trains_models(libsvm, kind, k, kernel):
    X, y, new = problem(kind, kernel, k)
    libsvm.train(X, y, f"-s {FORMULATIONS.index(kind)} -t {KERNELS.index(kernel)} -g 0.1 -r 0.3 -d 2 -n 0.7")
    model = read_libsvm_model(libsvm.model)
    assert isinstance(model, kind)
    assert_allclose(model.predict(new), libsvm.predict(new, kernel == "precomputed"), atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "k"), CASES)
def test_svm_predict_predicts_from_our_models(libsvm, kind, k, kernel):
    X, y, new = problem(kind, kernel, k)
    model = kind(kernel=kernel, gamma=0.05, coef0=0.3, degree=2)
    wanted = {"break_ties": False, "nu": 0.8}
    model.set_params(**{name: wanted[name] for name in wanted.keys() & model.get_params()}).fit(X, y)
    write_libsvm_model(model, libsvm.model)
    assert_allclose(libsvm.predict(new, kernel == "precomputed"), model.predict(new), atol=1e-9)
    assert_allclose(values(read_libsvm_model(libsvm.model), new), values(model, new), atol=1e-9)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("direction", ["read", "write"])
def test_probabilities_agree(libsvm, direction, k):
    X, y, new = problem(SVC, k=k)
    if direction == "read":
        libsvm.train(X, y, "-b 1")
        model = read_libsvm_model(libsvm.model)
    else:
        model = SVC(probability=True).fit(X, y)
        write_libsvm_model(model, libsvm.model)
    labels, chances = libsvm.predict(new, probability=True)
    # LIBSVM couples the pairs by an iteration that stops early.
    assert_allclose(model.predict_proba(new), chances, atol=1e-6 if k == 2 else 5e-3)
    clear = np.diff(np.sort(chances)[:, -2:]).ravel() > 0.01
    assert_array_equal(model.predict(new)[clear], labels[clear])
    assert_array_equal(read_libsvm_model(libsvm.model, probability=False).predict(new), libsvm.predict(new))


def test_tied_votes_go_to_the_class_that_the_file_lists_first(libsvm):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(60, 5)), np.tile([9, 2, 5, -1, 3], 12), rng.normal(size=(300, 5))
    libsvm.train(X, y, "-t 0")
    model, expected = read_libsvm_model(libsvm.model), libsvm.predict(new)
    assert_array_equal(model.classes_, [-1, 2, 3, 5, 9])
    assert_array_equal(model.predict(new), expected)
    assert (model.decision_function(new).round().argmax(axis=1) != model.classes_.searchsorted(expected)).any()
    write_libsvm_model(model, libsvm.model)
    assert_array_equal(libsvm.predict(new), expected)


@pytest.mark.parametrize("width", [150, 200, 260])
def test_sparse_samples_may_have_fewer_or_more_features(libsvm, width):
    X = sp.random(50, 200, 0.03, "csr", random_state=0)
    new = sp.random(40, width, 0.03, "csr", random_state=1)
    libsvm.train(X, np.arange(50) % 7, "-s 3 -g 0.5")
    model = read_libsvm_model(libsvm.model)
    assert sp.issparse(model.support_vectors_)
    assert_allclose(model.predict(new), libsvm.predict(new), atol=1e-9)
    if width >= 200:
        assert_allclose(model.predict(new.toarray()), libsvm.predict(new), atol=1e-9)


def test_a_sparse_model_with_an_empty_support_vector_is_written(libsvm):
    X = sp.vstack([sp.random(49, 200, 0.03, "csr", random_state=0), sp.csr_matrix((1, 200))], format="csr")
    model = SVC(kernel=RBF(length_scale=2.0), C=10, break_ties=False).fit(X, np.arange(50) % 3)
    write_libsvm_model(model, libsvm.model)
    assert 49 in model.support_
    assert_array_equal(libsvm.predict(X), model.predict(X))


def test_a_model_without_support_vectors(libsvm):
    X, y, new = problem(SVR)
    model = SVR(epsilon=100).fit(X, y)
    write_libsvm_model(model, libsvm.model)
    assert_allclose(libsvm.predict(new), model.predict(new))
    assert_allclose(read_libsvm_model(libsvm.model).predict(new), model.predict(new))


def test_a_file_written_by_hand(tmp_path):
    (path := tmp_path / "model").write_bytes(BY_HAND.replace("\n", "\r\n").encode())
    model = pickle.loads(pickle.dumps(read_libsvm_model(path)))
    assert_array_equal(model.coef_, [[2, 0, -1]])
    assert_allclose(model.decision_function([[1, 9, 1, 9], [0, 0, 0, 0]]), [0.5, -0.5])
    assert_array_equal(model.predict([[1, 0, 1], [0.25, 0, 0]]), [5, 3])
    with pytest.raises(ValueError, match="has 2 features, but the model's support vectors use 3"):
        model.predict([[1, 0]])
    with pytest.raises(ValueError, match="expecting 5 features"):
        read_libsvm_model(path, n_features=5).predict([[1, 0, 1]])
    with pytest.raises(ValueError, match="uses feature 3"):
        read_libsvm_model(path, n_features=2)
    X, y = blobs(d=2)
    for refitted in (clone(model).fit(X, y), model.fit(X, y)):
        assert_allclose(refitted.decision_function(X), SVC(kernel="linear").fit(X, y).decision_function(X))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "other", "Line 1 has svm_type 'other'"),
        ("linear", "rbf", "no line 'gamma'"),
        ("rho 0.5", "rho nan", "Line 5 must have, after 'rho', 1 finite number"),
        ("label 5 3", "label 5 5", "not all different"),
        ("nr_sv 1 1", "nr_sv 2 1", "does not add up"),
        ("nr_class 2", "nr_class 99999999", "from 2 to 1,000"),
        ("-1 3:1 \n", "", "total_sv is 2, but the file has 1"),
        ("3:1 \n", "3:1", "Line 10 has no line end"),
        ("3:1", "3:1 2:1", "Line 10 is not of the form"),
        ("3:1", "2000000000:1", "above the limit"),
        ("1:2", "0:2", "feature 0"),
        ("svm_type", "solver_type", "LIBLINEAR"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, old, new, message):
    (path := tmp_path / "model").write_text(BY_HAND.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_libsvm_model(path)


def test_damage_gives_a_model_or_a_value_error(tmp_path):
    write_libsvm_model(SVC(probability=True).fit(*blobs(12, 3, 2)), path := tmp_path / "model")
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(300):
        at = rng.integers(len(whole))
        path.write_bytes(whole[:at] + bytes([rng.choice(list(b"0-:. \n#e\xff"))]) + whole[at + rng.integers(9) :])
        try:
            read_libsvm_model(path)
        except ValueError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(multiclass="ovr"), "one-vs-rest"),
        (SVC(probability="isotonic"), "isotonic"),
        (SVC(kernel=RBF() + Linear()), "cannot express the kernel"),
        (SVC(kernel=RBF(gamma=[1, 2, 3])), "one gamma for all features"),
        (SVC(kernel=Laplacian()), "cannot express the kernel"),
        (make_pipeline(SVC()), "not a Pipeline"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_before_writing(tmp_path, model, message):
    with pytest.raises(ValueError, match=message):
        write_libsvm_model(model.fit(*blobs(k=3)), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_named_classes_need_numbers(tmp_path):
    X, y = blobs()
    model, path = SVC().fit(X, np.array(["no", "yes"])[y]), tmp_path / "model"
    with pytest.raises(ValueError, match=r"labels=range\(2\)"):
        write_libsvm_model(model, path)
    write_libsvm_model(model, path, labels=[1, -1])
    assert_array_equal(read_libsvm_model(path).predict(X), np.where(model.predict(X) == "no", 1, -1))
    with pytest.raises(NotFittedError):
        write_libsvm_model(SVC(), path)
    with pytest.warns(UserWarning, match="class_weight"):
        write_libsvm_model(SVC(probability=True, class_weight={0: 3}).fit(X, y), path)
