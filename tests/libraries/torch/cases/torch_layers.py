"""Layers that are built anew in the reader, whose attributes are those of another torch."""

import torch
from torch import nn

from crossload import TorchCase
from crossload.libraries.torch import loading


def layers():
    return nn.ModuleList(
        [
            *(nn.Conv2d(2, 2, 3), nn.ConvTranspose1d(2, 2, 3), nn.Bilinear(2, 2, 2), nn.PReLU()),
            *(nn.BatchNorm2d(2), nn.InstanceNorm1d(2), nn.GroupNorm(1, 2), nn.LayerNorm(2)),
            *(nn.LSTM(2, 2), nn.GRU(2, 2), nn.RNN(2, 2), nn.LSTMCell(2, 2), nn.GELU()),
            *(nn.Embedding(3, 2), nn.EmbeddingBag(3, 2), nn.Transformer(4, 2, 1, 1, 4)),
            *(nn.MaxPool2d(2), nn.AvgPool1d(2), nn.AdaptiveAvgPool2d(1), nn.Upsample(size=2)),
            *(nn.Softmax(1), nn.Hardtanh(), nn.Flatten(), nn.ZeroPad2d(1), nn.Dropout2d()),
            *(nn.CrossEntropyLoss(), nn.MSELoss(), nn.CTCLoss(), nn.Identity(), nn.Unfold(2)),
            nn.ParameterList([nn.Parameter(torch.ones(2))]),
            nn.ParameterDict({"a": nn.Parameter(torch.ones(2))}),
            nn.utils.weight_norm(nn.Linear(2, 2)),
        ]
    )


class Layers(TorchCase):
    name = "torch_layers"

    def build(self):
        return layers()

    def save(self, model, path):
        super().save(model.state_dict(), path)

    def load(self, path):
        model = layers()
        model.load_state_dict(super().load(path))
        return model


class Scaled(nn.Linear):
    def forward(self, batch):
        return super().forward(batch) * SCALE[0]


SCALE = [1.0]


class CodeChanged(TorchCase):
    name = "torch_code_changed"

    def build(self):
        return Scaled(3, 2)

    def load(self, path):
        SCALE[0] = 1.001
        return loading.load_trusted(path)
