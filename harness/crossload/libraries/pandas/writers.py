"""Infer the releases that can have written a pickle. pandas states no version."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from crossload.plugin import pickle_graph

if TYPE_CHECKING:
    from crossload.plugin import SavedFile

_ANY = (0,), (99,)
#: The first release that writes a name, and the first that no longer does.
_NAMES: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "pandas.core.indexes.numeric.Int64Index": ((0,), (2,)),
    "pandas.core.indexes.numeric.UInt64Index": ((0,), (2,)),
    "pandas.core.indexes.numeric.Float64Index": ((0,), (2,)),
    "pandas.core.arrays.sparse.dtype.SparseDtype": ((0,), (2, 1)),
    "pandas.core.internals.blocks.new_block": ((1, 3), (1, 4)),
    "pandas._libs.internals._unpickle_block": ((1, 4), (99,)),
    "pandas._libs.arrays.__pyx_unpickle_NDArrayBacked": ((1, 3), (99,)),
    "pandas._libs.tslibs.period.__pyx_unpickle_PeriodMixin": ((1, 1), (1, 3)),
    "pandas._libs.tslibs.timedeltas._timedelta_unpickle": ((1, 5), (99,)),
    "pandas.core.frame.DataFrame": ((0,), (3,)),
    "pandas.core.series.Series": ((0,), (3,)),
    "pandas.core.indexes.base.Index": ((0,), (3,)),
    "pandas.DataFrame": ((3,), (99,)),
    "pandas.Series": ((3,), (99,)),
    "pandas.Index": ((3,), (99,)),
}


def releases_of(file: SavedFile) -> str:
    """Return a range, or ""."""
    spans = [_ANY, *_spans(file)]
    first, end = max(span[0] for span in spans), min(span[1] for span in spans)
    bounds = [(">=", first)] if first != _ANY[0] else []
    bounds += [("<", end)] if first < end < _ANY[1] else []
    return ",".join(sign + ".".join(map(str, version)) for sign, version in bounds)


def _spans(file: SavedFile) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    for node in pickle_graph.walk(file.pickles()):
        if isinstance(node, pickle_graph.Global):
            is_numpy_2 = node.module.startswith("numpy._core")
            yield ((2, 2, 2), (99,)) if is_numpy_2 else _NAMES.get(str(node), _ANY)
        elif isinstance(node, pickle_graph.Call) and node.name.startswith("pandas."):
            yield _span_of(node)


def _span_of(call: pickle_graph.Call) -> tuple[tuple[int, ...], tuple[int, ...]]:
    state, name = pickle_graph.attributes_of(call) or {}, call.name.rpartition(".")[2]
    if "_typ" in state and "_data" in state:
        return (0,), (1, 1)
    if "_mgr" in state and "_flags" not in state:
        return (1, 1), (1, 2)
    if "_mgr" in state:
        return (2, 1) if "_name" in state else (1, 2), (99,)
    if (name == "BlockManager" and call.has_state) or (name == "Timestamp" and call.args):
        return (0,), (1, 3)
    if name == "_unpickle_timestamp":
        return ((1, 2), (1, 5)) if len(call.args) == 3 else ((1, 5), (99,))
    return _ANY
