"""Rebuild the frames, series, indexes and scalars of an old pickle for the installed pandas."""

from __future__ import annotations

import datetime
import importlib
import importlib.util
from typing import Any, Callable

from crossload.plugin import pickle_graph, step
from crossload.portable import registry
from crossload.portable.steps import State
from crossload.portable.unpickle import Upgrade

#: Old modules' names that are now public. The last part is the new name.
_MOVED = {
    "pandas.core.indexes.numeric": "Index",
    "pandas.core.arrays.sparse.dtype": "SparseDtype",
}


@step("pandas.*", "pytz.*", on="name")
def moved_name(module: str, name: str, upgrade: Upgrade) -> Any:
    import pandas

    if module in _MOVED and not _exists(module):
        upgrade.record(f"pandas: {name} is now pandas.{_MOVED[module]}")
        return getattr(pandas, _MOVED[module])
    if name == "new_block" and hasattr(pandas._libs.internals, "_unpickle_block"):
        return _new_block
    if name == "__nat_unpickle":
        return lambda *_: pandas.NaT
    if module == "pytz" and name in _ZONES and not _exists("pytz"):
        upgrade.record("pandas: time zones of pytz are now those of the standard library")
        return _ZONES[name]
    # The moves that `read_pickle` knows.
    moves = getattr(
        importlib.import_module("pandas.compat.pickle_compat"), "_class_locations_map", {}
    )
    if (module, name) in moves:
        return registry.resolve(":".join(moves[module, name]))
    return None


@step("pandas.core.generic.NDFrame", needs="_metadata", lossless=True)
def table(state: State) -> None:
    """The stored list would hide the class's own, and name the attributes of the old release."""
    names = state.pop("_metadata")
    if set(names) - {"name", *state.instance._metadata}:  # the user's own additions
        state["_metadata"] = names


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


@step("pandas*.Timestamp", "pandas*._unpickle_timestamp", on="call")
def timestamp(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """Before 1.5 its arguments were the value, a frequency and the zone."""
    import pandas

    if len(node.args) != 3:
        return None
    return pandas.Timestamp(upgrade.unpickle(node.args[0]), tz=upgrade.unpickle(node.args[2]))


@step("pandas.tseries.offsets.*", on="call")
def offset(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """pandas 1.0 pickled its attributes, which lack what the constructor now computes."""
    if not node.has_state:
        return None
    kind = upgrade.unpickle(node.args[0] if not node.is_new else node.function)
    bare = kind.__new__(kind)
    bare.__setstate__(dict(upgrade.unpickle(node.state)))
    return kind(n=bare.n, normalize=bare.normalize, **bare.kwds)


@step("pandas*.StringDtype", on="call")
def string_dtype(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """Before 1.3 it had no state, and before 2.3 no value for a gap."""
    import pandas

    state, now = pickle_graph.attributes_of(node) or {}, vars(pandas.StringDtype())
    lacking = {name.strip("_") for name in now} - {name.strip("_") for name in state}
    if not node.is_new or not lacking:
        return None
    upgrade.record("StringDtype: constructed again")
    return pandas.StringDtype(state.get("storage", "python"))


@step("pandas*.PeriodDtype", on="call")
def period_dtype(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    import pandas

    state = pickle_graph.attributes_of(node)
    return pandas.PeriodDtype(upgrade.unpickle(state["freq"])) if state else None


@step("pandas*.PeriodArray", "pandas*.__pyx_unpickle_PeriodMixin", on="call")
def period_array(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """Before 1.3 it was pickled as its attributes."""
    import pandas

    state = node.state[0] if isinstance(node.state, tuple) else node.state
    if not isinstance(state, dict) or "_data" not in state:
        return None
    return pandas.arrays.PeriodArray(
        upgrade.unpickle(state["_data"]), dtype=upgrade.unpickle(state["_dtype"])
    )


@step("pandas*._new_Index", on="call")
def index(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """pandas 3.1 drops the frequency that earlier releases kept in a TimedeltaIndex's array."""
    import pandas

    if not str(node.args[0]).endswith(".TimedeltaIndex"):
        return None
    given = node.args[1]
    data, name, frequency = upgrade.unpickle(
        (given["data"], given["name"], given.get("freq") or _stored_frequency(given))
    )
    return pandas.TimedeltaIndex(data, name=name, freq=frequency)


@step("pandas*._new_DatetimeIndex", on="call")
def datetime_index(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """Of several indexes on one array, pandas 3.1 gives only the first the array's frequency."""
    given = node.args[1]
    stored = _stored_frequency(given)
    if stored is None:
        return None
    made = upgrade.unpickle(node.function)(
        upgrade.unpickle(node.args[0]), dict(upgrade.unpickle(given))
    )
    return made if made.freq is not None else type(made)(made, freq=upgrade.unpickle(stored))


def _stored_frequency(arguments: dict[str, Any]) -> Any:
    state = getattr(arguments.get("data"), "state", None)
    attributes = state[-1] if isinstance(state, tuple) else state
    return attributes.get("_freq") if isinstance(attributes, dict) else None
