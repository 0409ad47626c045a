"""Look for steps after which a pickle of unknown classes loads, and answers as the original did.

Each guess is tried on a load of its own. The judge still has the last word on the copy.
"""

from __future__ import annotations

import re
import time
import traceback
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from crossload.portable.repairs import guesses
from crossload.portable.repairs.plans import HOME, WHOLE, Place, Plan, skeleton, steps_of
from crossload.portable.repairs.stored import Stored, item
from crossload.portable.repairs.twins import Twins
from crossload.portable.steps import declared_in
from crossload.portable.third_party.membership import is_third_partys
from crossload.portable.unpickle import NoSuchName, Upgrade

_SECONDS = 25.0
_MISSING = re.compile(r"'(\w+)' object has no attribute '(\w+)'")
LOADING, ANSWERING, USING = range(3)


class Faults(NamedTuple):
    """How a loaded model falls short of its reference."""

    #: The stage that it did not pass.
    stage: int
    errors: Sequence[BaseException] = ()
    #: How many outputs or uses give other values.
    differences: int = 0

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.errors) + self.differences


class Found(NamedTuple):
    steps: str
    #: The step that is still needed, if any, and what else would help.
    skeleton: str = ""
    advice: str = ""


class _Attempt(NamedTuple):
    plan: Plan
    faults: Faults
    objects: list[Stored]
    #: The object that could not be built.
    failed: Stored | None

    @property
    def score(self) -> tuple[int, bool, int]:
        faults = self.faults
        return faults.stage, faults.stage == USING or not faults.errors, -faults.count


