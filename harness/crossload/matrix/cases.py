"""Find cases by reading their source: importing it would import the library under test."""

import ast
import inspect
import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement

from crossload.errors import BadInput, suggest
from crossload.matrix.case_classes import (
    UNREAD,
    CaseFile,
    Lineage,
    inherited,
    is_case,
    lineage_of,
    literal,
    setting,
)
from crossload.matrix.case_data import (
    data_digests,
    helpers_reach_outside,
    reaches_outside,
    read_as_text,
)
from crossload.matrix.case_variants import variants_of
from crossload.matrix.definition import NAME, NAME_RULE
from crossload.matrix.requirements import alternatives
from crossload.portable.case import Case, variant_name
from crossload.portable.protocol import FileCase, WarmUp
from crossload.portable.registry import reference_to
from crossload.storage import digest, display, text_digest

_LOADER_PREFIX = "load_with_"
_SUITES = ("models", "damaged")


@dataclass(frozen=True, eq=False)
class CaseSource:
    name: str
    file: Path
    line: int
    class_name: str
    requires: tuple[str, ...]
    #: Its fallbacks: the names of its `load_with_NAME` methods.
    loaders: tuple[str, ...]
    warm_up: WarmUp
    #: Of the case's file less the other cases in it, and of the folder's data files.
    digest: str
    modified_ns: int
    #: For a user's file, whose case is a plugin's.
    user_file: FileCase | None = None
    #: None where neither its class nor a base in the folder sets one.
    suite: str | None = None
    #: Whether a base is outside the folder, so that only a worker can tell all that it inherits.
    has_unread_base: bool = False
    #: Its key in the class's `variants`, and the attributes that this entry sets.
    variant: str | None = None
    settings: dict[str, object] = field(default_factory=dict)
    #: The files of other cases that it imports, and of its adapters.
    builds_on: tuple[Path, ...] = ()
    #: False if its code may read things of which the cache would not know.
    is_cacheable: bool = True

    @cached_property
    def definition(self) -> str:
        """Changes with all code that decides what the case describes."""
        return digest(self.digest, [_text_of(path) for path in self.builds_on])

    @property
    def where(self) -> str:
        return f"{display(self.file)}:{self.line}"


def _text_of(path: Path) -> str:
    return text_digest(" ".join(path.read_text("utf-8", "replace").splitlines()))


def find_cases(folder: Path) -> list[CaseSource]:
    paths = sorted(path for path in folder.glob("*.py") if not path.name.startswith("."))
    files = {path.stem: CaseFile(path) for path in paths}
    found = {
        file: [
            (node, lineage)
            for node in file.classes
            if is_case(lineage := lineage_of((file, node), files), files)
        ]
        for file in files.values()
    }
    case_files = {file.path for file, entries in found.items() if entries}
    data = digest(data_digests(folder, case_files)) if case_files else ""
    has_open_helper = helpers_reach_outside(folder, case_files)
    cases: dict[str, CaseSource] = {}
    for file, entries in found.items():
        imported = [line for other in file.with_imports(files)[1:] for line in other.lines]
        read_by_imports = read_as_text("\n".join(imported), case_files)
        has_open_import = has_open_helper or reaches_outside("\n".join(imported))
        for node, lineage in entries:
            source = "\n".join(file.text_for(node, [other for other, _ in entries]))
            read = read_as_text(source, case_files)
            builds_on = _builds_on(file, lineage, files)
            is_cacheable = not (has_open_import or reaches_outside(source))
            for case in _cases(file, lineage, files, source, data, read, read_by_imports):
                case = replace(case, builds_on=builds_on, is_cacheable=is_cacheable)
                if (twin := cases.setdefault(case.name.lower(), case)) is not case:
                    raise BadInput(
                        f"{case.where}: the case name {case.name!r} is taken by {twin.where}.",
                        "Rename one of them.",
                    )
    if not cases:
        raise BadInput(
            f"{display(folder)}: has no case.",
            "Add a .py file there with a class that derives from crossload.Case and has a `name`.",
        )
    return _with_shared_warm_ups(sorted(cases.values(), key=lambda case: case.name), files)


def _builds_on(file: CaseFile, lineage: Lineage, files: dict[str, CaseFile]) -> tuple[Path, ...]:
    adapters = [base for item in lineage if isinstance(item, type) for base in item.__mro__]
    paths = [
        inspect.getfile(base) for base in adapters if issubclass(base, Case) and base is not Case
    ]
    imported = (other.path for other in file.with_imports(files)[1:])
    return tuple(dict.fromkeys([*imported, *map(Path, paths)]))


