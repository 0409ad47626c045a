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


def speaks_of(cell_id: str, patterns: tuple[str, ...]) -> bool:
    """As `matches`, for the files that say how cells should come out.

    What is said of a writer holds for its golden models, and one that names no loader means native.
    """
    wanted, unwanted = _compile(patterns, "/native")
    ids = {cell_id, cell_id.replace(f"/{GOLDEN_PREFIX}", "/")}
    return any(map(wanted.match, ids)) and not any(map(unwanted.match, ids))


@functools.cache
def _compile(
    patterns: tuple[str, ...], loader: str = ""
) -> tuple[re.Pattern[str], re.Pattern[str]]:
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return _any_of(wanted or ["*"] * bool(unwanted), loader), _any_of(unwanted, "")


def _any_of(patterns: list[str], loader: str) -> re.Pattern[str]:
    """`loader` ends each pattern that does not spell out all four parts."""
    options = []
    for plain in (plain for pattern in patterns for plain in _expand(pattern.rstrip("/"))):
        if plain.count("/") == 3:
            options.append(fnmatch.translate(plain))
        else:
            options += [f"(?=.*{loader}$){fnmatch.translate(plain + end)}" for end in ("", "/*")]
    return re.compile("|".join(options) or "(?!)")


def _expand(pattern: str) -> list[str]:
    if not (braces := _BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [p for item in braces[1].split(",") for p in _expand(before + item.strip() + after)]
