"""Expand an [[environment]] that has `factors` into one entry for each combination."""

import datetime
import itertools
import math
import re
from fnmatch import fnmatchcase
from typing import Any

from crossload.errors import suggest
from crossload.matrix import release_lists
from crossload.matrix.release_lists import ReleaseSource
from crossload.matrix.toml_tables import Table

KEYS = ("factors", "exclude")
MAX_COMBINATIONS = 2000

#: What each placeholder of one factor stands for: `release`, and `release.python` of a table.
_Choice = dict[str, Any]
#: A glob such as `{a,b}` is no placeholder, and `{{a}}` stands for the text `{a}`.
_PLACEHOLDER = re.compile(r"\{(\{[\w.-]+\})\}|\{\s*([A-Za-z_][\w-]*(?:\.[\w-]+)?)\s*\}")
_FACTORS = 'a table of lists, such as { py = ["3.11", "3.12"] }'
#: What the index may not be able to say of a release.
_UNKNOWN = {
    "python": (
        "has no file for Python 3.7 or later",
        "Start `from-index` at a later release, or leave this one out with `exclude`.",
    ),
    "date": (
        "has no upload time on the index",
        "Remove `as-of`, or run `crossload lock` with an index that gives upload times.",
    ),
}


def expand(entry: Table, releases: ReleaseSource) -> list[dict[str, Any]]:
    """The first factor changes slowest, so that listing its oldest value first keeps the order."""
    if "factors" not in entry.values:
        if "exclude" in entry.values:
            raise entry.error("has 'exclude' but no 'factors'", "Add factors, or remove it.")
        return [entry.values]
    given = Table(entry.get("factors", dict, _FACTORS) or {}, f"{entry.where}, factors")
    if not given.values:
        raise entry.wrong_value("factors", _FACTORS)
    queries = {
        name: release_lists.read_query(
            Table(value, f"{given.where}.{name}"), str(entry.values.get("index-variable", ""))
        )
        for name, value in given.values.items()
        if isinstance(value, dict)
    }
    listed = {name: [r.as_factor() for r in releases(query)] for name, query in queries.items()}
    given = Table({**given.values, **listed}, given.where)
    factors = {name: _choices(given, name) for name in given.values}
    if (count := math.prod(map(len, factors.values()))) > MAX_COMBINATIONS:
        raise given.error(
            f"give {count} combinations, and the limit is {MAX_COMBINATIONS}", "List fewer values."
        )
    combinations = [
        {key: value for choice in choices for key, value in choice.items()}
        for choices in itertools.product(*factors.values())
    ]
    template = {key: value for key, value in entry.values.items() if key not in KEYS}
    _check_use(entry, template, factors)
    kept = _without_excluded(entry, combinations, moving=set(queries))
    for name, combination in itertools.product(queries, kept):
        for field, (problem, advice) in _UNKNOWN.items():
            if f"{name}.{field}" in _used(template) - combination.keys():
                release = f"{combination[name]} of {queries[name].requirement!r}"
                raise entry.error(f"the release {release} {problem}", advice)
    return [_filled(template, combination, entry) for combination in kept]


def _choices(factors: Table, name: str) -> list[_Choice]:
    if not re.fullmatch(r"[A-Za-z_][\w-]*", name):
        raise factors.error(f"{name!r} cannot name a factor", "Use letters, digits, _ and -.")
    given = factors.values[name]
    choices = []
    for value in given if isinstance(given, list) else [given]:
        fields = value if isinstance(value, dict) else {}
        first = next(iter(fields.values()), None) if isinstance(value, dict) else value
        if not isinstance(first, str | int | datetime.date):
            raise factors.wrong_value(name, "a list of strings, or of tables that start with one")
        choices.append({name: first, **{f"{name}.{key}": item for key, item in fields.items()}})
    if not choices:
        raise factors.error(f"{name!r} has no value", "List at least one, or remove the factor.")
    return choices


def _check_use(entry: Table, template: dict[str, Any], factors: dict[str, list[_Choice]]) -> None:
    """A factor that only changes the name would give copies that look like a wider test."""
    settings = {key: value for key, value in template.items() if key != "name"}
    used = {key.partition(".")[0] for key in _used(settings)}
    for name, choices in factors.items():
        if name not in used and len(choices) > 1 and used <= factors.keys():
            raise entry.error(
                f"no setting uses the factor {name!r}, so its environments would all be the same",
                f"Put {{{name}}} in `python`, `packages` or `env`, or remove the factor.",
            )


def _used(template: dict[str, Any]) -> set[str]:
    return {found[2] for found in _PLACEHOLDER.finditer(repr(template)) if found[2]}


def _without_excluded(entry: Table, combinations: list[_Choice], moving: set[str]) -> list[_Choice]:
    """A rule for one of the `moving` factors may outlive its release, and is then no mistake."""
    known = {key for combination in combinations for key in combination}
    kept = combinations
    for rule in entry.tables("exclude"):
        wanted = _patterns(rule)
        for key in wanted.keys() - known:
            raise rule.error(f"{key!r} is not a factor", suggest(key, known))
        fixed = {key: value for key, value in wanted.items() if key.split(".")[0] not in moving}
        if not wanted or not any(_matches(fixed, each) for each in combinations):
            raise rule.error("matches no combination of the factors", "Correct or remove it.")
        kept = [each for each in kept if not _matches(wanted, each)]
    if not kept:
        raise entry.error("'exclude' leaves no combination", "Exclude less, or remove the entry.")
    return kept


def _patterns(rule: Table) -> dict[str, list[str]]:
    """TOML reads `release.python = "3.9"` as a nested table."""
    flat = {}
    for name, value in rule.values.items():
        nested = isinstance(value, dict)
        flat.update({f"{name}.{k}": v for k, v in value.items()} if nested else {name: value})
    return {
        key: [_text(item) for item in (value if isinstance(value, list) else [value])]
        for key, value in flat.items()
    }


def _matches(wanted: dict[str, list[str]], combination: _Choice) -> bool:
    return all(
        key in combination
        and any(fnmatchcase(text := _text(combination[key]), p) or text == p for p in patterns)
        for key, patterns in wanted.items()
    )


def _filled(value: Any, combination: _Choice, entry: Table) -> Any:
    def look_up(key: str) -> Any:
        factor, _, field = key.partition(".")
        if factor not in combination:
            raise entry.error(f"{{{key}}} is not a factor", suggest(key, combination))
        if key not in combination:
            raise entry.error(
                f"{factor} {_text(combination[factor])} has no {field!r}",
                f"Give every value of {factor!r} as a table with that key.",
            )
        return combination[key]

    def as_text(found: re.Match[str]) -> str:
        if found[2] and isinstance(look_up(found[2]), list | dict):
            raise entry.error(
                f"{found[0]} is a list or a table, but stands inside the text {value!r}",
                f'Write it alone, as "{found[0]}".',
            )
        return found[1] or _text(look_up(found[2]))

    if isinstance(value, dict):
        return {key: _filled(item, combination, entry) for key, item in value.items()}
    if isinstance(value, list):
        items = [_filled(item, combination, entry) for item in value]
        return [each for item in items for each in (item if isinstance(item, list) else [item])]
    if not isinstance(value, str):
        return value
    whole = _PLACEHOLDER.fullmatch(value)
    if whole and whole[2] and isinstance(look_up(whole[2]), list | dict | bool):
        return look_up(whole[2])
    return _PLACEHOLDER.sub(as_text, value)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
