"""Finding the model inside whatever holds it."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def unwrap(model: Any, X: Any) -> tuple[Any, Any]:
    """The last step of any pipelines and searches, and the samples as that step sees them."""
    check_is_fitted(model)
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, X)
    if isinstance(model, Pipeline):
        return unwrap(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return model, X
