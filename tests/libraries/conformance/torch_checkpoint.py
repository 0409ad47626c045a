import torch

from crossload import TorchCase


class Checkpoint(TorchCase):
    name = "torch"

    def build(self):
        return {"weights": torch.nn.Linear(3, 2).state_dict(), "epoch": 4}

    def spoil_weight(self, model):
        model["weights"]["bias"][0] += 1

    def spoil_by_dropping(self, model):
        del model["weights"]["bias"]

    def spoil_by_adding(self, model):
        model["weights"]["scale"] = torch.ones(2)

    def spoil_epoch(self, model):
        model["epoch"] = 5
