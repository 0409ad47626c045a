"""A model library. The tests release it as 1.0 and 2.0, by setting VERSION."""

import json
import os
import pickle

VERSION = "1.0"
#: 2.0 renamed it.
SLOPE = "slope" if VERSION == "1.0" else "gradient"


class Handle:
    """Its state changes with every load, and its meaning does not."""

    def __init__(self, name):
        self.name, self.token = name, b""

    def __setstate__(self, state):
        vars(self).update(state, token=os.urandom(8))


class Line:
    def __init__(self, slope, extras=()):
        vars(self).update({SLOPE: slope, "extras": list(extras), "version": VERSION})

    def predict(self, x):
        return getattr(self, SLOPE) * x


def save(model, path):
    if path.suffix == ".pkl":
        path.write_bytes(pickle.dumps(model, 2))
        return
    if path.suffix != ".toy":
        path.mkdir()
        (path / "notes.txt").write_text("a line")
        path = path / "toy.json"
    path.write_text(json.dumps(vars(model)))


def load(path):
    if path.suffix == ".pkl":
        return pickle.loads(path.read_bytes())
    model = Line.__new__(Line)
    vars(model).update(json.loads((path / "toy.json" if path.is_dir() else path).read_text()))
    return model
