"""Glob patterns over cell ids, the same in -k, require-exact and expected.toml."""

import fnmatch
import functools
import re
from collections.abc import Iterable

from crossload.errors import suggest
from crossload.matrix.toml_tables import Table

GOLDEN_PREFIX = "golden:"

_PARTS = 4
_TOKEN = re.compile(r"\[[^\]]+\]|\*+|\W")
#: Inside [...], these are plain letters.
_ESCAPES = {ord(letter): rf"\x{ord(letter):x}" for letter in "{,}/"}
_REFERENCE = re.compile(r"\$(\w*)")
_compiled = functools.cache(re.compile)


def matches(cell_id: str, patterns: Iterable[str]) -> bool:
    """Whether any pattern selects the cell, and none that starts with `!` does.

    A pattern may leave off the last parts of an id, and may hold `{a,b}`.
    """
    return _index_of(tuple(patterns), False).first(cell_id) is not None


def matches_outcome(cell_id: str, patterns: tuple[str, ...]) -> bool:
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
        for plain in (plain for pattern in patterns for plain in _regexes(pattern)):
            bit, parts = 1 << self._count, plain.split("/")
            self._count += 1
            if len(parts) == _PARTS:
                self._whole.append((bit, plain))
                for bits, part in zip(self._by_part, parts, strict=True):
                    bits[part] = bits.get(part, 0) | bit
            else:
                self._short.append((bit, re.compile(f"{plain}(?:/.*)?(?<={loader})")))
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


def _regexes(pattern: str) -> list[str]:
    """One for each choice in braces that spans parts of an id. Other choices need no more."""

    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if text[0] == "[" and len(text) > 1:
            return fnmatch.translate(text).rpartition("\\")[0].translate(_ESCAPES)  # no anchor
        if text in "{}" or text.isspace():
            return text
        return {"*": ".*", "?": "."}.get(text[0]) or re.escape(text)

    return _expand(_TOKEN.sub(translate, pattern.rstrip("/")))


def _expand(text: str) -> list[str]:
    """Inner braces first. One with no partner is a plain letter, as it is in a regex."""
    if not (found := re.search(r"\{([^{}/]*)\}", text) or re.search(r"\{([^{}]*)\}", text)):
        return [text]
    items = [item.strip() for item in found[1].split(",")]
    choices = items if "/" in found[1] else [f"(?:{'|'.join(items)})"]
    before, after = text[: found.start()], text[found.end() :]
    return list(dict.fromkeys(each for item in choices for each in _expand(before + item + after)))


class Groups:
    """Named lists of environments or cases, which a pattern can refer to as `$name`."""

    def __init__(self, document: Table) -> None:
        found = document.get("groups", dict, 'a table such as { old = ["v1.*", "v2.0"] }')
        table = Table(found or {}, f"{document.where}, groups")
        self._members: dict[str, str] = {}
        for name in table.values:
            if not re.fullmatch(r"\w+", name):
                raise table.error(f"{name!r} cannot name a group", "Use letters, digits and _.")
            members = table.texts(name)
            if not members or any("/" in member or "!" in member[:1] for member in members):
                raise table.wrong_value(name, "a list of names or patterns, with no / or !")
            self._members[name] = self.spell_out(f"{{{','.join(members)}}}", table)[1:-1]

    def spell_out(self, pattern: str, where: Table) -> str:
        def members_of(reference: re.Match[str]) -> str:
            if reference[1] not in self._members:
                raise where.error(
                    f"{reference[0]} is not a group that is defined above it",
                    suggest(reference[1], self._members),
                )
            before, after = pattern[: reference.start()], pattern[reference.end() :]
            is_one_choice = before.rstrip().endswith(("{", ",")) and after.startswith((",", "}"))
            members = self._members[reference[1]]
            return members if is_one_choice else f"{{{members}}}"

        return _REFERENCE.sub(members_of, pattern)
