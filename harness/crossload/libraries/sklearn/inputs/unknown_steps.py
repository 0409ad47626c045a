"""Inputs for a step that no plugin knows: from what it stored, and by trying what it takes."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from typing import Any, Collection, Iterator, NamedTuple, Sequence

import numpy as np

from crossload.libraries.sklearn.inputs import numbers, samples
from crossload.libraries.sklearn.inputs.batches import as_argument, batch_of, columns_of
from crossload.libraries.sklearn.inputs.samples import Column, Sample
from crossload.libraries.sklearn.parts import lineage, objects_in
from crossload.portable.unknown_code import is_known, is_own, package_of

#: The usual names for the setting that says which columns a step picks.
_COLUMN_SETTING = re.compile(
    r"_?(\w+_)?(col(umn)?|key|field|feature|variable|attribute)(s|_names?)?_?"
)
_NO_VOCABULARY = re.compile(r"feature|col|variable|class|param|kwargs|config|version|name|dtype")
_WORDS = ["red", "Green", "sky blue", "NAVY", "São Paulo", "x-1", "a b c", "grey "]
_DATES = [
    f"{2019 + n % 4}-{1 + n * 5 % 12:02}-{1 + n * 11 % 28:02} {n % 24:02}:{n:02}:00"
    for n in range(48)
]
_NUMBER = re.compile(r"-?[\d.]+(e[+-]\d+)?")
_MOST_COLUMNS, _TRIAL_ROWS, _DEEPEST = 40, 8, 5


class Stored(NamedTuple):
    """Values that a step kept, and the column that it kept them for, if it says."""

    attribute: str
    column: str | None
    values: list[Any]
    #: Whether they are the keys of a table, which the step's input is to be found in.
    are_keys: bool

    @property
    def words(self) -> list[str]:
        return sorted({value for value in self.values if isinstance(value, str)})


def is_unknown(step: Any) -> bool:
    function = vars(step).get("func") if "FunctionTransformer" in lineage(step) else None
    return not is_known(package_of(function or type(step))) and not _only_holds_steps(step)


def _only_holds_steps(step: Any) -> bool:
    """Such as a library's own kind of pipeline."""
    return "Pipeline" in lineage(step) and not is_own(package_of(type(step)), False)


def picked_names(step: Any) -> list[str]:
    for setting, value in vars(step).items():
        listed = [value] if isinstance(value, str) else value
        is_list = _COLUMN_SETTING.fullmatch(setting) and isinstance(listed, (list, tuple))
        if is_list and listed and all(isinstance(name, str) for name in listed):
            return list(listed)
    return []


def stored_in(step: Any, names: Collection[str]) -> list[Stored]:
    def visit(value: Any, attribute: str, column: str | None, depth: int) -> Iterator[Stored]:
        def is_column(key: Any) -> bool:
            return isinstance(key, str) and key in names

        if depth > _DEEPEST:
            return
        if hasattr(value, "fit") and hasattr(value, "__dict__") and is_unknown(value):
            for name, inner in vars(value).items():
                yield from visit(inner, name, column, depth + 1)
        elif hasattr(value, "iloc") and any(map(is_column, getattr(value, "columns", ()))):
            for name in filter(is_column, value.columns):  # rows that it was fitted on
                yield Stored(attribute, name, value[name].tolist(), False)
        elif hasattr(value, "iloc") and not any(map(is_column, value.index)):
            yield Stored(attribute, column, value.index.tolist(), True)
        elif hasattr(value, "items") and any(is_column(key) for key, _ in value.items()):
            for key, inner in value.items():
                yield from visit(inner, attribute, key if is_column(key) else None, depth + 1)
        elif isinstance(value, dict) and any(map(is_column, value.values())):  # a record
            own = next(filter(is_column, value.values()))
            for inner in (one for one in value.values() if not isinstance(one, str)):
                yield from visit(inner, attribute, own, depth + 1)
        elif isinstance(value, dict):
            yield Stored(attribute, column, list(value), True)
        elif isinstance(value, (list, tuple, set, frozenset)) or np.ndim(value) == 1:
            items = value.tolist() if hasattr(value, "tolist") else list(value)
            yield Stored(attribute, column, [i for i in items if not is_column(i)], False)
            for inner in (item for item in items if not isinstance(item, (str, int, float))):
                yield from visit(inner, attribute, column, depth + 1)
        elif column is not None and isinstance(value, (str, float)):
            yield Stored(attribute, column, [value], False)

    found = []
    with contextlib.suppress(Exception):  # whatever it holds, the rows are still tried
        for one in visit(step, "", None, 0):
            if one.column is not None or not _NO_VOCABULARY.search(one.attribute):
                found.append(one)
    return found


