"""In a file of its own: importing dill changes how the standard pickler behaves."""

import dill
import numpy as np

from crossload import Case


class Dilled(Case):
    name = "dill_lambda"
    requires = ["dill", "numpy"]
    suffix = ".pkl"

    def build(self):
        weights = np.polyfit([0, 1, 2], [0.3, 1.1, 2.2], 1)
        return {"weights": weights, "schedule": lambda p: 1e-3 * p + 1e-5}

    def save(self, model, path):
        path.write_bytes(dill.dumps(model, recurse=True))

    def load(self, path):
        return dill.loads(path.read_bytes())

    def parameters(self, model):
        return {"weights": model["weights"]}

    def fields(self, model):
        return {"schedule": model["schedule"]}
