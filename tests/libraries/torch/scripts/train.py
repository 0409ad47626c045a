"""Save files as people do, with no crossload. `train.py verify` holds their copies against them."""

import argparse
import collections
import datetime
import json
import pathlib
import pickle
import sys
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.optim import lr_scheduler


class Settings:
    width = 4

    def __init__(self):
        self.rate, self.activation = 0.1, nn.ReLU


class Scaler:
    def normalize(self, rows):
        return rows / 2


class Language(nn.Module):
    """Tied and frozen weights, and a head that `forward` never runs."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(11, 8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 6, activation="gelu", batch_first=True)
        self.decoder = nn.Linear(8, 11, bias=False)
        self.decoder.weight = self.embedding.weight
        self.encoder.norm1.requires_grad_(False)

    def forward(self, tokens):
        return self.decoder(self.encoder(self.embedding(tokens)))


class Unused(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(3, 2), nn.GELU()

    def forward(self, rows):
        return self.body(rows)


class Demanding(Unused):
    def forward(self, batch):
        return self.body(batch["rows"])


def images():
    """It takes no square image, and none of a common size."""
    layers = (nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.MaxPool2d(2), nn.Dropout(), nn.Flatten())
    return nn.Sequential(*layers, nn.Linear(3 * 5 * 7, 2))


def trainer(schedule):
    torch.manual_seed(0)
    module = nn.Linear(3, 2)
    if schedule == "cyclic":
        optimizer = torch.optim.SGD(module.parameters(), 0.1, 0.9)
        scheduler = lr_scheduler.CyclicLR(optimizer, 0.01, 0.1, 3, mode="triangular2")
    else:
        optimizer = torch.optim.AdamW(module.parameters(), 0.1, weight_decay=0.2)
        scheduler = lr_scheduler.OneCycleLR(optimizer, 0.1, 20, anneal_strategy="linear")
    return {"model": module, "optimizer": optimizer, "scheduler": scheduler}


def train(parts):
    for _ in range(4):
        parts["optimizer"].zero_grad()
        parts["model"](torch.arange(6.0).reshape(2, 3)).pow(2).mean().backward()
        parts["optimizer"].step()
        parts["scheduler"].step()
    return parts["model"].weight.reshape(-1).tolist()


TOKENS = torch.arange(10).reshape(2, 5)
EXTRAS = {
    "args": argparse.Namespace(rate=np.float32(0.5), out=pathlib.Path("runs/a"), sizes=(1, 2)),
    "history": collections.defaultdict(list, loss=[np.float64(0.25), 0.125]),
    "recent": collections.deque([1, 2], 5),
    "classes": {np.int64(3): np.str_("cat"), "names": np.array(["a", "bc"])},
    "mean": np.arange(6.0).reshape(2, 3).T,
    "when": datetime.datetime(2021, 3, 4, 5, 6),
}


def save(folder):
    folder.mkdir()
    expected = {}
    for schedule in ("cyclic", "one_cycle"):
        parts = trainer(schedule)
        train(parts)
        states = {name: part.state_dict() for name, part in parts.items()}
        torch.save({**states, **EXTRAS}, folder / f"{schedule}.pt")
        if schedule == "cyclic":
            torch.save(parts, folder / "objects.pt")
        expected[schedule] = train(parts)
    language = Language().eval()
    expected["language"] = language(TOKENS).tolist()
    torch.save(language, folder / "language.pt")
    torch.save({"weights": language.state_dict(), "settings": Settings()}, folder / "settings.pt")
    torch.save({"weights": language.state_dict(), "scaler": Scaler()}, folder / "scaler.pt")
    torch.save(images(), folder / "images.pt")
    torch.save(Unused(), folder / "unused.pt")
    torch.save(Demanding().apply(lambda it: setattr(it, "head", None)), folder / "demanding.pt")
    torch.save(nn.Sequential(nn.Linear(3, 4), nn.Upsample(None, 1.5)), folder / "resized.pt")
    torch.jit.script(images()).save(str(folder / "script.pt"))
    (folder / "pickled.pkl").write_bytes(pickle.dumps(nn.Sequential(nn.Linear(3, 2), nn.GELU())))
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(language.state_dict(), folder / "cuda.pt")
    pathlib.Path("expected.json").write_text(json.dumps(expected))


def verify(copies, states):
    expected = json.loads(pathlib.Path("expected.json").read_text())
    for schedule in ("cyclic", "one_cycle"):
        checkpoint, parts = torch.load(copies / f"{schedule}.pt"), trainer(schedule)
        for name, part in parts.items():
            part.load_state_dict(checkpoint[name])
        np.testing.assert_allclose(train(parts), expected[schedule], 1e-4)
    assert checkpoint["args"] == {"rate": 0.5, "out": "runs/a", "sizes": (1, 2)}
    assert checkpoint["history"] == {"loss": [0.25, 0.125]}
    assert checkpoint["classes"] == {3: "cat", "names": ["a", "bc"]}
    assert checkpoint["mean"].tolist() == EXTRAS["mean"].tolist()
    assert checkpoint["when"] == "2021-03-04T05:06:00"
    settings = torch.load(copies / "settings.pt")["settings"]
    assert settings == {"width": 4, "rate": 0.1, "activation": "torch.nn.modules.activation.ReLU"}
    objects = torch.load(copies / "objects.pt", weights_only=False)
    np.testing.assert_allclose(train(objects), expected["cyclic"], 1e-4)

    whole, rebuilt = torch.load(copies / "language.pt", weights_only=False), Language().eval()
    assert whole.decoder.weight is whole.embedding.weight
    assert not whole.training
    assert not whole.encoder.norm1.weight.requires_grad
    rebuilt.load_state_dict(torch.load(states / "language.pt"))
    for module in (whole, rebuilt):
        with torch.no_grad():
            np.testing.assert_allclose(module(TOKENS), expected["language"], 1e-4, 1e-4)
    images().load_state_dict(torch.load(states / "script.pt"))


if __name__ == "__main__":
    if sys.argv[1:] == ["verify"]:
        verify(pathlib.Path("copies"), pathlib.Path("states"))
    else:
        save(pathlib.Path("models"))
