"""Waiting for a lock that another run holds."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import filelock

from crossload.progress import Progress


@contextlib.contextmanager
def holding(
    acquire: Callable[..., AbstractContextManager[object]], progress: Progress, what: str
) -> Iterator[None]:
    held = None
    try:
        held = acquire(blocking=False)
    except filelock.Timeout:
        with progress.step(f"waiting for another run that {what}"):
            while held is None:  # in short waits, so that Ctrl-C gets through
                with contextlib.suppress(filelock.Timeout):
                    held = acquire(timeout=0.25)
    with held:
        yield
