"""Glob patterns over cell ids, the same in -k, require-exact and expected.toml."""

import fnmatch
import functools
import re
from collections.abc import Iterable

GOLDEN_PREFIX = "golden:"

_TOKEN = re.compile(r"\{[^{}]*\}|\[[^\]]+\]|\*+|.", re.DOTALL)
_BRACES = re.compile(r"\{([^{}]*)\}")


def matches(cell_id: str, patterns: Iterable[str]) -> bool:
    """Whether any pattern selects the cell, and none that starts with `!` does.

    A pattern may leave off the last parts of an id, and may hold `{a,b}`.
    """
    wanted, unwanted = _compile(tuple(patterns))
    return bool(wanted.fullmatch(cell_id)) and not unwanted.fullmatch(cell_id)


def speaks_of(cell_id: str, patterns: tuple[str, ...]) -> bool:
    """As `matches`, for the files that say how cells should come out.

    What is said of a writer holds for its golden models, and one that names no loader means native.
    """
    wanted, unwanted = _compile(patterns, "/native")
    plain_id = cell_id.replace(f"/{GOLDEN_PREFIX}", "/")
    is_wanted = wanted.fullmatch(plain_id) or wanted.fullmatch(cell_id)
    return bool(is_wanted) and not (unwanted.fullmatch(plain_id) or unwanted.fullmatch(cell_id))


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
        is_whole = plain.count("/") == 3
        options.append(_regex(plain) if is_whole else f"(?=.*{loader}$){_regex(plain)}(?:/.*)?")
    return re.compile("|".join(options) or "(?!)")


def _regex(pattern: str) -> str:
    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if text[0] == "{" and len(text) > 1:
            return f"(?:{'|'.join(_regex(item.strip()) for item in text[1:-1].split(','))})"
        if text[0] == "[" and len(text) > 1:
            return fnmatch.translate(text).rpartition("\\")[0]  # less its anchor
        return {"*": ".*", "?": "."}.get(text[0]) or re.escape(text)

    return _TOKEN.sub(translate, pattern)


def _expand(pattern: str) -> list[str]:
    """Spells out the choices that nest, or that span parts of an id. The rest stay in braces."""
    for braces in _BRACES.finditer(pattern):
        before, after = pattern[: braces.start()], pattern[braces.end() :]
        if "/" in braces[1] or before.count("{") > before.count("}"):
            return [
                p for item in braces[1].split(",") for p in _expand(before + item.strip() + after)
            ]
    return [pattern]
