"""Take each file's reference snapshot, in an environment like the one that wrote it."""

import functools
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from crossload.commands.records.evidence import ModelRecord, rows_in
from crossload.commands.user_files import catalog
from crossload.commands.user_files.models import INPUTS, UserModel
from crossload.commands.user_files.origin import missing_packages
from crossload.commands.user_files.ranges import (
    PYTHON,
    Ends,
    Failure,
    Unsearchable,
    Written,
    known_version,
)
from crossload.commands.user_files.reader import existing_environment, store_matrix
from crossload.commands.user_files.writers import Planner, WriterPlan
from crossload.environments import disk
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.uv import OTHER_PLATFORM_ADVICE
from crossload.errors import BadInput, CrossloadError, NoWheel
from crossload.matrix.environment import Environment
from crossload.portable.errors import Unreadable
from crossload.portable.origin import Finding, VersionSource
from crossload.portable.protocol import EXPORT_FOLDER, MODEL_FOLDER
from crossload.portable.rows import UnsuitableRows
from crossload.portable.unknown_code import COMMON_PACKAGES
from crossload.progress import Progress
from crossload.results import EnvironmentResult, Raised, WriterVersion
from crossload.running.saving import NotSaved, Save, SavedModel
from crossload.running.session import Session
from crossload.storage import display
from crossload.storage.writing import copy_folder

#: The writer of a cell that has no reference.
NO_WRITER = "unverified"
#: The writer of a cell whose reference is the file's own data.
CONTENTS = "contents"
#: How many environments a file is tried in. One that cannot be resolved costs little, and is extra.
_MAX_TRIES = 4

T = TypeVar("T")
#: Yields environments to read one file in, and is sent what came of each.
_Search = Generator[Environment, SavedModel | Failure, T]


@dataclass(frozen=True)
class Reference:
    writer: str
    #: None where not even the file's own contents could be read.
    saved: SavedModel | None
    #: Why no environment gave one, and what to do about that.
    lacking: str = ""
    #: Why `saved` is None.
    problem: str = ""
    #: Why the user's inputs do not fit the model.
    unsuitable: str = ""
    #: Which of `Supplied.questions` that is about, or which one its record has no answer to.
    unanswered: str = ""
    #: What went wrong in the environment that came closest.
    failure: str = ""
    #: Whether it is a record, which may lack something that a migration needs from the writer.
    lacks_export: bool = False
    #: The versions in it that are known, and the names of the guessed ones that matter.
    known: tuple[WriterVersion, ...] = ()
    guessed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Range:
    """The references at both ends of what a file allows for its guessed versions."""

    ends: tuple[Written, ...] = ()
    #: Why there are none.
    problem: str = ""


