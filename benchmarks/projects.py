"""Projects that are made for one measure each."""

import shutil
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PAIRS = 100

_CASES_IN_A_FILE = 8
_LIGHT_BASE = """
import json
import pickle
import warnings

from crossload import Case


class Sound(Case):
    def build(self):
        return {"weights": self.name.encode(), **{f"setting_{n}": n / 7 for n in range(1, 30)}}

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model))

    def load(self, path):
        return pickle.loads(path.read_bytes())

    def parameters(self, model):
        return {"weights": model["weights"]}

    def fields(self, model):
        return {name: value for name, value in model.items() if name != "weights"}


class Dropping(Sound):
    def load(self, path):
        lost = {f"setting_{n}": None for n in (1, 2, 3)}
        for name in lost:
            warnings.warn(f"Could not deserialize {name} of {self.name}. " + "Some advice. " * 15)
        return {**super().load(path), **lost}


class Failing(Sound):
    def load(self, path):
        try:
            return json.loads("not JSON")
        except ValueError as error:
            raise ValueError(f"setting_1 of {self.name} cannot be read") from error
"""
_LARGE_CASE = """
import torch

from crossload import TorchCase


class Large(TorchCase):
    name = "large"

    def build(self):
        weight = torch.rand({rows}, 10_000)
        return {{"weight": weight.t()}}  # one tensor and out of order: the most to copy

    def outputs(self, model, inputs):
        return {{"corner": model["weight"][:4, :4]}}

    def resume(self, model):
        model["weight"].mul_(0.5)
"""


def own_matrix(folder: Path) -> Path:
    shutil.copytree(REPOSITORY / "matrix", folder / "matrix")
    shutil.copytree(REPOSITORY / "golden_models", folder / "golden_models")
    return folder


def many_cells(folder: Path, cells: int) -> Path:
    """Cells that cost next to nothing, so that what grows is the controller's own work.

    As in a real matrix, most leave warnings, differences or a traceback for it to keep.
    """
    python = "{}.{}".format(*sys.version_info)
    entries = [f'[[environment]]\nname = "e{n}"\npython = "{python}"\n' for n in range(10)]
    _write(folder / "matrix/matrix.toml", 'direction = "both"\n' + "".join(entries))
    _write(folder / "matrix/cases/_base.py", _LIGHT_BASE)
    kinds = ("Sound", "Dropping", "Failing")
    classes = [f'class C{n}({kinds[n % 3]}):\n    name = "c{n}"\n' for n in range(cells // PAIRS)]
    for first in range(0, len(classes), _CASES_IN_A_FILE):
        text = "".join(classes[first : first + _CASES_IN_A_FILE])
        _write(
            folder / f"matrix/cases/c{first}.py", f"from ._base import {', '.join(kinds)}\n{text}"
        )
    return folder


def one_model(folder: Path, size: int) -> Path:
    """With the packages of sb3_2.9, so that nothing is built."""
    own = (REPOSITORY / "matrix/matrix.toml").read_text().split("[[environment]]")
    (entry,) = (entry for entry in own if 'name = "sb3_2.9"' in entry)
    _write(folder / "matrix/matrix.toml", f"timeout = 600\n[[environment]]{entry}")
    lock = "matrix/locks/sb3_2.9.txt"
    _write(folder / lock, (REPOSITORY / lock).read_text())
    _write(folder / "matrix/cases/large.py", _LARGE_CASE.format(rows=size // 40_000))
    return folder


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
