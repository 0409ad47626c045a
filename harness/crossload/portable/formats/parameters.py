"""`load_parameters`: a file's weights, read without running anything."""

from __future__ import annotations

from typing import Any

from crossload.portable.errors import UNSUPPORTED, NoModel, Unreadable, warn
from crossload.portable.formats import saved

_MAX_LISTED = 20


def load_parameters(path: Any) -> dict[str, Any]:
    """Return a file's weights as numpy arrays, by name. Nothing from the file is run.

    It reads pickles, joblib files, torch checkpoints and the formats of the installed plugins, and
    needs none of their libraries. Optimizer state, random states and the bounds of
    spaces are not weights. A LoadWarning names any other part that it cannot return.
    """
    with saved.open_saved(path, allow_trailing=True) as file:
        found = file.weights()
        parameters, left_out = {}, found.left_out
        for name, tensor in found.tensors.items():
            try:
                parameters[name] = tensor.read()
            except Unreadable as error:
                if error.kind != UNSUPPORTED:
                    raise
                left_out[name] = str(error)
        if not parameters and left_out:
            raise Unreadable(f"it has no weights that can be read as arrays: {_listed(left_out)}")
        if not parameters:
            raise NoModel("it holds no weights")
    if left_out:
        warn(
            f"{file.name}: load_parameters left out {_listed(left_out)}. "
            "To get all of it, load the file with the library that wrote it."
        )
    return parameters


def _listed(left_out: dict[str, str]) -> str:
    parts = [f"{name} ({what})" for name, what in left_out.items()]
    if len(parts) > _MAX_LISTED:
        parts[_MAX_LISTED:] = [f"and {len(parts) - _MAX_LISTED} more; see `crossload inspect`"]
    return ", ".join(parts)
