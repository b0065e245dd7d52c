"""Linear models in some features: minimise a penalty on w plus the summed loss of f = features(x) . w + b.

Several problems over the same samples, such as one for each class, are solved side by side. A model is a line of
weights with its intercept last.
"""
