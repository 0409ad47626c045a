"""`step`, which declares a repair, and `State`, which works out what the repairs changed."""

from __future__ import annotations

import contextlib
import re
import traceback
from typing import (
    AbstractSet,
    Any,
    Callable,
    Dict,
    Iterator,
    Mapping,
    NamedTuple,
    NoReturn,
    TypeVar,
)

from crossload.portable.errors import NotMigratable, describe_error

Function = TypeVar("Function", bound=Callable[..., Any])

_ABSENT = object()
_KINDS = ("state", "name", "call")


class Step(NamedTuple):
    function: Callable[..., Any]
    names: tuple[str, ...]
    on: str
    since: str
    text: str
    needs: str
    lossless: bool
    last: bool

    @property
    def package(self) -> str:
        return self.names[0].partition(".")[0]

    @property
    def is_trusted(self) -> bool:
        """False for one of `--steps`, and for one that crossload found by trial."""
        return bool(self.function.__module__ != _FROM_FILE)

    def matches(self, names: AbstractSet[str]) -> bool:
        if not names.isdisjoint(self.names):
            return True
        patterns = (one.partition("*") for one in self.names if "*" in one)
        return any(
            n.startswith(start) and n.endswith(end) for start, _, end in patterns for n in names
        )


#: Every step that this process has imported, in the order of their declarations.
STEPS: list[Step] = []
#: The names of the files whose steps have run.
USED: set[str] = set()
_FROM_FILE = "(steps)"


class StepFailed(NotMigratable):
    """A file of steps raised an error."""

    def __init__(self, error: BaseException, file: str) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        super().__init__(f"{file}, line {line}: {describe_error(error)}", "Correct the step.")


@contextlib.contextmanager
def declared_in(source: str, file: str) -> Iterator[None]:
    """Run a file of steps, which then apply inside the context."""
    try:
        before = set(STEPS)
        exec(compile(source, file or _FROM_FILE, "exec"), {"__name__": _FROM_FILE})
    except Exception as error:
        raise StepFailed(error, file) from None
    own = [one for one in STEPS if one not in before and not one.is_trusted]
    try:
        yield
    finally:
        STEPS[:] = [one for one in STEPS if one not in own]


def run_step(step: Step, *arguments: Any) -> Any:
    if step.is_trusted:
        return step.function(*arguments)
    file = step.function.__code__.co_filename
    USED.add(file)
    try:
        return step.function(*arguments)
    except NotMigratable:
        raise
    except Exception as error:
        raise StepFailed(error, file) from error


def step(
    *names: str,
    on: str = "state",
    since: str = "",
    text: str = "",
    needs: str = "",
    lossless: bool = False,
    last: bool = False,
) -> Callable[[Function], Function]:
    """Declare a repair for the classes with these dotted names. Each name may have one `*`.

    The function takes an object's stored attributes, with nested objects already upgraded. It
    changes them in place, or returns a dict of new ones, or an object that takes its place. It
    also runs for subclasses. Raise `NotMigratable` to refuse the file.

    `since` is the release that made the change: the step runs if the reader has that release and
    the writer did not. Steps run in the order of these, then as declared, and `last` ones last.
    `needs` is an attribute without which there is nothing to do. `text` is listed if the step does
    anything. What a step changes is left out of the comparison, and only the outputs vouch for it.
    A `lossless` step leaves nothing out but what it passes to `state.upgrade.record`.

    Two other kinds return an object, or None to leave it to the next step, and then to pickle:
    - `on="name"` takes `(module, name, upgrade)`, for a class or a function that has moved.
    - `on="call"` takes `(call, upgrade)`, for an object that is built from its arguments or whose
      state is no dict. The call is unrun, and `upgrade.unpickle` builds its parts.
    """
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError('step takes the dotted name of a class, as in @step("mylib.Scaler")')
    if on not in _KINDS:
        raise ValueError(f"on is {on!r}; choose from {_KINDS}")

    def declare(function: Function) -> Function:
        STEPS.append(Step(function, names, on, since, text, needs, lossless, last))
        return function

    return declare


def release_of(version: str) -> tuple[int, ...]:
    """A pre-release counts as the release that it leads to, and other text as the oldest."""
    numbers = re.match(r"(\d+)(?:\.(\d+))?(?:\.(\d+))?", version)
    return tuple(int(number or 0) for number in numbers.groups()) if numbers else (0, 0, 0)