class References:
    def __init__(self, session: Session, reader: ReadyEnvironment, progress: Progress) -> None:
        self.session, self._reader, self._progress = session, reader.name, progress
        self._planner_for = functools.cache(lambda options: Planner(options, reader.versions))
        self.plans: dict[UserModel, WriterPlan] = {}
        #: The environments that made records, by the name that results give them.
        self.recorded: dict[str, EnvironmentResult] = {}
        self._announced: set[Environment] = set()
        self._broken: dict[str, Failure] = {}
        self._ranges: dict[UserModel, Range] = {}
        self._unpacked: list[str] = []

    def _planner(self, model: UserModel) -> Planner:
        return self._planner_for(model.supplied.writer)

    def _plan(self, models: Iterable[UserModel]) -> None:
        by_planner = defaultdict(list)
        for model in (model for model in models if model not in self.plans):
            by_planner[self._planner(model)].append(model)
        for planner, own in by_planner.items():
            self.plans.update(planner.plan(own))

    def announce(self, models: list[UserModel]) -> Iterator[str]:
        """Say what the first environment of each file will download, or that there is none."""
        self.plans.clear()
        self._plan(model for model in models if not model.record)
        plans = self.plans.values()
        for why, files in Counter(plan.obstacle for plan in plans if plan.obstacle).items():
            yield f"{files} of the files cannot be read as they were saved: {_elsewhere(why)}"
        first = Counter(plan.environments[0] for plan in plans if plan.environments)
        for environment, files in first.items():
            yield from self._describe(environment, files)

    def forget(self) -> None:
        """Free what was kept for the files so far."""
        self.session.forget_cases()
        while self._unpacked:
            shutil.rmtree(self._unpacked.pop(), ignore_errors=True)

    def get(self, models: list[UserModel]) -> dict[UserModel, Reference]:
        written = self._from_writers([model for model in models if not model.record])
        return {m: self._from_record(m, m.record) if m.record else written[m] for m in models}

    def with_exports(self, references: dict[UserModel, Reference]) -> dict[UserModel, Reference]:
        """Add to records what only their writers can give a migration. They stay the reference."""
        lacking = {
            model.with_rows(rows_in(one.saved), gaps=()): model
            for model, one in references.items()
            if one.lacks_export and one.saved
        }
        found = dict(references)
        for stand_in, written in self._from_writers(list(lacking)).items():
            model = lacking[stand_in]
            saved = references[model].saved
            if written.lacking or not (written.saved and saved):
                advice = written.lacking or written.unsuitable
                found[model] = Reference(NO_WRITER, None, f"A migration needs its writer. {advice}")
            elif (exported := Path(written.saved.folder, MODEL_FOLDER, EXPORT_FOLDER)).exists():
                copy_folder(exported, Path(saved.folder, MODEL_FOLDER, EXPORT_FOLDER))
        return found

    def _from_record(self, model: UserModel, record: ModelRecord) -> Reference:
        given, facts, name = model.supplied, record.facts, record.writer
        answered = {*facts.calls, *facts.other_calls}
        # Rows that this machine does not have may be those of the record.
        if facts.rows_digest and given.rows_digest in ("", facts.rows_digest):
            answered.add(INPUTS)
        if question := next((one for one in given.questions if one not in answered), ""):
            return Reference(name, None, unanswered=question)
        try:
            saved = record.unpack(self.session.scratch)
        except Unreadable as error:
            return Reference(name, None, error.next_step, problem=str(error))
        self._unpacked.append(saved.folder)
        self.recorded.setdefault(
            name, EnvironmentResult(record.whole.python, record.whole.packages)
        )
        matter = dict.fromkeys([*_own_distributions(model), *_mattering(model, saved)])
        known = (
            WriterVersion(n, saved.versions[n], "its record") for n in matter if n in saved.versions
        )
        lacks_export = model.file.exports and (not facts.has_export or bool(model.file.sources))
        return Reference(name, saved, known=tuple(known), lacks_export=lacks_export)

    def _from_writers(self, models: list[UserModel]) -> dict[UserModel, Reference]:
        self._ranges.clear()
        self._plan(models)
        found = self._run({model: self._first(model) for model in models}, "reading the originals")
        lacking = {
            m: Save(m.case(uses_contents=True), self._reader) for m in models if found[m].lacking
        }
        contents = self.session.saver.save(lacking.values(), title="reading the files' contents")
        for model, save in lacking.items():
            result = contents[save]
            found[model] = replace(
                found[model],
                saved=result if isinstance(result, SavedModel) else None,
                problem="" if isinstance(result, SavedModel) else result.problem,
            )
        return found

    def ranges(self, references: Mapping[UserModel, Reference]) -> Mapping[UserModel, Range]:
        """For references with `guessed` versions."""
        searches = {
            m: self._range(m, one) for m, one in references.items() if m not in self._ranges
        }
        self._ranges.update(self._run(searches, "reading them at both ends of what was guessed"))
        return self._ranges

    def _first(self, model: UserModel) -> _Search[Reference]:
        plan = self.plans[model]
        failures: list[Failure] = []
        tried: list[str] = []
        for environment in plan.environments:
            if len(tried) == _MAX_TRIES:
                break
            result = yield environment
            if isinstance(result, SavedModel):
                return self._reference(model, Written(environment.name, result))
            named = result._replace(problem=f"{environment.name}: {result.problem}")
            # What went wrong in reading says more than an environment that was not built.
            failures.insert(0 if result.was_built and not tried else len(failures), named)
            tried += [environment.name] if result.was_built else []
            if result.unsuitable:
                break
        # A third party's module that is missing may be in another of its releases.
        lacked = failures[0].missing_module.partition(".")[0] if failures else ""
        if tried and (not lacked or lacked in plan.origin.third_parties):
            other = yield from self._other(model, tried[0], failures[0])
            if other:
                return self._reference(model, other)
        if unsuitable := next((one.unsuitable for one in failures if one.unsuitable), ""):
            calls = (c for c in model.supplied.calls if unsuitable.startswith(f"--call {c}: "))
            return Reference(tried[0], None, unsuitable=unsuitable, unanswered=next(calls, INPUTS))
        advice = _advice(model, plan, failures, model.supplied.flags)
        if plan.obstacle:
            advice = f"Its writer cannot be built here: {_elsewhere(plan.obstacle)}"
        writer = CONTENTS if model.identity.is_own_reference else NO_WRITER
        return Reference(writer, None, advice, failure=failures[0].problem if failures else "")

    def _other(self, model: UserModel, tried: str, failure: Failure) -> _Search[Written | None]:
        """Unknown code may fail only on the releases that were guessed for it."""
        is_plain = not failure.unsuitable or "the original raises" in failure.unsuitable
        installed, plan = self.session.environments.ready[tried].versions, self.plans[model]
        tables = model.origin.companions & set(catalog.known_distributions().values())
        names = {*model.supplied.writer.unpinned, *tables} - {*COMMON_PACKAGES}
        if plan.origin.indexed:
            names.update(plan.origin.indexed, catalog.distributions_in(plan.origin), ["numpy"])
            names.discard("joblib")
        guessed = [
            name
            for name in sorted(names)
            if name in installed
            and not known_version(name, model, plan, self._planner(model), installed)
        ]
        if not (is_plain and (model.runs_own_code or plan.origin.indexed) and guessed):
            return None
        try:
            return (
                yield from Ends(model, plan, self._planner(model), installed).any_reader(guessed)
            )
        except Unsearchable:
            return None

    def _reference(self, model: UserModel, written: Written) -> Reference:
        installed, plan = written.saved.versions, self.plans[model]
        matter = _mattering(model, written.saved)
        known, guessed = [], []
        for name in dict.fromkeys([*_own_distributions(model), *matter]):
            if name not in installed:
                continue
            found = known_version(name, model, plan, self._planner(model), installed)
            if found or name not in matter:
                known.append(WriterVersion(name, installed[name], _source_of(found)))
            else:
                guessed.append(name)
        return Reference(*written, known=tuple(known), guessed=tuple(guessed))

    def _range(self, model: UserModel, reference: Reference) -> _Search[Range]:
        assert reference.saved is not None
        first, names = Written(reference.writer, reference.saved), list(reference.guessed)
        search = Ends(model, self.plans[model], self._planner(model), reference.saved.versions).end
        try:
            oldest = yield from search(names, newest=False, found=first)
            newest = yield from search(names, newest=True, found=first)
        except Unsearchable as error:
            return Range(problem=str(error))
        return Range((oldest or first, newest or first))

    def _run(self, searches: Mapping[UserModel, _Search[T]], title: str) -> dict[UserModel, T]:
        """Take the searches forward together, so that an environment's files share a worker."""
        found: dict[UserModel, T] = {}
        results: dict[UserModel, SavedModel | Failure | None] = dict.fromkeys(searches)
        while results:
            asked = {}
            for model, result in results.items():
                try:
                    asked[model] = searches[model].send(result) if result else next(searches[model])
                except StopIteration as stop:
                    found[model] = stop.value
            for environment, files in Counter(asked.values()).items():
                self._prepare(environment, files)
            saves = {
                model: Save(model.case(in_writer=True), environment.name)
                for model, environment in asked.items()
                if environment.name not in self._broken
            }
            saved = self.session.saver.save(saves.values(), title=title)
            results = {
                model: _as_result(model, saved[saves[model]])
                if model in saves
                else self._broken[e.name]
                for model, e in asked.items()
            }
        return {model: found[model] for model in searches}

    def _describe(self, environment: Environment, files: int) -> Iterator[str]:
        if environment.interpreter or environment in self._announced:
            return
        self._announced.add(environment)
        self.session.environments.add(environment)
        try:
            pins = self.session.environments.to_download(environment.name)
        except CrossloadError:
            return  # `_prepare` fails in the same way, and reports it
        if pins is not None and environment.requirements:
            size = disk.format_size(pins.size)
            pinned = sorted(environment.requirements, key=lambda text: "==" not in text)
            yield (
                f"To read {files} of the files as they were saved, this builds Python "
                f"{environment.python} with {', '.join(pinned[:3])}. "
                f"Packages to download: {len(pins)}, about {size} on disk."
            )

    def _prepare(self, environment: Environment, files: int) -> None:
        ready = self.session.environments.ready
        if environment.interpreter and environment.name not in ready:
            ready[environment.name] = existing_environment(
                environment.name, environment.interpreter
            )
        if environment.name not in self._broken:
            for line in self._describe(environment, files):
                self._progress.note(line)
            try:
                self.session.environments.require(environment.name)
            except CrossloadError as error:
                # The next step for bad input is about a matrix, which this user does not have.
                said = error.problem if isinstance(error, BadInput) else str(error)
                said = " ".join(said.replace(f"{display(store_matrix().path)}: ", "").split())
                is_accident = not isinstance(error, BadInput | NoWheel)
                self._broken[environment.name] = Failure(said[:600], False, is_accident)


