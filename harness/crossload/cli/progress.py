"""Progress on standard error: a live bar in a terminal, a few plain lines in a log."""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import click

from crossload.progress import Progress
from crossload.reports.summary import as_text

_SECONDS_BETWEEN_LINES = 15


class ShownProgress(Progress):
    def __init__(self, *, is_quiet: bool = False) -> None:
        """A quiet log has a line about a counted step only once that has taken long."""
        self._is_quiet = is_quiet
        self._bars: Any = None

    def note(self, message: str) -> None:
        if self._bars:
            self._bars.console.print(message, markup=False, highlight=False)
        else:
            click.echo(message, err=True)

    @contextlib.contextmanager
    def step(self, title: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
        logged = functools.partial(_logged, is_quiet=self._is_quiet)
        with (self._live if sys.stderr.isatty() else logged)(title, total) as advance:
            yield advance

    @contextlib.contextmanager
    def _live(self, title: str, total: int | None) -> Iterator[Callable[[str], None]]:
        """A step inside another gets a bar below that one's."""
        with contextlib.ExitStack() as stack:
            if self._bars is None:
                self._bars = stack.enter_context(_new_bars())
                stack.callback(setattr, self, "_bars", None)
            bars, task = self._bars, self._bars.add_task(title, total=total, detail="")
            stack.callback(bars.remove_task, task)
            yield lambda detail: bars.update(task, advance=1, detail=as_text(detail))


@contextlib.contextmanager
def _logged(title: str, total: int | None, is_quiet: bool) -> Iterator[Callable[[str], None]]:
    lock = threading.Lock()
    done, last_line = 0, time.monotonic()

    def advance(detail: str) -> None:
        nonlocal done, last_line
        with lock:
            done += 1
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                click.echo(f"{title}: {f'{done}/{total}' if total else detail}", err=True)

    if not (is_quiet and total is not None):
        click.echo(f"{title}: 0/{total}" if total else f"{title} ...", err=True)
    yield advance


def _new_bars() -> Any:
    from rich import console, progress, table

    detail = table.Column(no_wrap=True, overflow="ellipsis", ratio=1)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(24),
        progress.TaskProgressColumn("{task.completed}/{task.total}"),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[detail]}", "dim", markup=False, table_column=detail),
        console=console.Console(stderr=True),
        transient=True,
        expand=True,
    )
