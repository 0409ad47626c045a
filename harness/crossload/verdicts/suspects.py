"""For a failure with no known cause: the changed packages that the file or the traceback names."""

import re
from collections.abc import Callable, Collection, Iterable

from packaging.utils import canonicalize_name

from crossload.portable.registry import libraries
from crossload.results import CellResult, EnvironmentResult, version_changes

#: Given a cell and top-level modules, returns at least those of them that the cell's file names.
FindModules = Callable[[CellResult, Collection[str]], Iterable[str]]

#: A frame's package, the first part of a dotted name, or a quoted name.
_MODULE = re.compile(
    r"-packages[/\\](\w+)|(?<![\w./\\])([A-Za-z_]\w*)\.[A-Za-z_]|(?:module|named) '(\w+)"
)


BROKEN_READER = "broken-reader"
_LACKED = re.compile(r"'(\w+)' object has no attribute '(\w+)'")
_IMPORTING = re.compile(r'-packages[/\\](\w+)[/\\]__init__\.py", line \d+, in <module>')
_SETTING_STATE = re.compile(
    r'(?:-packages[/\\]|File ")(\w+)[/\\][^"]*", line \d+, in \S*__setstate__'
)


def cause_by_kind(cell: CellResult) -> tuple[str, str, str] | None:
    """Return an id, a cause and a remedy for the ways in which any library's objects break."""
    trace = "\n".join(raised.traceback for raised in cell.exceptions)
    is_import = any(raised.type == "ImportError" for raised in cell.exceptions)
    keep = "Keep the environment that wrote it."
    if is_import and (found := _IMPORTING.search(trace)):
        cause = f"The reader's own {found[1]} does not import. The file is not at fault."
        return BROKEN_READER, cause, "Install releases there that work together."
    if packages := _SETTING_STATE.findall(trace):
        cause = f"The reader's {packages[-1]} stores its objects in another form than the file has."
        return "changed-state", cause, keep
    if found := _LACKED.search(cell.summary):
        cause = f"The reader's {found[1]} needs {found[2]}, which the writer's did not store."
        return "missing-attribute", cause, keep
    return None


def describe_unknown(
    cell: CellResult,
    writer: EnvironmentResult | None,
    reader: EnvironmentResult | None,
    find_modules: FindModules,
) -> tuple[str, bool]:
    """Return the cause, and whether any version differs."""
    if writer is None or reader is None or not writer.python:
        return "No known cause matches, and the versions that wrote the file are not known.", False
    changes = version_changes(writer, reader)
    # A working tree's code changes while its version number stays.
    trees = [name for name in reader.working_trees if name not in writer.working_trees]
    if not (changes or trees):
        return "No known cause matches. The two environments have the same versions.", False
    owners = _distributions_by_module(changes.keys() - {"python"})
    modules = {*_modules_in_evidence(cell), *(find_modules(cell, owners) if owners else ())}
    named = {"python", *(owners.get(module.partition(".")[0]) for module in modules)} - {*trees}
    listed = [f"{name} {old} -> {new}" for name, (old, new) in changes.items() if name in named]
    if trees:
        since = " and ".join(f"{name} {writer.packages.get(name, '')}".strip() for name in trees)
        others = f" Also changed and involved: {', '.join(listed)}." if listed else ""
        return f"The first suspect is the working tree's own change since {since}.{others}", True
    if not listed:
        return "No known cause matches. The file and the traceback name no changed package.", True
    return f"No known cause matches. Changed and involved: {', '.join(listed)}.", True


def _distributions_by_module(distributions: Collection[str]) -> dict[str, str]:
    owners = {name.replace("-", "_"): name for name in distributions}
    for library in libraries():
        for module, distribution in library.distributions.items():
            if (name := canonicalize_name(distribution)) in distributions:
                owners[module] = name
    return owners


def _modules_in_evidence(cell: CellResult) -> set[str]:
    texts = [cell.trace, *(f"{raised.traceback}\n{raised.message}" for raised in cell.exceptions)]
    return {"".join(groups) for text in texts for groups in _MODULE.findall(text)}
