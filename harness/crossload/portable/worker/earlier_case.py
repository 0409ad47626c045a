"""Import a case as it was when it described a golden model, from the source that was kept."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from types import ModuleType

from crossload.portable.case import Case
from crossload.portable.protocol import EarlierCase
from crossload.portable.worker.case_files import PACKAGE, finders_for, instance_of, new_package


def import_earlier(where: EarlierCase, folder: Path, today: Case) -> Case:
    """Its files stand at their old paths in `folder`, so they find today's data files."""
    kept = json.loads(Path(where.sources).read_bytes())["files"]
    sources = {
        folder / name: text.encode("utf-8", "surrogateescape") for name, text in kept.items()
    }
    current, meta_path = _take_case_modules(), sys.meta_path[:]
    first, last = finders_for(folder, sources)
    sys.meta_path[:] = [first, *(f for f in meta_path if type(f) is not type(last)), last]
    try:
        new_package(folder)
        __import__(f"{PACKAGE}.{where.module}")
    finally:
        earlier = _take_case_modules()
        sys.modules.update(current)
        sys.meta_path[:] = meta_path
    for module in earlier.values():
        _use_todays_model_classes(module)
    case = instance_of(
        getattr(earlier[f"{PACKAGE}.{where.module}"], where.class_name), where.variant
    )
    vars(case).update(vars(today))  # what `load` left there
    return case


def _take_case_modules() -> dict[str, ModuleType]:
    """A sibling that was imported by its bare name is there under two names."""
    names = [
        name
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__.partition(".")[0] == PACKAGE
    ]
    return {name: sys.modules.pop(name) for name in names}


def _use_todays_model_classes(module: ModuleType) -> None:
    """The loaded model is made of those, and `isinstance` must hold for it."""
    for name, value in list(vars(module).items()):
        if isinstance(value, type) and not issubclass(value, Case):
            home = sys.modules.get(value.__module__)
            if value.__module__.startswith(f"{PACKAGE}."):
                setattr(module, name, getattr(home, value.__name__, value))
