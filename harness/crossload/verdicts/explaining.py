"""Match each failed cell to a known cause by its evidence, and say what to do about it."""

import functools
import re
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from crossload.matrix.environment import unmet
from crossload.portable import registry
from crossload.portable.library import Library
from crossload.results import (
    UNKNOWN,
    CellResult,
    EnvironmentResult,
    Explanation,
    Raised,
    version_changes,
)
from crossload.verdicts import advice
from crossload.verdicts.advice import CheckedFile, Hint, LoaderAdvice
from crossload.verdicts.known_causes import Known, read_causes
from crossload.verdicts.state import cause_in_state
from crossload.verdicts.suspects import FindModules, cause_by_kind, describe_unknown

_OWN_FILE = Path(__file__).with_name("causes.toml")
#: How pickle reports a missing name from Python 3.14 on.
_MISSING_NAMES = (
    re.compile(r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    re.compile(r"Can't resolve path '(?P<name>[^']+)' on module '(?P<module>[\w.]+)'"),
)


@dataclass(frozen=True)
class _Match:
    id: str
    cause: str
    remedy: str
    hints: tuple[Hint, ...] = ()


class Causes:
    """The known causes: a project's own first, then those of crossload and of each plugin."""

    def __init__(self, own_file: Path | None = None) -> None:
        shipped = [_OWN_FILE, *(path for _, path in registry.answers(_valid_causes))]
        own_known, own_loaders = read_causes([own_file] if own_file else [])
        known, loaders = read_causes(shipped)
        self._known, self._loaders = [*own_known, *known], [*own_loaders, *loaders]

    def loaders_in(self, reader: EnvironmentResult) -> dict[str, LoaderAdvice]:
        """Return the described loaders that apply in a reader, the preferred one first."""
        found: dict[str, LoaderAdvice] = {}
        for loader in self._loaders:
            if _meets(reader, loader.reader):
                found.setdefault(loader.name, loader)
        return found

    def explain(
        self,
        cells: list[CellResult],
        environments: Mapping[str, EnvironmentResult],
        *,
        files: Mapping[str, CheckedFile] | None = None,
        flags: Collection[str] = (),
        find_modules: FindModules = lambda cell, candidates: (),
    ) -> None:
        """Set the `explanation` of each judged cell that is not exact.

        Give fallbacks together with their native cells. For a user's files, `files` describes each
        by its cell's `case`, and `flags` are the options that were given, such as "--set".
        """
        matcher = _Matcher(self._known, environments)
        outcomes, failing = advice.outcomes_by_file(cells), advice.failing_fields(cells)
        loaders = functools.cache(
            lambda reader: self.loaders_in(environments.get(reader, EnvironmentResult()))
        )
        shared: dict[tuple[str, ...], Explanation] = {}
        for cell in cells:
            if not cell.is_judged or cell.verdict == "exact":
                continue
            file = (files or {}).get(cell.case)
            own = cause_in_state(cell)
            match = _Match(*own) if own else matcher.match(cell)
            match = match or _unknown(cell, environments, file, find_modules)
            seen, offered = outcomes[cell.case, cell.writer, cell.reader], loaders(cell.reader)
            steps = [advice.workaround(cell.verdict, seen, offered, file)]
            if file:
                steps.append(advice.suggestion(match.hints, seen, offered, file, flags))
            fields = failing.get((cell.case, cell.writer, cell.reader), ())
            workaround = advice.with_fields(" ".join(filter(None, steps)), fields)
            remedy = advice.whole_remedy(workaround, match.remedy)
            texts = (match.id, match.cause, remedy, workaround)
            cell.explanation = shared.setdefault(texts, Explanation(*texts))


@functools.cache
def _valid_causes(library: Library) -> Path:
    """Read by itself, so that a mistake in one plugin's file only warns."""
    path = library.folder / _OWN_FILE.name
    read_causes([path])
    return path


class _Matcher:
    """Finds a cell's first fitting entry. Thousands of cells share a few answers."""

    def __init__(self, known: list[Known], environments: Mapping[str, EnvironmentResult]) -> None:
        self._known, self._environments = known, environments
        self._for_pair = functools.cache(self._entries_for_pair)
        self._options = functools.cache(self._entries_for)
        self._distinct: dict[tuple[int, ...], list[Known]] = {}
        self._found: dict[tuple[object, ...], _Match | None] = {}

    def match(self, cell: CellResult) -> _Match | None:
        options = self._options(cell.writer, cell.reader, cell.loader, cell.verdict)
        # By identity, as a run keeps equal evidence once.
        evidence = id(cell.exceptions), id(cell.warnings), id(cell.differences)
        key = (id(options), evidence, cell.cause, cell.holds_bytecode)
        if key not in self._found:
            texts = _texts(cell)
            matches = (_match(known, cell, texts) for known in options)
            self._found[key] = next(filter(None, matches), None)
        return self._found[key]

    def _entries_for(self, writer: str, reader: str, loader: str, verdict: str) -> list[Known]:
        options = [
            known
            for known in self._for_pair(writer, reader)
            if loader in (known.lists["loader"] or [loader])
            and verdict in (known.lists["verdict"] or [verdict])
        ]
        return self._distinct.setdefault(tuple(map(id, options)), options)

    def _entries_for_pair(self, *names: str) -> list[Known]:
        writer, reader = (self._environments.get(name, EnvironmentResult()) for name in names)
        changed = version_changes(writer, reader)
        return [known for known in self._known if _suits(known, writer, reader, changed)]


def _meets(side: EnvironmentResult, requires: tuple[str, ...]) -> bool:
    return not requires or bool(side.python and not unmet(requires, side.python, side.packages))


def _suits(
    known: Known, writer: EnvironmentResult, reader: EnvironmentResult, changed: Container[str]
) -> bool:
    return (
        all(name in changed for name in known.lists["differs"])
        and _meets(writer, known.lists["writer"])
        and _meets(reader, known.lists["reader"])
    )


def _texts(cell: CellResult) -> dict[str, str]:
    texts = {
        "exception": "\n".join(
            f"{raised.type}: {message}"
            for raised in cell.exceptions
            for message in _wordings(raised)
        ),
        "warning": "\n".join(warning.message for warning in cell.warnings),
        "difference": "\n".join(
            f"{d.kind} {d.name}: {d.saved} -> {d.loaded}; {d.detail}" for d in cell.differences
        ),
    }
    return {**texts, "evidence": "\n".join(texts.values()), "signature": cell.cause}


def _wordings(raised: Raised) -> list[str]:
    """The message, and for a name that pickle misses, also its wording before Python 3.14."""
    for pattern in _MISSING_NAMES if raised.type == "AttributeError" else ():
        if found := pattern.match(raised.message):
            # Code such as `numpy.float` fails in the same words, but then its line has the name.
            last_frame = raised.traceback.rpartition('  File "')[2].partition("\n")[2]
            if not re.search(rf"\.{re.escape(found['name'])}\b", last_frame):
                older = f"Can't get attribute '{found['name']}' on <module '{found['module']}'>"
                return [raised.message, older]
    return [raised.message]


def _match(known: Known, cell: CellResult, texts: dict[str, str]) -> _Match | None:
    if known.needs_bytecode and not cell.holds_bytecode:
        return None
    cause, remedy = known.cause, known.remedy
    for key, pattern in known.patterns.items():
        if not (found := pattern.search(texts[key])):
            return None
        for name, value in found.groupdict("").items():
            cause, remedy = (text.replace(f"{{{name}}}", value) for text in (cause, remedy))
    return _Match(known.id, cause, remedy, known.hints)


def _unknown(
    cell: CellResult,
    environments: Mapping[str, EnvironmentResult],
    file: CheckedFile | None,
    find_modules: FindModules,
) -> _Match:
    writer, reader = environments.get(cell.writer), environments.get(cell.reader)
    cause, versions_differ = describe_unknown(
        cell, writer, reader, (lambda cell, candidates: file.modules) if file else find_modules
    )
    if file:
        hints = tuple(map(Hint, file.loaders))
        unknown = UNKNOWN, cause, "Keep the environment that wrote it."
        return _Match(*(cause_by_kind(cell) or unknown), hints)
    if versions_differ:
        return _Match(UNKNOWN, cause, "`crossload why CELL` finds the change that broke it.")
    return _Match(UNKNOWN, cause, "Check how the model is saved and loaded.")
