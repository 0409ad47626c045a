"""Import the files of a cases folder."""

from __future__ import annotations

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import json
import re
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Callable, Mapping, Optional, Sequence

from crossload.portable.case import Case, discovered_modules, variant_name
from crossload.portable.errors import CaseError
from crossload.portable.estimators.case import EstimatorCase
from crossload.portable.protocol import EarlierCase, FolderCase

#: Pickles refer to a case file's classes through this package, so its name never changes.
PACKAGE = "crossload_cases"

_Read = Callable[[Path], Optional[bytes]]


def import_case(where: FolderCase) -> Case:
    folder, class_name = Path(where.folder), where.class_name
    finder, sibling_finder = finders_for(folder, {})
    sys.meta_path.insert(0, finder)
    sys.meta_path.append(sibling_finder)
    new_package(folder)
    module = importlib.import_module(f"{PACKAGE}.{where.module}")
    _check_all_are_planned(module, finder.found, set(where.known))
    case_class = getattr(module, class_name)
    if not issubclass(case_class, Case):
        raise CaseError(
            f"{class_name} has a `name` but does not derive from crossload.Case; "
            "if it is not a case, start the class name with _"
        )
    return instance_of(case_class, where.variant)


def instance_of(case_class: type[Case], variant: str | None) -> Case:
    if case_class.discover:
        _adopt_estimator_case(case_class)
        case_class.variant = variant or ""
        if "name" not in vars(case_class):
            case_class.name = discovered_modules(case_class)[0]
    elif variant is not None:
        # On the class itself, which pickles may name. No other case ever runs in this process.
        name = variant_name(case_class.name, variant)
        settings = {**case_class.variants[variant], "name": name, "variant": variant}
        for attribute, value in settings.items():
            setattr(case_class, attribute, value)
    return case_class()


def _adopt_estimator_case(case_class: type[Case]) -> None:
    """It comes after the case's own classes, and before the adapter that they derive from."""
    last = [base for base in case_class.__mro__ if _is_own_case(base)][-1]
    if not issubclass(case_class, EstimatorCase):
        last.__bases__ = (EstimatorCase, *last.__bases__)


def _is_own_case(base: type) -> bool:
    return issubclass(base, Case) and base.__module__.startswith(f"{PACKAGE}.")


def new_package(folder: Path) -> None:
    package = ModuleType(PACKAGE)
    package.__path__ = [str(folder)]
    sys.modules[PACKAGE] = package


def finders_for(folder: Path, sources: Mapping[Path, bytes]) -> tuple[_Finder, _SiblingFinder]:
    """For the start and the end of `sys.meta_path`. `sources` stand in for files of the folder."""

    def read(file: Path) -> bytes | None:
        return sources[file] if file in sources else file.read_bytes() if file.is_file() else None

    return _Finder(folder, read), _SiblingFinder(folder, read)


def _check_all_are_planned(module: ModuleType, names: Sequence[str], known: set[str]) -> None:
    # To search all of sys.modules would make a fork copy a page for each of thousands of modules.
    modules = [sys.modules[name] for name in names if name in sys.modules]
    cases = [
        value
        for other in modules
        for value in vars(other).values()
        if isinstance(value, type) and issubclass(value, Case)
        if other is module
        or (value.__module__ == other.__name__ and other.__name__.count(".") == 1)
    ]
    bases = {base for case in cases for base in case.__mro__[1:]}
    for case in cases:
        name = vars(case).get("name")
        is_installed_base = case in bases and not case.__module__.startswith(f"{PACKAGE}.")
        if name is None or is_installed_base:
            continue
        for planned in (variant_name(name, suffix) for suffix in case.variants or [""]):
            if planned not in known:
                raise CaseError(
                    f"the case {planned!r} is made at run time, so it would never be planned; "
                    "write it as a top-level class with a literal `name`, `requires` and `variants`"
                )


class _SourceLoader(importlib.machinery.SourceFileLoader):
    """Ignores .pyc files, which miss an edit that keeps the size within one second."""

    def __init__(self, fullname: str, path: str, source: bytes) -> None:
        super().__init__(fullname, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return compiled(self.path, self._source)


@functools.lru_cache(maxsize=None)
def compiled(path: str, source: bytes) -> CodeType:
    """A warm worker fills this cache for all its jobs."""
    code: CodeType = compile(source, path, "exec", dont_inherit=True)
    return code


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, folder: Path, read: _Read) -> None:
        self._folder, self._read = folder, read
        self.found: list[str] = []

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        package, *parts = fullname.split(".")
        if package != PACKAGE:
            return None
        self.found.append(fullname)
        base = self._folder.joinpath(*parts)
        for file in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            source = self._read(file)
            if source is not None:
                loader = _SourceLoader(fullname, str(file), source)
                return importlib.util.spec_from_file_location(fullname, file, loader=loader)
        return None


class _SiblingFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Lets `import helpers` find a sibling file, while `gym.py` never stands in for gym."""

    def __init__(self, folder: Path, read: _Read) -> None:
        self._folder, self._read = folder, read

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        source = self._read(self._folder / f"{fullname}.py")
        if source is not None:
            imports_namesake = rf"^\s*(import|from)\s+{re.escape(fullname)}\b".encode()
            if re.search(imports_namesake, source, re.MULTILINE):
                return None
        elif self._read(self._folder / fullname / "__init__.py") is None:
            return None
        return importlib.machinery.ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"{PACKAGE}.{module.__name__}")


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
