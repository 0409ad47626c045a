"""Rebuild the frames, series, indexes and scalars of an old pickle for the installed pandas."""

from __future__ import annotations

import datetime
import importlib
import importlib.util
from typing import Any, Callable

from crossload.plugin import pickle_graph
from crossload.portable.objects import Upgrader

#: Old modules' names that are now public. The last part is the new name.
_MOVED = {
    "pandas.core.indexes.numeric": "Index",
    "pandas.core.arrays.sparse.dtype": "SparseDtype",
}
_Unpickle = Callable[[Any], Any]


class PandasUpgrader(Upgrader):
    def find_class(self, module: str, name: str) -> Any:
        import pandas

        if module in _MOVED and not _exists(module):
            self._record(f"{name} is now pandas.{_MOVED[module]}")
            return getattr(pandas, _MOVED[module])
        if name == "new_block" and hasattr(pandas._libs.internals, "_unpickle_block"):
            return _new_block
        if name == "__nat_unpickle":
            return lambda *_: pandas.NaT
        if module == "pytz" and name in _ZONES and not _exists("pytz"):
            self._record("time zones of pytz are now those of the standard library")
            return _ZONES[name]
        return None

    def rebuild(self, node: pickle_graph.Call, unpickle: _Unpickle) -> Any:
        package, name = node.name.partition(".")[0], node.name.rpartition(".")[2]
        if node.name.startswith("pandas.tseries.offsets.") and node.has_state:
            return _offset(node, unpickle)
        if package != "pandas" or name not in _BUILDERS:
            return NotImplemented
        return _BUILDERS[name](node, unpickle)

    def set_state(self, made: Any, state: Any) -> bool:
        import pandas

        if not isinstance(made, (pandas.DataFrame, pandas.Series)) or not isinstance(state, dict):
            return False
        # The list would hide the class's own, and name the attributes of the old release.
        made.__setstate__({name: item for name, item in state.items() if name != "_metadata"})
        if "_metadata" in state and set(state["_metadata"]) - {"name", *made._metadata}:
            object.__setattr__(made, "_metadata", state["_metadata"])  # the user's own additions
        return True

    def _record(self, text: str) -> None:
        self.migration.record(None, f"pandas: {text}")


def _exists(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _new_block(values: Any, placement: Any, ndim: int) -> Any:
    """As pandas 1.3 called it: with a slice, and with periods in one dimension."""
    import pandas

    if isinstance(values, pandas.arrays.PeriodArray) and values.ndim < ndim:
        values = values.reshape(1, -1)
    return pandas._libs.internals._unpickle_block(values, placement, ndim)


def _named_zone(name: str, *_offsets: Any) -> Any:
    return importlib.import_module("zoneinfo").ZoneInfo(name)


_ZONES: dict[str, Callable[..., Any]] = {
    "_p": _named_zone,
    "_UTC": lambda: datetime.timezone.utc,
    "FixedOffset": lambda minutes: datetime.timezone(datetime.timedelta(minutes=minutes)),
}


def _timestamp(node: pickle_graph.Call, unpickle: _Unpickle) -> Any:
    """Before 1.5 its arguments were the value, a frequency and the zone."""
    import pandas

    if len(node.args) != 3:
        return NotImplemented
    return pandas.Timestamp(unpickle(node.args[0]), tz=unpickle(node.args[2]))


def _offset(node: pickle_graph.Call, unpickle: _Unpickle) -> Any:
    """pandas 1.0 pickled its attributes, which lack what the constructor now computes."""
    kind = unpickle(node.args[0] if not node.is_new else node.function)
    bare = kind.__new__(kind)
    bare.__setstate__(dict(unpickle(node.state)))
    return kind(n=bare.n, normalize=bare.normalize, **bare.kwds)


def _string_dtype(node: pickle_graph.Call, unpickle: _Unpickle) -> Any:
    """Before 1.3 it had no state."""
    import pandas

    if node.has_state or not node.is_new or not hasattr(pandas.StringDtype(), "storage"):
        return NotImplemented
    return pandas.StringDtype("python")


def _period_dtype(node: pickle_graph.Call, unpickle: _Unpickle) -> Any:
    import pandas

    state = pickle_graph.attributes_of(node)
    return pandas.PeriodDtype(unpickle(state["freq"])) if state else NotImplemented


def _period_array(node: pickle_graph.Call, unpickle: _Unpickle) -> Any:
    """Before 1.3 it was pickled as its attributes."""
    import pandas

    state = node.state[0] if isinstance(node.state, tuple) else node.state
    if not isinstance(state, dict) or "_data" not in state:
        return NotImplemented
    return pandas.arrays.PeriodArray(unpickle(state["_data"]), dtype=unpickle(state["_dtype"]))


def _index(node: pickle_graph.Call, unpickle: _Unpickle) -> Any:
    """pandas 3.1 drops the frequency that earlier releases kept in a TimedeltaIndex's array."""
    import pandas

    if not str(node.args[0]).endswith(".TimedeltaIndex"):
        return NotImplemented
    given = node.args[1]
    state = getattr(given.get("data"), "state", None)
    attributes = state[-1] if isinstance(state, tuple) else state
    stored = attributes.get("_freq") if isinstance(attributes, dict) else None
    data, name, frequency = unpickle((given["data"], given["name"], given.get("freq") or stored))
    return pandas.TimedeltaIndex(data, name=name, freq=frequency)


_BUILDERS = {
    "Timestamp": _timestamp,
    "_unpickle_timestamp": _timestamp,
    "StringDtype": _string_dtype,
    "PeriodDtype": _period_dtype,
    "PeriodArray": _period_array,
    "__pyx_unpickle_PeriodMixin": _period_array,
    "_new_Index": _index,
}
