"""Renaming or removing a case's golden models on purpose. The caller holds the lock on `root`."""

from collections.abc import Collection
from pathlib import Path

from crossload.errors import BadInput, suggest
from crossload.golden.manifest import GoldenFolder, read_all
from crossload.golden.writing import edited, remove_model
from crossload.storage import display


def rename(root: Path, old: str, new: str) -> list[str]:
    """Return the names of the folders that changed. No model's bytes do."""
    folders = _holding(root, old, ())
    for folder in folders:
        if new in folder.manifest.cases:
            raise BadInput(
                f"{display(folder.path)}: already has a model of {new}. Nothing was renamed.",
                f"Keep one of the two: `crossload golden remove {new} --from {folder.name}`.",
            )
        if _model_in(folder.path, old) and _model_in(folder.path, new):
            raise BadInput(
                f"{display(folder.path / new)}: exists already. Nothing was renamed.",
                "Move it out of the golden folder.",
            )
    for folder in folders:
        with edited(root, folder.name, folder.manifest.environment) as (copy, manifest):
            if path := _model_in(copy, old):
                path.rename(copy / new)
            manifest.cases[new] = manifest.cases.pop(old)
    return [folder.name for folder in folders]


def remove(root: Path, case: str, names: Collection[str]) -> list[str]:
    """From the folders with these names, or else from all. Return the names of those changed."""
    folders = _holding(root, case, names)
    for folder in folders:
        with edited(root, folder.name, folder.manifest.environment) as (copy, manifest):
            model = manifest.cases.pop(case)
            if path := _model_in(copy, case):
                remove_model(path, model)
    return [folder.name for folder in folders]


def _model_in(folder: Path, case: str) -> Path | None:
    """None where it was already moved or deleted by hand."""
    return next((path for path in folder.iterdir() if path.name == case), None)


def _holding(root: Path, case: str, names: Collection[str]) -> list[GoldenFolder]:
    folders = read_all(root)
    found = {folder.name: folder for folder in folders if case in folder.manifest.cases}
    if not found:
        cases = (name for folder in folders for name in folder.manifest.cases)
        raise BadInput(f"{display(root)}: has no golden model of {case!r}.", suggest(case, cases))
    for name in set(names) - found.keys():
        raise BadInput(
            f"{display(root / name)}: has no golden model of {case!r}.", suggest(name, found)
        )
    return [folder for name, folder in found.items() if not names or name in names]
