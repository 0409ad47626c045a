"""What a loaded model lacks, or holds another value for, beside a fresh fit."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import difflib
import functools
import importlib.util
import inspect
import reprlib
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from crossload.portable import gaps, user_code
from crossload.portable.case import Case, SkipCase
from crossload.portable.errors import describe_error
from crossload.portable.estimators.finding import estimators_in
from crossload.portable.protocol import ClassSource, Gap, LoadJob, StateChange
from crossload.portable.repairs.stored import literal, parameters_of
from crossload.portable.saved_state.fresh import FreshFit
from crossload.portable.saved_state.layout import (
    digest_of,
    is_a_library,
    is_close,
    objects_of,
    plain_form,
    state_of,
)
from crossload.portable.saved_state.source import Attribute, default_of, file_of, source_of
from crossload.portable.snapshot.attributes import attributes_of
from crossload.portable.snapshot.flatten import join
from crossload.portable.unknown_code import is_own
from crossload.portable.uses import members_of, outcome_of

_ABSENT = object()
_WHAT = "its state beside a fresh fit"
_LONGEST_VALUE, _SECONDS_FOR_A_USE = 40, 5.0


class StateDiff:
    """For the classes of a working tree, and for those that a case discovers."""

    def __init__(self, case: Case, layout: Mapping[str, Any], load: Callable[[], Any]) -> None:
        self._case, self._layout, self._load = case, layout, load
        modules = [case.discover] if isinstance(case.discover, str) else case.discover
        self._discovered = {module.partition(".")[0] for module in modules}
        self._second_fit = functools.lru_cache(maxsize=None)(self._fit_again)
        self._reloaded = functools.lru_cache(maxsize=None)(self._reload_fresh)
        #: What the library's own `__setstate__` changed, and a fresh fit bears out.
        self.renames: dict[str, str] = {}
        self.converted: list[str] = []

    def _is_compared(self, package: str) -> bool:
        return package in self._discovered or (is_a_library(package) and is_own(package, True))

    def applies_to(self, model: Any) -> bool:
        return bool(objects_of(model, self._is_compared))

    def moved_classes(self) -> Iterator[StateChange]:
        """For a file that does not load."""
        for name in dict.fromkeys(entry["class"] for entry in self._layout.values()):
            module, _, short = name.partition(":")
            package = module.partition(".")[0]
            if package not in sys.modules and not importlib.util.find_spec(package):
                continue
            try:
                user_code.look_up(name)
            except Exception:
                if self._is_compared(package) and "<" not in short:
                    yield _moved(name, package, short)

    def changes(self, was_built: bool, job: LoadJob) -> list[StateChange]:
        """The model is loaded anew, and first: a fit may set up what it needs."""
        loaded = self._load()
        try:
            self._fresh = fresh = FreshFit(self._case, was_built, job)
        except Exception as error:
            is_needed = self._discovered and not isinstance(error, SkipCase)
            reason = f"the reader cannot build one ({describe_error(error)})"
            gaps.report_gap(_WHAT, reason, Gap.NO_EVIDENCE if is_needed else Gap.LEFT_OUT)
            return []
        if fresh.unlike:
            gaps.report_gap(_WHAT, f"only names are compared, as {fresh.unlike}", Gap.LEFT_OUT)
        fresh.settle_new_parameters(loaded, functools.partial(self._distance, loaded))
        found = list(self._changed_defaults())
        for path, old, new in self._pairs(loaded, fresh.model):
            found += self._changes_of(path, old, new)
        return list({(c.kind, c.holder.name, c.attribute): c for c in found[::-1]}.values())[::-1]

    def _pairs(self, loaded: Any, fresh: Any) -> Iterator[tuple[str, Any, Any]]:
        old, new = (objects_of(one, self._is_compared) for one in (loaded, fresh))
        return ((p, old[p], new[p]) for p in new if type(old.get(p)) is type(new[p]))

    def _is_same(self, one: Any, other: Any, is_learned: bool = False) -> bool:
        """Two fits may stop at slightly different places, on other machines or releases."""
        rtol, atol = self._case.rtol, self._case.atol
        limits = (max(rtol, 1e-3), max(atol, 1e-4)) if is_learned else (rtol, 0)
        return is_close(plain_form(one), plain_form(other), *limits)

    def _answers_as_before(self, load: Callable[[], Any]) -> bool:
        assert self._case.rehearse
        faults = self._case.rehearse(load)
        return not (faults.errors or faults.differences)

    def _distance(self, loaded: Any, fresh: Any) -> int:
        """By what the file stored, which no `__setstate__` has chosen."""
        others = sum(
            not self._is_same(attributes_of(old)[name], value, is_learned=True)
            for path, old, new in self._pairs(loaded, fresh)
            for name, value in state_of(new).items()
            if name in attributes_of(old) and name in self._stored(path, [name])
        )
        return others + (not self._answers_as_before(lambda: copy.deepcopy(fresh)))

    def _stored(self, path: str, otherwise: Any) -> Any:
        return self._layout[path]["attributes"] if path in self._layout else otherwise

    def _changed_defaults(self) -> Iterator[StateChange]:
        estimator = type(self._fresh.model)
        now = parameters_of(estimator)
        for name, before in self._fresh.recipe.get("defaults", {}).items():
            default = now[name].default if name in now else before
            if plain_form(default) != plain_form(before):
                after = "no default" if default is inspect.Parameter.empty else _shown(default)
                yield _change(StateChange.DEFAULT, "", estimator, name, _shown(before), after)

    def _changes_of(self, path: str, old: Any, new: Any) -> Iterator[StateChange]:
        held, wanted = state_of(old), state_of(new)
        stored = self._stored(path, {name: digest_of(value) for name, value in held.items()})
        spare = {name: value for name, value in held.items() if name not in wanted}
        values = {name: _attribute(old, name) for name in wanted}
        missing = {name: wanted[name] for name in wanted if values[name] is _ABSENT}
        renames = _renames(stored, held, wanted)
        for name, value in wanted.items():
            has = values[name]
            default = getattr(parameters_of(type(new)).get(name), "default", _ABSENT)
            is_default = default is not _ABSENT and self._is_same(default, value)
            # A new parameter's default does not depend on what the model was fitted on.
            is_new_parameter = is_default and name not in (*stored, *renames.values())
            is_comparable = is_new_parameter or not self._fresh.unlike
            is_as_saved = name in renames.values() or stored.get(name) == digest_of(has)
            is_learned = name not in parameters_of(type(new)) and (is_as_saved or _is_large(value))
            if name not in missing and (not is_comparable or self._is_same(has, value, is_learned)):
                continue
            if self._is_by_design(path, name, has, value):
                continue
            if name in missing:
                yield self._missing(path, old, new, name, spare, {**held, **missing})
                continue
            if is_new_parameter and self._is_needed(path, name, value):
                continue
            kind = StateChange.OTHER_VALUE if is_as_saved else StateChange.WRONG_VALUE
            kind = StateChange.DEFAULT if is_as_saved and is_default else kind
            yield _change(kind, path, type(new), name, _shown(has), _shown(value))
        for name in (name for name in spare if name in stored):
            yield _change(StateChange.DROPPED, path, type(new), name, "", "")
        # Only a value that is a fresh fit's to the last digit may differ from the file's.
        converted = [
            name
            for name in held.keys() & wanted.keys() - {*renames.values()}
            if stored.get(name) != digest_of(held[name]) == digest_of(wanted[name])
        ]
        converted += [name for name in stored if name not in (*held, *wanted, *renames)]
        self.renames.update({join(path, was): join(path, now) for was, now in renames.items()})
        self.converted += [join(path, name) for name in sorted(converted)]

    def _is_by_design(self, path: str, name: str, has: Any, value: Any) -> bool:
        """Whether two fits differ in it, or the reader's own files lose it too."""
        if (has is _ABSENT or has is None) and path in self._reloaded():
            again = _attribute(self._reloaded()[path], name)
            if again is _ABSENT or (again is None and value is not None):
                return True
        if has is _ABSENT:
            return False
        again = _attribute(self._second_fit().get(path), name)
        forms = [plain_form(one, lambda number: 0.0) for one in (has, value, again)]
        # Numbers that vary from fit to fit do not excuse another shape.
        if digest_of(value) == digest_of(again) or forms[0] != forms[1] == forms[2]:
            return False
        gaps.report_gap(
            f"{join(path, name)} beside a fresh fit", "each fit gives another value", Gap.LEFT_OUT
        )
        return True

    def _fit_again(self) -> dict[str, Any]:
        return objects_of(self._fresh.another(), self._is_compared)

    def _reload_fresh(self) -> dict[str, Any]:
        if self._fresh.model is self._fresh.reloaded:
            return objects_of(self._fresh.model, self._is_compared)
        with contextlib.suppress(Exception):  # the reader's own cell tells of that
            path = Path(tempfile.mkdtemp(), f"model{self._case.suffix}")
            self._case.save(self._fresh.model, path)
            return objects_of(self._case.load(path), self._is_compared)
        return {}

    def _is_needed(self, path: str, name: str, default: Any) -> bool:
        """Whether the old model answers as before with its value, and not with the default."""

        def with_default() -> Any:
            model = self._load()
            setattr(objects_of(model, self._is_compared)[path], name, default)
            return model

        return self._answers_as_before(self._load) and not self._answers_as_before(with_default)

    def _missing(
        self, path: str, old: Any, new: Any, name: str, spare: dict[str, Any], state: dict[str, Any]
    ) -> StateChange:
        """A rename takes the old name out of `spare`."""
        holder, value = type(new), state[name]
        is_learned = name not in parameters_of(holder) and (
            isinstance(value, float) or _is_large(value)
        )
        gives = functools.partial(self._is_same, value, is_learned=is_learned)
        parameter = parameters_of(holder).get(name)
        alike = sorted(spare, key=lambda other: -_likeness(other, name))
        # A flag or a count may equal another by chance.
        is_common = value is None or (isinstance(value, int) and value <= 1)
        was_parameter = self._fresh.recipe.get("parameters", ()) if parameter and not path else ()
        alike = [
            n for n in alike if not is_common or n in was_parameter or _likeness(n, name) > 0.6
        ]
        renamed = next((other for other in alike if gives(spare[other])), "")
        spare.pop(renamed, None)
        fixes = [f"state.pop({literal(renamed)})"] if renamed else []
        default = (
            parameter.default if parameter and parameter.default is not parameter.empty else _ABSENT
        )
        if default is not _ABSENT and gives(default):
            fixes.append(default_of(holder, name))
        elif not path and name in self._fresh.settings:
            fixes.append(literal(value))
        attribute = Attribute(holder, name)
        others = {key: one for key, one in state.items() if key not in (name, renamed)}
        fixes += [] if parameter else attribute.expressions(others, gives)
        # A constant must not make a model that was never fitted look fitted.
        marks = [key for key in state_of(old) if key.endswith("_") and key in state_of(new)]
        marks = [key for key in marks if attribute.is_fitted and Attribute(holder, key).is_fitted]
        change = _change(StateChange.MISSING, path, holder, name, "", _shown(value))
        return dataclasses.replace(
            change,
            before="" if default is _ABSENT else _shown(default),
            old_name=renamed,
            is_parameter=bool(parameter),
            is_public=change.is_public or _fails_for(old, new, name),
            fixes=list(filter(None, fixes)),
            fitted_marks=sorted(marks),
        )


