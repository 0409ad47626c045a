"""Glob patterns over cell ids, the same in -k, require-exact and expected.toml."""

import fnmatch
import functools
import re
from collections.abc import Iterable

GOLDEN_PREFIX = "golden:"

_BRACES = re.compile(r"\{([^{}]*)\}")


def matches(cell_id: str, patterns: Iterable[str]) -> bool:
    """Whether any pattern selects the cell, and none that starts with `!` does.

    A pattern may leave off the last parts of an id, and may hold `{a,b}`.
    """
    wanted, unwanted = _compile(tuple(patterns))
    return bool(wanted.match(cell_id)) and not unwanted.match(cell_id)


def matches_with_golden(cell_id: str, patterns: Iterable[str]) -> bool:
    """As `matches`, where what is said of a writer also holds for its golden models."""
    wanted, unwanted = _compile(tuple(patterns))
    ids = {cell_id, cell_id.replace(f"/{GOLDEN_PREFIX}", "/")}
    return any(map(wanted.match, ids)) and not any(map(unwanted.match, ids))


@functools.cache
def _compile(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return _any_of(wanted or ["*"] * bool(unwanted)), _any_of(unwanted)


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    options = [
        fnmatch.translate(plain + ending)
        for pattern in patterns
        for plain in _expand(pattern.rstrip("/"))
        for ending in (("",) if plain.count("/") == 3 else ("", "/*"))
    ]
    return re.compile("|".join(options) or "(?!)")


def _expand(pattern: str) -> list[str]:
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [p for item in braces[1].split(",") for p in _expand(before + item.strip() + after)]
