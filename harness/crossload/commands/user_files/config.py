"""`crossload.toml`, or `[tool.crossload]`: which models a project has, and each one's options."""

import functools
import glob
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crossload.commands.user_files.discovery import matches, matches_of
from crossload.commands.user_files.settings import URL, Settings, place_of
from crossload.errors import NewerFormat
from crossload.matrix.toml_tables import Table
from crossload.portable.formats.containers import locate
from crossload.storage import display, read_text

FORMAT = 1
CONFIG_FILE = "crossload.toml"
_ENTRIES = "model"
_OF_A_RUN = ("json", "junit", "markdown", "html", "shard", "verbose")


@dataclass(frozen=True, eq=False)
class Entry:
    """One `[[model]]` table."""

    where: str
    #: URLs and full paths, which may be globs.
    paths: tuple[str, ...]
    settings: Settings


@dataclass(frozen=True)
class Config:
    path: Path
    #: For every model.
    defaults: Settings
    entries: tuple[Entry, ...]

    @property
    def folder(self) -> Path:
        return self.path.parent


class Membership:
    """Tells which entries a file belongs to. `local` gives the place that stands for a URL."""

    def __init__(self, config: Config, local: Callable[[str], str]) -> None:
        self._config, self._local = config, local
        self._places = functools.cache(self._places_of)

    def entries_of(self, path: Path) -> tuple[Entry, ...]:
        return tuple(
            e for e in self._config.entries if self.has(e, path) and not self.excludes(e, path)
        )

    def has(self, entry: Entry, path: Path) -> bool:
        # A file is the same model under the name of a link to it, or to a folder above it.
        names = (str(one) for named in {path, path.resolve()} for one in (named, *named.parents))
        return not self._places(entry).isdisjoint(names)

    def excludes(self, entry: Entry, path: Path) -> bool:
        base = self._config.folder if path.is_relative_to(self._config.folder) else path.parent
        return any(matches(pattern, path, base) for pattern in entry.settings.exclude)

    def _places_of(self, entry: Entry) -> set[str]:
        found: set[str] = set()
        for text in map(self._local, entry.paths):
            whole = locate(Path(text))
            for place in [str(whole)] if os.path.lexists(whole) else matches_of(text):
                found.update([place, os.path.realpath(place)])
        return found


def find_config(start: Path | None = None) -> Config | None:
    """The nearest, in that folder or above it. By default, from the current one."""
    start = start or Path.cwd()
    for folder in (start, *start.parents):
        if (path := folder / CONFIG_FILE).is_file():
            return _config(path, Table.parse(path, read_text(path), newest_format=FORMAT))
        path = folder / "pyproject.toml"
        # Any other is none of crossload's business, even if it is not valid.
        if os.access(path, os.R_OK) and path.is_file() and b"[tool.crossload" in path.read_bytes():
            document = Table.parse(path, read_text(path), newest_format=FORMAT)
            if values := document.values.get("tool", {}).get("crossload"):
                table = Table(values, f"{display(path)}, [tool.crossload]")
                found = table.get("format", int, "a whole number") or 1
                NewerFormat.check(table.where, found, FORMAT)
                return _config(path, table)
    return None


def _config(path: Path, document: Table) -> Config:
    def settings_in(table: Table, *own: str) -> Settings:
        for key in table.values.keys() & _OF_A_RUN:
            raise table.error(f"{key!r} is no option of a model", f"Give --{key} to the command.")
        values = {key: value for key, value in table.values.items() if key not in own}
        if not isinstance(values.get("inputs", ""), str):
            raise table.wrong_value("inputs", "the path of one file, in quotes")
        return Settings.parse(values, path.parent, table.where)

    def place(text: str) -> str:
        is_glob = not URL.match(text) and not os.path.lexists(place_of(text, path.parent))
        escapes = is_glob and glob.has_magic(text)
        return place_of(text, Path(glob.escape(str(path.parent))) if escapes else path.parent)

    if "paths" in document.values:
        raise document.error("`paths` is outside any model", "Put [[model]] on the line before it.")
    entries = []
    for table in document.tables(_ENTRIES):
        settings = settings_in(table, "paths")
        for key in table.values.keys() & ("expected", "config"):
            raise table.error(f"{key!r} is for all models", "Put it before the first [[model]].")
        if not table.texts("paths"):
            raise table.error("'paths' is missing", 'Add paths = "models/*".')
        entries.append(Entry(table.where, tuple(map(place, table.texts("paths"))), settings))
    return Config(path, settings_in(document, "format", _ENTRIES), tuple(entries))
