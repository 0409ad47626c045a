"""Learn what a release changed from twins: small estimators with the settings of the user's own.

Each side fits two on the rows that reach the estimator. An attribute of the reader's twins is
explained by an expression over the writer's. The user's own estimator is never fitted.
"""

from __future__ import annotations

import contextlib
import copy
import hashlib
import json
import sys
import warnings
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from crossload.portable import tables
from crossload.portable.repairs.stored import (
    Stored,
    item,
    likeness,
    literal,
    parameters_of,
    signature_of,
)
from crossload.portable.saved_state.layout import plain_form
from crossload.portable.snapshot import arrays
from crossload.portable.third_party.membership import is_third_partys
from crossload.portable.unknown_code import code_in, everything_in, is_own, package_of
from crossload.portable.uses import TooSlow, time_limit

_EXPORTED = "twins.json"
_ROWS, _MOST_PER_CLASS, _SECONDS = 120, 4, 5.0
#: How an attribute may follow from an old one, the plainest first.
_FORMS = (
    *("{}", "list({})", "len({})", "{}[0]", "{}[1]", "[{}]", "dict({})", "{}.to_dict()"),
    *("np.array({})", "np.array({}, object)"),
    *(f"{{{{key: {form} for key, one in {{}}.items()}}}}" for form in ("list(one)", "dict(one)")),
)


def export_twins(
    model: Any, call: Callable[[Any], object], has_real_rows: bool, folder: Path
) -> None:
    """In the writer. `call` runs a model on the reference's inputs."""
    if not any(map(_is_estimator, everything_in(model))):
        return
    found: dict[str, Any] = {}
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        trial = copy.deepcopy(model)
        estimators = {id(one): one for one in everything_in(trial) if _is_estimator(one)}
        states = {key: dict(vars(one)) for key, one in estimators.items()}
        for key, rows in _rows_reaching(estimators, lambda: call(trial)).items():
            name = type(estimators[key]).__name__
            signature = signature_of(name, states[key])
            alike = sum(entry["class"] == name for entry in found.values())
            if signature not in found and alike < _MOST_PER_CLASS:
                entry = _fitted_in_writer(type(estimators[key]), states[key], rows)
                found.update({signature: {"class": name, **entry}} if entry else {})
    # Derived rows may have columns that the user's have not, or have them in another order.
    states_columns = getattr(model, "feature_names_in_", None) is not None
    if found:
        text = json.dumps({"knows columns": has_real_rows or states_columns, "twins": found})
        (folder / _EXPORTED).write_text(text, encoding="ascii")


def _is_estimator(value: Any) -> bool:
    """Not one that is or holds the user's own code, whose `fit` might do anything."""
    value_class = type(value)
    if not (
        is_third_partys(value)
        and hasattr(value_class, "fit")
        and hasattr(value_class, "get_params")
    ):
        return False
    classes, functions = code_in(value)
    return not any(is_own(package_of(one), True) for one in (*classes, *functions))


def _rows_reaching(estimators: Mapping[int, Any], call: Callable[[], object]) -> dict[int, Any]:
    found: dict[int, Any] = {}

    def note(frame: Any, event: str, _: Any) -> None:
        code = frame.f_code
        is_call = event == "call" and code.co_name.startswith(("transform", "predict"))
        if is_call and code.co_argcount > 1:
            owner, rows = (frame.f_locals.get(name) for name in code.co_varnames[:2])
            if id(owner) in estimators and id(owner) not in found:
                found[id(owner)] = copy.deepcopy(rows)

    sys.setprofile(note)
    try:
        call()
    finally:
        sys.setprofile(None)
    return found


