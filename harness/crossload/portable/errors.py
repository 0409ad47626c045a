"""How reading a saved file fails."""

from __future__ import annotations

from typing import Mapping

#: The key in `LoadError.failures` where the file as a whole is at fault.
WHOLE_FILE = "(file)"
FETCH_AGAIN = "Copy or download it again."


class LoadError(Exception):
    """A file cannot be loaded as it was saved. `failures` says why, for each part that failed."""

    def __init__(
        self, message: str, failures: Mapping[str, str] | None = None, next_step: str = ""
    ) -> None:
        super().__init__(f"{message} {next_step}" if next_step else message)
        self.failures = dict(failures or {})
        self.problem, self.next_step = message, next_step


class LoadWarning(UserWarning):
    """A model was loaded, but not quite as it was saved or as was asked."""


class Unreadable(Exception):
    """Why a file cannot be read, and what to do. The caller adds the file's name."""

    def __init__(self, problem: str, next_step: str = FETCH_AGAIN) -> None:
        super().__init__(problem)
        self.next_step = next_step


class NoModel(Unreadable):
    """The file is sound, but something else than a model."""


def describe_error(error: BaseException) -> str:
    text = " ".join(str(error).split())[:300]
    if isinstance(error, (Unreadable, LoadError)):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
