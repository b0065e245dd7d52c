"""What each picture holds, read back from its artists."""

import io
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import blobs, rbf

from mercer import SVC, SVR, GaussianProcessRegressor, NuSVR, OneClassSVM, TunedSVC, plot
from mercer.kernels import RBF

X, y = blobs(80, d=2)
x, wave = X[:, :1], np.sin(2 * X[:, 0]) + 0.2 * X[:, 1]


@pytest.fixture
def ax():
    return Figure().subplots()


def artist(ax, label):
    handles, labels = ax.get_legend_handles_labels()
    return handles[labels.index(label)]


def marked(ax, label):
    return sorted(artist(ax, label).get_offsets()[:, 0])


def band(ax, label):
    return artist(ax, label).get_paths()[0].vertices


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame])
def test_the_boundary_the_margins_and_the_regimes(ax, form):
    model = make_pipeline(StandardScaler(with_mean=False), SVC(C=2, tol=1e-6)).fit(form(X), y)
    assert plot.boundary(model, form(X), y, ax=ax, resolution=80) is ax
    lines = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    assert [list(each.levels) for each in lines] == [[0], [-1, 1]]
    for each in lines:
        for level, path in zip(each.levels, each.get_paths(), strict=True):
            assert model.decision_function(form(path.vertices)) == pytest.approx(level, abs=0.02)
    alpha, margin = np.zeros(80), (2 * y - 1) * model.decision_function(form(X))
    alpha[model[-1].support_] = np.abs(sp.csr_array(model[-1].dual_coef_).toarray()[0])
    assert marked(ax, "on the margin") == sorted(X[(alpha > 0) & (alpha < 2 - 1e-9), 0])
    assert marked(ax, "inside the margin") == sorted(X[(alpha > 2 - 1e-9) & (margin > 0), 0])
    assert marked(ax, "misclassified") == sorted(X[margin < 0, 0])


def test_other_rows_are_not_marked_as_support_vectors(ax):
    plot.boundary(SVC(probability=True).fit(X, y), X[::-1], y[::-1], ax=ax, resolution=20)
    assert ax.get_legend_handles_labels()[1] == ["0", "1", "misclassified"]


def test_names_stay_text(ax):
    names = np.array(["$5 to $10", "_hidden", r"$\nonsense{$"])
    frame, labels = pd.DataFrame(X, columns=["$a_$", "b"]), names[np.arange(80) % 3]
    plot.boundary(SVC().fit(frame, labels), frame, labels, ax=ax, resolution=20)
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture := io.StringIO(), format="svg")
    assert all(f"{name}</text>" in picture.getvalue() for name in [*names, "$a_$"])


def test_a_one_class_region_on_a_new_figure():
    plt.switch_backend("agg")
    model = OneClassSVM(nu=0.2).fit(X)
    ax = plot.boundary(model, X, resolution=20)
    plt.close(ax.figure)
    assert marked(ax, "outlier") == sorted(X[model.predict(X) == -1, 0])


def test_the_tube_is_in_the_target_s_own_units(ax):
    model = TransformedTargetRegressor(SVR(epsilon=0.3), transformer=StandardScaler()).fit(x, 100 * wave)
    assert plot.tube(model, x, 100 * wave, ax=ax) is ax
    edge, width = band(ax, "tube, epsilon = 0.3"), 30 * wave.std()
    assert np.abs(edge[:, 1] - model.predict(edge[:, :1])) == pytest.approx(width)
    assert marked(ax, "off the tube") == sorted(x[np.abs(100 * wave - model.predict(x)) > 1.007 * width, 0])


def test_a_nu_tube_over_several_features(ax):
    model = NuSVR(nu=0.4, tol=1e-8).fit(X, wave)
    plot.tube(model, X, wave, ax=ax)
    free = model.support_[np.abs(model.dual_coef_[0]) < 1 - 1e-9]
    epsilon = np.abs(wave - model.predict(X))[free].mean()
    assert np.abs(band(ax, f"tube, epsilon = {epsilon:.3g}")[:, 1]) == pytest.approx(epsilon, abs=1e-6)
    assert len(marked(ax, "on the tube")) == len(free)


def test_the_surface_holds_other_parameters_at_their_best(ax):
    grid = {"svc__C": [10, 0.01, 1], "svc__gamma": [0.1, 100], "svc__tol": [1e-3, 1e-2]}
    search = GridSearchCV(make_pipeline(SVC()), grid, cv=3).fit(X, y)
    assert plot.response_surface(search, ax=ax) is ax
    table = pd.DataFrame(search.cv_results_).query(f"param_svc__tol == {search.best_params_['svc__tol']}")
    table = table.pivot(index="param_svc__C", columns="param_svc__gamma", values="mean_test_score")
    assert np.array_equal(ax.images[0].get_array(), table)
    column, line = np.rint(artist(ax, "best").get_xydata()[0]).astype(int)
    assert table.iloc[line, column] == search.best_score_


