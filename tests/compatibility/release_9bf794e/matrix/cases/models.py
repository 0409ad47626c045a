import pickle

from crossload import Case


class Sound(Case):
    name = "sound"

    def build(self):
        return {"weights": b"\x01\x02\x03", "rate": 0.13, "layers": [64, (1, None)], "tags": {"a"}}

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model, 2))

    def load(self, path):
        return pickle.loads(path.read_bytes())

    def parameters(self, model):
        return {"weights": model["weights"]}

    def fields(self, model):
        return {name: model[name] for name in ("rate", "layers", "tags")}

    def outputs(self, model, inputs):
        return {"reversed": model["weights"][::-1]}


class Changes(Sound):
    name = "changes"

    def load(self, path):
        return {**super().load(path), "rate": 0.2}
