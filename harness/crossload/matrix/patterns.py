"""Glob patterns over cell ids, the same in -k, require-exact and expected.toml."""

import fnmatch
import functools
import itertools
import re
from collections.abc import Iterable, Iterator

GOLDEN_PREFIX = "golden:"

_PARTS = 4
_TOKEN = re.compile(r"\[[^\]]+\]|\*+|\w+|\s*,\s*|\{\s*|\s*\}|.", re.DOTALL)


def matches(cell_id: str, patterns: Iterable[str]) -> bool:
    """Whether any pattern selects the cell, and none that starts with `!` does.

    A pattern may leave off the last parts of an id, and may hold `{a,b}`.
    """
    return _index_of(tuple(patterns), False).first(cell_id) is not None


def speaks_of(cell_id: str, patterns: tuple[str, ...]) -> bool:
    """As `matches`, for the files that say how cells should come out.

    What is said of a writer holds for its golden models, and one that names no loader means native.
    """
    return _index_of(patterns, True).first(cell_id) is not None


class PatternIndex:
    """Many lists of patterns, tried at once.

    Each pattern has a bit. Each name, at each place in an id, has the bits of the patterns that
    take it there, so a cell costs four look-ups however many patterns there are.
    """

    def __init__(self, lists: Iterable[tuple[str, ...]], *, of_outcomes: bool) -> None:
        self._of_outcomes = of_outcomes
        self._count = 0
        self._by_part: list[dict[str, int]] = [{} for _ in range(_PARTS)]
        self._taken: list[dict[str, int]] = [{} for _ in range(_PARTS)]
        self._whole: list[tuple[int, str]] = []
        #: Those with fewer parts, whose `*` can span several.
        self._short: list[tuple[int, re.Pattern[str]]] = []
        self._lists = []
        self._first: dict[int, int | None] = {}
        for patterns in lists:
            wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
            unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
            if unwanted and not wanted:
                wanted = ["*"]
            loader = "/native" if of_outcomes else ""
            self._lists.append((self._add(wanted, loader), self._add(unwanted, "")))

    def first(self, cell_id: str) -> int | None:
        """The position of the first list that selects the cell."""
        bits = self._bits(cell_id)
        if self._of_outcomes and GOLDEN_PREFIX in cell_id:
            bits |= self._bits(cell_id.replace(f"/{GOLDEN_PREFIX}", "/"))
        if bits not in self._first:
            selects = (bits & wanted and not bits & unwanted for wanted, unwanted in self._lists)
            self._first[bits] = next((n for n, found in enumerate(selects) if found), None)
        return self._first[bits]

    def _add(self, patterns: list[str], loader: str) -> int:
        """`loader` ends each pattern that does not spell out all four parts."""
        before = self._count
        for plain in (plain for pattern in patterns for plain in _expand(pattern.rstrip("/"))):
            bit, parts = 1 << self._count, plain.split("/")
            self._count += 1
            if len(parts) == _PARTS:
                self._whole.append((bit, plain))
                for bits, part in zip(self._by_part, parts, strict=True):
                    bits[part] = bits.get(part, 0) | bit
            else:
                self._short.append((bit, re.compile(f"{_regex(plain)}(?:/.*)?(?<={loader})")))
        return (1 << self._count) - (1 << before)

    def _bits(self, cell_id: str) -> int:
        names = cell_id.split("/")
        if len(names) == _PARTS:
            try:
                case, writer, reader, loader = self._taken
                bits = case[names[0]] & writer[names[1]] & reader[names[2]] & loader[names[3]]
            except KeyError:
                self._learn(names)
                return self._bits(cell_id)
        else:  # a case's name alone, or the id of a file in a folder
            bits = sum(bit for bit, plain in self._whole if _compiled(plain).fullmatch(cell_id))
        for bit, pattern in self._short:
            if pattern.fullmatch(cell_id):
                bits |= bit
        return bits

    def _learn(self, names: list[str]) -> None:
        for name, taken, parts in zip(names, self._taken, self._by_part, strict=True):
            if name not in taken:
                taken[name] = sum(bits for p, bits in parts.items() if _compiled(p).fullmatch(name))


@functools.cache
def _index_of(patterns: tuple[str, ...], of_outcomes: bool) -> PatternIndex:
    return PatternIndex([patterns], of_outcomes=of_outcomes)


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(_regex(pattern))


def _regex(pattern: str) -> str:
    spans = list(_braces(pattern))
    closing = {end - 1 for _, end in spans}
    opening = {start for start, _ in spans}

    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if token.start() in opening:
            return "(?:"
        if token.end() - 1 in closing:
            return ")"
        if text.strip() == "," and any(start < token.start() < end for start, end in spans):
            return "|"
        if text[0] == "[" and len(text) > 1:
            return fnmatch.translate(text).rpartition("\\")[0]  # less its anchor
        return {"*": ".*", "?": "."}.get(text[0]) or re.escape(text)

    return _TOKEN.sub(translate, pattern)


def _braces(pattern: str) -> Iterator[tuple[int, int]]:
    """The span of each pair, inner ones first. A brace with no partner is a plain letter."""
    opened = []
    for token in re.finditer(r"\[[^\]]+\]|[{}]", pattern):
        if token[0] == "{":
            opened.append(token.start())
        elif token[0] == "}" and opened:
            yield opened.pop(), token.end()


def _expand(pattern: str) -> list[str]:
    """Spells out the choices that span parts of an id. The rest stay in braces."""
    spans = list(_braces(pattern))
    for start, end in sorted(spans):
        if "/" in pattern[start:end]:
            inner = [range(*span) for span in spans if start < span[0] < end]
            commas = (start + found.start() for found in re.finditer(",", pattern[start:end]))
            cuts = [start, *(c for c in commas if not any(c in span for span in inner)), end - 1]
            items = (pattern[left + 1 : right].strip() for left, right in itertools.pairwise(cuts))
            return [p for item in items for p in _expand(pattern[:start] + item + pattern[end:])]
    return [pattern]
