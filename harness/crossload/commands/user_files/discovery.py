"""Account for every file below the given paths: to be judged, or listed with a reason."""

import fnmatch
import glob
import itertools
import os
import re
import stat
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossload.commands.records.file import SUFFIX
from crossload.commands.user_files import archives, file_types
from crossload.errors import BadInput
from crossload.portable import registry
from crossload.portable.errors import Inaccessible, Unreadable, Unrecognized
from crossload.portable.formats.containers import locate
from crossload.results import OTHER_FILE, Ignored
from crossload.storage import display
from crossload.storage.temporary import is_temporary

_TOOL_FOLDERS = {
    *(".git", ".hg", ".svn", ".crossload", ".hypothesis"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
}
#: DVC commits a pointer with this suffix, and fetches the file or folder on request.
_DVC = ".dvc"
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
#: Only these are left out of an environment: `python -m venv .` makes one of a project's folder.
_ENVIRONMENT_FOLDERS = {
    *("bin", "scripts", "lib", "lib64", "libexec", "library", "dlls", "include", "share"),
    *("etc", "man", "ssl", "sbin", "conda-meta", "compiler_compat"),
}


@dataclass(frozen=True, slots=True)
class FoundFile:
    """A possible model."""

    #: Its path below the folder that was given.
    name: str
    #: Its full path. As text, it takes a third of the memory.
    place: str | Path
    #: Whether the user named this very file, so that it is an error if it is not a model.
    is_named: bool
    #: Why it cannot be judged, when that is known before it is read.
    problem: Unreadable | None = None
    #: The archive that it was unpacked from.
    archive: "FoundFile | None" = None

    @property
    def path(self) -> Path:
        return Path(self.place)


@dataclass
class FoundFiles:
    files: list[FoundFile] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    excluded: list[Path] = field(default_factory=list)
    unused_patterns: list[str] = field(default_factory=list)
    patterns: tuple[str, ...] = ()
    #: For each folder that was asked about: the name of the model that each side file is part of.
    side_files: dict[Path, dict[Path, str]] = field(default_factory=dict)


def find_files(
    arguments: Sequence[str],
    output: Path | None = None,
    exclude: tuple[str, ...] = (),
    root: Path | None = None,
) -> FoundFiles:
    """`output` is the folder for migrated copies, which is left out.

    A file is named by its path below `root`, or else below the folder that was given.
    """
    inventory = FoundFiles(unused_patterns=list(dict.fromkeys(exclude)), patterns=exclude)
    named: list[Path] = []
    bases: list[Path] = []

    def search_in(base: Path, output: Path | None) -> "_Search":
        bases.append(base)
        top = root if root and base.is_relative_to(root) else base
        return _Search(inventory, base, output, exclude, top)

    def search(argument: str, base: Path, starts: Iterable[str | Path]) -> None:
        before, searcher = len(inventory.files) + len(inventory.excluded), search_in(base, output)
        for start in starts:
            searcher.visit(Path(start))
        if len(inventory.files) + len(inventory.excluded) == before:
            suffixes = ", ".join(file_types.MODEL_SUFFIXES)
            raise BadInput(f"{_shown(argument)}: has no model file.", f"Most end in {suffixes}.")

    for argument in map(os.path.expanduser, arguments):
        path = _absolute(argument)
        if os.path.isdir(path) and not _model_members(path):
            search(argument, path, [path])
        elif os.path.isdir(path) or os.path.exists(path := locate(path)):
            named.append(path)
        else:
            parts = Path(argument).parts
            fixed = next((n for n, part in enumerate(parts) if set(part) & set("*?[")), None)
            if fixed is None:
                problem = f"{_shown(argument)}: there is no such file or folder."
                raise BadInput(problem, "Check the path.")
            search(argument, _absolute(Path(*parts[:fixed])), matches_of(argument))
    if named:  # as a shell expands runs/*/model.zip
        searcher = search_in(Path(os.path.commonpath([path.parent for path in named])), None)
        for path in named:
            searcher.visit(path, is_named=True)
    # A file that was named stays so, even if it was found in a folder too.
    inventory.files.sort(key=lambda file: file.place)
    groups = itertools.groupby(inventory.files, lambda file: file.place)
    inventory.files = sorted((list(same)[-1] for _, same in groups), key=lambda file: file.name)
    if any(one.name == other.name for one, other in itertools.pairwise(inventory.files)):
        return _below(Path(os.path.commonpath(bases)), root, inventory, arguments, output)
    return inventory


def _below(
    top: Path, root: Path | None, found: FoundFiles, arguments: Sequence[str], output: Path | None
) -> FoundFiles:
    """Files of the same name keep as many folders as tell them apart."""
    if top == root:
        problem = "Two of the files have names that differ only in bytes which are not UTF-8."
        raise BadInput(problem, "Rename one of them.")
    return find_files(arguments, output, found.patterns, top)


def matches_of(pattern: str) -> list[str]:
    """Full paths, with what stands for models that are missing. None lies inside another."""
    paths = {
        os.path.abspath(match)
        for one in (pattern, pattern + SUFFIX, pattern + _DVC)
        for match in glob.iglob(one, recursive=True, include_hidden=True)
        if not (_is_record(match) and os.path.lexists(match.removesuffix(SUFFIX)))
        and (one != pattern + _DVC or _is_unpulled(Path(match)))
    }
    # `**` matches a folder and everything in it, and the search covers the rest.
    return sorted(path for path in paths if paths.isdisjoint(map(str, Path(path).parents)))


def _is_record(path: str | Path) -> bool:
    return os.path.splitext(path)[1] == SUFFIX and not os.path.isdir(path)


def _is_unpulled(path: Path) -> bool:
    """Whether it is DVC's pointer to a possible model, or to a folder, that is not all here."""
    if path.suffix != _DVC or path.is_dir() or file_types.has_other_suffix(path.stem.lower()):
        return False
    target = path.with_suffix("")
    if not (os.path.isdir(target) and os.access(path, os.R_OK) and path.is_file()):
        return not os.path.lexists(target)
    stated = re.search(rb"nfiles: (\d+)", path.read_bytes())
    here = sum(len(names) for _, _, names in os.walk(target))
    return here < (int(stated[1]) if stated else 1)


def _shown(argument: str) -> str:
    return display(Path(argument)) if os.path.isabs(argument) else argument


def find_in_archive(archive: FoundFile, scratch: Path, inventory: FoundFiles) -> list[FoundFile]:
    """Unpack it below `scratch`, and return its possible models. The rest joins `inventory`."""
    archives.unpack(archive.path, scratch / archive.name)
    inner = FoundFiles(unused_patterns=inventory.unused_patterns)
    _Search(inner, scratch, None, inventory.patterns, scratch).visit(scratch / archive.name)
    inventory.ignored += inner.ignored if inner.files else []
    return [replace(file, archive=archive) for file in inner.files]


@dataclass(frozen=True)
class _Search:
    inventory: FoundFiles
    base: Path
    output: Path | None
    exclude: tuple[str, ...]
    #: The folder that names start from.
    top: Path

    def visit(self, path: Path, parents: tuple[Path, ...] = (), *, is_named: bool = False) -> None:
        """`parents` are the real paths of the folders that led here."""
        if _is_record(path):
            self._visit_record(path.with_suffix(""), is_named)
        elif self._is_output(path):
            self._ignore(path, "the output folder")
        elif is_temporary(path.name):
            self._ignore(path, "an unfinished write")
        elif self._is_excluded(path):
            self.inventory.excluded.append(path)
            self._ignore(path, "excluded")
        elif _is_unpulled(path) and not self._is_excluded(path.with_suffix("")):
            advice = "Run `dvc pull`, or leave it out with --exclude."
            problem = Inaccessible(f"it lacks what {_text(path.name)} points to", advice)
            self._add(path.with_suffix(""), is_named, problem)
        else:
            try:
                mode = path.stat().st_mode
                if stat.S_ISDIR(mode):
                    self._visit_folder(path, parents, is_named)
                else:
                    self._visit_file(path, stat.S_ISREG(mode), is_named)
            except OSError as error:
                is_dangling = os.path.islink(path) and not os.path.exists(path)
                what = f"it is a broken link to {_text(os.readlink(path))}" if is_dangling else ""
                problem = Inaccessible(
                    what or f"it cannot be read ({error.strerror})",
                    "Fix the link." if is_dangling else "Check its permissions.",
                )
                self._add(path, is_named, problem)

    def _visit_record(self, model: Path, is_named: bool) -> None:
        """A record is part of its model, and shows where one has gone missing."""
        if os.path.lexists(model) and is_named:
            self.visit(model, is_named=True)
        elif not (os.path.lexists(model) or self._is_output(model) or self._is_excluded(model)):
            advice = f"Fetch the model, or delete {model.name}{SUFFIX}."
            self._add(model, is_named, Inaccessible("it is missing, but has a record", advice))

    def _visit_file(self, path: Path, is_regular: bool, is_named: bool) -> None:
        if not is_regular:  # opening a pipe would block
            if is_named or path.suffix in file_types.MODEL_SUFFIXES:
                self._add(path, is_named, Unrecognized("it is not a regular file"))
            else:
                self._ignore(path, "not a regular file")
        elif any(path.name.endswith(tuple(lib.suffixes)) for lib in registry.libraries()):
            self._add(path, is_named)
        elif not is_named and not file_types.may_be_model(path):
            if failed := registry.failed():  # only that plugin knows its formats
                problem = f"it may be a model of the plugin {' or '.join(failed)}, which failed"
                self._add(path, is_named, Unreadable(problem, "Upgrade or uninstall the plugin."))
            else:
                self._ignore(path, OTHER_FILE)
        elif (what := file_types.foreign_model(path)) and not _has_reader(path):
            problem = f"it is {what}, which crossload does not read"
            self._add(path, is_named, Unreadable(problem, "A plugin can add its format."))
        else:
            self._add(path, is_named)

    def _visit_folder(self, path: Path, parents: tuple[Path, ...], is_named: bool) -> None:
        real = path.resolve()
        if reason := _reason_to_ignore(path, real, parents):
            self._ignore(path, reason)
            return
        names = sorted(os.listdir(path))
        if members := _model_members(path):
            self._add(path, is_named)
        for name in (name for name in names if name not in members):
            self.visit(path / name, (*parents, real))

    def _is_output(self, path: Path) -> bool:
        if self.output is None or self.base.resolve().is_relative_to(self.output):
            return False
        return Path(os.path.realpath(path)).is_relative_to(self.output)

    def _is_excluded(self, path: Path) -> bool:
        bases = {self.base, self.top}
        matching = [p for p in self.exclude if any(matches(p, path, base) for base in bases)]
        unused = self.inventory.unused_patterns
        unused[:] = [pattern for pattern in unused if pattern not in matching]
        return bool(matching)

    def _name(self, path: Path) -> str:
        return _text(path.relative_to(self.top).as_posix())

    def _add(self, path: Path, is_named: bool, problem: Unreadable | None = None) -> None:
        self.inventory.files.append(FoundFile(self._name(path), str(path), is_named, problem))

    def _ignore(self, path: Path, reason: str) -> None:
        self.inventory.ignored.append(Ignored(self._name(path), reason))


def _has_reader(path: Path) -> bool:
    try:
        return bool(registry.first_answer(lambda library: library.read_path(path)))
    except Unreadable:
        return True  # its plugin knows it, and will say what is wrong


def _reason_to_ignore(folder: Path, real: Path, parents: tuple[Path, ...]) -> str:
    if not parents:  # the user asked for it
        return ""
    if any(parent.is_relative_to(real) for parent in parents):
        return "a link to a folder that contains it"
    if folder.name in _TOOL_FOLDERS:
        return "version control or a tool's cache"
    is_in_environment = any((folder.parent / name).exists() for name in _ENVIRONMENT_MARKERS)
    if is_in_environment and folder.name.lower() in _ENVIRONMENT_FOLDERS:
        return "part of a virtual environment"
    return ""


def matches(pattern: str, path: Path, base: Path) -> bool:
    """By the name, the path below `base` or the full path, of the file or of a folder above it."""
    relative = path.relative_to(base)
    pattern = Path(os.path.expanduser(pattern)).as_posix()
    full = pattern if os.path.isabs(pattern) else Path(glob.escape(os.getcwd()), pattern)
    for part in (relative, *relative.parents):
        if part.name and any(
            text == pattern or fnmatch.fnmatch(text, pattern.removeprefix("**/"))
            for text in (part.name, part.as_posix())
        ):
            return True
        if part.name and fnmatch.fnmatch(str(base / part), os.path.normpath(full)):
            return True
    return False


def _model_members(folder: Path) -> Collection[str]:
    """The names in a folder that are one model; none if it is an ordinary folder."""
    return registry.first_answer(lambda library: library.model_members(folder)) or ()


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))


def _text(name: str) -> str:
    """A file name that is not UTF-8 cannot be printed or written as JSON."""
    return os.fsencode(name).decode(errors="backslashreplace")
