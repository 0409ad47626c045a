"""Make a job, run it and cache it, for both saving and loading."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from crossload.environments.store import Environments
from crossload.matrix.cases import CaseSource
from crossload.portable.protocol import CaseReference, FolderCase, Job
from crossload.progress import Progress
from crossload.running.cache import Cache, own_digest
from crossload.running.job_records import JobRecord
from crossload.running.pool import Pool, Task, WorkerKey
from crossload.running.processes import Limits
from crossload.storage import digest

T = TypeVar("T")


@dataclass
class Jobs:
    environments: Environments
    pool: Pool
    cache: Cache | None
    limits: Limits
    case_names: list[str]
    progress: Progress
    #: A digest of the environment variables that jobs inherit.
    variables: str
    _keys: dict[tuple[str, str], str] = field(default_factory=dict)
    _references: dict[CaseSource, CaseReference] = field(default_factory=dict)
    _started: int = 0
    _bypassed_cache: Cache = field(default_factory=Cache)

    @property
    def setting(self) -> tuple[object, ...]:
        return own_digest(), self.pool.isolation, self.limits, self.variables

    @property
    def all_are_remembered(self) -> bool:
        return self.cache is not None and self.cache.entries_written == self._started

    def key(self, case: CaseSource, environment: str) -> str:
        """All that is known to affect this case's jobs in this environment."""
        if (case.name + case.digest, environment) not in self._keys:
            fingerprint = self.environments.ready[environment].fingerprint
            key = digest(self.setting, str(case.file), case.digest, environment, fingerprint)
            self._keys[case.name + case.digest, environment] = key
        return self._keys[case.name + case.digest, environment]

    def forget_cases(self) -> None:
        self._keys.clear()
        self._references.clear()
        if self.cache:
            self.cache.forget()

    def worker(self, case: CaseSource, environment: str) -> WorkerKey:
        return self.environments.ready[environment], case.warm_up

    def task(
        self,
        case: CaseSource,
        environment: str,
        job: Job,
        finish: Callable[[Path, JobRecord], None],
        *,
        files: str | None = None,
        time_factor: int = 1,
    ) -> Task:
        limits = Limits(self.limits.seconds * time_factor, self.limits.memory)
        return Task(self.worker(case, environment), job, limits, finish, files, case.redact)

    def reference(self, case: CaseSource) -> CaseReference:
        """How a worker finds the case."""
        if case not in self._references:
            self._references[case] = case.user_file or FolderCase(
                str(case.file.parent),
                case.file.stem,
                case.class_name,
                self.case_names,
                case.variant,
            )
        return self._references[case]

    def run(
        self,
        title: str,
        items: list[T],
        make_task: Callable[[T, Callable[[str], None]], Task],
        needed_later: Collection[WorkerKey] = (),
    ) -> None:
        self._started += len(items)
        if items:
            with self.progress.step(title, total=len(items)) as advance:
                tasks = [make_task(item, advance) for item in items]
                self.environments.repair(task.worker[0].name for task in tasks)
                self.pool.run(tasks, needed_later)

    def remember(
        self, key: str, value: object, record: JobRecord, case: CaseSource, environment: str
    ) -> None:
        if self.cache is None:  # what was just seen may disprove what an earlier run kept
            self._bypassed_cache.evict(key)
        elif self.may_remember(case, record):
            self.cache.put(key, value, record, self.environments.ready[environment], case.file)

    def may_remember(self, case: CaseSource, record: JobRecord) -> bool:
        # A case that was edited during the run is no longer the one that the key was made from.
        is_unedited = case.file.stat().st_mtime_ns == case.modified_ns
        return case.is_cacheable and record.is_repeatable and is_unedited
