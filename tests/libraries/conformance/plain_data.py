from crossload.plugin import PickleCase


class Data(PickleCase):
    name = "data"
    requires = ["numpy"]

    def build(self):
        import numpy

        return {"columns": ["age", "income"], "means": numpy.array([41.5, 2100.0])}

    def spoil_mean(self, data):
        data["means"][0] += 1

    def spoil_order(self, data):
        data["columns"].reverse()
