"""From the paths that people give to the model files that they mean."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from crossload.errors import BadInput
from crossload.portable.files.containers import locate

_SUFFIXES = (".zip", ".pkl", ".pickle", ".pt", ".pth", ".ckpt")


@dataclass(frozen=True)
class Found:
    #: Its path below the folder that was given.
    name: str
    path: Path
    #: Whether the user named this very file, so that its being no model is an error.
    is_named: bool


def find_models(arguments: tuple[str, ...], leave_out: Path | None = None) -> list[Found]:
    found: list[Found] = []
    loose: list[Path] = []
    for argument in map(os.path.expanduser, arguments):
        path = _absolute(argument)
        if _is_collection(path):
            found += _below(path, [path], leave_out, argument)
        elif locate(path).exists():
            loose.append(locate(path))
        else:
            parts = Path(argument).parts
            fixed = next((n for n, part in enumerate(parts) if set(part) & set("*?[")), None)
            if fixed is None:
                raise BadInput(f"{argument}: there is no such file or folder.", "Check the path.")
            matches = map(_absolute, sorted(glob.glob(argument, recursive=True)))
            found += _below(_absolute(Path(*parts[:fixed])), list(matches), leave_out, argument)
    if loose:  # as a shell expands runs/*/model.zip
        base = os.path.commonpath([path.parent for path in loose])
        found += [Found(path.relative_to(base).as_posix(), path, is_named=True) for path in loose]

    by_name: dict[str, Found] = {}
    for item in {item.path: item for item in found}.values():
        if (other := by_name.setdefault(item.name, item)) is not item:
            raise BadInput(
                f"{other.path} and {item.path} would both go by {item.name}.",
                "Give the folder that holds them both, or one folder at a time.",
            )
    return sorted(by_name.values(), key=lambda item: item.name)


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))


def _is_collection(path: Path) -> bool:
    """A folder of models, rather than one that was unzipped."""
    return path.is_dir() and not ((path / "data").is_file() and any(path.glob("p*")))


def _below(base: Path, starts: list[Path], leave_out: Path | None, argument: str) -> list[Found]:
    skipped = None if leave_out is None or base.is_relative_to(leave_out) else leave_out
    paths = [path for start in starts for path in _walk(start, skipped)]
    if not paths:
        raise BadInput(f"{argument}: has no model file.", f"They end in {', '.join(_SUFFIXES)}.")
    return [Found(path.relative_to(base).as_posix(), path, is_named=False) for path in paths]


def _walk(path: Path, skipped: Path | None) -> Iterator[Path]:
    if skipped and path.is_relative_to(skipped):
        return
    if _is_collection(path):
        if not (path / "pyvenv.cfg").exists():
            for child in sorted(path.iterdir()):
                is_loop = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
                if not child.name.startswith((".", "__MACOSX")) and not is_loop:
                    yield from _walk(child, skipped)
    elif path.is_dir() or (path.is_file() and _looks_like_a_model(path)):
        yield path


def _looks_like_a_model(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES or not os.access(path, os.R_OK):
        return True
    with path.open("rb") as file:
        return file.read(2) in (b"PK", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
