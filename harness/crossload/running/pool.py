"""Keep every core busy with jobs, and import each library as seldom as possible."""

import collections
import errno
import importlib
import itertools
import os
import shutil
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from crossload.environments.installed import ReadyEnvironment
from crossload.portable import protocol
from crossload.portable.protocol import JOB_FILE, MODEL_FOLDER, WarmUp
from crossload.running.job_records import JobRecord, read_job
from crossload.running.processes import (
    Ending,
    Isolation,
    Limits,
    WarmWorker,
    WorkerLost,
    run_in_new_process,
)
from crossload.storage.writing import copy_folder

WorkerKey = tuple[ReadyEnvironment, WarmUp]

_MEMORY_TO_SPARE = 3 * 10**9


@dataclass(frozen=True, slots=True)
class Task:
    worker: WorkerKey
    job: protocol.Job
    limits: Limits
    #: Called with the job's folder, which is removed afterwards.
    finish: Callable[[Path, JobRecord], None]
    #: Model files, of which the job gets a copy: no load can then spoil them for the next.
    files: str | None = None
    redact: Callable[[str], str] = str


class Pool:
    def __init__(
        self,
        scratch: Path,
        jobs: int,
        isolation: Isolation,
        variables: dict[str, str],
        keep_workers: bool,
    ) -> None:
        self._variables = variables
        self._keeps_all = keep_workers
        self._scratch = scratch
        self._cores = threading.Semaphore(jobs)
        #: One more, which has the next job ready while another thread judges the last.
        self._threads = jobs + (jobs > 1)
        self.isolation = isolation
        self._numbers = itertools.count()
        self._stop = threading.Event()
        self._changed = threading.Condition()
        self._workers: dict[WorkerKey, WarmWorker] = {}
        self._warming: set[WorkerKey] = set()
        self._waiting: dict[WorkerKey, collections.deque[Task]] = {}
        self._unfinished: collections.Counter[WorkerKey] = collections.Counter()
        self._needed_later: Collection[WorkerKey] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def run(self, tasks: list[Task], needed_later: Collection[WorkerKey] = ()) -> None:
        """It empties the list, so that a finished task's memory is free for its result."""
        self._needed_later = needed_later
        for task in tasks:
            self._waiting.setdefault(task.worker, collections.deque()).append(task)
            self._unfinished[task.worker] += 1
        tasks.clear()
        with ThreadPoolExecutor(self._threads) as threads:
            try:
                futures = [threads.submit(self._work) for _ in range(self._threads)]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                with self._changed:
                    self._stop.set()
                    self._changed.notify_all()
                raise

    def _work(self) -> None:
        while (step := self._next_step()) is not None:
            if isinstance(step, Task):
                self._run_task(step)
            else:
                with self._cores:
                    self._warm_up(step)

    def _next_step(self) -> Task | WorkerKey | None:
        """A task whose worker is warm; or else a worker to warm up, the busiest first."""
        with self._changed:
            while self._waiting and not self._stop.is_set():
                free = [key for key in self._waiting if key not in self._warming]
                for key in free:
                    if key in self._workers or self.isolation == "process":
                        task = self._waiting[key].popleft()
                        if not self._waiting[key]:
                            del self._waiting[key]
                        return task
                if free:
                    key = max(free, key=lambda key: len(self._waiting[key]))
                    self._warming.add(key)
                    return key
                self._changed.wait()
            return None

    def _warm_up(self, key: WorkerKey) -> None:
        worker = self._workers[key] = WarmWorker(
            *key, self._variables, self._new_folder() / "worker.txt"
        )
        importlib.import_module("numpy.ma")  # comparing needs it, and this thread only waits now
        worker.wait_until_warm(self._stop)
        with self._changed:
            self._warming.remove(key)
            self._changed.notify_all()

    def _run_task(self, task: Task) -> None:
        worker = self._workers.get(task.worker)
        try:
            self._attempt(task, worker if worker and worker.can_fork else None)
        except WorkerLost:
            with self._changed:
                if self._workers.get(task.worker) is worker:  # the next task warms another
                    self._workers.pop(task.worker).close()
            self._attempt(task, None)
        with self._changed:
            self._unfinished[task.worker] -= 1
            is_idle = not self._unfinished[task.worker] and task.worker in self._workers
            if is_idle and not self._keeps(task.worker):
                self._workers.pop(task.worker).close()

    def _keeps(self, key: WorkerKey) -> bool:
        is_needed = self._keeps_all or key in self._needed_later
        return is_needed and psutil.virtual_memory().available > _MEMORY_TO_SPARE

    def _attempt(self, task: Task, worker: WarmWorker | None) -> None:
        folder = self._new_folder()
        try:
            (folder / JOB_FILE).write_text(protocol.encode(task.job))
            if task.files:
                copy_folder(task.files, folder / MODEL_FOLDER)
            with self._cores:
                if self._stop.is_set():
                    return
                started_ns, start = time.time_ns(), time.perf_counter()
                if worker:
                    ending = worker.run(folder, task.limits, self._stop)
                    started_ns, used = worker.started_ns, worker.used
                else:
                    ending = self._run_alone(task, folder)
                    used = ()
            if not self._stop.is_set():
                seconds = time.perf_counter() - start
                record = read_job(folder, ending, seconds, started_ns, used, task.redact)
                if record.lacked_disk:  # which says nothing of the model
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self._scratch.parent)
                task.finish(folder, record)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _run_alone(self, task: Task, folder: Path) -> Ending:
        return run_in_new_process(task.worker[0], self._variables, folder, task.limits, self._stop)

    def _new_folder(self) -> Path:
        folder = self._scratch / str(next(self._numbers))
        folder.mkdir()
        return folder
