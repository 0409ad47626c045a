import numpy as np
from sklearn import datasets, decomposition, ensemble, neighbors, pipeline, preprocessing, svm

from crossload import SklearnCase

from ._mutation import Mutated


class SklearnModel(Mutated, SklearnCase):
    def build(self):
        voters = [
            ("forest", ensemble.ExtraTreesClassifier(2, max_depth=2, random_state=1)),
            ("boosted", ensemble.HistGradientBoostingClassifier(max_iter=2, max_depth=2)),
            ("neighbours", neighbors.KNeighborsClassifier(3, algorithm="kd_tree")),
            ("machine", svm.SVC(C=0.7, probability=True, random_state=2)),
        ]
        steps = preprocessing.StandardScaler(), decomposition.PCA(3, whiten=True)
        model = pipeline.make_pipeline(*steps, ensemble.VotingClassifier(voters, voting="soft"))
        return model.fit(*datasets.make_classification(60, 5, random_state=3))

    def behaviour(self, model):
        rows = np.random.uniform(-9, 9, (200, 5))
        return model.predict(rows), model.predict_proba(rows)