def _renames(
    stored: Mapping[str, str], held: Mapping[str, Any], wanted: Mapping[str, Any]
) -> dict[str, str]:
    """The file's attributes whose values the load put under names that a fresh fit has."""
    gone = [name for name in stored if name not in held and name not in wanted]
    found = {}
    for name in (name for name in held if gone and name in wanted and name not in stored):
        same = [old for old in gone if old not in found and stored[old] == digest_of(held[name])]
        if same:
            found[max(same, key=functools.partial(_likeness, name))] = name
    return found


def _is_large(value: Any) -> bool:
    return isinstance(plain_form(value), list)


def _attribute(value: Any, name: str) -> Any:
    """A property, or a default on the class, gives it as well as the file could."""
    try:
        return getattr(value, name)
    except Exception:
        return _ABSENT


def _fails_for(old: Any, new: Any, name: str) -> bool:
    """Whether a public member needs a private attribute. The writer's class may not have had it."""
    for mine, fresh in zip(members_of(old), members_of(new)):
        if name in outcome_of(mine, _SECONDS_FOR_A_USE).get("error", ""):
            return "error" not in outcome_of(fresh, _SECONDS_FOR_A_USE)
    return False


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one.strip("_"), other.strip("_")).ratio()


def _shown(value: Any) -> str:
    plain = value.item() if getattr(value, "shape", None) == () else value
    text = " ".join(reprlib.repr(plain).split())
    is_short = len(text) <= _LONGEST_VALUE and " at 0x" not in text and "..." not in text
    return text if is_short else f"a {type(value).__name__}"


def _change(kind: str, path: str, holder: type, name: str, before: str, after: str) -> StateChange:
    attribute = Attribute(holder, name)
    return StateChange(
        kind,
        source_of(holder if kind == StateChange.DEFAULT else attribute.owner, holder),
        source_of(holder, holder),
        name,
        before,
        after,
        is_inside=bool(path),
        is_public=not name.startswith("_"),
        read_at=attribute.read_at,
        set_at=attribute.set_at,
    )


def _moved(name: str, package: str, short: str) -> StateChange:
    with contextlib.suppress(Exception):
        estimators_in(package)  # which imports its modules
    modules = [one for key, one in list(sys.modules.items()) if f"{key}.".startswith(f"{package}.")]
    classes = (vars(module).get(short) for module in modules if module)
    home = next((one for one in classes if isinstance(one, type)), None)
    old = ClassSource(name)
    return StateChange(
        StateChange.MOVED,
        old,
        old,
        "",
        name.partition(":")[0],
        home.__module__ if home else "",
        set_at=f"{file_of(home)}:1" if home else "",
    )
