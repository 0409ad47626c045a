"""Read the pins of a requirements file, and find the files whose pins belong to a model.

A file that lies near a model today may hold the pins that the model is moving to.
"""

import functools
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from crossload.commands.user_files import catalog
from crossload.commands.user_files.last_change import last_change_of
from crossload.commands.user_files.lock_files import converted
from crossload.environments.git import ask_git, text_at
from crossload.errors import BadInput
from crossload.portable.origin import VersionSource
from crossload.storage import display, read_text

PIN_FILES = (
    *("uv.lock", "poetry.lock", "requirements.txt"),
    *("conda.yaml", "environment.yml", "environment.yaml"),
)
_MAX_BYTES = 20 * 10**6
_CONDA_NAME = re.compile(r"[\w.-]+")
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[= ]*(\S+)")


class PinFile(NamedTuple):
    #: As a result names it.
    label: str
    requirements: tuple[str, ...]
    source: VersionSource = VersionSource.PINS
    #: Whether something besides its place shows that it is as old as the model.
    is_dated: bool = True
    #: Why it is not used.
    problem: str = ""


@functools.lru_cache(maxsize=1024)
def pins_in(requirements: tuple[str, ...], python: str) -> Mapping[str, str]:
    return dict(filter(None, (catalog.pin_in(text, python) for text in requirements)))


def given_pins(path: Path) -> PinFile:
    """For `--from-requirements`."""
    try:
        requirements = tuple(_with_includes(path, ()))
    except ValueError as error:
        raise BadInput(f"{display(path)}: {error}.", "Correct the file.") from None
    if not any(pins_in(requirements, python) for python in catalog.PYTHONS):
        raise BadInput(
            f"{display(path)}: pins no version.",
            "Give --from-requirements a file with lines such as numpy==1.26.4.",
        )
    return PinFile(display(path), requirements, VersionSource.USER)


def _with_includes(path: Path, parents: tuple[Path, ...]) -> Iterator[str]:
    for line in _requirements_in(read_text(path), path.name):
        if not (found := _INCLUDE.fullmatch(line)):
            yield line
        elif (included := (path.parent / found[1]).resolve()) not in (path, *parents):
            yield from _with_includes(included, (*parents, path))


def pin_files_of(model: Path, readers_file: Path | None) -> list[PinFile]:
    """The nearest first. Those with a `problem` are only to be named."""
    own = _in_folder(model, readers_file) if model.is_dir() else []
    own = [file._replace(is_dated=True) for file in own]
    change = last_change_of(model)
    if change is None:
        above = _in_folder(model.parent.parent, readers_file)
        why = "nothing shows that it is as old as the model"
        unused = [file._replace(problem=file.problem or why) for file in above]
        return [*own, *_in_folder(model.parent, readers_file), *unused]
    if change.is_cut_off:
        why = "this shallow clone lacks the commit that saved the model (`git fetch --unshallow`)"
        return [*own, PinFile("the repository's pins", (), problem=why)]
    folders = PurePosixPath(change.path).parents
    return [*own, *(f for folder in folders for f in _at(change.repository, change.commit, folder))]


@functools.lru_cache(maxsize=64)
def _in_folder(folder: Path, readers_file: Path | None) -> list[PinFile]:
    found = []
    for path in (folder / name for name in PIN_FILES):
        if path.is_file() and path.stat().st_size < _MAX_BYTES:
            try:
                file = _parsed(display(path), read_text(path), path.name)
            except BadInput:
                file = PinFile(display(path), (), problem="it cannot be read as text")
            if readers_file and path.resolve() == readers_file:
                file = file._replace(problem="it is the reader's")
            found.append(file._replace(is_dated=False))
    return found


@functools.lru_cache(maxsize=1024)
def _at(repository: Path, commit: str, folder: PurePosixPath) -> list[PinFile]:
    paths = (str(folder / name) for name in PIN_FILES)
    listed = ask_git(
        repository, "--literal-pathspecs", "ls-tree", "-z", "--name-only", commit, *paths
    )
    return [
        _parsed(f"{path} at {commit[:7]}", text_at(repository, commit, path), path)
        for path in filter(None, listed.split("\0"))
    ]


def _parsed(label: str, text: str, name: str) -> PinFile:
    try:
        return PinFile(label, _requirements_in(text, name))
    except ValueError as error:
        return PinFile(label, (), problem=str(error))


def requirements_in(path: Path) -> tuple[str, ...]:
    """Of a file that is part of a model; nothing if it cannot be read."""
    found = (file for file in _in_folder(path.parent, None) if file.label == display(path))
    return next((file.requirements for file in found), ())


def _requirements_in(text: str, name: str) -> tuple[str, ...]:
    name, text = converted(text, name) or (name, text)
    if name.endswith(".toml"):
        return tuple(_toml_lines(text))
    if name.endswith((".yaml", ".yml")):
        text = "\n".join(line for line in _conda_lines(text) if isinstance(line, str))
    lines = re.sub(r"(?m)(^|[ \t])#.*", "", text).replace("\\\n", "").split("\n")
    # Without options, such as --hash.
    return tuple(filter(None, (re.split(r"(?<=\S)\s+--", line)[0].strip() for line in lines)))


def _toml_lines(text: str) -> Iterator[str]:
    """Of a pyproject.toml or a pylock.toml."""
    try:
        document = tomllib.loads(text)
        yield from map(str, document.get("project", {}).get("dependencies", ()))
        for package in (one for one in document.get("packages", ()) if "version" in one):
            marker = f" ; {package['marker']}" if "marker" in package else ""
            yield f"{package['name']}=={package['version']}{marker}"
    except (tomllib.TOMLDecodeError, TypeError, KeyError, AttributeError):
        raise ValueError("it is no valid pyproject.toml or pylock.toml") from None


def _conda_lines(text: str) -> Iterator[Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        for item in YAML(typ="base").load(text)["dependencies"]:
            if isinstance(item, dict):
                yield from item.get("pip", ())
            else:  # channel::name=version=build
                name, *rest = re.split(r"[= ]+", item.rpartition("::")[2])
                if rest and _CONDA_NAME.fullmatch(name):  # and not a range, as in numpy>=2
                    yield f"{catalog.pypi_name(name)}=={rest[0].removesuffix('.*')}"
    except (YAMLError, RecursionError, TypeError, KeyError, AttributeError):
        raise ValueError("it is no valid conda file") from None
