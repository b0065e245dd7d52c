"""An exact RBF model against a linear model on 256 random Fourier features, each tuned on the training rows."""

from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mercer import SVC, LinearSVC, RBFSampler

X, y = make_moons(360, noise=0.18, random_state=7)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=11)

values = [0.1, 1, 10]
candidates = {
    "exact": ([SVC()], {"svc__C": values, "svc__gamma": values}),
    "random features": (
        [RBFSampler(n_components=256, random_state=3), LinearSVC()],
        {"linearsvc__C": values, "rbfsampler__gamma": values},
    ),
}
accuracy = {}
for name, (steps, grid) in candidates.items():
    search = GridSearchCV(make_pipeline(StandardScaler(), *steps), grid, scoring="roc_auc", cv=3).fit(X, y)
    accuracy[name] = search.best_estimator_.score(X_test, y_test)
    print(f"{name:16} accuracy {accuracy[name]:.3f} with {search.best_params_}")
