"""Collect what a job's snapshot leaves out. Each job has a process, and so a list, of its own."""

from __future__ import annotations

import contextlib
from typing import Iterator

from crossload.portable.protocol import Gap

#: By what each is about.
REPORTED: dict[str, Gap] = {}
_model_path = [""]


def report_gap(what: str, reason: str, kind: str = Gap.NO_EVIDENCE) -> None:
    """List a part of the model as unchecked. By default, that makes it `unverified` at best."""
    REPORTED[what] = Gap(what, reason, kind)


def report_uncalled(path: str, reason: str, kind: str = Gap.NO_EVIDENCE) -> None:
    """Report that the model at this path, or this part of the current one, gave no outputs."""
    report_gap(Gap.outputs_of(".".join(filter(None, [_model_path[-1], path]))), reason, kind)


@contextlib.contextmanager
def inside(path: str) -> Iterator[None]:
    """Make the model at this path the current one."""
    _model_path.append(path)
    try:
        yield
    finally:
        _model_path.pop()


@contextlib.contextmanager
def discarded() -> Iterator[None]:
    before = dict(REPORTED)
    try:
        yield
    finally:
        REPORTED.clear()
        REPORTED.update(before)
