"""What all estimators share: parameters, validation at the boundary, prediction, classes and probabilities."""
