import pandas as pd

from crossload import Case


class Table(Case):
    """Each spoiler changes only the field, or only the output."""

    name = "pandas"
    requires = ["pandas"]

    def build(self):
        table = pd.DataFrame({"size": [1.5, 2.5], "kind": pd.Categorical(["a", "b"])}, ["x", "y"])
        return {"field": table, "output": table[["size"]].copy()}

    def save(self, model, path):
        pd.to_pickle(model, path)

    def load(self, path):
        return pd.read_pickle(path)

    def parameters(self, model):
        return {}

    def fields(self, model):
        return {"table": model["field"]}

    def outputs(self, model, inputs):
        return {"table": model["output"]}

    def spoil_value(self, model):
        model["field"].loc["x", "size"] = 1.75

    def spoil_dtype(self, model):
        model["field"] = model["field"].astype({"size": "float32"})

    def spoil_categories(self, model):
        model["field"]["kind"] = model["field"]["kind"].cat.add_categories("c")

    def spoil_index(self, model):
        model["field"].index = ["y", "x"]

    def spoil_output_column(self, model):
        model["output"].columns = ["weight"]

    def spoil_output_row(self, model):
        model["output"].index = ["y", "x"]
