"""Transformers of a user's own, which say nothing of what they take."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self


class Pick(Step):
    def __init__(self, columns):
        self.columns = columns

    def transform(self, X):
        return X[self.columns]


class AddRatio(Step):
    def transform(self, X):
        return np.c_[X, X[:, 0] / X[:, 2]]


class Counting(Step):
    def transform(self, X):
        self.calls = getattr(self, "calls", 0) + 1
        return X
