"""Known causes: what a cell's evidence means and what to do, in plain words. Never a guess."""

import functools
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement

from crossload.matrix.requirements import alternatives, unmet
from crossload.matrix.toml_tables import Table
from crossload.results import UNKNOWN, CellResult, EnvironmentResult, Explanation, version_changes
from crossload.storage import read_text

FORMAT = 1

_OWN_FILE = Path(__file__).with_name("known_causes.toml")
#: Conditions that are regular expressions. One of them, at least, must tie an entry to the failure.
_PATTERNS = ("exception", "warning", "difference", "signature", "evidence")
_LISTS = ("writer", "reader", "differs", "verdict", "loader")


@dataclass(frozen=True)
class _Known:
    explanation: Explanation
    patterns: dict[str, re.Pattern[str]]
    lists: dict[str, tuple[str, ...]]
    needs_bytecode: bool


class Causes:
    def __init__(self, own_file: Path | None = None) -> None:
        files = [path for path in (own_file, _OWN_FILE) if path and path.exists()]
        self._known = [known for path in files for known in _read(path)]

    def explain(
        self, cells: list[CellResult], environments: Mapping[str, EnvironmentResult]
    ) -> None:
        alike: dict[tuple[int, ...], list[_Known]] = {}

        @functools.cache
        def for_pair(writer: str, reader: str) -> list[_Known]:
            one, two = (environments.get(name, EnvironmentResult()) for name in (writer, reader))
            changed = version_changes(one, two)
            return [known for known in self._known if _suits(known, one, two, changed)]

        @functools.cache
        def possible(writer: str, reader: str, loader: str, verdict: str) -> list[_Known]:
            options = [
                known
                for known in for_pair(writer, reader)
                if loader in (known.lists["loader"] or [loader])
                and verdict in (known.lists["verdict"] or [verdict])
            ]
            return alike.setdefault(tuple(map(id, options)), options)

        unknown = functools.cache(lambda writer, reader: _unknown(writer, reader, environments))
        found: dict[tuple[object, ...], Explanation | None] = {}
        for cell in cells:
            if cell.is_judged and cell.verdict != "exact":
                options = possible(cell.writer, cell.reader, cell.loader, cell.verdict)
                # By identity, as a run keeps equal evidence once.
                evidence = id(cell.exceptions), id(cell.warnings), id(cell.differences)
                key = (id(options), evidence, cell.cause, cell.holds_bytecode)
                if key not in found:
                    texts = _texts(cell)
                    fitting = (known.explanation for known in options if _fits(known, cell, texts))
                    found[key] = next(fitting, None)
                cell.explanation = found[key] or unknown(cell.writer, cell.reader)


def _suits(
    known: _Known, writer: EnvironmentResult, reader: EnvironmentResult, changed: Container[str]
) -> bool:
    return all(name in changed for name in known.lists["differs"]) and not any(
        requires and (not side.python or unmet(requires, side.python, side.packages))
        for requires, side in ((known.lists["writer"], writer), (known.lists["reader"], reader))
    )


def _texts(cell: CellResult) -> dict[str, str]:
    texts = {
        "exception": "\n".join(f"{raised.type}: {raised.message}" for raised in cell.exceptions),
        "warning": "\n".join(warning.message for warning in cell.warnings),
        "difference": "\n".join(
            f"{d.kind} {d.name}: {d.saved} -> {d.loaded}; {d.detail}" for d in cell.differences
        ),
        "signature": cell.cause,
    }
    return {
        **texts,
        "evidence": "\n".join([texts["exception"], texts["warning"], texts["difference"]]),
    }


def _fits(known: _Known, cell: CellResult, texts: dict[str, str]) -> bool:
    has_bytecode = cell.holds_bytecode or not known.needs_bytecode
    return has_bytecode and all(
        pattern.search(texts[name]) for name, pattern in known.patterns.items()
    )


def _unknown(
    writer: str, reader: str, environments: Mapping[str, EnvironmentResult]
) -> Explanation:
    if writer not in environments or reader not in environments:
        return Explanation(
            UNKNOWN, "No known cause matches, and what wrote the file is not known.", ""
        )
    changes = version_changes(environments[writer], environments[reader])
    told = ", ".join(f"{name} {old} -> {new}" for name, (old, new) in changes.items())
    if not told:
        cause = "No known cause matches. The two environments have the same versions."
        return Explanation(UNKNOWN, cause, "Look at how it is saved and loaded.")
    remedy = "`crossload why CELL` finds out which of them it is."
    return Explanation(UNKNOWN, f"No known cause matches. These differ: {told}.", remedy)


def _read(path: Path) -> list[_Known]:
    document = Table.parse(path, read_text(path), newest_format=FORMAT)
    document.allow_only(["format", "known"])
    return [_entry(table) for table in document.tables("known")]


def _entry(table: Table) -> _Known:
    table.allow_only(["id", "cause", "remedy", "bytecode", *_PATTERNS, *_LISTS])
    explanation = Explanation(
        *(" ".join(table.text(key).split()) for key in ("id", "cause", "remedy"))
    )
    patterns = {}
    for key in table.values.keys() & _PATTERNS:
        try:
            patterns[key] = re.compile(table.text(key), re.MULTILINE)
        except re.error as error:
            raise table.wrong_value(key, f"a regular expression ({error})") from None
    if not patterns:
        raise table.error("matches on no evidence", f"Give one of: {', '.join(_PATTERNS)}.")
    for key in ("writer", "reader"):
        try:
            list(map(alternatives, table.texts(key)))
        except InvalidRequirement:
            raise table.wrong_value(key, 'requirements such as ["gym<0.20"]') from None
    lists = {key: table.texts(key) for key in _LISTS}
    return _Known(
        explanation, patterns, lists, table.get("bytecode", bool, "true or false") is True
    )
