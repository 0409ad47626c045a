"""What a loaded model lacks, or holds another value for, beside a fresh fit."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import importlib.util
import inspect
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Collection, Iterator, Mapping

from crossload.portable import gaps, user_code
from crossload.portable.case import Case, SkipCase, discovered_modules
from crossload.portable.errors import describe_error
from crossload.portable.protocol import INFERRED, Gap, LoadJob, StateChange
from crossload.portable.repairs.stored import likeness, literal, parameters_of
from crossload.portable.saved_state.changes import (
    ABSENT,
    absence_of,
    change_of,
    default_value,
    move_of,
    shown,
    successors,
)
from crossload.portable.saved_state.fresh import FreshFit
from crossload.portable.saved_state.layout import (
    digest_of,
    is_a_library,
    is_close,
    name_of,
    objects_of,
    plain_form,
    state_of,
)
from crossload.portable.snapshot.attributes import attributes_of
from crossload.portable.snapshot.flatten import join
from crossload.portable.unknown_code import is_own

_WHAT = "its state beside a fresh fit"


class StateDiff:
    """For the classes of a working tree, and for those that a case discovers."""

    def __init__(self, case: Case, layout: Mapping[str, Any], load: Callable[[], Any]) -> None:
        self._case, self._layout, self._load = case, layout, load
        modules = discovered_modules(type(case))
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

    def obstacles(self) -> Iterator[StateChange]:
        """For a file that does not load: the classes that moved, and the slots that are gone."""
        for path, entry in {e["class"]: (p, e) for p, e in self._layout.items()}.values():
            module, _, short = entry["class"].partition(":")
            package = module.partition(".")[0]
            is_there = package in sys.modules or importlib.util.find_spec(package)
            if not is_there or "<" in short or not self._is_compared(package):
                continue
            try:
                holder = user_code.look_up(entry["class"])
            except Exception:
                yield move_of(entry["class"], package, short)
                continue
            if not getattr(holder, "__dictoffset__", True):
                yield from _lost_slots(path, holder, entry["attributes"])

    def changes(self, was_built: bool, job: LoadJob) -> list[StateChange]:
        """The model is loaded anew, and first: a fit may set up what it needs."""
        try:
            loaded = self._load()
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
                after = "no default" if default is inspect.Parameter.empty else shown(default)
                yield change_of(StateChange.DEFAULT, "", estimator, name, shown(before), after)

    def _changes_of(self, path: str, old: Any, new: Any) -> Iterator[StateChange]:
        held, wanted = state_of(old), state_of(new)
        digests = {name: digest_of(value) for name, value in held.items()}
        stored = self._stored(path, digests)
        spare = {name: value for name, value in held.items() if name not in wanted}
        values = {name: _attribute(old, name) for name in wanted}
        missing = {
            name: value
            for name, value in wanted.items()
            if values[name] is ABSENT and not self._is_by_design(path, name, ABSENT, value)
        }
        absences = self._absences(path, type(new), held, missing, spare)
        yield from absences
        renames = _renames(stored, digests, wanted)
        for name, value in wanted.items():
            has = values[name]
            digest = digests.get(name) or digest_of(has)
            if has is ABSENT or (name in held and digest == self._fresh.digests(path).get(name)):
                continue
            default = default_value(type(new), name)
            is_default = default is not ABSENT and self._is_same(default, value)
            # A new parameter's default does not depend on what the model was fitted on.
            is_new_parameter = is_default and name not in (*stored, *renames.values())
            is_comparable = is_new_parameter or not self._fresh.unlike
            is_as_saved = name in renames.values() or stored.get(name) == digest
            is_learned = name not in parameters_of(type(new)) and (is_as_saved or _is_large(value))
            if not is_comparable or self._is_same(has, value, is_learned):
                if name not in held and name not in stored:
                    yield change_of(StateChange.FROM_CLASS, path, type(new), name, "", shown(has))
                continue
            if self._is_by_design(path, name, has, value):
                continue
            if is_new_parameter and self._is_needed(path, name, value):
                continue
            kind = StateChange.OTHER_VALUE if is_as_saved else StateChange.WRONG_VALUE
            if is_as_saved and is_default and (path or not self._fresh.recipe):
                kind = StateChange.DEFAULT
            yield change_of(kind, path, type(new), name, shown(has), shown(value))
        taken = [absence.old_name for absence in absences]
        for name in (name for name in spare if name in stored and name not in taken):
            yield change_of(StateChange.DROPPED, path, type(new), name, "", "")
        # Only a value that is a fresh fit's to the last digit may differ from the file's.
        converted = [
            name
            for name in held.keys() & wanted.keys() - {*renames.values()}
            if stored.get(name) != digests[name] == digest_of(wanted[name])
        ]
        converted += [name for name in stored if name not in (*held, *wanted, *renames)]
        if path in self._layout and self._layout[path]["class"] != name_of(type(new)):
            converted.append("(class)")  # its old name leads to it
        self.renames.update({join(path, was): join(path, now) for was, now in renames.items()})
        self.converted += [join(path, name) for name in sorted(converted)]

    def _absences(
        self,
        path: str,
        holder: type,
        held: Mapping[str, Any],
        missing: Mapping[str, Any],
        spare: Mapping[str, Any],
    ) -> list[StateChange]:
        def has(name: str, value: Any) -> bool:
            is_learned = isinstance(missing[name], float) or _is_large(missing[name])
            return self._is_same(value, missing[name], is_learned and name not in parameters)

        parameters = parameters_of(holder)
        were = self._fresh.recipe.get("parameters", ()) if not path else ()
        old_names = successors(missing, spare, has, {*parameters, *were})
        found = [
            absence_of(
                path,
                holder,
                name,
                old_names.get(name, ""),
                {**held, **missing},
                functools.partial(has, name),
                is_chosen=not path and name in self._fresh.settings,
            )
            for name in missing
        ]
        # A parameter that went may live on in a new one, in another form.
        is_replaced = any(name in were for name in spare)
        if found and is_replaced and not self._answers_as_before(self._loading(path, missing)):
            return [dataclasses.replace(c, fixes=[]) if c.is_parameter else c for c in found]
        return found

    def _is_by_design(self, path: str, name: str, has: Any, value: Any) -> bool:
        """Whether two fits differ in it, or the reader's own files lose it too."""
        if (has is ABSENT or has is None) and path in self._reloaded():
            again = _attribute(self._reloaded()[path], name)
            if again is ABSENT or (again is None and value is not None):
                return True
        if has is ABSENT:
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
        with_default = self._loading(path, {name: default})
        return self._answers_as_before(self._load) and not self._answers_as_before(with_default)

    def _loading(self, path: str, attributes: Mapping[str, Any]) -> Callable[[], Any]:
        def load() -> Any:
            model = self._load()
            for name, value in attributes.items():
                object.__setattr__(objects_of(model, self._is_compared)[path], name, value)
            return model

        return load


