"""Progress on standard error: a live bar in a terminal, a few plain lines in a log."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

import click

from crossload.progress import Progress

_SECONDS_BETWEEN_LINES = 15


class ShownProgress(Progress):
    def note(self, message: str) -> None:
        click.echo(message, err=True)

    @contextlib.contextmanager
    def step(self, title: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
        with (_live if sys.stderr.isatty() else _logged)(title, total) as advance:
            yield advance


@contextlib.contextmanager
def _logged(title: str, total: int | None) -> Iterator[Callable[[str], None]]:
    lock = threading.Lock()
    done, last_line = 0, time.monotonic()

    def advance(detail: str) -> None:
        nonlocal done, last_line
        with lock:
            done += 1
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                click.echo(f"{title}: {f'{done}/{total}' if total else detail}", err=True)

    click.echo(f"{title}: 0/{total}" if total else f"{title} ...", err=True)
    yield advance


@contextlib.contextmanager
def _live(title: str, total: int | None) -> Iterator[Callable[[str], None]]:
    from rich import console, progress, table

    detail_column = table.Column(no_wrap=True, overflow="ellipsis", ratio=1)
    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        *([progress.BarColumn(24), progress.MofNCompleteColumn()] if total else []),
        progress.TimeElapsedColumn(),
        progress.TextColumn(
            "{task.fields[detail]}", "dim", markup=False, table_column=detail_column
        ),
        console=console.Console(stderr=True),
        transient=True,
        expand=True,
    ) as bar:
        task = bar.add_task(title, total=total, detail="")
        yield lambda detail: bar.update(task, advance=1, detail=detail)
