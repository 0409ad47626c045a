"""Guess what a transformer of the user's own takes. The guess is tried before it is used."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from typing import Any

import numpy as np

from crossload.libraries.sklearn.inputs.samples import TABLE, Sample

#: The usual names for the setting that says which columns a step picks.
_COLUMN_SETTING = re.compile(
    r"_?(\w+_)?(col(umn)?|key|field|feature|variable|attribute)(s|_names?)?_?"
)
_MOST_WIDTHS = 60


def before(step: Any, after: Sample, names: list[str] | None) -> Sample:
    """Assume that it keeps the columns that the later steps read, and may add or drop others."""
    if after.names:
        return after
    picked = _picked_names(step)
    if after.kind != TABLE and (picked or names):  # it takes its texts from a table
        chosen = picked or names or []
        return Sample(
            TABLE, len(chosen), chosen, dict.fromkeys(range(len(chosen)), after.columns[0])
        )
    if picked:
        return replace(after, width=len(picked), names=picked)
    if names or after.kind != TABLE or not after.width:
        return after
    return replace(after, width=_width_that_gives(step, after.width))


def _picked_names(step: Any) -> list[str]:
    for setting, value in vars(step).items():
        listed = [value] if isinstance(value, str) else value
        is_list = _COLUMN_SETTING.fullmatch(setting) and isinstance(listed, (list, tuple))
        if is_list and listed and all(isinstance(name, str) for name in listed):
            return list(listed)
    return []


def _width_that_gives(step: Any, wanted: int) -> int:
    nearest = sorted(range(1, wanted + _MOST_WIDTHS // 2), key=lambda width: abs(width - wanted))
    for width in nearest[:_MOST_WIDTHS]:
        with contextlib.suppress(Exception):
            if np.shape(step.transform(np.full((2, width), 0.5)))[1] == wanted:
                return width
    return wanted
