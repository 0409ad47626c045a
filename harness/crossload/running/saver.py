"""Get saved models from the cache, or else from a worker."""

import contextlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from crossload.environments.waiting import alone_with
from crossload.portable.protocol import SaveJob
from crossload.progress import Progress
from crossload.running.job_records import JobRecord
from crossload.running.jobs import Jobs
from crossload.running.pool import Task, WorkerKey
from crossload.running.saving import NotSaved, Save, SavedModel, collect

#: Training a model takes longer than loading it.
_TIME_FACTOR = 5


class Saver:
    def __init__(self, jobs: Jobs, scratch: Path, progress: Progress) -> None:
        self._jobs = jobs
        self._progress = progress
        self._scratch = scratch
        self._known: dict[Save, SavedModel | NotSaved] = {}
        self._checked: set[Save] = set()

    def known(self, save: Save) -> SavedModel | NotSaved | None:
        """Without looking at the files, which a cell that is cached itself does not need."""
        if save not in self._known and (cache := self._jobs.cache):
            key = self._jobs.key(save.case, save.writer)
            if hit := cache.get(key, SavedModel) or cache.get(key, NotSaved):
                self._known[save] = hit
        return self._known.get(save)

    def save(
        self, saves: Iterable[Save], needed_later: Collection[WorkerKey] = (), title: str = "saving"
    ) -> dict[Save, SavedModel | NotSaved]:
        saves = list(dict.fromkeys(saves))
        if lacking := [save for save in saves if not self._is_available(save)]:
            # Not while it is this run's turn: a rebuild waits for runs that may wait for theirs.
            self._jobs.environments.repair(save.writer for save in lacking)
            # Runs side by side, as under `tox -p`, need the same saves: one makes them for all.
            turn = alone_with(lacking[0].case.file.parent, self._progress, "saves the same cases")
            is_shared = self._jobs.cache and lacking[0].case.user_file is None
            with turn if is_shared else contextlib.nullcontext():
                lacking = [save for save in lacking if not self._is_available(save)]
                self._jobs.run(title, lacking, self._task, needed_later)
        return {save: self._known[save] for save in saves}

    def forget(self) -> None:
        self._known.clear()
        self._checked.clear()

    def _is_available(self, save: Save) -> bool:
        if save not in self._checked:
            saved = self.known(save)
            if saved is None or (isinstance(saved, SavedModel) and not saved.is_intact()):
                self._known.pop(save, None)
                return False
            self._checked.add(save)
        return True

    def _task(self, save: Save, advance: Callable[[str], None]) -> Task:
        def finish(folder: Path, record: JobRecord) -> None:
            versions = self._jobs.environments.ready[save.writer].versions
            cache, file = self._jobs.cache, save.case.user_file
            # Its snapshot would hold the user's rows, with columns that the model never reads.
            is_kept = self._jobs.may_remember(save.case, record) and not (file and file.inputs)
            into = (cache.folder if cache and is_kept else self._scratch) / "saves"
            saved = self._known[save] = collect(save, folder, record, into, versions)
            self._checked.add(save)
            if isinstance(saved, SavedModel) and (names := saved.repeated):
                self._progress.note(
                    f"{save.case.name} in {save.writer} saves {len(names)} parameters more than "
                    f"once, such as {names[0]}"
                )
            if is_kept and (isinstance(saved, SavedModel) or saved.is_skip):
                key = self._jobs.key(save.case, save.writer)
                self._jobs.remember(key, saved, record, save.case, save.writer)
            advance(f"{save.case.name} in {save.writer}")

        job = SaveJob(self._jobs.reference(save.case), save.is_anonymous)
        return self._jobs.task(save.case, save.writer, job, finish, time_factor=_TIME_FACTOR)