def _fitted_in_writer(value_class: type, state: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    complete = rows.dropna() if hasattr(rows, "dropna") else rows
    for some in (rows, complete):
        for targets in ("classes", "numbers"):
            with contextlib.suppress(Exception, TooSlow):
                plain = tables.as_table(some[:_ROWS]) or some[:_ROWS].tolist()
                entry = {"rows": json.loads(json.dumps(plain)), "targets": targets}
                twins = _twins(value_class, state, entry)
                return {**entry, "values": _expressions(twins)}
    return {}


def _twins(value_class: type, state: Mapping[str, Any], entry: Mapping[str, Any]) -> list[Any]:
    """They differ in their rows and targets, so that what both have does not come from those."""
    import numpy

    settings = {name: state[name] for name in parameters_of(value_class) if name in state}
    labels = list(state.get("classes_", (0, 1)))
    found = []
    for every in (2, 3):
        plain = entry["rows"]
        rows: Any = tables.as_frame(plain) if isinstance(plain, dict) else numpy.array(plain)
        rows = rows[: len(rows) - (every - 2) * (len(rows) // 5 + 1)]
        places = numpy.arange(len(rows))
        targets = numpy.take(labels, numpy.where(places % every, 0, 1 + places % (len(labels) - 1)))
        if entry["targets"] == "numbers":
            targets = numpy.random.RandomState(every).uniform(1, 9, len(rows))
        if hasattr(rows, "iloc"):
            targets = type(rows.iloc[:, 0])(targets, rows.index)
        twin = value_class(**copy.deepcopy(settings))
        with time_limit(_SECONDS):
            twin.fit(rows, targets)
        found.append(vars(twin))
    return found


def _expressions(twins: list[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Return the attribute and the digests behind each expression."""
    import numpy

    found = {}
    for form in _FORMS:
        for name, value in twins[0].items():
            expression = form.format(item(name))
            with contextlib.suppress(Exception):
                if not isinstance(value, str) or form in ("{}", "[{}]"):
                    values = [eval(expression, {"state": one, "np": numpy}) for one in twins]
                    found[expression] = [name, _digest(values), _digest(values, any_order=True)]
    return found


def _digest(value: Any, any_order: bool = False) -> str:
    text = ascii(plain_form(value, "{:.6g}".format))
    return hashlib.sha256("".join(sorted(text) if any_order else text).encode()).hexdigest()[:16]


class Twins:
    """In the reader."""

    def __init__(self, exported: Path | None) -> None:
        path = exported and exported / _EXPORTED
        found = json.loads(path.read_bytes()) if path and path.exists() else {}
        self._entries, self._knows_columns = found.get("twins", {}), found.get("knows columns")
        self._explained: dict[str, dict[str, list[str]]] = {}
        #: The attributes that hold the names of columns, which only the user's rows can show.
        self.needing_rows: set[str] = set()

    def explain(self, stored: Stored) -> dict[str, list[str]] | None:
        """Return expressions for each attribute that is new or changed; None for no twin."""
        signature = signature_of(stored.name.rpartition(".")[2], stored.state)
        if signature in self._entries and signature not in self._explained:
            self._explained[signature] = {}
            with contextlib.suppress(Exception, TooSlow), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found = self._explain(stored, self._entries[signature])
                self._explained[signature] = {name: some for name, some in found if some}
        return self._explained.get(signature)

    def _explain(self, stored: Stored, entry: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
        own, value_class = vars(stored.instance), type(stored.instance)
        twins = _twins(value_class, own, entry)
        rows = entry["rows"]
        columns = [one["name"] for one in rows["columns"]] if isinstance(rows, dict) else []
        for name, value in twins[0].items():
            digest = _digest([twin.get(name) for twin in twins])
            found = [
                (old, expression)
                for expression, (old, other, _) in entry["values"].items()
                if other == digest and old in stored.state
            ]
            if name in own:
                # Releases put equally frequent categories in different orders.
                unordered = _digest([twin.get(name) for twin in twins], any_order=True)
                found += [(v[0], text) for text, v in entry["values"].items() if v[2] == unordered]
                is_same = (name, item(name)) in found
                texts = (text for old, text in found if old == name and not is_same)
                yield name, list(dict.fromkeys(texts))
            elif name not in parameters_of(value_class):
                is_constant = digest == _digest([value, value])
                yield name, self._ranked(name, value if is_constant else ..., found, columns)

    def _ranked(
        self, name: str, constant: Any, found: list[tuple[str, str]], columns: list[Any]
    ) -> list[str]:
        """A plain value may equal another by chance, and so a like name counts most."""

        alike = [
            text
            for old, text in sorted(found, key=lambda p: -likeness(p[0], name))
            if likeness(old, name) > 0.7
        ]
        is_array = arrays.is_array(constant) and constant.ndim == 1
        items = constant.tolist() if is_array else constant
        text = literal(items)
        if isinstance(items, (list, tuple)) and items:
            is_every_column = list(items) == columns or not columns
            if is_every_column and not self._knows_columns:
                self.needing_rows.add(name)
                return [text for old, text in found if old.strip("_") == name.strip("_")]
            # Any other list may have come from the twin's rows.
            is_names = all(
                isinstance(one, str) and (one in columns or not columns) for one in items
            )
            text = text if is_names else ""
            alike = [] if text and is_every_column and "in" in name.split("_") else alike
        text = f"np.array({text}, object)" if text and is_array else text
        return list(filter(None, dict.fromkeys([*alike, text, *(text for _, text in found)])))
