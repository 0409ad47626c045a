"""Flatten a nested object into dotted names."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Iterator, Optional, Tuple

#: The keys and values inside an object; None for one that is a leaf.
Children = Callable[[Any], Optional[Iterable[Tuple[Any, Any]]]]


def flatten(value: Any, children: Children, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf with its dotted path. An object that contains itself is a leaf there."""

    def visit(item: Any, name: str, parents: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
        inside = None if id(item) in parents else children(item)
        if inside is None:
            yield name, item
            return
        for key, child in inside:
            yield from visit(child, join(name, key), (*parents, id(item)))

    return visit(value, path, ())


def join(path: str, key: Any) -> str:
    return f"{path}.{key}" if path else str(key)
