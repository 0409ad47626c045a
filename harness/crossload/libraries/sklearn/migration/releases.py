"""Which release of scikit-learn wrote a file, and whether it can be migrated into this one."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Tuple

from crossload.plugin import NotMigratable, pickle_graph

if TYPE_CHECKING:
    from crossload.portable.objects import Migration

Version = Tuple[int, ...]

#: The attribute in which an estimator of one of scikit-learn's own classes states its release.
STAMP = "_sklearn_version"
_EXPORTED = "scikit-learn.version"
_OLDEST_READER = (1, 3)


def parse_version(text: str) -> Version:
    """A pre-release counts as the release that it leads to, and other text as the oldest."""
    numbers = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", text)
    return tuple(int(number or 0) for number in numbers.groups()) if numbers else (0, 0, 0)


def export_release(folder: Path) -> None:
    """In the writer: note its release, which a file of only a user's subclass does not state."""
    import sklearn

    (folder / _EXPORTED).write_text(sklearn.__version__, encoding="utf-8")


def writer_of(migration: Migration) -> str:
    for call in migration.file.calls():
        stated = (pickle_graph.attributes_of(call) or {}).get(STAMP)
        if isinstance(stated, str):
            return stated
    exported = migration.exported / _EXPORTED
    return exported.read_text(encoding="utf-8") if exported.exists() else ""


def check_direction(writer: str, reader: str) -> None:
    written, read = parse_version(writer)[:2], parse_version(reader)[:2]
    if written > read:
        raise NotMigratable(
            f"scikit-learn {writer} wrote it, and it cannot be migrated back to {reader}",
            f"Choose a reader with scikit-learn {writer} or later.",
        )
    if written < read < _OLDEST_READER:
        raise NotMigratable(
            f"a model cannot be migrated into scikit-learn {reader}",
            "Choose a reader with scikit-learn 1.3 or later.",
        )
