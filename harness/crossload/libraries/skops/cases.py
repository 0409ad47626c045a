"""Load and write a skops file, whose objects are described and repaired as a pickle's are."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Sequence

from crossload.plugin import NotMigratable, PickleCase


class SkopsCase(PickleCase):
    """Anything that `skops.io.dump` takes. Write `build`."""

    requires: Sequence[str] = ("skops",)
    suffix = ".skops"

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("skops.io")
        super().warm_up()

    def save(self, model: Any, path: Path) -> None:
        importlib.import_module("skops.io").dump(model, path)

    def _plain_load(self, path: Path) -> Any:
        """It trusts every type, as loading a pickle would."""
        io = importlib.import_module("skops.io")
        return io.load(path, trusted=io.get_untrusted_types(file=path))

    def _load_file(self, path: Path, is_writer: bool = False) -> Any:
        return self._plain_load(path)

    def _save_nowhere(self, model: Any) -> None:
        importlib.import_module("skops.io").dumps(model)

    def _save_copy(self, source: Path, target: Path, model: Any) -> None:
        try:
            SkopsCase.save(self, model, target)
        except importlib.import_module("skops.io.exceptions").UnsupportedTypeException as error:
            raise NotMigratable(f"skops cannot save it again ({error})") from None
