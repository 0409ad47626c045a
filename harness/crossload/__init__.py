"""Will a saved model still load, and still be the same model, after an upgrade?

This module is imported inside every environment too, so it runs on Python 3.7 and is lazy.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossload import schedules
    from crossload.portable.adapters.gym import GymCase
    from crossload.portable.adapters.legacy import StableBaselinesCase
    from crossload.portable.adapters.sb3 import SB3Case
    from crossload.portable.adapters.sb3_parts import (
        SB3PolicyCase,
        SB3ReplayBufferCase,
        SB3VecNormalizeCase,
    )
    from crossload.portable.adapters.sklearn import SklearnCase
    from crossload.portable.adapters.torch import TorchCase
    from crossload.portable.case import Case, SkipCase
    from crossload.portable.errors import LoadError, LoadWarning
    from crossload.portable.files.parameters import load_parameters
    from crossload.portable.loading.api import load, load_data

__version__ = "0.1.0"
__all__ = [
    "Case",
    "GymCase",
    "LoadError",
    "LoadWarning",
    "SB3Case",
    "SB3PolicyCase",
    "SB3ReplayBufferCase",
    "SB3VecNormalizeCase",
    "SkipCase",
    "SklearnCase",
    "StableBaselinesCase",
    "TorchCase",
    "load",
    "load_data",
    "load_parameters",
    "schedules",
]

_HOMES = {
    "Case": "case",
    "GymCase": "adapters.gym",
    "LoadError": "errors",
    "LoadWarning": "errors",
    "SB3Case": "adapters.sb3",
    "SB3PolicyCase": "adapters.sb3_parts",
    "SB3ReplayBufferCase": "adapters.sb3_parts",
    "SB3VecNormalizeCase": "adapters.sb3_parts",
    "SkipCase": "case",
    "SklearnCase": "adapters.sklearn",
    "StableBaselinesCase": "adapters.legacy",
    "TorchCase": "adapters.torch",
    "load": "loading.api",
    "load_data": "loading.api",
    "load_parameters": "files.parameters",
}


def __getattr__(name: str) -> Any:
    if name == "schedules":
        return importlib.import_module("crossload.schedules")
    if name not in _HOMES:
        raise AttributeError(f"module 'crossload' has no attribute {name!r}")
    return getattr(importlib.import_module(f"crossload.portable.{_HOMES[name]}"), name)
