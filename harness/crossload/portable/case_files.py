"""Importing the files of a cases folder."""

from __future__ import annotations

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import re
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from crossload.portable.case import Case, CaseError

#: Pickles refer to a case file's classes through this package, so its name never changes.
PACKAGE = "crossload_cases"


def import_case(folder: Path, module_name: str, class_name: str, known: list[str]) -> Case:
    """Return the case; `known` has the names that the controller found by reading the source."""
    finder = _Finder(folder)
    sys.meta_path.insert(0, finder)
    sys.meta_path.append(_SiblingFinder(folder))
    package = ModuleType(PACKAGE)
    package.__path__ = [str(folder)]
    sys.modules[PACKAGE] = package
    module = importlib.import_module(f"{PACKAGE}.{module_name}")
    for value in vars(module).values():
        if isinstance(value, type) and issubclass(value, Case):
            name = vars(value).get("name")
            if name is not None and name not in known:
                raise CaseError(
                    f"the case {name!r} is made at run time, so it would never be planned; "
                    "write it as a top-level class with a literal `name`"
                )
    case: Case = getattr(module, class_name)()
    if not isinstance(case, Case):
        raise CaseError(f"{class_name} does not derive from crossload.Case")
    return case


class _SourceLoader(importlib.machinery.SourceFileLoader):
    """Ignores .pyc files, which miss an edit that keeps the size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return compiled(self.path, self.get_data(self.path))


@functools.lru_cache(maxsize=None)
def compiled(path: str, source: bytes) -> CodeType:
    """A warm worker fills this cache for all its jobs."""
    code: CodeType = compile(source, path, "exec", dont_inherit=True)
    return code


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        package, *parts = fullname.split(".")
        if package != PACKAGE:
            return None
        base = self._folder.joinpath(*parts)
        for file in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            if file.is_file():
                loader = _SourceLoader(fullname, str(file))
                return importlib.util.spec_from_file_location(fullname, file, loader=loader)
        return None


class _SiblingFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Lets `import helpers` find a sibling file, while `gym.py` never stands in for gym."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        file = self._folder / f"{fullname}.py"
        if file.is_file():
            imports_namesake = rf"^\s*(import|from)\s+{re.escape(fullname)}\b".encode()
            if re.search(imports_namesake, file.read_bytes(), re.MULTILINE):
                return None
        elif not (self._folder / fullname / "__init__.py").is_file():
            return None
        return importlib.machinery.ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"{PACKAGE}.{module.__name__}")
