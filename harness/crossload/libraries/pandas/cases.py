"""pandas's frames, series, indexes and scalars, saved with pickle or joblib."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Sequence

from crossload.plugin import PickleCase


class PandasCase(PickleCase):
    """A frame or a series, or anything that holds one. Write `build`."""

    requires: Sequence[str] = ("pandas",)

    def load_with_read_pickle(self, path: Path) -> Any:
        """Load it with pandas's own function, which knows some of its old names."""
        return importlib.import_module("pandas").read_pickle(str(path))
