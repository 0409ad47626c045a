"""Save each layer of the sweep, or judge its file and its copy. It uses no crossload.

layers.py save SOURCES.json | layers.py judge
"""

import json
import re
import sys
import warnings
from pathlib import Path

import torch
from torch import nn


class Scaled(nn.Module):
    def __init__(self, scales):
        super().__init__()
        self.scales = scales

    def forward(self, batch):
        for scale in self.scales.values() if hasattr(self.scales, "values") else self.scales:
            batch = batch * scale
        return batch


def guesses(name):
    """Arguments to try in turn. They share nothing with those that crossload derives."""
    axes = re.search(r"(\d)d$", name)
    shapes = [(6, size, *[7] * int(axes[1])) for size in (2, 3, 4)] if axes else []
    shapes += [(6, 4), (6, 3), (6, 12), (6, 4, 7), (6, 5, 8), (6, 5, 3), (6, 3, 4), (6, 4, 6, 6)]
    shapes += [(6, 3, 6, 6), (6, 8, 12), (6, 6)]
    if name == "KLDivLoss":  # releases differ on a target that is no probability
        yield [torch.rand(6, 4).log(), torch.rand(6, 4)]
    for count in (1, 2, 3):
        yield from ([torch.randn(shape) * 3 for _ in range(count)] for shape in shapes)
    scores, shares, signs = torch.randn(6, 4), torch.rand(6, 4), torch.randn(6).sign()
    labels, lengths = torch.randint(4, (6,)), torch.full((4,), 2)
    yield [torch.randint(9, (6, 2))]
    yield from ([scores, other] for other in (labels, torch.randint(4, (6, 4))))
    yield from ([shares, shares.flip(0)], [scores, shares, signs], [scores, scores * 2, shares])
    yield from ([torch.randn(6, 3), scores], [torch.randn(6, 16), labels])
    yield [torch.randn(6, 2, size) for size in (8, 3, 5)]
    yield [torch.randn(6, 4, 3).log_softmax(2), torch.ones(4, 2).long(), lengths * 3, lengths]
    if axes:
        pool = getattr(nn, f"MaxPool{axes[0]}")(2, return_indices=True)
        yield list(pool(torch.randn(6, 2, *[6] * int(axes[1]))))


def answer(layer, arguments):
    def flat(value):
        return [t for item in value for t in flat(item)] if isinstance(value, tuple) else [value]

    torch.manual_seed(1)
    with torch.no_grad():
        is_container = isinstance(layer, (nn.ModuleList, nn.ModuleDict))
        parts = layer.eval().children() if is_container else [layer.eval()]
        return flat(tuple(part(*arguments) for part in parts))


def save(sources):
    Path("models").mkdir()
    expected = {}
    for name, source in sources.items():
        torch.manual_seed(0)
        layer = eval(source, {**vars(nn), "torch": torch, "Scaled": Scaled})
        for arguments in guesses(name):
            try:
                answer(layer, arguments)  # which gives a lazy layer its weights
                expected[name] = arguments, answer(layer, arguments)
                break
            except Exception:
                layer = eval(source, {**vars(nn), "torch": torch, "Scaled": Scaled})
        torch.save(layer, f"models/{name}.pt")
    torch.save(expected, "expected.pt")


def works(path, arguments, wanted):
    try:
        found = answer(torch.load(path, weights_only=False), arguments)
    except Exception:
        return False
    return len(found) == len(wanted) and all(
        one.shape == wanted[n].shape and torch.allclose(one, wanted[n], 1e-4, 1e-4, True)
        for n, one in enumerate(found)
    )


def judge():
    expected = torch.load("expected.pt")
    working = {
        folder: {name: works(f"{folder}/{name}.pt", *pair) for name, pair in expected.items()}
        for folder in ("models", "copies")
    }
    Path("working.json").write_text(json.dumps(working))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    save(json.loads(Path(sys.argv[2]).read_text())) if sys.argv[1] == "save" else judge()
