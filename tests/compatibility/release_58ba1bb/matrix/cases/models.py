import numpy as np
import torch
from sklearn.linear_model import BayesianRidge, Ridge

from crossload import SklearnCase, TorchCase

X = np.array([[0.0, 1.0], [1.0, 3.0], [2.0, 4.0], [4.0, 4.5]])


class Derived(SklearnCase):
    name = "derived"

    def build(self):
        return BayesianRidge().fit(X, X.sum(1) ** 2)


class Given(Derived):
    name = "given"

    def inputs(self, model):
        return X


class Several(SklearnCase):
    name = "several"

    def build(self):
        return {"first": Ridge().fit(X, X[:, 0]), "columns": ["a", "b"]}


class Layer(TorchCase):
    name = "layer"

    def build(self):
        layer = torch.nn.Linear(2, 2)
        layer.rope_cache = [1.5]
        return layer

    def load(self, path):
        return torch.load(path, weights_only=False)


class Training(Layer):
    name = "training"

    def build(self):
        net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Tanh())
        optimizer = torch.optim.SGD(net.parameters(), 0.1, 0.9)
        net(torch.ones(2)).sum().backward()
        optimizer.step()
        return {"net": net, "optimizer": optimizer, "losses": [0.5, 0.25], "a.b": torch.ones(1)}
