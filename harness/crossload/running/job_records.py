"""Read what a job left in its folder."""

import errno
import json
import os
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from crossload.matrix.cases import CaseSource
from crossload.portable.protocol import DISK_FULL, JOURNAL_FILE, OUTPUT_FILE, TRACE_FILE
from crossload.portable.snapshot.writer import SNAPSHOT_FILE
from crossload.results import Raised, Warned
from crossload.running.processes import Ending
from crossload.verdicts.classify import Evidence, describe_exception

_KEPT_BYTES = 4000
_LEAST_ROOM = 1 << 20
_OWN_FAULTS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP")
#: Windows ends a crashed process with one of these statuses. The names are those of POSIX, so that
#: one expected.toml serves every system.
_WINDOWS_FAULTS = {
    0x80000003: "SIGTRAP",  # breakpoint
    0xC0000005: "SIGSEGV",  # access violation
    0xC0000006: "SIGBUS",  # in-page error
    0xC000001D: "SIGILL",  # illegal instruction
    0xC0000094: "SIGFPE",  # integer division by zero
    0xC00000FD: "SIGSEGV",  # stack overflow
    0xC0000374: "SIGABRT",  # heap corruption
    0xC0000409: "SIGABRT",  # fail fast
}


@dataclass(frozen=True)
class JobRecord:
    evidence: Evidence
    skipped: str
    trace: str
    output: str
    seconds: float
    #: When its process began to import, and the files that it read: the worker's, then its own.
    started_ns: int
    used: tuple[tuple[str, ...], list[str]]
    #: False where the machine, rather than the job, may have decided the outcome, or where it
    #: may have read what is not among those files.
    is_repeatable: bool
    lacked_disk: bool

    @property
    def was_killed(self) -> bool:
        """From outside, as by a person or for lack of memory."""
        return self.evidence.ending in ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")


def read_job(
    folder: Path,
    ending: Ending,
    seconds: float,
    started_ns: int,
    used_by_worker: tuple[str, ...],
    redact: Callable[[str], str] = str,
) -> JobRecord:
    stage, calling, skipped, is_done = "start", "", "", False
    exceptions, warnings, used, is_watched = [], [], [], True
    for line in _read(folder / JOURNAL_FILE).split(b"\n")[:-1]:  # a crash can cut the last short
        event = json.loads(line)
        event.update({key: redact(event[key]) for key in ("message", "traceback") if key in event})
        match event.pop("event"):
            case "stage":
                stage, calling = event["stage"], event["detail"]
            case "used":
                used += event["files"]
            case "unwatched":
                is_watched = False
            case "warning":
                warnings.append(Warned(**event))
            case "exception":
                exceptions.append(Raised(**event))
            case "skipped":
                skipped = event["reason"]
            case "done":
                is_done = True
    how = "" if is_done and ending.status == 0 else _describe(ending)
    if how:
        _drop_torn_snapshot(folder / SNAPSHOT_FILE)
    is_starved = any(raised.type in ("MemoryError", "OSError") for raised in exceptions)
    return JobRecord(
        Evidence(stage, calling, how, exceptions, warnings),
        skipped,
        trace=_read(folder / TRACE_FILE)[:_KEPT_BYTES].decode(errors="replace"),
        output=redact(_tail(folder / OUTPUT_FILE)),
        seconds=seconds,
        started_ns=started_ns,
        used=(used_by_worker, used),
        is_repeatable=is_watched and not is_starved and (not how or how in _OWN_FAULTS),
        lacked_disk=ending.status == DISK_FULL
        or (bool(how or exceptions) and _is_disk_full(folder, exceptions)),
    )


def _drop_torn_snapshot(path: Path) -> None:
    try:
        json.loads(_read(path))
    except ValueError:
        path.unlink(missing_ok=True)


def _is_disk_full(folder: Path, exceptions: list[Raised]) -> bool:
    """torch reports a full disk as a broken stream, so the disk itself is asked too."""
    signs = (f"[Errno {errno.ENOSPC}]", f"[Errno {errno.EDQUOT}]")
    is_said = any(sign in raised.message for raised in exceptions for sign in signs)
    return is_said or shutil.disk_usage(folder).free < _LEAST_ROOM


def _describe(ending: Ending) -> str:
    if ending.limit:
        return ending.limit
    if ending.status >= 0:
        return _WINDOWS_FAULTS.get(ending.status, f"an exit with status {ending.status}")
    try:
        return signal.Signals(-ending.status).name
    except ValueError:
        return f"signal {-ending.status}"


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _KEPT_BYTES))
        return file.read(_KEPT_BYTES).decode(errors="replace")


class Failure(NamedTuple):
    stage: str
    #: What went wrong.
    problem: str
    #: The same for a report, with where it happened and what to do.
    summary: str
    #: From outside, so that it says nothing about the case or the file.
    was_killed: bool

    @property
    def is_case_at_fault(self) -> bool:
        return not self.was_killed and self.stage != "start"


def has_failed(record: JobRecord) -> bool:
    return bool(record.evidence.exceptions or record.evidence.ending)


def failure_of(
    record: JobRecord, case: CaseSource, environment: str, found: tuple[str, str] | None = None
) -> Failure:
    """`found` is a stage and a problem that the caller found in what the job left."""
    evidence = record.evidence
    if record.was_killed:
        problem = f"it was killed by {evidence.ending}, perhaps for lack of memory"
        summary = f"{case.name} in {environment}: {problem}. Run it again."
        return Failure(evidence.stage, problem, summary, was_killed=True)
    if found:
        stage, problem = found
    elif evidence.exceptions:
        stage, problem = evidence.stage, describe_exception(evidence.exceptions[0])
    else:
        stage, problem = evidence.stage, f"it ended with {evidence.ending}"
    return Failure(stage, problem, _summary(case, environment, stage, problem), was_killed=False)


def _summary(case: CaseSource, environment: str, stage: str, problem: str) -> str:
    if stage == "start":
        return f"The worker of {environment} does not start: {problem}. Try `crossload clean`."
    if case.user_file:
        return problem
    if case.discover and stage == "build":
        return f"{case.where}: in {environment}, {problem.removeprefix('CaseError: ')}."
    if stage == "import":
        return (
            f"{case.where}: {case.name} does not import in {environment}: {problem}. "
            "Fix the file, or name the package that it needs in `requires`."
        )
    return (
        f"{case.where}: {case.name} fails at the {stage} stage in {environment}: {problem}. "
        "Fix the case, or narrow its `requires` to the versions that it is written for."
    )
