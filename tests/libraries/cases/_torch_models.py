"""No `outputs` and no `resume`: the adapter's description alone must see each change."""

import torch
from torch import nn

from crossload import TorchCase

from ._mutation import Mutated


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv1d(4, 4, 3, padding=1)
        self.norm = nn.BatchNorm1d(4, momentum=0.3)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 6, dropout=0.2)
        self.memory = nn.GRU(4, 4)
        self.activation = torch.tanh
        self.temperature, self._offset = 0.7, torch.arange(4.0)

    def forward(self, batch):
        batch = self.norm(self.convolution(batch.transpose(1, 2))).transpose(1, 2)
        batch = self.memory(self.encoder(batch))[0]
        return self.activation(batch / self.temperature) + self._offset


def every_third_epoch(epoch):
    return 0.5 ** (epoch // 3)


class TorchModel(Mutated, TorchCase):
    def build(self):
        module = Network()
        adam = torch.optim.Adam(module.parameters(), 0.02, (0.8, 0.95), weight_decay=0.01)
        steps = torch.optim.lr_scheduler.LambdaLR(adam, every_third_epoch)
        model = {"module": module, "optimizer": adam, "scheduler": steps}
        self.behaviour(model)
        return model

    def load(self, path):
        return torch.load(str(path), weights_only=False)

    def outputs(self, model, inputs):
        return {}

    def behaviour(self, model):
        found = []
        for _ in range(3):
            model["optimizer"].zero_grad()
            output = model["module"](torch.randn(3, 5, 4))
            output.pow(2).mean().backward()
            model["optimizer"].step()
            model["scheduler"].step()
            found.append(output.detach())
        return [*found, *model["module"].state_dict().values()]
