"""Identify a user's file without running it, and make it a case for the pipeline."""

import ast
import contextlib
import inspect
import itertools
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from crossload.commands.records.evidence import ModelRecord, record_of
from crossload.commands.records.file import sha256_of
from crossload.commands.user_files.catalog import known_distributions
from crossload.commands.user_files.changed_code import changed_since
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.origin import origin_of, unknown_modules
from crossload.commands.user_files.third_parties import Suppliers
from crossload.commands.user_files.writer_options import WriterOptions
from crossload.errors import BadInput, suggest
from crossload.matrix.cases import CaseSource, warm_up_owner
from crossload.portable import registry
from crossload.portable.case import Case, loaders_of, overrides
from crossload.portable.errors import NoModel, Unreadable
from crossload.portable.formats import bytecode
from crossload.portable.formats.saved import SavedFile, open_saved
from crossload.portable.library import Identity, Library
from crossload.portable.origin import Origin
from crossload.portable.pickled.identity import claim_pickle
from crossload.portable.protocol import MIGRATED, FileCase, Gap, WarmUp
from crossload.portable.side_files import side_paths
from crossload.portable.user_code import Script
from crossload.storage import digest, display, folder_digest, named_files_below, path_digest

INPUTS = "--inputs"
_MOST_CODE_FILES, _MOST_CODE_BYTES = 2000, 50 * 10**6


