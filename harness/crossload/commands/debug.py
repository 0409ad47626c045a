"""`debug`: run one cell in the foreground, on the terminal's own input and output."""

import functools
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from crossload.errors import BadInput, CrossloadError
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.portable.protocol import MODEL_FOLDER, NATIVE, SaveJob
from crossload.portable.worker.debugging import QUIT
from crossload.progress import Progress
from crossload.results import Results
from crossload.running import pipeline
from crossload.running.discovery import discover_for
from crossload.running.pool import Pool, Task, WorkerKey
from crossload.running.processes import Ending, run_in_foreground
from crossload.running.session import Options
from crossload.storage import display, folder_digest, path_digest
from crossload.storage.writing import (
    copy_folder,
    create_if_missing,
    move_to_free_place,
    numbered,
    staged,
)

_MOST_NAMED = 5


def debug(plan: Plan, cell: Cell, progress: Progress) -> Results:
    """Save and load again, whatever the cache holds. The results hold that one cell."""
    root = plan.matrix.results_path.parent / "debug"
    create_if_missing(root / ".gitignore", "*\n")
    kept = root / cell.id.replace("/", "--").replace(":", "-")
    options = Options(
        isolation="process",
        use_cache=False,
        require_interpreters=True,
        make_pool=functools.partial(_Foreground, kept=kept, progress=progress),
    )
    selection = Selection(patterns=(cell.id,), loaders=(cell.loader,))
    results = pipeline.run(plan, selection, options, progress)
    results.findings = []  # they speak of the whole matrix
    return results


def one_cell(plan: Plan, pattern: str, progress: Progress) -> Cell:
    whole = f"{pattern}/{NATIVE}" if pattern.count("/") == 2 else pattern
    discover_for(plan, Selection(patterns=(whole,)), progress)
    cells = plan.select(Selection(patterns=(whole,)))
    if len(cells) > 1:
        raise BadInput(
            f"{pattern!r} matches {len(cells)} cells.", f"Name one, such as {cells[0].id}."
        )
    return cells[0]


class _Foreground(Pool):
    """Runs each job on the terminal, and keeps a copy of the saved file in `kept`."""

    def __init__(self, *arguments: Any, kept: Path, progress: Progress) -> None:
        super().__init__(*arguments)
        self._kept, self._progress = kept, progress
        self._is_kept = False
        if debugger := os.environ.get("PYTHONBREAKPOINT"):
            self._variables = {**self._variables, "PYTHONBREAKPOINT": debugger}

    def run(self, tasks: list[Task], needed_later: Collection[WorkerKey] = ()) -> None:
        for task in tasks:  # in the main thread, which alone can leave Ctrl-C to the debugger
            self._attempt(task, None)

    def _run_alone(self, task: Task, folder: Path) -> Ending:
        environment = task.worker[0]
        if task.files:
            self._keep(folder)  # before the load can change it
            self._progress.note(f"Loading in {environment.name}, with {environment.executable}")
        elif isinstance(task.job, SaveJob):
            self._progress.note(f"Saving in {environment.name}, with {environment.executable}")
        ending = run_in_foreground(environment, self._variables, folder)
        self._keep(folder)  # even what a failed save left
        if ending.status == QUIT:
            raise CrossloadError(
                "The cell was stopped in the debugger, so it has no verdict.",
                "At a breakpoint, `c` lets it go on.",
            )
        return ending

    def _keep(self, folder: Path) -> None:
        files = folder / MODEL_FOLDER
        if self._is_kept or not any(files.glob("*")):
            return
        self._is_kept, content = True, folder_digest(files)
        # An earlier run's file stays: it may have been edited, or have notes beside it.
        kept = next(p for p in numbered(self._kept) if not p.exists() or path_digest(p) == content)
        if not kept.exists():
            with staged(kept) as new:
                copy_folder(files, new)
                move_to_free_place(new, kept)
        saved = sorted(kept.iterdir())
        for path in saved if len(saved) <= _MOST_NAMED else [kept]:
            self._progress.note(f"The saved file is kept: {display(path)}")