def _renames(
    stored: Mapping[str, str], held: Mapping[str, str], wanted: Mapping[str, Any]
) -> dict[str, str]:
    """The file's attributes whose values the load put under names that a fresh fit has."""
    gone = [name for name in stored if name not in held and name not in wanted]
    found = {}
    for name in (name for name in held if gone and name in wanted and name not in stored):
        same = [old for old in gone if old not in found and stored[old] == held[name]]
        if same:
            found[max(same, key=functools.partial(likeness, name))] = name
    return found


def _lost_slots(path: str, holder: type, stored: Collection[str]) -> Iterator[StateChange]:
    """One that went and one that came are taken for a rename, which the next run tests."""
    slots = [name for name, _ in inspect.getmembers(holder, inspect.ismemberdescriptor)]
    gone, new = [n for n in stored if not hasattr(holder, n)], [n for n in slots if n not in stored]
    if len(gone) == len(new) == 1:
        change = change_of(StateChange.MISSING, path, holder, new[0], "", "")
        fixes = [f"state.pop({literal(gone[0])}){INFERRED}"]
        yield dataclasses.replace(change, old_name=gone[0], fixes=fixes, is_public=True)
    else:
        yield from (change_of(StateChange.DROPPED, path, holder, name, "", "") for name in gone)


def _is_large(value: Any) -> bool:
    return isinstance(plain_form(value), list)


def _attribute(value: Any, name: str) -> Any:
    """A property, or a default on the class, gives it as well as the file could."""
    try:
        return getattr(value, name)
    except Exception:
        return ABSENT
