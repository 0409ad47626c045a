"""Functions, classes and numpy objects, saved with cloudpickle."""

import sys

import cloudpickle
import numpy as np

from crossload import Case

SCRIPT = """
class Scaler:
    offset = 0.25

    def fit(self, values):
        self.scale = 1 / values.std(axis=0)
        return self

    def transform(self, values):
        return values * self.scale + self.offset
"""


class Pickled(Case):
    """The model is a dict: its arrays are parameters, and the rest are fields."""

    requires = ["cloudpickle", "numpy"]
    suffix = ".pkl"

    def save(self, model, path):
        path.write_bytes(cloudpickle.dumps(model))

    def load(self, path):
        return cloudpickle.loads(path.read_bytes())

    def parameters(self, model):
        return {name: value for name, value in model.items() if isinstance(value, np.ndarray)}

    def fields(self, model):
        return {name: value for name, value in model.items() if not isinstance(value, np.ndarray)}


class Lambda(Pickled):
    name = "cloudpickle_lambda"

    def build(self):
        return {"schedule": lambda p: 1e-3 * p + 1e-5}


class Closure(Pickled):
    name = "cloudpickle_closure"

    def build(self):
        slope, intercept = map(float, np.polyfit([0, 1, 2], [0.3, 1.1, 2.2], 1))

        def line(x):
            return slope * x + intercept

        return {"line": line}


class ClassInMain(Pickled):
    name = "cloudpickle_main_class"

    def build(self):
        main = vars(sys.modules["__main__"])
        exec(compile(SCRIPT, "train.py", "exec"), main)
        return {"scaler": main["Scaler"]().fit(np.random.rand(9, 3))}

    def parameters(self, model):
        return {"scale": model["scaler"].scale}

    def inputs(self, model):
        return np.random.rand(4, 3)

    def outputs(self, model, inputs):
        return {"transformed": model["scaler"].transform(inputs)}


class Arrays(Pickled):
    name = "numpy_arrays"

    def build(self):
        values = np.random.randn(3, 4)
        record = np.dtype([("flag", "u1"), ("value", "f8")], align=True)
        return {
            "float64": values,
            "fortran": np.asfortranarray(values.astype(np.float32)),
            "strided": values[::2, ::-1],
            "edges": np.array([np.nan, -0.0, np.inf, 6e-8], np.float16),
            "complex": values[0] + 1j * values[1],
            "text": np.array(["saved", "modèle"]),
            "dates": np.array(["2021-09-10", "NaT"], "datetime64[D]"),
            "records": np.array([(1, 0.5), (2, -1.5)], record),
            "masked": np.ma.masked_less(values[0], 0),
            "scalar": np.float32(0.13),
        }


class Generators(Pickled):
    name = "numpy_generators"
    requires = ["cloudpickle", "numpy>=1.17"]

    def build(self):
        model = {
            "random_state": np.random.RandomState(5),
            "pcg64": np.random.default_rng(6),
            "philox": np.random.Generator(np.random.Philox(7)),
        }
        for generator in model.values():
            generator.standard_normal(3)
        return model

    def outputs(self, model, inputs):
        return {name: generator.random(4) for name, generator in model.items()}