def _own_distributions(model: UserModel) -> list[str]:
    own = [*model.library.distributions.values(), *sorted(catalog.distributions_in(model.origin))]
    return [name for name in own if name not in COMMON_PACKAGES]


def _mattering(model: UserModel, saved: SavedModel) -> list[str]:
    """What code that no plugin knows runs on."""
    matter = [*saved.runs, *([PYTHON] if model.runs_bytecode else [])]
    if missing_packages(model.origin) or model.runs_bytecode:
        return matter
    # What a third party installs for itself goes by the dates of the rest.
    direct = {*catalog.known_distributions().values(), *model.origin.third_parties.values()}
    return [name for name in matter if name in direct]


def _as_result(model: UserModel, result: SavedModel | NotSaved) -> SavedModel | Failure:
    if isinstance(result, SavedModel):
        return result
    if result.was_killed:
        raise CrossloadError(f"{model.name}: {result.problem}.", "Run it again.")
    raised = result.exceptions
    unsuitable = (one.message for one in raised if one.type.endswith(UnsuitableRows.__name__))
    return Failure(
        result.problem,
        missing_module=missing_module(raised),
        unsuitable=next(unsuitable, ""),
    )


def _source_of(found: Finding | None) -> str:
    if found is None:
        return "guessed; no unknown code runs on it"
    return found.evidence or ("the file" if found.source == VersionSource.FILE else "its pins")