def _cases(
    file: CaseFile, lineage: Lineage, files: dict[str, CaseFile], source: str, *more: object
) -> list[CaseSource]:
    """One for each variant. `more` is what else they depend on, besides their `source`."""
    variants = variants_of(lineage, files)
    if variants is None:
        return [_case(file, lineage, digest(source, *more))]
    shared = digest(variants.cut_from(source), *more)
    return [
        _case(
            file,
            lineage,
            digest(shared, suffix, {name: ast.unparse(value) for name, value in entry.items()}),
            suffix,
            {name: (variants.file, value) for name, value in entry.items()},
        )
        for suffix, entry in variants.entries.items()
    ]


def _case(
    file: CaseFile,
    lineage: Lineage,
    source: str,
    variant: str | None = None,
    overrides: dict[str, tuple[CaseFile, ast.expr]] | None = None,
) -> CaseSource:
    node = next(item[1] for item in lineage if isinstance(item, tuple))
    overrides = overrides or {}
    name = literal(file, setting(node, "name") or ast.Constant(None))
    if isinstance(name, str) and variant is not None:
        name = variant_name(name, variant)
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise file.error(node, f"{name!r} cannot be the name of a case", NAME_RULE)
    adapter = next((item for item in lineage if isinstance(item, type) and item is not Case), Case)
    requires = tuple(adapter.requires)
    if found := overrides.get("requires") or inherited(lineage, "requires"):
        requires = _requires(*found)
    names = sorted({option.name for r in requires for option in alternatives(r)} - {"python"})
    warm_up = WarmUp(warm_up_owner(adapter), tuple(names))
    suite = overrides.get("suite") or inherited(lineage, "suite")
    return CaseSource(
        name,
        file.path,
        node.lineno,
        node.name,
        requires,
        tuple(n for n in _loaders(lineage, adapter) if _LOADER_PREFIX + n not in overrides),
        warm_up,
        source,
        file.modified_ns,
        suite=_suite(*suite) if suite else None,
        has_unread_base=UNREAD in lineage,
        variant=variant,
        settings={key: literal(*value) for key, value in overrides.items()},
    )


def _suite(file: CaseFile, value: ast.expr) -> str:
    suite = literal(file, value)
    if not (isinstance(suite, str) and suite in _SUITES):
        raise file.error(value, f"suite = {suite!r} is not a suite", suggest(str(suite), _SUITES))
    return suite


def _loaders(lineage: Lineage, base: type[Case]) -> tuple[str, ...]:
    """`load_with_NAME = None` takes back one that a base offers."""
    offered = {name: getattr(base, name) is not None for name in dir(base)}
    for node in (item[1] for item in reversed(lineage) if isinstance(item, tuple)):
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef):
                offered[statement.name] = True
            elif isinstance(statement, ast.Assign):
                offered.update(
                    dict.fromkeys(
                        map(ast.unparse, statement.targets), ast.unparse(statement.value) != "None"
                    )
                )
    names = [name for name in sorted(offered) if name.startswith(_LOADER_PREFIX) and offered[name]]
    return tuple(name.removeprefix(_LOADER_PREFIX) for name in names)


def warm_up_owner(adapter: type[Case]) -> str:
    """The class that defines its `warm_up`. Cases with the same one share a worker."""
    return reference_to(next(base for base in adapter.__mro__ if "warm_up" in vars(base)))


def _requires(file: CaseFile, value: ast.expr) -> tuple[str, ...]:
    requires = literal(file, value)
    if isinstance(requires, list | tuple) and all(isinstance(item, str) for item in requires):
        try:
            for item in requires:
                alternatives(item)
        except InvalidRequirement:
            pass
        else:
            return tuple(requires)
    raise file.error(
        value,
        f"requires = {requires!r} is not a list of requirements",
        'Write it as in requires = ["mylib>=1.2"].',
    )


def _with_shared_warm_ups(cases: list[CaseSource], files: dict[str, CaseFile]) -> list[CaseSource]:
    modules: dict[WarmUp, set[str]] = {}
    for warm_up, stem in {(case.warm_up, case.file.stem) for case in cases}:
        modules.setdefault(warm_up, set()).update(_libraries(files[stem], files))
    paths = tuple(str(file.path) for file in files.values())
    shared = {w: replace(w, modules=tuple(sorted(m)), files=paths) for w, m in modules.items()}
    return [replace(case, warm_up=shared[case.warm_up]) for case in cases]


def _libraries(start: CaseFile, files: dict[str, CaseFile]) -> set[str]:
    """The third-party modules that a file imports, itself or through its siblings."""
    modules = {module for file in start.with_imports(files) for module in file.modules}
    known = {*sys.stdlib_module_names, "crossload"}
    return {module for module in modules if module.partition(".")[0] not in known}
