"""Each fault is planted in a healthy problem, and must be found there and nowhere else."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.calibration import calibration_curve
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, precision_score, r2_score, recall_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from support import blobs, rbf

from mercer import SVC, SVR, NuSVC, OneClassSVM
from mercer.diagnostics import diagnose
from mercer.kernels import RBF

X, y = make_moons(400, noise=0.2, random_state=0)
X_valid, y_valid = make_moons(400, noise=0.2, random_state=1)


def examined(model, X=X, y=y, X_valid=X_valid, y_valid=y_valid, **options):
    return diagnose(model.fit(X, y), X, y, X_valid, y_valid, **options)


def rare(seed, share=0.05, distance=2.0, n=1500):
    rng = np.random.default_rng(seed)
    labels = (rng.random(n) < share).astype(int)
    return rng.normal(size=(n, 2)) + [distance, 0] * labels[:, None], labels


def wave(seed, unit=1.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (300, 1))
    return x, unit * (np.sin(2 * x[:, 0]) + rng.normal(0, 0.15, 300))


@pytest.mark.parametrize("model", [SVC(C=3), NuSVC(nu=0.2), SVC(C=3, probability=True)])
def test_a_healthy_model_has_no_findings(model):
    diagnosis = examined(model)
    assert diagnosis.codes == []
    assert diagnosis.ok
    assert diagnosis.scores["validation"] == pytest.approx(model.score(X_valid, y_valid))


def test_unscaled_features():
    unit = np.array([1, 1000])
    finding = examined(SVC(), X * unit, y, X_valid * unit, feature_names=["metres", "grams"])["unscaled-features"]
    ratio = pytest.approx(1000 * X[:, 1].std() / X[:, 0].std())
    assert finding.measured == {"ratio": ratio, "widest": "grams", "narrow": "metres"}
    for cured in (StandardScaler(), MinMaxScaler()):
        assert examined(make_pipeline(cured, SVC(C=3)), X * unit, y, X_valid * unit).codes == []
    assert examined(SVC(kernel=RBF(length_scale=[0.7, 700])), X * unit, y, X_valid * unit).codes == []


def test_a_huge_gamma_memorises():
    diagnosis = examined(SVC(gamma=3000))
    overlap = np.median(rbf(X, X, 3000).sum(axis=1) - 1)
    assert 0.1 < diagnosis["gram-near-identity"].measured["overlap"] / overlap < 10
    assert diagnosis["all-support-vectors"].measured["share"] > 0.95
    assert diagnosis["overfit"].measured["train"] == 1
    assert not diagnosis.ok


def test_a_flat_kernel_is_a_fault_only_when_c_cannot_make_up_for_it():
    variation = examined(SVC(gamma=1e-5))["gram-near-constant"].measured["variation"]
    assert variation == pytest.approx(1e-5 * cdist(X, X, "sqeuclidean").mean(), rel=0.15)
    assert "gram-near-constant" not in examined(SVC(gamma=1e-5, C=1e5))


def test_nu_explains_its_support_vectors():
    assert "all-support-vectors" not in examined(NuSVC(nu=0.98))


def test_random_labels_gain_nothing_over_a_constant():
    rng = np.random.default_rng(0)
    diagnosis = examined(SVC(), X, rng.permutation(y), X_valid, rng.permutation(y_valid))
    assert "no-gain-over-constant" in diagnosis
    assert "mislabelled-rows" not in diagnosis


def test_no_gain_over_a_linear_model():
    data = *blobs(600), *blobs(2000, seed=1)
    assert examined(SVC(C=0.3), *data)["no-gain-over-linear"].severity == "note"
    assert examined(SVC(C=100, gamma=3), *data)["no-gain-over-linear"].severity == "warning"
    assert examined(SVC(kernel="linear"), *data).codes == []


def test_duplicates_across_the_split():
    leaky, labels = np.vstack([X_valid, X[:30]]), np.append(y_valid, y[:30])
    assert examined(SVC(), X, y, leaky, labels)["duplicates-across-split"].rows == tuple(range(400, 430))


def test_oversampling_before_the_split_is_found_though_training_rows_repeat_too():
    samples, labels = blobs(300, d=2)
    rows = np.random.default_rng(0).integers(300, size=900)
    finding = examined(
        SVC(C=100, gamma=100), samples[rows[:500]], labels[rows[:500]], samples[rows[500:]], labels[rows[500:]]
    )
    assert finding["duplicates-across-split"].measured["score_inflation"] > 0.02


def test_discrete_data_repeats_without_fault():
    assert "duplicates-across-split" not in examined(SVC(), X.round(1), y, X_valid.round(1))


def test_shifted_validation_rows():
    assert examined(SVC(), X_valid=X_valid + np.array([0, 0.8]))["shifted-validation"].measured["feature"] == "x1"


def test_shifted_class_shares():
    kept = (y_valid == 0) | (np.arange(400) % 4 == 0)
    assert "shifted-classes" in examined(SVC(), X, y, X_valid[kept], y_valid[kept])


@pytest.mark.parametrize("rare_label", [0, 1])
def test_a_rare_class_is_missed_though_it_is_ranked_well(rare_label):
    (A, a), (B, b), model = rare(0, distance=3), rare(1, distance=3), SVC(kernel="linear")
    a, b = (a, b) if rare_label else (1 - a, 1 - b)
    diagnosis = examined(model.set_params(class_weight={rare_label: 0.1}), A, a, B, b)
    recall = recall_score(b, model.predict(B), pos_label=rare_label)
    assert diagnosis["poor-minority-recall"].measured["recall"] == pytest.approx(recall)
    measured = diagnosis["poor-threshold"].measured
    assert measured["auc"] == pytest.approx(roc_auc_score(b, model.decision_function(B)))
    assert f1_score(b, model.decision_function(B) > measured["threshold"], pos_label=rare_label) > 0.4


def test_poor_precision_for_a_rare_class():
    (B, b), model = rare(1, distance=1), SVC(class_weight="balanced", gamma=0.1)
    diagnosis = examined(model, *rare(0, distance=1), B, b)
    assert diagnosis.codes[0] == "poor-minority-precision"
    assert diagnosis.findings[0].measured["precision"] == pytest.approx(precision_score(b, model.predict(B)))
    assert "no-gain-over-constant" not in diagnosis


def test_probabilities_from_resampled_classes_are_off():
    (B, b), model = rare(1, 0.1), SVC(probability=True)
    error = examined(model, *rare(0, 0.5), B, b)["poor-calibration"].measured["error"]
    chances = model.predict_proba(B)[:, 1]
    counts, (observed, stated) = (
        np.histogram(chances, 10, (0, 1))[0],
        calibration_curve(b, chances, n_bins=10, strategy="uniform"),
    )
    assert error == pytest.approx(np.average(np.abs(observed - stated), weights=counts[counts > 0]))


def test_probabilities_are_off_at_another_prevalence_and_the_cure_works():
    model, data = SVC(probability=True, kernel="linear"), (*rare(0, 0.5), *rare(1, 0.5))
    assert examined(model, *data, prevalence=0.5).codes == []
    diagnosis = examined(model, *data, prevalence={0: 0.98, 1: 0.02})
    assert diagnosis.codes == ["poor-minority-precision", "poor-calibration-in-use"]
    measured, chances = diagnosis.findings[1].measured, model.predict_proba(rare(2, 0.02, n=20_000)[0])
    assert measured["mean_probability"] == pytest.approx(chances[:, 1].mean(), abs=0.02)
    cured = chances * measured["factors"]
    assert np.mean(cured[:, 1] / cured.sum(axis=1)) == pytest.approx(0.02, abs=0.005)


@pytest.mark.parametrize("model", [SVC(), SVC(C=1000, gamma=30)])
def test_mislabelled_rows_are_named_even_if_the_model_fits_them(model):
    flipped = np.arange(400) % 13 == 0
    rows = list(examined(model, X, y ^ flipped)["mislabelled-rows"].rows)
    assert flipped[rows[:20]].mean() >= 0.9
    assert flipped[rows].mean() > 0.7
    assert flipped[rows].sum() > 0.8 * flipped.sum()


def test_overlapping_classes_are_not_mislabelled():
    assert "mislabelled-rows" not in examined(SVC(), *blobs(600), None, None)


def test_contaminated_one_class_data():
    rng = np.random.default_rng(0)
    clean, new = rng.normal(size=(2, 400, 3))
    dirty, model = np.vstack([clean, rng.normal(6, 0.3, (30, 3))]), OneClassSVM(nu=0.05, gamma=0.1)
    assert examined(model, clean, None, new, None).codes == []
    for known in (None, np.repeat([1, -1], [400, 30])):
        assert examined(model, dirty, known, new, None)["contaminated-training"].rows == tuple(range(400, 430))
    assert "overfit" in examined(OneClassSVM(nu=0.05, gamma=10), clean, None, new, None)


@pytest.mark.parametrize(("unit", "code"), [(0.01, "epsilon-too-large"), (1e5, "epsilon-too-small")])
def test_epsilon_in_the_wrong_units(unit, code):
    data = *wave(0, unit), *wave(1, unit)
    assert examined(SVR(), *data)[code].measured["target_std"] == pytest.approx(data[1].std())
    cured = TransformedTargetRegressor(SVR(gamma=1), transformer=StandardScaler())
    diagnosis = examined(cured, *data)
    assert diagnosis.codes == []
    assert diagnosis.scores["validation"] == pytest.approx(r2_score(data[3], cured.predict(data[2])))


def test_a_regressor_overfits():
    assert "overfit" in examined(SVR(gamma=1e4, C=100), *wave(0), *wave(1))


def test_a_fit_that_did_not_converge():
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=100, max_iter=5).fit(X, y)
    assert diagnose(model, X, y)["not-converged"].measured["violation"] == model.violation_
