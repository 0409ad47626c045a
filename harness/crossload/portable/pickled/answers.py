"""Take apart what the user's own code returns, so that each part can be compared."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
from typing import Any, Iterator

from crossload.portable import registry
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.dates import with_dates_as_text

_MOST_YIELDED = 100_000


def parts_of_answer(name: str, answer: Any) -> Iterator[tuple[str, Any]]:
    answer = _opened(answer)
    if isinstance(answer, (dict, tuple)) and answer:
        for key, part in answer.items() if isinstance(answer, dict) else enumerate(answer):
            yield from parts_of_answer(f"{name}[{_plain(key)!r}]", part)
    elif isinstance(answer, list):
        yield name, _plain(answer)
    elif hasattr(answer, "tocsr"):
        yield name, answer.toarray()
    elif _holds_objects(answer):
        for labels in filter(None, (one.output_labels(answer) for one in registry.active())):
            yield f"{name} (labels)", [list(labels)]
        yield name, _plain(with_dates_as_text(answer.__array__()))
    else:
        yield name, answer


def _opened(value: Any) -> Any:
    if inspect.isgenerator(value):
        items = list(itertools.islice(value, _MOST_YIELDED + 1))
        if len(items) > _MOST_YIELDED:
            raise ValueError(f"it yields over {_MOST_YIELDED:,} items, too many to compare")
        return items
    return vars(value) if dataclasses.is_dataclass(value) else value


def _holds_objects(value: Any) -> bool:
    is_table = hasattr(type(value), "__array__") and not arrays.is_tensor(value)
    return is_table and bool(value.__array__().dtype.hasobject)


def _plain(value: Any) -> Any:
    value = _opened(value)
    if isinstance(value, dict):
        return {repr(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    if hasattr(type(value), "__array__"):
        return _plain((value if hasattr(value, "tolist") else value.__array__()).tolist())
    return None if type(value).__name__ in ("NAType", "NaTType") else with_dates_as_text(value)
