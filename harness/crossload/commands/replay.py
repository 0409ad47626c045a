"""`crossload.load` for a file with a record: one job of `check`, in the user's own process."""

import contextlib
import functools
import json
import logging
import os
import random
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from crossload.commands.records.file import BadRecord
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.models import Supplied, UserModel, read_model
from crossload.commands.user_files.ranges import minor
from crossload.commands.user_files.remote import Mirror
from crossload.errors import CrossloadError
from crossload.portable import registry
from crossload.portable.case import Case, loaders_of
from crossload.portable.errors import INACCESSIBLE, WHOLE_FILE, LoadError, warn
from crossload.portable.formats.containers import locate
from crossload.portable.protocol import MIGRATED, MODEL_FOLDER, NATIVE, PYTHON, LoadJob
from crossload.portable.snapshot.old_formats import read_parts
from crossload.portable.snapshot.writer import SNAPSHOT_FILE
from crossload.portable.worker.case_settings import case_for
from crossload.portable.worker.jobs import JobRunner
from crossload.portable.worker.journal import Journal
from crossload.progress import Progress
from crossload.running.job_records import read_job
from crossload.running.processes import Ending
from crossload.running.saving import SavedModel
from crossload.storage import display
from crossload.verdicts.classify import READING, Judgement, describe_exception, judge
from crossload.verdicts.declared import without_declared
from crossload.verdicts.evidence import LEFT_OUT
from crossload.verdicts.snapshots import read_snapshot

#: The `kind` of a LoadError for a model that loads, and is not the one that was recorded.
CHANGED = "changed"
_TOLERANT = "tolerant"
_ADVICE = "`crossload check` says why, and whether `crossload migrate` can repair it."
#: A job keeps its state in its process.
_ONE_AT_A_TIME = threading.Lock()


def load_recorded(source: str, options: Mapping[str, Any]) -> Any:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, _ONE_AT_A_TIME:
        scratch = Path(name)
        with contextlib.closing(Mirror(lambda: scratch, Progress())) as mirror:
            path = Path(source)
            try:
                path = locate(os.path.abspath(mirror.fetch(source)))
                return _load(path, scratch, options)
            except BadRecord as error:
                raise _error(path, str(error), error.next_step) from None
            except CrossloadError as error:
                raise LoadError(error.problem, None, error.next_step, INACCESSIBLE) from None


def _load(path: Path, scratch: Path, options: Mapping[str, Any]) -> Any:
    model = read_model(FoundFile(path.name, path, True), Supplied(), None)
    own_loader = model.library.tolerant_loader()
    if model.record is None:
        if own_loader:
            return own_loader(path, **options)
        raise BadRecord("it has no record beside it", "`crossload record` writes one.")
    if options and not own_loader:
        raise TypeError(f"load() takes {', '.join(options)} only for an agent")
    saved = model.record.unpack(scratch)
    _leave_out_training(Path(saved.folder))
    loaders = [NATIVE, *(n for n in loaders_of(model.identity.case) if n != MIGRATED)]
    if own_loader and _TOLERANT in loaders:
        loaders = [_TOLERANT]
    elif model.runs_bytecode and minor(saved.versions["python"]) != PYTHON:  # it could crash
        raise _error(path, f"it holds bytecode of Python {saved.versions['python']}", _ADVICE)
    is_adjusted = own_loader and options.keys() - {"env", "device"}
    adjusted = own_loader and functools.partial(own_loader, **{**options, "device": "cpu"})
    failures = []
    with _keeping_variables():
        for loader in loaders:
            judgement, problem = _replay(model, saved, loader, adjusted if is_adjusted else None)
            if not problem:
                but = f"{display(path)}: it answers as recorded, but"
                if judgement.differences:
                    warn(f"{but} {judgement.summary}")
                elif judgement.gap and judgement.gap.what == LEFT_OUT:
                    warn(f"{but} there are {LEFT_OUT}: {judgement.gap.reason}")
                return own_loader(path, **options) if own_loader else _for_use(model, saved, loader)
            failures.append((judgement, problem))
    judgement, problem = failures[0]
    parts = {one.name: one.detail for one in judgement.differences}
    raise LoadError(
        f"{display(path)}: {problem}.", parts or {WHOLE_FILE: problem}, _ADVICE, CHANGED
    )


