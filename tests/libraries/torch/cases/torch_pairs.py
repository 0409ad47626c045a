"""Pairs of torch models with the same weights. No output is there to tell them apart."""

import threading

import torch
from torch import nn

from crossload import TorchCase


class Custom(nn.Module):
    def __init__(self, **attributes):
        super().__init__()
        self.linear = nn.Linear(2, 2)
        vars(self).update(attributes)


def scheduled(function):
    optimizer = torch.optim.SGD(nn.Linear(2, 2).parameters(), 0.1)
    return {"scheduler": torch.optim.lr_scheduler.LambdaLR(optimizer, function)}


def optimized(is_attached):
    module, other = nn.Linear(2, 2), nn.Linear(2, 2)
    trained = module if is_attached else other
    return {"module": module, "optimizer": torch.optim.SGD(trained.parameters(), 0.1)}


def hooked(layer):
    layer.register_forward_hook(lambda layer, inputs, output: -output)
    return layer


def patched(layer):
    layer.forward = lambda batch: batch
    return layer


def called(layer):
    layer.last = layer.linear(torch.ones(2))
    layer._cache = {"rows": 4}
    return layer


DIFFERENT = {
    "heads": (lambda: nn.MultiheadAttention(8, 2), lambda: nn.MultiheadAttention(8, 4)),
    "mode": (lambda: nn.Dropout().eval(), nn.Dropout),
    "inner_mode": (lambda: nn.Sequential(nn.Dropout().eval()), lambda: nn.Sequential(nn.Dropout())),
    "sparse": (lambda: torch.eye(2).to_sparse(), lambda: torch.eye(2)),
    "sparse_in_list": (lambda: [torch.eye(2).to_sparse()], lambda: [torch.eye(2)]),
    "steps": (lambda: scheduled(lambda e: 0.1 ** (e // 30)), lambda: scheduled(lambda e: 1.0)),
    "frozen": (lambda: nn.Linear(2, 2).requires_grad_(False), lambda: nn.Linear(2, 2)),
    "own_attribute": (lambda: Custom(scale=2), lambda: Custom(scale=3)),
    "lost_attribute": (lambda: Custom(scale=2), Custom),
    "plain_tensor": (lambda: Custom(mask=torch.ones(2)), lambda: Custom(mask=torch.zeros(2))),
    "activation": (
        lambda: Custom(activation=lambda x: x * torch.sigmoid(x)),
        lambda: Custom(activation=lambda x: x * torch.tanh(x)),
    ),
    "setting_that_was_none": (lambda: nn.Embedding(3, 2), lambda: nn.Embedding(3, 2, max_norm=1.0)),
    "hook_lost": (lambda: hooked(nn.ReLU()), nn.ReLU),
    "hook_added": (nn.ReLU, lambda: hooked(nn.ReLU())),
    "method_replaced": (nn.ReLU, lambda: patched(nn.ReLU())),
    "detached_optimizer": (lambda: optimized(True), lambda: optimized(False)),
    "module_in_list": (lambda: [Custom(scale=2)], lambda: [Custom(scale=3)]),
}
SAME = {
    "added_attribute": (Custom, lambda: Custom(scale=2)),
    "left_by_a_call": (lambda: called(Custom()), lambda: Custom(last=None, _cache={})),
    "lock": (lambda: Custom(lock=threading.Lock()),) * 2,
    "recurrent": (lambda: nn.LSTM(2, 2),) * 2,
    "spectral_norm": (lambda: nn.utils.spectral_norm(nn.Linear(2, 2)),) * 2,
    **{f"own_{name}": (pair[0], pair[0]) for name, pair in DIFFERENT.items()},
}


class Pairs(TorchCase):
    def side(self, index):
        model = {}
        for name, pair in self.pairs.items():
            torch.manual_seed(0)
            model[name] = pair[index]()
        return model

    def build(self):
        return self.side(0)

    def save(self, model, path):
        path.write_bytes(b"1")

    def load(self, path):
        return self.side(1)

    def outputs(self, model, inputs):
        return {}


class Different(Pairs):
    name = "torch_different"
    pairs = DIFFERENT


class Same(Pairs):
    name = "torch_same"
    pairs = SAME