def _elsewhere(obstacle: str) -> str:
    return (
        f"{obstacle}. {OTHER_PLATFORM_ADVICE} Or name the environment that wrote it with "
        "--from-python EXE."
    )


def missing_module(exceptions: list[Raised]) -> str:
    messages = (one.message for one in exceptions if one.type == "ModuleNotFoundError")
    return next((found[1] for text in messages if (found := re.search(r"'([\w.]+)'", text))), "")


def _advice(
    model: UserModel, plan: WriterPlan, failures: list[Failure], flags: Collection[str]
) -> str:
    """It suggests no option that was given."""
    if model.file.main_names and not model.file.script:
        names = ", ".join(model.file.main_names)
        return f"It needs {names} from the script that saved it: give that with --script FILE."
    missing = failures[0].missing_module.partition(".")[0] if failures else ""
    if not model.unknown_modules or missing in plan.origin.third_parties:
        missing = ""
    lacking = [name for name in missing_packages(plan.origin) if name != "__main__"]
    if "--from-python" in flags and failures:
        lacks_code = missing and "--writer-path" not in flags
        advice = " Give the code as it was with --writer-path DIR." if lacks_code else ""
        return (
            f"The Python of --from-python did not read it cleanly ({failures[0].problem}).{advice}"
        )
    ways = [way for way in ("--with PACKAGE", "--path DIR") if way.split()[0] not in flags]
    # Where no environment was tried, nothing shows that what was supplied falls short.
    if missing or (lacking and not failures and len(ways) == 2):
        names = missing or ", ".join(lacking)
        if not ways:
            return f"It needs the package {names}, which was not found."
        return (
            f"It needs the package {names}: install it in the reader, or supply it with "
            f"{' or '.join(ways)}."
        )
    tried = (
        f"No environment read it cleanly ({failures[0].problem})"
        if failures
        else "The file does not say which versions wrote it"
    )
    return f"{tried}. {how_to_name_the_writer(flags)}"


def how_to_name_the_writer(flags: Collection[str]) -> str:
    pins = "" if "--from-requirements" in flags else ", or its pins with --from-requirements FILE"
    return f"Name the environment that wrote it with --from-python EXE{pins}."
