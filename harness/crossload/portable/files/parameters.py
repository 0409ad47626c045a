"""`load_parameters`: the weights alone."""

from __future__ import annotations

import re
from typing import Any

from crossload.portable.errors import Unreadable
from crossload.portable.files import inert, saved
from crossload.portable.files.algorithms import is_policy
from crossload.portable.files.tensors import named_tensors


def load_parameters(path: Any) -> dict[str, Any]:
    """Return a file's weights as numpy arrays, by name. Nothing from the file is run.

    It reads files of stable-baselines3 and stable-baselines, torch checkpoints and plain pickles,
    and needs none of those libraries. Optimizer state is left out.
    """
    with saved.open_saved(path) as file:
        if is_policy(file):
            found = list(named_tensors((inert.as_dict(file.graphs[""]()) or {})["state_dict"]))
        else:
            found = [pair for pair in file.tensors() if not _is_optimizer_state(pair[0], file)]
        parameters = {name: tensor.read() for name, tensor in found}
        if len(parameters) != len(found):
            raise Unreadable("two of its tensors have one name", "Load it with its own library.")
        if not parameters:
            raise Unreadable("it holds no weights", "Give a saved model.")
        return parameters


def _is_optimizer_state(name: str, file: saved.SavedFile) -> bool:
    if file.kind == saved.SB3:
        return bool(re.match(r"(\w+\.)?\w*optimizer\.(state|param_groups)\.", name))
    match = re.match(r"((?:[^.]+\.)*?)(?:state|param_groups)\.\d+\.", name)
    if not match or file.kind != saved.TORCH:
        return False
    node = file.graphs[""]()
    for key in match[1].split(".")[:-1]:
        node = (
            node[int(key)]
            if isinstance(node, (list, tuple))
            else (inert.as_dict(node) or {}).get(key)
        )
    return "param_groups" in (inert.as_dict(node) or ())