class Search:
    def __init__(
        self,
        load: Callable[[list[Upgrade]], Any],
        compare: Callable[[Any], Faults],
        twins: Twins,
    ) -> None:
        """`load` adds its `Upgrade` to the list before it starts."""
        self._load, self._compare, self._twins = load, compare, twins
        self._groups: dict[str, list[list[Stored]]] = {}
        self._options: dict[Place, list[str]] = {}
        self._has_loaded = False
        self._seen: set[str] = set()
        self._deadline = time.process_time() + _SECONDS

    def run(self) -> Found:
        best = last_to_raise = self._attempt({})
        while time.process_time() < self._deadline:
            better = self._complete(best) or (best.faults.count and self._improve(best))
            if not better:
                break
            best = better
            last_to_raise = best if best.faults.errors else last_to_raise
        steps = steps_of(best.plan, self._groups)
        if not best.faults.count:
            return Found(steps)
        # A guess that silenced an error, but gives other answers, is still to be made.
        culprit = best if best.faults.stage == USING else last_to_raise
        stored, missing = next(self._suspects(culprit), (None, ""))
        stored = stored or next(
            (one for one in best.objects[::-1] if best.faults.stage < USING), None
        )
        needs_rows = self._twins.needing_rows and best.faults.errors
        advice = "It needs the names of its columns: give rows with --inputs FILE."
        needed = skeleton(stored, "" if missing == HOME else missing) if stored else ""
        return Found(steps, needed, advice if needs_rows else "")

    def _attempt(self, plan: Plan) -> _Attempt:
        upgrades: list[Upgrade] = []
        try:
            with declared_in(steps_of(plan, self._groups), "the steps that were found"):
                faults = self._compare(self._load(upgrades))
        except Exception as error:
            faults = Faults(LOADING, [error])
        if not upgrades:
            return _Attempt(plan, faults, [], None)
        return _Attempt(plan, faults, upgrades[0].objects, upgrades[0].failed)

    def _complete(self, attempt: _Attempt) -> _Attempt | None:
        """After the first load, add all that a new object would have, even if no call reads it."""
        if self._has_loaded or attempt.faults.stage == LOADING:
            return None
        self._has_loaded, plan = True, dict(attempt.plan)
        for name in dict.fromkeys(one.name for one in attempt.objects):
            for number, group in enumerate(self._groups_of(name, attempt.objects)):
                explained = next(filter(None, map(self._twins.explain, group)), {})
                for attribute in (*guesses.new_parameters(group[0]), *explained):
                    place = Place(name, number, attribute)
                    plan[place] = self._options_for(place)[0]
                for new, old in guesses.ignored_keys(group[0]).items():
                    place = Place(name, number, new)
                    plan[place], self._options[place] = item(old), [item(old), ""]
        if plan == attempt.plan:
            return attempt
        completed = self._attempt(plan)
        return attempt if completed.faults.stage < attempt.faults.stage else completed

    def _improve(self, attempt: _Attempt) -> _Attempt | None:
        """Add what an error asks for, or change what was added, or else build an object again."""
        self._seen.add(_text(attempt.faults))
        suspects = list(self._suspects(attempt))
        asked = (self._places(attempt, stored, missing) for stored, missing in suspects)
        whole = (self._places(attempt, stored, WHOLE) for stored, _ in suspects)
        added = ([place] for place in reversed(list(attempt.plan)))
        choices = dict.fromkeys(tuple(places) for places in (*asked, *added, *whole) if places)
        return next(filter(None, (self._best(attempt, list(one)) for one in choices)), None)

    def _best(self, attempt: _Attempt, places: list[Place]) -> _Attempt | None:
        """A value that only lets something else be missed is a step forward too, once."""
        tried = []
        for option in self._options_for(places[0]):
            if option == attempt.plan.get(places[0], "") or time.process_time() > self._deadline:
                continue
            other = self._attempt({**attempt.plan, **dict.fromkeys(places, option)})
            if not other.faults.count:
                return other
            misses_more = any(
                place not in other.plan
                for stored, missing in self._suspects(other)
                for place in self._places(other, stored, missing)
            )
            is_added = places[0] not in attempt.plan and places[0].attribute != WHOLE
            is_new = other.score == attempt.score and _text(other.faults) not in self._seen
            if other.score > attempt.score or (is_new and (misses_more or is_added)):
                tried.append((other.score, misses_more, other))
        return max(tried, key=lambda entry: entry[:2])[2] if tried else None

    def _suspects(self, attempt: _Attempt) -> Iterator[tuple[Stored, str]]:
        """Yield the objects that errors point at, each with the attribute that was missed."""
        by_id = {id(one.instance): one for one in attempt.objects}
        for error in attempt.faults.errors:
            if isinstance(error, NoSuchName):
                yield attempt.failed or Stored(error.dotted, None, {}), HOME
                continue
            cause: Any = error.__cause__ or error.__context__ or error
            cause = error if isinstance(error, AttributeError) else cause
            frames = [frame for frame, _ in traceback.walk_tb(cause.__traceback__)]
            owners = [getattr(cause, "obj", None), *(f.f_locals.get("self") for f in frames[::-1])]
            named = _MISSING.search(str(cause)) if isinstance(cause, AttributeError) else None
            known = [by_id[id(one)] for one in owners if id(one) in by_id]
            if named:
                alike = (
                    o for o in (*known, *attempt.objects) if type(o.instance).__name__ == named[1]
                )
                lacking = next((o for o in alike if named[2] not in o.state), None)
                yield from [(lacking, named[2])] if lacking else ()
            if attempt.failed and isinstance(error, KeyError) and isinstance(error.args[0], str):
                yield attempt.failed, error.args[0]
            yield from ((one, "") for one in filter(None, (attempt.failed, *known[:1])))

    def _places(self, attempt: _Attempt, stored: Stored, attribute: str) -> list[Place]:
        if attribute == HOME:
            error = attempt.faults.errors[0]
            return [Place(getattr(error, "dotted", stored.name), 0, HOME)]
        if (
            not attribute
            or stored.instance is None
            or (attribute == WHOLE and not is_third_partys(stored.instance))
        ):
            return []
        if guesses.subclasses_with(stored, attribute):
            place = Place(stored.name, 0, HOME)
            self._options.setdefault(place, guesses.subclasses_with(stored, attribute))
            return [place]
        groups = self._groups_of(stored.name, [stored, *attempt.objects])
        alike = (n for n, group in enumerate(groups) if group[0].shape == stored.shape)
        return [Place(stored.name, number, attribute) for number in alike]

    def _groups_of(self, name: str, objects: list[Stored]) -> list[list[Stored]]:
        """Objects with the same attributes, whose twins agree. A group keeps its number."""
        groups = self._groups.setdefault(name, [])
        known = {id(one.instance) for group in groups for one in group}
        shapes = {group[0].shape for group in groups}
        for one in objects:
            if one.name != name or id(one.instance) in known or one.shape in shapes:
                continue
            known.add(id(one.instance))
            explained = self._twins.explain(one)
            alike = (
                group
                for group in groups
                if group[0].shape == one.shape
                and (
                    explained is None
                    or all(self._twins.explain(o) in (None, explained) for o in group)
                )
            )
            group = next(alike, None)
            groups.append([one]) if group is None else group.append(one)
        return groups

    def _options_for(self, place: Place) -> list[str]:
        if place not in self._options:
            self._options[place] = self._guess(place)
        return self._options[place]

    def _guess(self, place: Place) -> list[str]:
        if place.attribute == HOME:
            module, _, name = place.name.rpartition(".")
            return guesses.new_homes(module, name)
        group = self._groups[place.name][place.group]
        if place.attribute == WHOLE:
            return guesses.constructions(group)
        explained = next(filter(None, map(self._twins.explain, group)), {})
        own = explained.get(place.attribute, [])
        if place.attribute in group[0].state:  # a new layout, which may not be needed
            return [*own, ""]
        if place.attribute in self._twins.needing_rows:
            return own
        return list(dict.fromkeys([*own, *guesses.values_for(group[0], place.attribute)]))


def _text(faults: Faults) -> str:
    return repr([re.sub(r"0x\w+", "", str(error)) for error in faults.errors])
