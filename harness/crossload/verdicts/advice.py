"""What to do about a failed cell, worked out from how the other loaders fared on its file."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from crossload.portable.protocol import MIGRATED, NATIVE
from crossload.results import VERDICTS, CellResult, Explanation, Outcome

#: Stands for the file where a cell has no path of its own.
_ANY_FILE = "FILE"
_ANY_MIGRATION = f"crossload migrate {_ANY_FILE} -o migrated"
_CANNOT_LOAD = re.compile(r"LoadError: cannot load (\w+(?:, \w+)*) of ")
_OTHERWISE = "Otherwise:"
_NOTHING_WORKS = "None of the loaders that were tried gives a working model."


@dataclass(frozen=True)
class LoaderAdvice:
    """A way to load a file, from a `[[loader]]` table of a causes.toml."""

    name: str
    #: What it does, for the key of a report.
    meaning: str
    #: The call or the command. `{file}` is quoted for a shell, and `{path}` for Python. `{migrate}`
    #: is the whole command that migrates the file.
    usage: str
    #: What a reader must have for the name to mean this loader.
    reader: tuple[str, ...] = ()

    def usage_for(self, file: "CheckedFile | None" = None) -> str:
        path = file.path if file else _ANY_FILE
        as_argument = f"./{path}" if path.startswith("-") else path
        values = {
            "path": lambda: repr(path),
            "file": lambda: shlex.quote(as_argument),
            "migrate": file.migrate_command if file else lambda: _ANY_MIGRATION,
        }
        return re.sub(r"\{(path|file|migrate)\}", lambda found: values[found[1]](), self.usage)


@dataclass(frozen=True)
class Hint:
    """A loader that may help with a cause, perhaps only with a flag."""

    loader: str
    flag: str = ""
    text: str = ""


@dataclass(frozen=True)
class CheckedFile:
    """What `check` or `migrate` knows about one of the user's files."""

    path: str
    #: The loaders that could be tried on it, such as "tolerant" and "migrated".
    loaders: Collection[str] = ()
    #: The modules that its pickles name.
    modules: Collection[str] = ()
    #: Gives a command that migrates it, with another target each time.
    migrate_command: Callable[[], str] = lambda: _ANY_MIGRATION


def loader_named(name: str, loaders: Mapping[str, LoaderAdvice]) -> LoaderAdvice:
    """Return the described loader, or else what any case means by that name."""
    if name == NATIVE:
        return LoaderAdvice(name, "The library's own load.", "Use the library's own load.")
    method = f"`load_with_{name}` method"
    generic = LoaderAdvice(name, f"The case's {method}.", f"Load it as the case's {method} does.")
    return loaders.get(name, generic)


def outcomes_by_file(cells: Iterable[CellResult]) -> dict[tuple[str, str, str], dict[str, Outcome]]:
    """Return each judged loader's verdict, by case, writer and reader."""
    outcomes: dict[tuple[str, str, str], dict[str, Outcome]] = {}
    for cell in cells:
        found = outcomes.setdefault((cell.case, cell.writer, cell.reader), {})
        for loader, verdict in (*cell.fallbacks.items(), (cell.loader, cell.verdict)):
            if verdict in VERDICTS:
                found[loader] = verdict
    return outcomes


def best_loader(verdict: str, outcomes: Mapping[str, Outcome], preferred: Iterable[str]) -> str:
    """Return the loader that gave the best working model, if that is better than `verdict`."""
    names = [name for name in dict.fromkeys((NATIVE, *preferred, *outcomes)) if name in outcomes]
    exact = [name for name in names if outcomes[name] == "exact"]
    degraded = [name for name in names if outcomes[name] == "degraded" != verdict]
    return next(iter(exact or degraded), "")


def workaround(
    verdict: str,
    outcomes: Mapping[str, Outcome],
    loaders: Mapping[str, LoaderAdvice],
    file: CheckedFile | None,
) -> str:
    """Name the loader that was seen to work, with its call. Never name one that failed."""
    if name := best_loader(verdict, outcomes, loaders):
        usage, is_exact = loader_named(name, loaders).usage_for(file), outcomes[name] == "exact"
        if name == MIGRATED:
            return f"`crossload migrate` can repair {'it' if is_exact else 'part of it'}. {usage}"
        how = "loads it exactly" if is_exact else "recovers part of it"
        return f"The loader `{name}` {how}. {usage}"
    if verdict != "degraded" and len(outcomes) > 1:
        return _NOTHING_WORKS
    return ""


def suggestion(
    hints: Iterable[Hint],
    outcomes: Mapping[str, Outcome],
    loaders: Mapping[str, LoaderAdvice],
    file: CheckedFile,
    flags: Collection[str],
) -> str:
    """Return the first hint that suits the file and has not been tried on it."""
    if "exact" in outcomes.values():
        return ""
    for hint in hints:
        is_untried = hint.flag not in flags if hint.flag else hint.loader not in outcomes
        if hint.loader in file.loaders and is_untried:
            loader = (
                LoaderAdvice(hint.loader, "", hint.text) if hint.text else loaders.get(hint.loader)
            )
            if loader:
                return f"Not tried yet: {loader.usage_for(file)}"
    return ""


def failing_fields(cells: Iterable[CellResult]) -> dict[tuple[str, str, str], list[str]]:
    """Return those that any loader showed, by case, writer and reader."""
    found: dict[tuple[str, str, str], list[str]] = {}
    for cell in (
        cell for cell in cells if cell.differences or cell.exceptions or cell.fallback_results
    ):
        names = [one.name for one in cell.differences if one.kind == "stored field"]
        for text in (cell.summary, *(one.summary for one in cell.fallback_results.values())):
            names += named[1].split(", ") if (named := _CANNOT_LOAD.match(text)) else []
        if names:
            known = found.setdefault((cell.case, cell.writer, cell.reader), [])
            known += [name for name in dict.fromkeys(names) if name not in known]
    return found


def with_fields(advice: str, fields: Sequence[str]) -> str:
    """Put their names in the place of FIELD."""

    def spell_out(found: re.Match[str]) -> str:
        joint = " " if found[0].startswith("--") else ", "
        return joint.join(found[0].replace("FIELD", name) for name in fields)

    return re.sub("'FIELD': VALUE|--set FIELD=VALUE", spell_out, advice) if fields else advice


def whole_remedy(workaround: str, general: str) -> str:
    if not workaround:
        return general
    joint = " " if workaround == _NOTHING_WORKS else f" {_OTHERWISE} "
    return f"{workaround}{joint}{general}"


def general_remedy(explanation: Explanation) -> str:
    """Return the part of a remedy that holds for every cell of its cause."""
    rest = explanation.remedy.removeprefix(explanation.workaround).lstrip()
    return rest.removeprefix(_OTHERWISE).lstrip()
