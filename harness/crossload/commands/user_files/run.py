"""One run of `check`, `migrate` or `record`: its files, each one's options, and their readers."""

import contextlib
import datetime
import functools
import os
import shlex
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, cast

import crossload
from crossload.commands.user_files import changed_code, last_change, pins
from crossload.commands.user_files.batches import BATCH, Context, newer_than_known
from crossload.commands.user_files.config import (
    CONFIG_FILE,
    Entry,
    Membership,
    find_config,
)
from crossload.commands.user_files.discovery import FoundFile, find_files
from crossload.commands.user_files.known_outcomes import project_files
from crossload.commands.user_files.models import INPUTS, Supplied, UserModel, read_model
from crossload.commands.user_files.next_commands import MigrateCommands
from crossload.commands.user_files.questions import Questions
from crossload.commands.user_files.reader import Readers, store_matrix
from crossload.commands.user_files.reading import Files, read_all
from crossload.commands.user_files.references import References
from crossload.commands.user_files.remote import Mirror
from crossload.commands.user_files.settings import Settings
from crossload.commands.user_files.supplying import supplied_by, writer_options
from crossload.commands.user_files.third_parties import Suppliers
from crossload.commands.user_files.writer_options import GIVEN
from crossload.errors import BadInput
from crossload.portable.protocol import MIGRATED, NATIVE
from crossload.portable.tables import table_packages
from crossload.progress import Progress
from crossload.redaction import without_url_secrets
from crossload.results import CellResult, EnvironmentResult, FilesRun, Ignored, Results, Shard
from crossload.running.session import Options, open_session
from crossload.storage import digest, display
from crossload.storage.own_folders import scratch_folder

Command = Literal["check", "migrate", "record"]
_Entries = tuple[Entry, ...]