def test_the_search_s_own_plateau_is_outlined(ax):
    search = GridSearchCV(SVC(), {"C": [1, 2], "gamma": [1, 2]}, cv=2).fit(X, y)
    search.best_index_, search.plateau_ = 1, np.array([False, True, False, False])  # C = 1, gamma = 2
    edges = np.array(artist(plot.response_surface(search, ax=ax), "within one standard error").get_segments())
    assert len(edges) == 4
    assert edges.mean(axis=(0, 1)) == pytest.approx([1, 0])


def test_a_tuned_model_s_surface_and_its_own_threshold(ax):
    search = TunedSVC(Cs=[0.1, 1, 10], gammas=[0.1, 1], preprocessor=StandardScaler(), threshold="f1").fit(X, y)
    assert plot.response_surface(search, ax=ax).images[0].get_array().max() == search.best_score_
    drawn = plot.boundary(search, X, y, ax=Figure().subplots(), resolution=60)
    line = next(each for each in drawn.collections if isinstance(each, ContourSet) and not each.filled)
    assert search.decision_function(line.get_paths()[0].vertices) == pytest.approx(0, abs=0.02)


def test_one_parameter_makes_a_curve(ax):
    search = GridSearchCV(SVC(), {"kernel": ["linear", "rbf"]}, cv=2, scoring=["f1", "roc_auc"], refit="f1").fit(X, y)
    plot.response_surface(search, ax=ax)
    assert list(ax.lines[0].get_ydata()) == list(search.cv_results_["mean_test_f1"])


def test_the_learning_curve_ends_at_the_cross_validated_score(ax):
    assert plot.learning_curve(SVR(tol=1e-8), x, wave, ax=ax, sizes=(0.5, 1.0), cv=4) is ax
    wanted = cross_val_score(SVR(tol=1e-8), x, wave, cv=KFold(4, shuffle=True, random_state=0)).mean()
    assert artist(ax, "held out").get_xydata()[-1] == pytest.approx([60, wanted])


def test_calibration_agrees_with_scikit_learn(ax):
    model, (B, b) = SVC(probability=True).fit(X, y), blobs(300, d=2, seed=1)
    assert plot.calibration(model, B, b, ax=ax, bins=5) is ax
    observed, stated = calibration_curve(b, model.predict_proba(B)[:, 1], n_bins=5, strategy="uniform")
    assert ax.containers[0].lines[0].get_xydata() == pytest.approx(np.column_stack([stated, observed]))
    plot.calibration(model, B, b, ax=ax, bins=5, prevalence=0.05)
    assert (ax.containers[1].lines[0].get_ydata() < observed).all()


def test_the_posterior_against_its_formula(ax):
    model = GaussianProcessRegressor(kernel=RBF(gamma=1), alpha=0.1, optimizer=None).fit(x, wave)
    assert plot.posterior(model, x, wave, ax=ax, span=(-5, 5), level=0.9) is ax
    edge = band(ax, "90% interval")
    cross = rbf(edge[:, :1], x, 1)
    gain = cross @ np.linalg.inv(rbf(x, x, 1) + 0.1 * np.eye(80))
    assert np.abs(edge[:, 1] - gain @ wave) == pytest.approx(1.64485 * np.sqrt(1 - (gain * cross).sum(axis=1)), 1e-4)
    assert len(ax.lines) == 4


@pytest.mark.parametrize(
    ("draw", "error", "words"),
    [
        (lambda: plot.boundary(SVC().fit(x, y), x, y), ValueError, "two numeric features"),
        (lambda: plot.boundary(SVC().fit(X, y), X), ValueError, "needs y"),
        (lambda: plot.boundary(SVR().fit(X, y), X, y), TypeError, "use tube"),
        (lambda: plot.tube(SVC().fit(X, y), X, y), TypeError, "regressor"),
        (lambda: plot.tube(NuSVR().fit(X, y), X[:9], y[:9]), ValueError, "training samples"),
        (lambda: plot.calibration(SVC().fit(X, y), X, y), TypeError, "probability=True"),
        (lambda: plot.response_surface(SVC().fit(X, y)), TypeError, "needs a search"),
        (lambda: plot.posterior(SVR().fit(x, y), x, y), TypeError, "GaussianProcessRegressor"),
    ],
)
def test_bad_input(draw, error, words):
    with pytest.raises(error, match=words):
        draw()


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install matplotlib"):
        plot.boundary(SVC().fit(X, y), X, y)
