"""Read causes.toml: the known causes of failures, and the loaders that may get around them."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement

from crossload.matrix.environment import alternatives
from crossload.matrix.toml_tables import Table
from crossload.storage import read_text
from crossload.verdicts.advice import Hint, LoaderAdvice

FORMAT = 1

#: Conditions that are regular expressions. An entry needs at least one.
_PATTERNS = ("exception", "warning", "difference", "signature", "evidence")
_LISTS = ("writer", "reader", "differs", "verdict", "loader")


@dataclass(frozen=True)
class Known:
    """One `[[known]]` table."""

    id: str
    cause: str
    remedy: str
    hints: tuple[Hint, ...]
    patterns: dict[str, re.Pattern[str]]
    lists: dict[str, tuple[str, ...]]
    needs_bytecode: bool
    priority: int


def read_causes(files: list[Path]) -> tuple[list[Known], list[LoaderAdvice]]:
    """Return the entries by priority, then in the order of the files. Missing files are skipped."""
    known: list[Known] = []
    loaders: list[LoaderAdvice] = []
    for path in filter(Path.exists, files):
        document = Table.parse(path, read_text(path), newest_format=FORMAT)
        document.allow_only(["format", "known", "loader"])
        known += map(_known, document.tables("known"))
        loaders += map(_loader, document.tables("loader"))
    return sorted(known, key=lambda entry: -entry.priority), loaders


def _known(table: Table) -> Known:
    table.allow_only(
        ["id", "cause", "remedy", "try", "hint", "bytecode", "priority", *_PATTERNS, *_LISTS]
    )
    name, cause, remedy = (_line(table, key) for key in ("id", "cause", "remedy"))
    patterns = {}
    for key in table.values.keys() & _PATTERNS:
        try:
            patterns[key] = re.compile(table.text(key), re.MULTILINE)
        except re.error as error:
            raise table.wrong_value(key, f"a regular expression ({error})") from None
    if not patterns:
        raise table.error("matches on no evidence", f"Give one of: {', '.join(_PATTERNS)}.")
    for key in ("writer", "reader"):
        _requirements(table, key)
    return Known(
        name,
        cause,
        remedy,
        hints=(*map(_hint, table.tables("hint")), *map(Hint, table.texts("try"))),
        patterns=patterns,
        lists={key: table.texts(key) for key in _LISTS},
        needs_bytecode=table.get("bytecode", bool, "true or false") is True,
        priority=table.get("priority", int, "a whole number") or 0,
    )


def _hint(table: Table) -> Hint:
    keys = ("loader", "flag", "text")
    table.allow_only(keys)
    return Hint(*(_line(table, key) for key in keys))


def _loader(table: Table) -> LoaderAdvice:
    table.allow_only(["name", "meaning", "usage", "reader"])
    name, meaning, usage = (_line(table, key) for key in ("name", "meaning", "usage"))
    return LoaderAdvice(name, meaning, usage, _requirements(table, "reader"))


def _line(table: Table, key: str) -> str:
    return " ".join(table.text(key).split())


def _requirements(table: Table, key: str) -> tuple[str, ...]:
    try:
        list(map(alternatives, table.texts(key)))
    except InvalidRequirement:
        raise table.wrong_value(key, 'requirements such as ["mylib<2"]') from None
    return table.texts(key)
