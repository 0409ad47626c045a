"""The errors and the warning raised while a saved file is read."""

from __future__ import annotations

import contextlib
import sys
import warnings
from typing import Iterator, Mapping

#: The key in `LoadError.failures` when the whole file is at fault.
WHOLE_FILE = "(file)"

# The values of `kind`, which says why a file was not read.
#: The format is known, and the file is truncated or corrupt.
DAMAGED = "damaged"
#: The content is in no format that crossload knows, or is not a model.
UNRECOGNIZED = "unrecognized"
#: The format is known, but crossload cannot read this file or this part of it.
UNSUPPORTED = "unsupported"
#: The file exceeds a size limit, or the available memory.
LIMIT = "limit"
#: The file is missing, or the operating system refuses to read it.
INACCESSIBLE = "inaccessible"


class LoadError(Exception):
    """A file cannot be loaded as it was saved.

    `failures` gives the cause for each part that failed. `kind` is "damaged", "unrecognized",
    "unsupported", "limit" or "inaccessible".
    """

    def __init__(
        self,
        message: str,
        failures: Mapping[str, str] | None = None,
        next_step: str = "",
        kind: str = UNSUPPORTED,
    ) -> None:
        super().__init__(f"{message} {next_step}" if next_step else message)
        self.failures = dict(failures or {})
        self.problem, self.next_step, self.kind = message, next_step, kind


class LoadWarning(UserWarning):
    """A file was loaded, but not completely as it was saved or as was asked."""


class Unreadable(Exception):
    """Why a file cannot be read, and what to do. The caller adds the file's name."""

    kind = UNSUPPORTED
    next_step = "Load it with the library that wrote it."

    def __init__(self, problem: str, next_step: str = "") -> None:
        super().__init__(problem)
        self.next_step = next_step or self.next_step


class Damaged(Unreadable):
    kind = DAMAGED
    next_step = "Copy or download it again."


class Unrecognized(Unreadable):
    kind = UNRECOGNIZED
    next_step = "Give a saved model."


class NoModel(Unrecognized):
    """The file is intact, but is not a model."""


class OverLimit(Unreadable):
    kind = LIMIT


class Inaccessible(Unreadable):
    kind = INACCESSIBLE
    next_step = "Check the path."


@contextlib.contextmanager
def unreadable_on_error() -> Iterator[None]:
    """Blame any unexpected exception on the file, whose content can be anything."""
    try:
        yield
    except (Unreadable, LoadError, Warning, OSError, MemoryError):
        raise
    except Exception as error:
        raise Unreadable(f"crossload cannot read its content ({describe_error(error)})") from error


def warn(message: str) -> None:
    """Issue a LoadWarning that points at the first caller outside crossload."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("crossload."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, LoadWarning, stacklevel=level)


def describe_error(error: BaseException) -> str:
    text = " ".join(str(error).split())[:300]
    if isinstance(error, (Unreadable, LoadError)):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


class NotMigratable(Exception):
    """An object has no faithful form in the reader. The message names it and says why."""

    #: A file for `--steps`, to be completed.
    steps = ""

    def __init__(self, problem: str, next_step: str = "Keep the environment that wrote it."):
        super().__init__(problem)
        self.next_step = next_step


class CaseError(Exception):
    """The case, not the library under test, is at fault."""