class State(Dict[str, Any]):
    """One object's attributes, on their way from the writer's release to the reader's."""

    def __init__(self, instance: Any, stored: Mapping[str, Any], stored_name: str, upgrade: Any):
        super().__init__(stored)
        #: The object that will get them, and the `Upgrade` of the whole file.
        self.instance, self.upgrade = instance, upgrade
        #: The attributes and the dotted name of the class, as the file has them.
        self.stored, self.stored_name = stored, stored_name
        self.name = type(instance).__name__
        #: The version that wrote it, for `since`. A plugin's first step may know it.
        self.writer = ""
        self.is_replaced, self.is_trusted = False, True
        self._class, self._original = type(instance), dict(stored)
        self._names_now = {name: name for name in stored}
        self._inside: list[tuple[Any, str]] = []

    def add(self, **values: Any) -> None:
        """Set the attributes that it lacks."""
        self.update({name: value for name, value in values.items() if name not in self})

    def is_one_of(self, name: str, *values: str | bool | None) -> bool:
        """Whether an attribute has one of these plain values. It may hold an array."""
        value = self.get(name, _ABSENT)
        return any(isinstance(value, type(other)) and value == other for other in values)

    def changed_inside(self, target: Any, part: str) -> None:
        """Declare a change in place to a part of an object, which comparing states cannot show."""
        self._inside.append((target, part))

    def lose(self, what: str) -> None:
        """Say what the copy can no longer do. It is then `degraded`."""
        self.upgrade.record(f"{self.name}: {what}", is_loss=True)

    def refuse(self, reason: str) -> NoReturn:
        advice = "Keep the environment that wrote it, or fit it again in the new one."
        raise NotMigratable(f"{self.name} cannot be migrated: {reason}", advice)

    def apply(self, step: Step) -> None:
        before, class_before, self._inside = dict(self), type(self.instance), []
        try:
            result = run_step(step, self)
        except (KeyError, AttributeError) as error:
            which = f"to {step.since}" if step.since else step.function.__name__
            self.refuse(f"it lacks state that the step {which} needs ({error})")
        if not step.is_trusted:
            self.is_trusted = False
        if result is not None and result is not self:
            if type(result) is not dict:
                self.instance, self.is_replaced = result, True
                result = getattr(result, "__dict__", {})
            self.clear()
            self.update(result)
        lost, gained = _not_in(before, self), _not_in(self, before)
        is_same_class = type(self.instance) is class_before
        if step.lossless and step.is_trusted:
            self._original = {n: v for n, v in self._original.items() if n not in lost}
            self._original.update(gained)
        elif lost and gained:
            moves = _moves(lost, gained, is_same_class)
            self._names_now = {name: moves.get(now, now) for name, now in self._names_now.items()}
        text = f"{self.name}: {step.text or 'updated a part'}"
        if step.text and (lost or gained or self._inside or not is_same_class):
            self.upgrade.record(text)
        for target, part in self._inside:
            self.upgrade.record(text, target, converted=[part])

    def record_changes(self) -> None:
        """Record the net change of all steps. Only what changed is excused from the comparison."""
        renamed, converted = {}, [] if type(self.instance) is self._class else ["(class)"]
        for name, value in self._original.items():
            now = self._names_now.get(name, name)
            if self.get(now, _ABSENT) is not value:
                converted.append(name)
            elif now != name:
                renamed[name] = now
        known = {*self._original, *renamed.values()}
        converted += [n for n, value in self.items() if n not in known and not _is_plain(value)]
        # A name must be given up before another attribute takes it.
        taken = set(renamed.values())
        renamed = dict(sorted(renamed.items(), key=lambda pair: pair[0] not in taken))
        if converted or renamed or self.keys() != self._original.keys():
            text = f"{self.name}: {self._summary(renamed)}"
            self.upgrade.record(text, self.instance, renamed=renamed, converted=converted)

    def _summary(self, renamed: Mapping[str, str]) -> str:
        before = {renamed.get(name, name): value for name, value in self._original.items()}
        new = _not_in(self, before)
        parts = {
            "renamed": [f"{old} to {name}" for old, name in renamed.items()],
            "changed": [_shown(name, value) for name, value in new.items() if name in before],
            "added": [_shown(n, v) for n, v in new.items() if n not in before and n[-1] != "_"],
            "dropped": [_shown(name, value) for name, value in before.items() if name not in self],
        }
        if not self.is_trusted:
            parts["added"] = [_shown(n, value) for n, value in new.items() if n not in before]
        public = {
            verb: [text for text in texts if text[0] != "_" or not self.is_trusted]
            for verb, texts in parts.items()
        }
        found = [f"{verb} {', '.join(texts)}" for verb, texts in public.items() if texts]
        return "; ".join(found) or "updated its internal attributes"


def _not_in(state: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in state.items() if other.get(name, _ABSENT) is not value}


def _moves(lost: dict[str, Any], gained: dict[str, Any], is_same_class: bool) -> dict[str, str]:
    """Return the new name of each value that left just one name for just one other."""
    moves = {}
    for name, value in lost.items():
        takers = [new for new, other in gained.items() if other is value]
        is_unique = len(takers) == sum(other is value for other in lost.values()) == 1
        # Another class has a None or a False by chance, and an array under the old name is new.
        if is_unique and (is_same_class or not _is_plain(value)) and _is_plain(gained.get(name)):
            moves[name] = takers[0]
    return moves


def _shown(name: str, value: Any) -> str:
    """Only parameters show their value: fitted values would give each tree a line of its own."""
    is_parameter = not name.startswith("_") and not name.endswith("_")
    return f"{name}={value!r}" if is_parameter and _is_plain(value) else name


def _is_plain(value: Any) -> bool:
    return value is None or type(value) in (str, bool, int, float)
