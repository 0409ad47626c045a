"""How the pipeline tells a front what it is doing."""

import contextlib
from collections.abc import Callable, Iterator


class Progress:
    """Says nothing; a front overrides what it wants to show."""

    def note(self, message: str) -> None:
        """Something that the user should read."""

    @contextlib.contextmanager
    def step(self, title: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
        """A step that takes a while. It yields a function to call as each part of it ends."""
        yield lambda detail: None
