"""scikit-learn, whose trees keep their nodes in an array of records."""

from sklearn.datasets import make_regression
from sklearn.tree import DecisionTreeRegressor

from crossload import SklearnCase


class Tree(SklearnCase):
    name = "sklearn_tree"

    def build(self):
        data = make_regression(n_samples=30, n_features=4, random_state=2)
        return DecisionTreeRegressor(max_depth=3, min_samples_leaf=2, random_state=6).fit(*data)