def _leave_out_training(folder: Path) -> None:
    """A service only calls its model, and should start soon."""
    parts = {key: part for key, part in read_parts(folder).items() if key not in ("resume", "uses")}
    (folder / SNAPSHOT_FILE).write_text(json.dumps({**parts, "stored": {}}), encoding="ascii")


def _replay(
    model: UserModel, saved: SavedModel, loader: str, load: Callable[[Path], Any] | None
) -> tuple[Judgement, str]:
    """Return why the model must not be used, if so. The object that was called is thrown away."""
    with tempfile.TemporaryDirectory(dir=Path(saved.folder).parent) as name:
        folder = Path(name)
        with contextlib.closing(Journal(folder, set(sys.modules))) as journal, _without_traces():
            runner = JobRunner(folder, LoadJob(model.file, saved.folder, loader), journal)
            runner.load = load
            runner.run()
            journal.write("done")
        evidence = read_job(folder, Ending(0), 0, 0, ()).evidence
        snapshots = read_snapshot(Path(saved.folder)), read_snapshot(folder)
        before, after, _ = without_declared(*snapshots)
        judgement = judge(before, after, evidence, saved.versions, saved.versions)
    for raised in evidence.exceptions:
        if raised.type == KeyboardInterrupt.__name__:
            raise KeyboardInterrupt
        what = "does not load" if raised.stage in READING else "fails on its recorded rows"
        return judgement, f"it {what} ({describe_exception(raised)})"
    faults = [one for one in judgement.differences if not one.excused]
    # Where there are no answers, the file's values are all that there is.
    faults = [one for one in faults if one.kind in ("output", "parameter") or not before.outputs]
    for fault in sorted(faults, key=lambda one: one.kind != "output"):
        return judgement, f"it is not as recorded ({fault.kind} {fault.name}: {fault.detail})"
    return judgement, judgement.summary if judgement.verdict == "error" else ""


def _for_use(model: UserModel, saved: SavedModel, loader: str) -> Any:
    case: Case = case_for(model.file)
    assert case.user_file is not None
    parts, path = read_parts(Path(saved.folder)), model.path
    case.remembered = parts["remembered"]
    if not (model.file.is_own_format and path.is_dir()):  # a folder's model may go on reading it
        path = Path(saved.folder, MODEL_FOLDER, parts["file"])
        path.parent.mkdir(exist_ok=True)
        case.user_file.copy_to(path)
    return case.for_use(getattr(case, "load" if loader == NATIVE else f"load_with_{loader}")(path))


@contextlib.contextmanager
def _keeping_variables() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _without_traces() -> Iterator[None]:
    """A job seeds every random generator, and takes over warnings and the log."""
    import numpy

    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        stack.callback(setattr, logging.root, "handlers", list(logging.root.handlers))
        stack.callback(random.setstate, random.getstate())
        stack.callback(numpy.random.set_state, numpy.random.get_state())
        stack.callback(_reseed_libraries_beyond, set(registry.active()))
        for library in registry.active():
            stack.enter_context(library.keeping_random_state())
        yield


def _reseed_libraries_beyond(before: set[Any]) -> None:
    """One that the model imported had no state to keep."""
    for library in set(registry.active()) - before:
        library.seed(random.SystemRandom().getrandbits(32))


def _error(path: Path, problem: str, next_step: str) -> LoadError:
    return LoadError(f"{display(path)}: {problem}.", {WHOLE_FILE: problem}, next_step)
