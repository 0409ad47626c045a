"""Readers whose training leaves parameters still that the writer's moves."""

import torch
from torch import nn

from crossload import TorchCase


class Training(TorchCase):
    is_loaded = False
    weight_of_loss = 1

    def build(self):
        return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Linear(6, 4))

    def save(self, model, path):
        super().save(model.state_dict(), path)

    def load(self, path):
        self.is_loaded, model = True, self.build()
        model.load_state_dict(super().load(path))
        return model

    def left_out(self, model):
        return None

    def resume(self, model):
        trained = [p for p in model.parameters() if p is not self.left_out(model)]
        optimizer = torch.optim.Adam(trained)
        for _ in range(3):
            loss = (model(torch.randn(8, 4)) - torch.randn(8, 4)).pow(2).mean()
            (loss * (self.weight_of_loss if self.is_loaded else 1)).backward()
            optimizer.step()
            model.zero_grad()


class CancelledBias(Training):
    """As on a processor whose rounding errors are too small to move it."""

    name = "torch_cancelled_bias"

    def left_out(self, model):
        return model[0].bias if self.is_loaded else None


class ForgottenBias(Training):
    name = "torch_forgotten_bias"

    def left_out(self, model):
        return model[2].bias if self.is_loaded else None


class LostLoss(Training):
    name = "torch_lost_loss"
    weight_of_loss = 0
