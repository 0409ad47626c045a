"""`Stored`: one object's state on its way from the writer's release to the reader's."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Mapping, NoReturn

from crossload.plugin import NotMigratable

RETRAIN = "Keep the environment that wrote it, or fit it again in the new one."
_ABSENT = object()


class Stored:
    """The attributes that a step reads and changes. It keeps track of what became of each.

    The objects among them are in the reader's form already.
    """

    def __init__(self, made: Any, state: Mapping[str, Any]) -> None:
        self.made, self.state = made, dict(state)
        #: The name of its class in the file.
        self.name = type(made).__name__
        #: Whether the current step has done anything.
        self.is_changed = False
        #: The parts of inner objects that it changed in place.
        self.inner: list[tuple[Any, str]] = []
        #: Its attributes before any step.
        self.in_file, self._class = state, type(made)
        self._names_now = {name: name for name in state}

    def __contains__(self, name: str) -> bool:
        return name in self.state

    def __getitem__(self, name: str) -> Any:
        return self.state[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if self.state.get(name, _ABSENT) is not value:
            self.state[name], self.is_changed = value, True

    def get(self, name: str, default: Any = None) -> Any:
        return self.state.get(name, default)

    def is_one_of(self, name: str, *values: str | bool | None) -> bool:
        """Whether an attribute has one of these plain values. It may hold an array."""
        value = self.state.get(name, _ABSENT)
        return any(isinstance(value, type(other)) and value == other for other in values)

    def add(self, **values: Any) -> None:
        """Set the attributes that it lacks."""
        for name, value in values.items():
            if name not in self:
                self[name] = value

    def drop(self, *names: str) -> None:
        """Remove attributes, except those that a user's subclass may still read."""
        for name in names:
            if name in self and not self._may_be_used_by_subclass(name):
                del self.state[name]
                self.is_changed = True

    def rename(self, **new_names: str) -> None:
        for old, new in new_names.items():
            if old not in self:
                continue
            self.state[new] = self.state[old]
            self.is_changed = True
            if not self._may_be_used_by_subclass(old):
                del self.state[old]
                first = [name for name, now in self._names_now.items() if now == old]
                self._names_now = {k: now for k, now in self._names_now.items() if now != new}
                self._names_now.update(dict.fromkeys(first, new))

    def changed_inside(self, target: Any, part: str) -> None:
        self.inner.append((target, part))
        self.is_changed = True

    def become(self, blank: Any, *kept: str) -> None:
        """Take the class and parameters of a new estimator, keeping the attributes named."""
        if not is_sklearn_class(type(self.made)):
            self.refuse(f"its base class would have to be {type(blank).__name__}")
        self.made.__class__ = type(blank)
        self.state = {**vars(blank), **{name: self[name] for name in kept if name in self}}
        self.is_changed = True

    def refuse(self, reason: str) -> NoReturn:
        raise NotMigratable(f"{self.name} cannot be migrated: {reason}", RETRAIN)

    def fate_of_attributes(self) -> tuple[dict[str, str], list[str]]:
        """Return the new names of those that only moved, and the names of all other changes."""
        renamed, restated = {}, [] if type(self.made) is self._class else ["(class)"]
        for name, value in self.in_file.items():
            now = self._names_now.get(name, name)
            if self.state.get(now, _ABSENT) is not value:
                restated.append(name)
            elif now != name:
                renamed[name] = now
        known = {*self.in_file, *renamed.values()}
        restated += [n for n, v in self.state.items() if n not in known and not _is_plain(v)]
        # A name must be given up before another attribute takes it.
        taken = set(renamed.values())
        return dict(sorted(renamed.items(), key=lambda pair: pair[0] not in taken)), restated

    def summary(self) -> str:
        """Say what has become of its parameters and public attributes, over all steps."""
        renamed, _ = self.fate_of_attributes()
        before = {renamed.get(name, name): value for name, value in self.in_file.items()}
        new = {n: v for n, v in self.state.items() if before.get(n, _ABSENT) is not v}
        parts = {
            "renamed": [f"{old} to {name}" for old, name in renamed.items()],
            "changed": [_shown(name, value) for name, value in new.items() if name in before],
            "added": [_shown(n, v) for n, v in new.items() if n not in before and n[-1] != "_"],
            "dropped": [_shown(name, value) for name, value in before.items() if name not in self],
        }
        public = {verb: [t for t in texts if t[0] != "_"] for verb, texts in parts.items()}
        found = [f"{verb} {', '.join(texts)}" for verb, texts in public.items() if texts]
        return "; ".join(found) or "updated its internal attributes"

    def _may_be_used_by_subclass(self, name: str) -> bool:
        cls: Any = type(self.made)
        if is_sklearn_class(cls):
            return False
        is_fitted_attribute = name.endswith("_") and not name.startswith("_")
        takes_it = not is_sklearn_class(cls.__init__) and name in parameters_of(cls)
        return is_fitted_attribute or takes_it


def is_sklearn_class(cls: Any) -> bool:
    return str(getattr(cls, "__module__", "")).partition(".")[0] == "sklearn"


@functools.lru_cache(maxsize=None)
def parameters_of(cls: Any) -> Mapping[str, Any]:
    """Return the default of each constructor parameter; `inspect.Parameter.empty` for none."""
    found = list(inspect.signature(cls.__init__).parameters.values())[1:]
    return {p.name: p.default for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _shown(name: str, value: Any) -> str:
    """Only parameters show their value: fitted values would give each tree a line of its own."""
    is_parameter = not name.startswith("_") and not name.endswith("_")
    return f"{name}={value!r}" if is_parameter and _is_plain(value) else name


def _is_plain(value: Any) -> bool:
    return value is None or type(value) in (str, bool, int, float)
