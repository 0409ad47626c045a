"""The options of `check`, `migrate` and `record`, from the command line, a file or Python."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from crossload.errors import BadInput, suggest
from crossload.matrix.definition import parse_size
from crossload.storage import display

PYTHON_VERSION = re.compile(r"\d\.\d+(\.\d+)?")
URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_FILES = ("requirements", "from_requirements", "script", "expected", "config")
_FOLDERS = ("path", "writer_path", "reader_path")
#: Of each of these, only one can be given.
_EITHER = (("python", "requirements", "env"), ("from_python", "from_requirements"))
#: A `migrate` of the same files has no use for these.
_NOT_REPEATED = ("exclude", "expected", "no_cache", "jobs", "rename")


@dataclass(frozen=True, eq=False)
class Settings:
    """Each is named as its option is."""

    python: Path | None = None
    requirements: Path | None = None
    env: str | None = None
    config: Path | None = None
    from_python: Path | None = None
    from_requirements: Path | None = None
    with_: tuple[str, ...] = ()
    build_from_source: bool = False
    #: A path, a URL, or the rows themselves.
    inputs: Any = None
    call: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    path: tuple[Path, ...] = ()
    writer_path: tuple[Path, ...] = ()
    reader_path: tuple[Path, ...] = ()
    script: Path | None = None
    class_: str | None = None
    exclude: tuple[str, ...] = ()
    expected: Path | None = None
    library: str | None = None
    no_cache: bool = False
    no_records: bool = False
    jobs: int | None = None
    timeout: float | None = None
    memory: int | None = None
    isolation: str | None = None
    rename: tuple[str, ...] = ()

    @classmethod
    def parse(cls, values: Mapping[str, Any], folder: Path, where: str) -> Self:
        """Paths start from `folder`. `where` names the values in a message."""
        names = {flag_of(field.name)[2:]: field.name for field in fields(cls)}
        found = {}
        for key, value in values.items():
            if (name := names.get(flag_of(key)[2:])) is None:
                raise BadInput(f"{where}: unknown key {key!r}.", suggest(key, names))
            try:
                found[name] = getattr(cls, name) if value is None else _read(name, value, folder)
            except (TypeError, ValueError) as error:
                raise BadInput(f"{where}: {key} = {value!r} is not allowed.", f"{error}.") from None
        settings = cls(**found)
        settings.check(where)
        return settings

    def check(self, where: str = "") -> None:
        clashes = [("python", "env"), ("requirements", "env"), _EITHER[1]]
        for one, other in (pair for pair in clashes if all(getattr(self, n) for n in pair)):
            problem = f"{where}: " * bool(where) + f"{flag_of(one)} and {flag_of(other)} clash."
            raise BadInput(problem, "Give one of them, not both.")
        if bad := [package for package in self.with_ if package.startswith("-")]:
            raise BadInput(f"--with {bad[0]} is not a package.", "Give a requirement or a path.")

    def given(self) -> dict[str, Any]:
        values = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        return {n: v for n, v, default in values if v is not None and (default is None or v)}

    def over(self, base: Self) -> Self:
        """These, with what `base` adds. Lists are joined."""
        given, kept = self.given(), base.given()
        is_version = PYTHON_VERSION.fullmatch(str(self.python)) and not self.requirements
        for names in (names for names in _EITHER if given.keys() & names):
            stay = {"requirements"} if is_version else set()
            if self.requirements and PYTHON_VERSION.fullmatch(str(base.python)):
                stay = {"python"}
            kept = {
                name: value for name, value in kept.items() if name in stay or name not in names
            }
        for name in given.keys() & kept.keys() - {"inputs"}:
            if isinstance(given[name], tuple):
                given[name] = tuple(dict.fromkeys([*given[name], *kept[name]]))
        return dataclasses.replace(type(self)(), **{**kept, **given})

    @property
    def flags(self) -> frozenset[str]:
        return frozenset(map(flag_of, self.given()))

    def words(self, *, everything: bool = False) -> Iterator[str]:
        """As a command line; by default, one that migrates the same files."""
        for name, given in self.given().items():
            if name == "inputs" and not isinstance(given, str | Path):
                given = "ROWS"
            for value in given if isinstance(given, tuple) else [given]:
                if everything or name not in _NOT_REPEATED:
                    text = display(value) if isinstance(value, Path) else str(value)
                    yield from [flag_of(name)] if value is True else [flag_of(name), text]


def flag_of(name: str) -> str:
    return f"--{name.rstrip('_').replace('_', '-')}"


def place_of(text: str, folder: Path) -> str:
    """A URL as it is, and a path in full."""
    return text if URL.match(text) else os.path.abspath(folder / os.path.expanduser(text))


def package_in(text: str, folder: Path) -> str:
    """For `--with`, which may be a path."""
    is_path = os.sep in text or "/" in text or text.endswith((".", ".whl", ".tar.gz"))
    return place_of(text, folder) if is_path and (folder / text).exists() else text


def _read(name: str, value: Any, folder: Path) -> Any:
    default = getattr(Settings, name)
    if isinstance(default, tuple):
        values = value if isinstance(value, list | tuple) else [value]
        return tuple(_read_one(name, one, folder) for one in values)
    if isinstance(default, bool) and not isinstance(value, bool):
        raise TypeError("Give true or false")
    return value if isinstance(default, bool) else _read_one(name, value, folder)


def _read_one(name: str, value: Any, folder: Path) -> Any:
    if name in ("jobs", "timeout", "memory"):
        number = parse_size(value) if name == "memory" and isinstance(value, str) else value
        number = float(number) if name == "timeout" and isinstance(number, str) else number
        if type(number) not in (int, float if name == "timeout" else int) or not number > 0:
            raise ValueError("Give a number above 0")
        return number
    if name == "inputs" and not isinstance(value, str | os.PathLike):
        return value
    if not isinstance(value, str | os.PathLike) or not (text := str(os.fspath(value)).strip()):
        raise TypeError("Give text in quotes")
    if name == "isolation" and text not in ("fork", "process"):
        raise ValueError('Give "fork" or "process"')
    if name in ("python", "from_python"):  # or a version, or a name on PATH
        return Path(place_of(text, folder) if "/" in text or (folder / text).exists() else text)
    if name == "inputs":
        return text if URL.match(text) else Path(place_of(text, folder))
    if name in (*_FILES, *_FOLDERS):
        path = Path(place_of(text, folder)).resolve()
        if not (path.is_dir() if name in _FOLDERS else path.is_file()):
            raise ValueError(f"There is no {'folder' if name in _FOLDERS else 'file'} {path}")
        return path
    return package_in(text, folder) if name == "with_" else text
