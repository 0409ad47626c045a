"""`crossload.load`. Without a record, it runs on Python 3.7 and needs no other package."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from crossload.portable import registry
from crossload.portable.formats.containers import locate


def load(path: Any, **options: Any) -> Any:
    """Return the model in a file that has a record, once it has answered as the record says.

    It raises LoadError where the answers have changed. An agent of stable-baselines3, sb3-contrib
    or stable-baselines needs no record, and takes the options in docs/loading.md. This runs the
    file's pickles: load only files that you trust.
    """
    is_path = isinstance(path, (str, os.PathLike))
    if is_path and (re.match(r"\w{2,}://", str(path)) or _has_record(locate(Path(path)))):
        from crossload.commands.replay import load_recorded

        return load_recorded(os.fspath(path), options)
    loader = registry.first_answer(lambda library: library.tolerant_loader())
    assert loader is not None
    return loader(path, **options)


def _has_record(path: Path) -> bool:
    return any(os.path.lexists(f"{one}.crossload") for one in (path.absolute(), path.resolve()))