def refined(step: Any, sample: Sample, random: Any) -> Sample:
    """Return the sample with the step's own categories, and with text where it takes that."""
    names = list(sample.names or ())
    stored, columns = stored_in(step, names), dict(sample.columns)
    for at, name in enumerate(names):
        own = _column_of([one for one in stored if one.column == name], random)
        if own:
            both = [Sample(columns={0: one}) for one in (own, columns.get(at)) if one]
            columns[at] = samples.merged(both).columns[0]
    sample = replace(sample, columns=columns)
    free = [at for at in range(sample.width or 0) if not columns.get(at, Column()).is_fixed]
    picked = [at for at in free if names and names[at] in picked_names(step)]
    loose = [one.words for one in stored if one.column is None and len(one.words) > 1]
    pools = [*loose[:_MOST_COLUMNS], _WORDS, _DATES]

    def with_texts(base: Sample, places: Sequence[int], pool: list[str]) -> Sample:
        return replace(
            base, columns={**base.columns, **{at: _texts(pool, random) for at in places}}
        )

    if free and _answer(step, sample) is None:  # it may need text in several at once
        groups = [picked, *([at] for at in free[:_MOST_COLUMNS]), free]
        others = (with_texts(sample, group, pool) for group in groups if group for pool in pools)
        sample = next((one for one in others if _answer(step, one) is not None), sample)
    for at in (picked or free)[:_MOST_COLUMNS]:
        for pool in pools:
            other = with_texts(sample, [at], pool)
            if _reads(step, other, at, pool):
                sample = other
                break
    return sample


def _texts(pool: list[str], random: Any) -> Column:
    values = samples.as_objects(samples.each_in_turn(pool, random))
    return Column(values, is_fixed=True, takes_unknown=pool is not _DATES)


def _column_of(stored: list[Stored], random: Any) -> Column | None:
    words = sorted({word for one in stored for word in one.words})
    if words:
        return _texts(words if len(words) > 1 else [*words, *_WORDS], random)
    keys = sorted({v for one in stored if one.are_keys for v in one.values if type(v) is int})
    if keys:
        return Column(
            samples.as_objects(samples.each_in_turn(keys, random)), True, takes_unknown=True
        )
    values = (value for one in stored for value in one.values if isinstance(value, (int, float)))
    points = [value for value in values if np.isfinite(value)]
    return numbers.around({0: points}, random, on_them=True).columns.get(0)


def _answer(step: Any, sample: Sample, *others: tuple[int, list[str]]) -> Any:
    """Return the step's answer as rows of text, or None if it raises."""
    batch = batch_of(sample, np.random.RandomState(0), _TRIAL_ROWS)
    for at, texts in others:
        columns_of(batch)[at] = texts
    try:
        method = step.transform if hasattr(step, "transform") else step.predict
        return _cells(method(as_argument(batch)))
    except Exception:
        return None


def _reads(step: Any, sample: Sample, at: int, pool: list[str]) -> bool:
    """Whether the texts of that column change numbers in the answer. `"a" * 2` is no number."""
    answers = []
    for start in (0, 1):
        texts = [pool[(start + row) % len(pool)] for row in range(_TRIAL_ROWS)]
        answer = _answer(step, sample, (at, texts))
        if answer is None:
            return False
        answers.append([cell if _NUMBER.fullmatch(cell) else "" for cell in answer.flat])
    return answers[0] != answers[1]


def _cells(table: Any) -> Any:
    dense = table.toarray() if hasattr(table, "toarray") else table
    items = np.asarray(dense, object)
    cells = [
        repr(float(i)) if isinstance(i, (int, float, np.number)) else str(i) for i in items.flat
    ]
    return np.array(cells, object).reshape(len(items), -1)


@contextlib.contextmanager
def finding_unreached(model: Any) -> Iterator[list[str]]:
    """Watch the unknown steps of a model that is called. The list says which the rows miss."""
    problems: list[str] = []
    steps = [one for one in objects_in(model) if _is_third_partys(one)]

    def watched(step: Any, transform: Any) -> Any:
        def call(rows: Any, *more: Any, **options: Any) -> Any:
            before = None
            with contextlib.suppress(Exception):
                before = _cells(rows)
            answer = transform(rows, *more, **options)
            with contextlib.suppress(Exception):
                names = list(getattr(rows, "columns", ()))
                problems.extend(_misses(step, names, before, _cells(answer)))
            return answer

        return call

    inner = {id(part) for step in steps for part in objects_in(step) if part is not step}
    outer = [step for step in steps if id(step) not in inner]
    for step in outer:
        vars(step)["transform"] = watched(step, step.transform)
    try:
        yield problems
    finally:
        for step in outer:
            del vars(step)["transform"]


def _misses(step: Any, names: list[str], before: Any, after: Any) -> Iterator[str]:
    title, given = type(step).__name__, " ".join(set(before.flat)).casefold()
    for one in stored_in(step, names):
        if one.are_keys and one.words and not any(word.casefold() in given for word in one.words):
            yield f"derived rows have none of the values in {title}.{one.attribute}"
    passed = {tuple(column) for column in before.T}
    made = [column for column in after.T if tuple(column) not in passed]
    if made and all(len(set(column)) == 1 for column in made):
        yield f"{title} gives one answer for all derived rows"
    elif before.shape == after.shape and (before == after).all():
        yield f"{title} leaves all derived rows as they are"


def _is_third_partys(step: Any) -> bool:
    """The user's own code needs the user's rows in any case."""
    package = package_of(type(step))
    is_theirs = not is_known(package) and not is_own(package, False)
    return is_theirs and hasattr(step, "transform") and not _only_holds_steps(step)
