"""Errors that end a command with a message instead of a traceback."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class ExitStatus(IntEnum):
    OK = 0
    FINDINGS = 1
    BAD_INPUT = 2
    COULD_NOT_FINISH = 3


class CrossloadError(Exception):
    """An error with a problem and a next step."""

    exit_status = ExitStatus.COULD_NOT_FINISH

    def __init__(self, problem: str, next_step: str) -> None:
        super().__init__(problem, next_step)
        self.problem = problem
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.problem}\n{self.next_step}"


class BadInput(CrossloadError):
    """A user's file or argument is invalid."""

    exit_status = ExitStatus.BAD_INPUT


class MissingInterpreter(CrossloadError):
    """An environment's Python, or a program that it needs, is not on this machine."""


class NoWheel(MissingInterpreter):
    """A release that an environment needs was not published for this platform."""


class NewerFormat(BadInput):
    """The file was written by a newer crossload."""

    @classmethod
    def check(cls, where: str, found: int, newest: int) -> None:
        if found > newest:
            problem = f"{where}: has format {found}, and this crossload reads up to {newest}."
            raise cls(problem, "Upgrade crossload.")


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a hint for a name that is not among the choices."""
    choices = list(dict.fromkeys(choices))
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    shown = ", ".join(choices[:12]) + (", ..." if len(choices) > 12 else "")
    return f"Choose from: {shown}." if choices else "There are none to choose from."
