"""Progress reporting from the pipeline to the command line, tox or pytest."""

import contextlib
from collections.abc import Callable, Iterator


class Progress:
    """Shows nothing. Subclasses override what they want to show."""

    def note(self, message: str) -> None:
        """Show a message to the user."""

    @contextlib.contextmanager
    def step(self, title: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
        """Report a slow step. Yields a function to call as each item finishes."""
        yield lambda detail: None