@dataclass(frozen=True)
class Supplied:
    #: Folders with modules, for both environments and for one of them.
    paths: tuple[Path, ...] = ()
    writer_paths: tuple[Path, ...] = ()
    reader_paths: tuple[Path, ...] = ()
    #: Defines the names that a file has in `__main__`.
    script: Path | None = None
    #: The class of a model whose file does not name it, as `module:Class`.
    model_class: str = ""
    #: `{old: new}` for modules and classes that have moved.
    moved: Mapping[str, str] = field(default_factory=dict)
    #: What `read_inputs` made of `--inputs`, and the name of the user's file.
    inputs: Path | None = None
    inputs_name: str = ""
    #: The values of `--set`.
    replacements: tuple[str, ...] = ()
    #: The expressions of `--call`.
    calls: tuple[str, ...] = ()
    #: The environment variables that the user's code would find in the user's shell, and not here.
    withheld: tuple[str, ...] = ()
    writer: WriterOptions = field(default_factory=WriterOptions)
    #: Owns the files that several libraries claim.
    library: Library | None = None
    uses_records: bool = True
    #: The options that were given, which advice must not suggest again.
    flags: frozenset[str] = frozenset()
    #: The files that the rows, and each call, were given for: equal numbers stand for the same.
    scopes: Mapping[str, int] = field(default_factory=dict)
    #: Of the rows as they were given, and what keeps their values out of messages.
    rows_digest: str = ""
    redact: Callable[[str], str] = field(default=str, compare=False, repr=False)
    _contents: dict[Path, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def questions(self) -> list[str]:
        """The options that a model may be unable to answer: `INPUTS`, and each call."""
        return [*([INPUTS] if self.inputs_name else []), *self.calls]

    def content_of(self, folder: Path) -> str:
        """A folder that is too large to read stands for itself."""
        if folder not in self._contents:
            files = list(itertools.islice(named_files_below(folder), _MOST_CODE_FILES))
            size = sum(os.lstat(path).st_size for _, path in files)
            self._contents[folder] = str(folder)
            if len(files) < _MOST_CODE_FILES and size < _MOST_CODE_BYTES:
                with contextlib.suppress(OSError):
                    self._contents[folder] = folder_digest(folder)
        return self._contents[folder]

    def script_for(self, names: Collection[str]) -> Script | None:
        if self.script is None or not names:
            return None
        try:
            return Script(self.script, names)
        except (SyntaxError, ValueError, KeyError) as error:
            raise BadInput(
                f"{display(self.script)}: is not a Python script or a notebook ({error}).",
                "Give --script the file that defines the model's class.",
            ) from None


T = TypeVar("T")


@dataclass(frozen=True, eq=False, slots=True)
class UserModel:
    name: str
    path: Path
    #: A digest of its bytes.
    content: str
    library: Library
    identity: Identity
    origin: Origin
    file: FileCase
    supplied: Supplied
    #: The archive that it was unpacked from.
    archive: FoundFile | None = None
    sha256: str = ""
    record: ModelRecord | None = None
    #: Parts of its libraries that it or its neighbours name, which their worker imports once.
    warm_modules: tuple[str, ...] = ()
    #: Libraries that it does not name, but that it or its neighbours will be called with.
    warm_packages: tuple[str, ...] = ()

    @property
    def member(self) -> str:
        """Its path in its archive."""
        return self.name.removeprefix(f"{self.archive.name}/") if self.archive else ""

    def without(self, questions: Collection[str], gap: Gap | None = None) -> "UserModel":
        """Less some of `Supplied.questions`. A call that needs the rows goes with them."""
        given, has_rows = self.supplied, INPUTS not in questions
        calls = (c for c in given.calls if c not in questions and (has_rows or not uses_rows(c)))
        supplied = replace(given, calls=tuple(calls))
        supplied = supplied if has_rows else replace(supplied, inputs=None, inputs_name="")
        gaps = [*self.file.gaps, *filter(None, [gap])]
        file = replace(self.file, inputs=str(supplied.inputs or ""), gaps=gaps)
        return replace(self, supplied=supplied, file=file)

    def with_rows(self, rows: Path | None, **changes: Any) -> "UserModel":
        """`changes` are attributes of `FileCase`."""
        file = replace(self.file, inputs=str(rows or ""), **changes)
        return replace(self, supplied=replace(self.supplied, inputs=rows), file=file)

    @property
    def requires(self) -> tuple[str, ...]:
        return tuple(self.identity.requires or self.identity.case.requires)

    @property
    def can_migrate(self) -> bool:
        return overrides(self.identity.case, "migrate")

    @property
    def unknown_modules(self) -> list[str]:
        return [m for m in unknown_modules(self.origin) if m != "__main__" or not self.file.script]

    @property
    def packages(self) -> tuple[str, ...]:
        """The top-level package of each library whose objects it holds."""
        named = [p for p in sorted(self.origin.packages) if not p.startswith("_")]
        return tuple(package for package in named if registry.objects_of(package))

    @property
    def takes_tables(self) -> bool:
        has_rows = self.supplied.inputs or (self.record and self.record.facts.rows)
        return bool(has_rows or self.origin.takes_tables)

    @property
    def copy_name(self) -> str:
        """The path of a migrated copy, below the output folder."""
        return self.copy_name_for(self.identity)

    @property
    def has_writer_code(self) -> bool:
        given = self.supplied
        folders = (*given.paths, *given.writer_paths, *self.identity.code_folders)
        return bool(folders or given.script or given.model_class)

    @property
    def runs_bytecode(self) -> bool:
        return bool(self.origin.pythons and not self.origin.is_bytecode_unused)

    @property
    def runs_own_code(self) -> bool:
        """Whether it runs code that no plugin knows, which may read anything at all."""
        recorded = self.record and self.record.facts.calls
        is_given = self.file.model_class or self.supplied.calls or recorded
        return bool(unknown_modules(self.origin) or is_given or self.runs_bytecode)

    def copy_name_for(self, identity: Identity) -> str:
        suffix = identity.copy_suffix
        if suffix is None:
            return self.name
        return self.name.removesuffix(suffix if self.path.is_dir() else self.path.suffix) + suffix

    def case(self, *, in_writer: bool = False, **changes: Any) -> CaseSource:
        """`changes` are attributes of `FileCase`."""
        own_paths = self.supplied.writer_paths if in_writer else self.supplied.reader_paths
        first = [*own_paths, *(self.path / folder for folder in self.identity.code_folders)]
        case = self.identity.case
        is_today = in_writer and not own_paths
        folders = self.supplied.paths if is_today else ()
        changed = changed_since(self.path, self.unknown_modules, folders)
        file = replace(
            self.file,
            first_paths=list(map(str, first)),
            first_contents=list(map(self.supplied.content_of, first)),
            gaps=[*self.file.gaps, *(Gap(*one, Gap.NO_EVIDENCE) for one in changed.items())],
            calls=self.supplied.calls,
            withheld=self.supplied.withheld if self.runs_own_code else (),
            paths=list(map(str, self.supplied.paths)),
            moved={} if in_writer else self.supplied.moved,
            **changes,
        )
        source = Path(inspect.getfile(case))
        # One that a folder of the user's has too must be looked for by the job itself.
        unknown = tuple(
            name
            for name in sorted({module.partition(".")[0] for module in self.unknown_modules})
            if not any((f / name).exists() or (f / f"{name}.py").exists() for f in first)
        )
        return CaseSource(
            name=self.name,
            file=source,
            line=0,
            class_name=case.__name__,
            requires=self.requires,
            loaders=(),
            warm_up=WarmUp(
                warm_up_owner(case),
                modules=(case.__module__, "crossload.portable.user_file", *self.warm_modules),
                packages=tuple(dict.fromkeys([*self.packages, *self.warm_packages])),
                unknown_packages=unknown,
            ),
            # The file of rows is named by its content, and lies in another folder on each run.
            digest=digest(self.content, {**vars(file), "inputs": Path(file.inputs).name}),
            is_cacheable=not (self.runs_own_code or file.moved),
            modified_ns=source.stat().st_mtime_ns,
            user_file=file,
            redact=self.supplied.redact,
        )


def uses_rows(call: str) -> bool:
    return any(getattr(node, "id", "") == "rows" for node in ast.walk(ast.parse(call, mode="eval")))


class Alike:
    """Keep each description once. Thousands of files in a folder have the same few."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def share(self, model: UserModel) -> UserModel:
        """Its parts must not be changed afterwards."""
        file = replace(self._one_of(replace(model.file, source="")), source=model.file.source)
        return replace(
            model,
            identity=self._one_of(model.identity),
            origin=self._one_of(model.origin),
            file=file,
        )

    def _one_of(self, value: T) -> T:
        first: T = self._seen.setdefault(hash(repr(value)), value)
        return first if first == value else value


def library_named(name: str) -> Library:
    libraries = {library.name: library for library in registry.libraries()}
    if name not in libraries:
        raise BadInput(f"--library {name}: no such plugin is installed.", suggest(name, libraries))
    return libraries[name]


def claims_on(
    file: SavedFile, origin: Origin, preferred: Library | None = None
) -> list[tuple[Library, Identity]]:
    """The libraries that could own the file. `preferred` settles a tie."""
    file.class_name()  # a file that fails here is at fault, and no plugin
    claims = list(registry.answers(lambda library: _claim(library, file)))
    if all(identity.is_generic for _, identity in claims):
        claim = claim_pickle(file, origin) if file.kind == file.PICKLE else None
        claims += [claim] if claim and not (claims and claim[1].is_generic) else []
    chosen = [claim for claim in claims if claim[0] is preferred]
    return chosen or [claim for claim in claims if not claim[1].is_generic] or claims


def _claim(library: Library, file: SavedFile) -> Identity | None:
    identity = library.identify(file)
    if identity and not (isinstance(identity, Identity) and issubclass(identity.case, Case)):
        raise TypeError("`identify` must return an Identity with a subclass of Case, or None")
    return identity


def read_model(
    found: FoundFile,
    supplied: Supplied,
    preferred: Library | None,
    suppliers: Suppliers | None = None,
) -> UserModel:
    with open_saved(found.path) as file:
        origin = origin_of(file)
        main_names = _main_names(file, supplied)
        main_names += _globals_in_script(file, supplied)
        if script := supplied.script_for(main_names):
            if script.missing:
                problem = f"it needs {', '.join(script.missing)} from the script that saved it"
                raise Unreadable(
                    f"{problem}, and {display(Path(supplied.script or ''))} does not define that",
                    "Give --script the file that does.",
                )
            known = known_distributions()
            origin.modules |= {name for name in script.modules if name.partition(".")[0] in known}
        if suppliers and origin.has_unknown_code:
            beside = [supplied.script.parent] if script and supplied.script else []
            folders = (
                *supplied.writer_paths,
                found.path / "code",
                found.path,
                *supplied.paths,
                *beside,
            )
            imported = [*(script.modules if script else ()), *_imported_by_functions(file)]
            suppliers.add_to(origin, folders, imported)
        library, identity = _owner(file, origin, preferred)
        case = FileCase(
            registry.reference_to(identity.case),
            str(found.path),
            file.class_name(),
            list(file.fields),
            identity.settings,
            is_own_format=file.is_own_format,
            suffix=identity.suffix,
            members=identity.members,
            side_files=identity.side_files,
            is_own_reference=identity.is_own_reference,
            exports=MIGRATED in loaders_of(identity.case) and overrides(identity.case, "export"),
            script=str(supplied.script) if script else "",
            main_names=main_names,
            sources=_sources(found, supplied, identity) if origin.pythons else (),
            model_class=supplied.model_class,
            inputs=str(supplied.inputs or ""),
        )
    scripts = [supplied.script] if supplied.script and (script or case.sources) else []
    members = library.model_members(found.path) if found.path.is_dir() else ()
    sha256 = sha256_of(found.path, members, side_paths(found.path, identity.side_files))
    # An adapter may look at more of a folder than its members.
    parts = [*scripts, *([found.path] if found.path.is_dir() else [])]
    content = digest(sha256, *map(path_digest, parts))
    described = library, identity, origin, case, supplied, found.archive, sha256
    model = UserModel(found.name, found.path, content, *described)
    archive = found.archive.path if found.archive else None
    record = record_of(found.path, sha256, archive, model.member) if supplied.uses_records else None
    if record and not supplied.model_class and record.facts.model_class:
        given = replace(supplied, model_class=record.facts.model_class)
        return read_model(found, given, preferred, suppliers)
    return replace(model, record=record) if record else model


def _main_names(file: SavedFile, supplied: Supplied) -> list[str]:
    names = {name.name for name in file.names() if name.module == "__main__"}
    module, _, name = supplied.model_class.partition(":")
    names.update([name] if module == "__main__" else [])
    return sorted({name.partition(".")[0] for name in names} - {"__dict__"})


def _globals_in_script(file: SavedFile, supplied: Supplied) -> list[str]:
    """dill leaves a function's globals in the script, and `--set` may name a function there."""
    names = {
        text.partition(":")[2] for text in supplied.replacements if text.startswith("__main__:")
    }
    if any(str(name) == "__main__.__dict__" for name in file.names()):
        codes = (call for call in file.calls() if bytecode.is_code(call.function))
        lists = (
            argument for code in codes for argument in code.args if isinstance(argument, tuple)
        )
        names.update(name for listed in lists for name in listed if isinstance(name, str))
    script = supplied.script_for(names)
    return sorted(names - {*script.missing}) if script else []


def _imported_by_functions(file: SavedFile) -> list[str]:
    calls = (one for one in file.calls() if one.name.endswith((".subimport", "._import_module")))
    return [call.args[0] for call in calls if call.args and isinstance(call.args[0], str)]


def _sources(found: FoundFile, supplied: Supplied, identity: Identity) -> list[str]:
    saved = (found.path / folder for folder in identity.code_folders)
    return [
        str(one)
        for one in (supplied.script, *supplied.writer_paths, *saved, *supplied.paths)
        if one
    ]


def _owner(file: SavedFile, origin: Origin, preferred: Library | None) -> tuple[Library, Identity]:
    claims = claims_on(file, origin, preferred)
    if len(claims) > 1:
        names = " and ".join(library.name for library, _ in claims)
        raise Unreadable(f"the plugins {names} both claim it", "Choose one with --library NAME.")
    if not claims:
        installed = ", ".join(library.name for library in registry.libraries())
        raise NoModel(
            f"it is in the format {file.kind!r}, which no installed plugin can check ({installed})",
            "Install a plugin for its library, or write a case for it.",
        )
    return claims[0]
