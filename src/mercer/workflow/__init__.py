"""From a table to an honestly scored model, and from a model to predictions: all that the command does."""

from mercer.workflow._evaluation import ClassScore, Evaluation
from mercer.workflow._files import check_output
from mercer.workflow._output import csv_text
from mercer.workflow._picture import check_picture, draw_response
from mercer.workflow._prediction import Predictions
from mercer.workflow._recipe import Recipe
from mercer.workflow._response import Response, Setting
from mercer.workflow._review import review
from mercer.workflow._training import Report, Trained, Training, train, tune

__all__ = [
    "ClassScore",
    "Evaluation",
    "Predictions",
    "Recipe",
    "Report",
    "Response",
    "Setting",
    "Trained",
    "Training",
    "check_output",
    "check_picture",
    "csv_text",
    "draw_response",
    "review",
    "train",
    "tune",
]
