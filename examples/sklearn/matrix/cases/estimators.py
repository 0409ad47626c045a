from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from crossload import SklearnCase

DATA = make_classification(n_samples=40, n_features=5, random_state=3)


class Tree(SklearnCase):
    name = "tree"

    def build(self):
        return DecisionTreeClassifier(criterion="entropy", max_depth=3, random_state=4).fit(*DATA)


class Forest(SklearnCase):
    name = "forest"
    serializer = "joblib"

    def build(self):
        return RandomForestClassifier(n_estimators=3, max_depth=2, random_state=5).fit(*DATA)


class LinearPipeline(SklearnCase):
    name = "linear_pipeline"
    serializer = "joblib"

    def build(self):
        return make_pipeline(StandardScaler(with_mean=False), LogisticRegression(C=0.3)).fit(*DATA)


class Neighbours(SklearnCase):
    name = "neighbours"

    def build(self):
        return KNeighborsClassifier(n_neighbors=3, weights="distance").fit(*DATA)