class Run(contextlib.ExitStack):
    """Finds its files when it is entered. Nothing is built or started until a file needs it."""

    def __init__(
        self,
        command: Command,
        paths: Sequence[str],
        settings: Settings,
        progress: Progress,
        *,
        output: str = "",
        shard: tuple[int, int] | None = None,
        here: Settings | None = None,
        replacements: tuple[str, ...] = (),
    ) -> None:
        """`here` describes the calling program, which is the reader unless another is named."""
        super().__init__()
        self._here = here
        self.command, self.progress, self.settings = command, progress, settings
        self._paths, self._output, self._shard = paths, output, shard
        self._replacements, self._start = replacements, time.perf_counter()
        #: A private folder that lasts for the command.
        self.scratch = functools.cache(lambda: self.enter_context(scratch_folder()))
        self.mirror = Mirror(self.scratch, progress)
        self._readers = Readers(self, progress)
        self._settings_for = functools.cache(self._merged)
        self._supplied_for = functools.cache(self._supplied)
        self.suppliers = functools.cache(Suppliers)
        self._contexts: dict[object, Context] = {}
        self._writers: dict[Path | None, str] = {}
        self._questions = Questions(self._models_with)
        self._environments: dict[str, EnvironmentResult] = {}
        self._modules: set[str] = set()
        self._table_packages: tuple[str, ...] = ()
        self.notes: dict[str, None] = {}

    def __enter__(self) -> Self:
        for module in (changed_code, last_change, pins):  # a program may have changed files since
            for value in vars(module).values():
                getattr(value, "cache_clear", tuple)()
        self.callback(self.mirror.close)
        try:
            self._find_files()
        except BaseException:
            self.close()
            raise
        return self

    def _find_files(self) -> None:
        self.config = config = find_config()
        if not self._paths and not (config and config.entries):
            raise BadInput(
                f"{display(config.path)}: has no [[model]]." if config else "No PATH was given.",
                f"Name a file, a folder or a glob, or list your models in {CONFIG_FILE}. "
                "`crossload init` writes one.",
            )
        self.root = config.folder if config else None
        self._members = Membership(config, self.mirror.place) if config else None
        listed = (path for entry in config.entries for path in entry.paths) if config else ()
        paths = [self.mirror.fetch(text) for text in self._paths or list(dict.fromkeys(listed))]
        self.output = self.mirror.reserve(self._output) if self._output else None
        shared = self.settings.over(config.defaults) if config else self.settings
        self.inventory = inventory = find_files(paths, self.output, shared.exclude, self.root)
        inventory.unused_patterns = [
            p for p in inventory.unused_patterns if p in self.settings.exclude
        ]
        if config and any(entry.settings.exclude for entry in config.entries):
            self._apply_exclusions(config.entries)
        self.expected, self._causes = project_files(shared, self.root)
        self.commands = MigrateCommands(list(self.settings.words()), self.root)
        self.files = inventory.files
        if self._shard:
            self.files = inventory.files[self._shard[0] - 1 :: self._shard[1]]
            if not self.files:
                problem = f"--shard {self._shard[0]}/{self._shard[1]} has no file."
                raise BadInput(problem, f"Use at most {len(inventory.files)} shards.")

    def _apply_exclusions(self, entries: _Entries) -> None:
        """A file stays if any entry still has it, or if the user named it."""
        assert self._members is not None
        kept = []
        for file in self.inventory.files:
            is_listed = any(self._members.has(entry, file.path) for entry in entries)
            if not is_listed or self._entries_of(file) or (self._paths and file.is_named):
                kept.append(file)
            else:
                self.inventory.excluded.append(file.path)
                self.inventory.ignored.append(Ignored(file.name, "excluded"))
        self.inventory.files = kept

    def _entries_of(self, file: FoundFile) -> _Entries:
        return self._members.entries_of((file.archive or file).path) if self._members else ()

    def _merged(self, entries: _Entries) -> Settings:
        found = self.config.defaults if self.config else Settings()
        for entry in entries:
            found = entry.settings.over(found)
        if self.command == "record":  # it runs in the writer, whatever the reader is to be
            python = self.settings.python or found.from_python
            found = replace(self.settings.over(found), python=python, requirements=None, env=None)
            found = replace(found, no_records=True, no_cache=True)
        else:
            found = self.settings.over(found)
        is_here = self._here and not (found.python or found.requirements or found.env)
        return found.over(self._here) if self._here and is_here else found

    def _supplied(self, entries: _Entries) -> Supplied:
        settings = self._settings_for(entries)
        if isinstance(url := settings.inputs, str):
            settings = replace(settings, inputs=Path(self.mirror.fetch(url, alone=True)))
        path = settings.inputs
        if self.settings.inputs is not None and isinstance(path, Path) and not path.is_file():
            raise BadInput(
                f"{display(path)}: there is no such file.", "Check the path of --inputs."
            )
        if settings.from_python:
            number = f"-{len(self._writers) + 1}" if self._writers else ""
            self._writers.setdefault(settings.from_python, GIVEN + number)
        writer = writer_options(settings, self._writers.get(settings.from_python, GIVEN))
        if self.command == "record":
            reader = self._context_for(entries).reader
            writer = replace(writer, python=reader.executable, name=reader.name)
        scopes = {}
        for entry in entries:
            scopes.update(dict.fromkeys(_questions_in(entry.settings), id(entry)))
        scopes.update(dict.fromkeys(_questions_in(self.settings), 0))
        return supplied_by(settings, writer, scopes, self.scratch, self._replacements)

    def _context_for(self, entries: _Entries) -> Context:
        given = self._settings_for(entries)
        reader = self._readers.get(given)
        limits = {name: getattr(given, name) for name in ("jobs", "timeout", "memory", "isolation")}
        if given.isolation == "fork" and not hasattr(os, "fork"):
            raise BadInput("This system cannot fork.", "Use --isolation process.")
        options = Options(
            **{name: value for name, value in limits.items() if value is not None},
            use_cache=not given.no_cache,
            passed_variables=tuple(sorted(given.pass_env)),
            keep_workers=True,
            is_guarded=True,
        )
        if (key := (reader, options)) not in self._contexts:
            session = self.enter_context(open_session(store_matrix(), options, self.progress))
            session.environments.ready[reader.name] = reader
            self._contexts[key] = Context(
                session,
                reader,
                MIGRATED if self.command == "migrate" else NATIVE,
                References(session, reader, self.progress),
                self._questions,
                self.expected,
                self._causes,
                self.commands,
            )
        return self._contexts[key]

    def prepare(self) -> list[str]:
        """Find every mistake in the options, and build the readers. Return a line about each."""
        every = dict.fromkeys(map(self._entries_of, self.files)) or [()]
        for step in (self._supplied_for, self._context_for):
            for entries in every:
                step(entries)
        return self._readers.lines

    def read(self, files: Sequence[FoundFile]) -> dict[Context, Files]:
        context_for = functools.cache(self._context_for)

        def context_of(file: FoundFile) -> Context:
            return context_for(self._entries_of(file))

        def read(file: FoundFile) -> UserModel:
            entries = self._entries_of(file)
            supplied, reader = self._supplied_for(entries), context_for(entries).reader
            return read_model(file, supplied, supplied.library, self.suppliers(reader))

        by_context = defaultdict(list)
        for file in files:
            by_context[context_of(file)].append(file)
        return {
            context: self._warmed(read_all(own, self.inventory, read, self.scratch, self.progress))
            for context, own in by_context.items()
        }

    def _warmed(self, files: Files) -> Files:
        named = {module for model in files.models for module in model.origin.modules}
        self._modules.update(".".join(module.split(".")[:2]) for module in named)

        @functools.cache
        def within(packages: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(sorted(m for m in self._modules if m.partition(".")[0] in packages))

        if any(model.takes_tables for model in files.models):
            self._table_packages = table_packages()
        models = [
            replace(model, warm_modules=within(model.packages), warm_packages=self._table_packages)
            for model in files.models
        ]
        return files._replace(models=models)

    def _models_with(
        self, question: str, scope: int
    ) -> Iterator[tuple[References, list[UserModel]]]:
        def has_it(file: FoundFile) -> bool:
            supplied = self._supplied_for(self._entries_of(file))
            return question in supplied.questions and supplied.scopes.get(question, 0) == scope

        files = list(filter(has_it, self.inventory.files))
        ignored = len(self.inventory.ignored)
        for first in range(0, len(files), BATCH):
            for context, read in self.read(files[first : first + BATCH]).items():
                del self.inventory.ignored[ignored:]  # they are listed in their own turn
                yield context.references, read.models

    def take_note(self, context: Context, files: Files, results: list[CellResult]) -> None:
        self._environments.update(context.environments_of(results))
        self.notes.update(dict.fromkeys(newer_than_known(files.models, context.reader)))

    def results(self, cells: Sequence[CellResult]) -> Results:
        words = [*self._paths, *(["-o", self._output] if self._output else [])]
        words += self.settings.words(everything=True)
        words += ["--shard", "{}/{}".format(*self._shard)] if self._shard else []
        command = shlex.join(["crossload", self.command, *map(without_url_secrets, words)])
        repair = self.commands.for_all(cells, self._paths) if self.command == "check" else ""
        now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC")
        unused = (f"--exclude {text} matched nothing." for text in self.inventory.unused_patterns)
        names = digest([file.name for file in self.inventory.files]) if self._shard else ""
        return Results(
            crossload=crossload.__version__,
            shard=Shard(*self._shard, selection=names) if self._shard else None,
            environments=self._environments,
            seconds=round(time.perf_counter() - self._start, 2),
            notes=[*unused, *self.notes, *self.commands.notes],
            ignored=self.inventory.ignored,
            files=FilesRun(command, now, self._readers.lines, repair, display(self.expected.path)),
            cells=cast("list[CellResult]", cells),
        )


def _questions_in(settings: Settings) -> Iterable[str]:
    return [*([INPUTS] if settings.inputs is not None else []), *settings.call]
