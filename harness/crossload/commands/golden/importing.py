"""`golden import`: keep existing files as golden models."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossload.commands.golden import fixtures, shared
from crossload.commands.golden.describing import Describe, describe_files, staged_model
from crossload.commands.golden.fixtures import Fixture, Layout
from crossload.environments.waiting import alone_with
from crossload.errors import BadInput, suggest
from crossload.golden import writing
from crossload.golden.manifest import Provenance, read_folder
from crossload.matrix.cases import CaseSource
from crossload.matrix.environment import Environment
from crossload.matrix.patterns import GOLDEN_PREFIX, matches
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.portable.protocol import MODEL_FOLDER
from crossload.progress import Progress
from crossload.results import CellResult
from crossload.running.discovery import discover_for
from crossload.running.saving import NotSaved, Save, SavedModel
from crossload.running.session import Options, Session, open_session
from crossload.storage import display
from crossload.verdicts.snapshots import copy_snapshot

_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class ImportRequest:
    source: Path
    name: str
    #: None for a folder whose files are named after their cases.
    case: str | None
    #: What the user knows of their writer.
    writer: Provenance
    #: Whether the reference is the case's `build`, or the file itself; and in which environment.
    reference: shared.Reference = "build"
    environment: str | None = None
    patterns: tuple[str, ...] = ()
    is_one_model: bool = False
    oldest_reader: str = ""
    replace_existing: bool = False
    keep_paths: bool = False


@dataclass(frozen=True, eq=False)
class Item:
    fixture: Fixture
    case: CaseSource
    #: The golden folder that it goes to.
    folder: str


@dataclass
class Imported:
    environment: str
    #: How each fares against its reference, in the environment of that.
    results: dict[Item, CellResult] = field(default_factory=dict)
    skipped: list[Path] = field(default_factory=list)


def import_files(
    plan: Plan, request: ImportRequest, options: Options, progress: Progress
) -> Imported:
    discover_for(plan, Selection(), progress)
    matrix, into = plan.matrix, shared.destination(plan.matrix)
    request = replace(request, name=shared.checked_name(request.name, into.root))
    if request.source.resolve() in (into.root.resolve(), *into.root.resolve().parents):
        raise BadInput(
            f"{display(request.source)}: holds the golden models themselves.",
            "Name the folder that has only the files to import.",
        )
    for name in filter(None, (request.environment, request.oldest_reader)):
        matrix.environment(name)
    named = _named_cases(plan, request)
    with (
        alone_with(into.root, progress, "adds golden models"),
        open_session(plan, replace(options, use_cache=False), progress) as session,
    ):
        cases = list(dict.fromkeys(named.values()))
        environment = _environment_for(plan, session, cases, request.environment)
        imported = Imported(environment.name)
        built = _built(session, cases, environment.name, request)
        items = _items(request, named, built, imported.skipped)
        _check_places(plan, items, request)
        staged = _stage(session, items, built, environment.name, request)

        describer = shared.record(session, matrix, environment)
        models: dict[str, list[writing.NewModel]] = defaultdict(list)
        for item, folder in staged.items():
            how = shared.description(item.case, request.reference, environment.name)
            made = request.writer, how, describer, item.fixture.parts
            models[item.folder].append(writing.NewModel(item.case.name, folder, *made))
        for name, group in models.items():
            writing.check_budget(into, name, group)
            if not request.keep_paths:
                shared.refuse_private_text(
                    group, matrix, session.environments.ready[environment.name]
                )

        cells = {Cell(i.case, GOLDEN_PREFIX + i.folder, environment.name): i for i in items}
        loads = {cell: staged_model(staged[item], request.writer) for cell, item in cells.items()}
        results = session.load(loads)
        imported.results = {item: results[cell] for cell, item in cells.items()}
        for result in results.values():
            if result.verdict == "error":
                raise BadInput(result.summary, "Nothing was imported.")
        for name, group in models.items():
            writing.put(into, name, "", group, request.oldest_reader)
    return imported


def _named_cases(plan: Plan, request: ImportRequest) -> dict[Path, CaseSource]:
    """The case for the source, or else for each file in it that is named after one."""
    cases, source = {case.name: case for case in plan.cases}, request.source
    if request.case is not None:
        if request.case not in cases:
            raise BadInput(
                f"{display(plan.matrix.cases_folder)}: has no case {request.case!r}.",
                suggest(request.case, cases),
            )
        return {source: cases[request.case]}
    is_many = source.is_dir() and not request.is_one_model
    named = {}
    for entry in fixtures.visible_in(source) if is_many else [source]:
        names = [name for name in cases if f"{entry.name}.".startswith(f"{name}.")]
        if names and shared.is_chosen(entry.name, request.patterns):
            named[entry] = cases[max(names, key=len)]
    if not named:
        raise BadInput(
            f"{display(source)}: no file there is named after a case.", "Name it with --case CASE."
        )
    return named


def _environment_for(
    plan: Plan, session: Session, cases: list[CaseSource], name: str | None
) -> Environment:
    """By default, the newest locked writer that can run the cases."""
    options = [e for e in reversed(plan.matrix.environments) if e.is_locked and e.is_writer]
    problem = "none is locked and takes part in the case"
    for environment in [plan.matrix.environment(name)] if name else options:
        takes_part = all(matches(case.name, environment.cases) for case in cases)
        if name or (takes_part and session.environments.is_available(environment.name)):
            session.environments.require(environment.name)
            session.traits.ask((case, environment.name) for case in cases)
            lacking = [session.traits.lacking(case, environment.name) for case in cases]
            if not any(lacking):
                return environment
            problem = f"{environment.name} does not meet {next(filter(None, lacking))}"
    raise BadInput(
        f"{display(plan.matrix.path)}: no environment can give the reference: {problem}.",
        "Name another, or correct the case's `requires`.",
    )


def _built(
    session: Session, cases: list[CaseSource], environment: str, request: ImportRequest
) -> dict[CaseSource, Path]:
    """What each case saves. It shows which files make one model, even where it is no reference."""
    built = {}
    for save, saved in session.saver.save(Save(case, environment) for case in cases).items():
        if isinstance(saved, SavedModel):
            built[save.case] = Path(saved.folder)
        elif request.reference == "build":
            raise BadInput(
                saved.summary if not saved.is_skip else f"{save.case.name} skips {saved.summary}.",
                "Nothing was imported. With --reference ENV, the file as ENV loads it is the "
                "reference, and `build` need not work.",
            )
    return built


def _items(
    request: ImportRequest,
    named: dict[Path, CaseSource],
    built: dict[CaseSource, Path],
    skipped: list[Path],
) -> list[Item]:
    items = []
    for source, case in named.items():
        layout = Layout.of(built[case]) if case in built else Layout()
        is_many = source.is_dir() and not (request.is_one_model or layout.is_model_folder(source))
        if request.case is None or not is_many:
            items.append(Item(fixtures.fixture_at(source, layout), case, request.name))
            continue
        found = fixtures.fixtures_in(source, layout)
        skipped += found.skipped
        for fixture in found.fixtures:
            inner = fixture.parts[0].relative_to(source).as_posix()
            if shared.is_chosen(inner, request.patterns):
                name = f"{request.name}_{re.sub(r'[^A-Za-z0-9_.+-]', '_', inner)}".rstrip(".")
                items.append(Item(fixture, case, name))
    if request.case is None and request.source not in named:
        beside = {part for item in items for part in item.fixture.parts[1:]}
        items = [item for item in items if item.fixture.parts[0] not in beside]
        skipped += sorted({*fixtures.visible_in(request.source)} - {*named} - beside)
    if not items:
        raise BadInput(
            f"{display(request.source)}: has no file to import.",
            "Check the path and -k. If the folder is one model, pass --one-model.",
        )
    return items


def _check_places(plan: Plan, items: list[Item], request: ImportRequest) -> None:
    root, places = plan.matrix.golden_folder, dict[tuple[str, str], Item]()
    for item in items:
        item.fixture.check()
        where = display(root / shared.checked_name(item.folder, root))
        twin = places.setdefault((item.folder.lower(), item.case.name), item)
        if twin is not item:
            raise BadInput(
                f"{display(twin.fixture.path)} and {display(item.fixture.path)} would both be "
                f"{item.case.name} in {where}.",
                "Import them one at a time, each with a name of its own.",
            )
        folder = read_folder(root, item.folder)
        is_environment = any(e.name == item.folder for e in plan.matrix.environments)
        if is_environment or (folder and not folder.manifest.is_imported):
            raise BadInput(
                f"{where}: is for the models that `golden add` saves.",
                "Give imported files a name of their own, with --as.",
            )
        if folder and item.case.name in folder.manifest.cases and not request.replace_existing:
            raise BadInput(
                f"{where}: already has a model of {item.case.name}. Nothing was imported.",
                "Choose another name with --as, or pass --replace.",
            )


def _stage(
    session: Session,
    items: list[Item],
    built: dict[CaseSource, Path],
    environment: str,
    request: ImportRequest,
) -> dict[Item, Path]:
    """A folder for each, with a copy of its files and its snapshot."""
    staged = {item: session.scratch / "imported" / str(n) for n, item in enumerate(items)}
    for item, folder in staged.items():
        item.fixture.copy_to(folder / MODEL_FOLDER)
    if request.reference == "build":
        for item, folder in staged.items():
            unchecked = shared.not_original("build", environment)
            copy_snapshot(
                built[item.case], folder, file=item.fixture.path.name, unchecked=unchecked
            )
        return staged
    jobs = {
        Describe(item.case, folder, item.fixture.path.name, built.get(item.case)): item
        for item, folder in staged.items()
    }
    failures: dict[Describe, NotSaved] = describe_files(
        session, list(jobs), environment, environment
    )
    if failures:
        lines = [
            f"{display(item.fixture.path)}: fails at the {failures[job].stage} stage in "
            f"{environment}: {failures[job].problem}."
            for job, item in jobs.items()
            if job in failures
        ]
        rest = len(lines) - _FAILURES_SHOWN
        raise BadInput(
            "\n".join(lines[:_FAILURES_SHOWN] + [f"So do {rest} more."] * (rest > 0)),
            "Nothing was imported. Name an environment that loads it, leave it out with "
            "-k '!NAME', or drop --reference to compare with the case's `build`.",
        )
    return staged
