import pickle

from crossload import Case


class Changes(Case):
    name = "changes"

    def build(self):
        return {"rate": 0.13}

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model, 2))

    def load(self, path):
        return {**pickle.loads(path.read_bytes()), "rate": 0.2}

    def fields(self, model):
        return model

    def outputs(self, model, inputs):
        return {"mixed": [1, "a", {"half": 0.5}]}
