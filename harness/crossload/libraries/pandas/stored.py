"""Read the numbers of a pickled frame or series by their columns' names, running nothing."""

from __future__ import annotations

import functools
from typing import Any, Iterator

from crossload.plugin import pickle_graph, tensors


def numeric_columns(node: pickle_graph.Call) -> dict[str, tensors.StoredTensor] | None:
    """Return None unless every array in it is a column of numbers, or the index."""
    state = pickle_graph.attributes_of(node) or {}
    manager = state.get("_mgr", state.get("_data"))
    if "_typ" not in state or not isinstance(manager, pickle_graph.Call):
        return None
    if _holds_arrays([item for item in state.values() if item is not manager]):
        return None
    try:
        return dict(_columns(manager))
    except (LookupError, TypeError, ValueError, AttributeError):  # a layout that is not read here
        return None


def _columns(manager: pickle_graph.Call) -> Iterator[tuple[str, tensors.StoredTensor]]:
    if manager.has_state:  # a series, or a frame from before 1.3
        stored = manager.state[3]["0.14.1"]
        blocks = [(block["values"], block["mgr_locs"]) for block in stored["blocks"]]
        axes = stored["axes"]
    else:
        blocks, axes = [block.args[:2] for block in manager.args[0]], manager.args[1]
    index = axes[-1].args[1]
    if _holds_arrays(index):
        yield "(index)", _numbers(index["data"])
    if len(axes) == 1:
        yield from (("values", _numbers(block)) for block, _ in blocks if _holds_arrays(block))
        return
    names = _names(axes[0].args[1])
    for values, places in blocks:
        if _holds_arrays(values):
            block = _numbers(values)
            is_slice = places.name == "builtins.slice"
            rows = range(len(names))[slice(*places.args)] if is_slice else _numbers(places).read()
            read = functools.lru_cache(maxsize=None)(block.read)
            for row, place in enumerate(rows):
                read_row = functools.partial(_row, read, row)
                yield names[place], block._replace(shape=block.shape[1:], read=read_row)


def _row(read: Any, row: int) -> Any:
    return read()[row].copy()


def _names(index: dict[str, Any]) -> list[str]:
    if "stop" in index:
        return list(map(str, range(index["start"], index["stop"], index["step"])[:100_000]))
    data = index["data"]
    # pandas 3 has an array of strings around the array of objects.
    is_wrapped = data.name.startswith("pandas.")
    names = list(tensors.objects_of(data.state[1] if is_wrapped else data) or ())
    if not names or len(set(names)) < len(names) or not all(isinstance(n, str) for n in names):
        raise ValueError("the columns have no distinct names")
    return names


def _numbers(node: Any) -> tensors.StoredTensor:
    found = tensors.as_tensor(node)
    if found is None:
        raise TypeError("it is no plain array")
    return found


def _holds_arrays(root: Any) -> bool:
    """Whether anything but labels and text is in it."""
    calls = (node for node in pickle_graph.walk(root) if isinstance(node, pickle_graph.Call))
    return any(
        tensors.objects_of(call) is None
        and (tensors.as_tensor(call) or tensors.as_other_array(call))
        for call in calls
    )
