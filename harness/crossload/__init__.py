"""Will a saved model still load, and still be the same model, after an upgrade?

This module is imported inside every environment too, so it runs on Python 3.7 and is lazy.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossload.api import FileResult, RecordedFile, Report, check, migrate, record
    from crossload.errors import CrossloadError
    from crossload.libraries.gym.cases import GymCase
    from crossload.libraries.keras.cases import KerasCase
    from crossload.libraries.lightgbm.cases import LightGBMCase, LightGBMFileCase
    from crossload.libraries.lightning.cases import LightningCase
    from crossload.libraries.pandas.objects import PandasCase
    from crossload.libraries.sb3.cases import SB3Case
    from crossload.libraries.sb3.loading.api import load_data
    from crossload.libraries.sb3.part_cases import (
        SB3PolicyCase,
        SB3ReplayBufferCase,
        SB3VecNormalizeCase,
    )
    from crossload.libraries.sklearn.cases import SklearnCase
    from crossload.libraries.stable_baselines.cases import StableBaselinesCase
    from crossload.libraries.torch.cases import TorchCase
    from crossload.libraries.transformers.cases import TransformersCase
    from crossload.libraries.xgboost.cases import XGBoostCase, XGBoostFileCase
    from crossload.loading import load
    from crossload.portable.case import Case, SkipCase
    from crossload.portable.errors import LoadError, LoadWarning
    from crossload.portable.formats.parameters import load_parameters
    from crossload.portable.steps import step

__version__ = "0.2.0"
__all__ = [
    "Case",
    "CrossloadError",
    "FileResult",
    "GymCase",
    "KerasCase",
    "LightGBMCase",
    "LightGBMFileCase",
    "LightningCase",
    "LoadError",
    "LoadWarning",
    "PandasCase",
    "RecordedFile",
    "Report",
    "SB3Case",
    "SB3PolicyCase",
    "SB3ReplayBufferCase",
    "SB3VecNormalizeCase",
    "SkipCase",
    "SklearnCase",
    "StableBaselinesCase",
    "TorchCase",
    "TransformersCase",
    "XGBoostCase",
    "XGBoostFileCase",
    "check",
    "load",
    "load_data",
    "load_parameters",
    "migrate",
    "record",
    "schedules",
    "step",
]

_HOMES = {
    "Case": "portable.case",
    "GymCase": "libraries.gym.cases",
    "KerasCase": "libraries.keras.cases",
    "LightGBMCase": "libraries.lightgbm.cases",
    "LightGBMFileCase": "libraries.lightgbm.cases",
    "LightningCase": "libraries.lightning.cases",
    "LoadError": "portable.errors",
    "LoadWarning": "portable.errors",
    "PandasCase": "libraries.pandas.objects",
    "SB3Case": "libraries.sb3.cases",
    "SB3PolicyCase": "libraries.sb3.part_cases",
    "SB3ReplayBufferCase": "libraries.sb3.part_cases",
    "SB3VecNormalizeCase": "libraries.sb3.part_cases",
    "SkipCase": "portable.case",
    "SklearnCase": "libraries.sklearn.cases",
    "StableBaselinesCase": "libraries.stable_baselines.cases",
    "TorchCase": "libraries.torch.cases",
    "TransformersCase": "libraries.transformers.cases",
    "XGBoostCase": "libraries.xgboost.cases",
    "XGBoostFileCase": "libraries.xgboost.cases",
    "load": "loading",
    "CrossloadError": "errors",
    **dict.fromkeys(("FileResult", "RecordedFile", "Report", "check", "migrate", "record"), "api"),
    "load_data": "libraries.sb3.loading.api",
    "load_parameters": "portable.formats.parameters",
    "step": "portable.steps",
}


def __getattr__(name: str) -> Any:
    if name == "schedules":
        return importlib.import_module("crossload.schedules")
    if name not in _HOMES:
        raise AttributeError(f"module 'crossload' has no attribute {name!r}")
    return getattr(importlib.import_module(f"crossload.{_HOMES[name]}"), name)
