"""The upgrading unpickler: it builds a pickle graph's objects, and applies the steps to them."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Mapping, NoReturn, Sequence

from crossload.portable import registry
from crossload.portable.errors import NotMigratable, Unreadable, describe_error
from crossload.portable.formats import bytecode, checkpoints
from crossload.portable.formats.pickle_graph import Call, Global
from crossload.portable.objects import objects_for
from crossload.portable.protocol import PYTHON, Change
from crossload.portable.repairs import numpy_steps  # noqa: F401
from crossload.portable.repairs.functions import recompiled
from crossload.portable.repairs.stored import Stored
from crossload.portable.steps import STEPS, State, Step, StepFailed, release_of, run_step
from crossload.portable.third_party.membership import is_third_partys
from crossload.portable.unknown_code import everything_in, is_known, package_of

if TYPE_CHECKING:
    from crossload.portable.formats.saved import SavedFile


class NoSuchName(NotMigratable):
    """The reader lacks a class or a function."""

    dotted = ""


class ForeignBytecode(Unreadable):
    """No source was found for a code object of another Python."""

    node: Any = None


class Unbuilt:
    """Holds the state of an object that the reader refused, for a step to leave it behind."""

    def __init__(self, error: Exception, failed: Stored | None) -> None:
        vars(self).update(failed.state if failed else {}, _failure=(error, failed))


class Upgrade:
    """Unpickles one file for this environment. This is where the file's calls run.

    It applies the user's own steps, and those of the plugins for `packages`. Given a `file` to
    migrate, it adds those of the plugins whose objects that holds. It never runs another Python's
    bytecode, and compiles its source in its place.
    """

    def __init__(
        self,
        writer_python: str | None,
        packages: Iterable[str] = (),
        file: SavedFile | None = None,
        exported: Path | None = None,
        releases: Mapping[str, str] | None = None,
    ) -> None:
        #: The file, unrun, and the folder that its writer exported to.
        self.whole_file, self.exported = file, exported
        self._releases = releases or {}
        #: For steps that must remember something about this file.
        self.memo: dict[Any, Any] = {}
        #: Each change, with the object that its names are relative to.
        self.records: list[tuple[Any, Change]] = []
        self._writer_python = writer_python and ".".join(writer_python.split(".")[:2])
        #: By id, with the node itself, so that the id cannot be given to another.
        self._made: dict[int, tuple[Any, Any]] = {}
        self._classes: dict[tuple[str, str], Any] = {}
        self._matching: dict[Any, list[Step]] = {}
        #: The objects whose class no plugin knows, and the one that could not be built.
        self.objects: list[Stored] = []
        self.failed: Stored | None = None
        #: The ids of the objects that a step changed which is no plugin's.
        self.untrusted: set[int] = set()
        #: The classes that such a step put in the place of one with another name.
        self.renamed: list[type] = []
        self._may_defer = any(not step.is_trusted and step.on == "state" for step in STEPS)
        self._has_unbuilt = False
        self._plugins = {"", *map(_import_steps, packages)}
        if file:
            named = sorted({name.module.partition(".")[0] for name in file.names()})
            self._plugins.update(map(_import_steps, filter(registry.objects_of, named)))

    def record(
        self,
        text: str,
        target: Any = None,
        *,
        renamed: Mapping[str, str] | None = None,
        converted: Sequence[str] = (),
        fields: Sequence[str] = (),
        is_loss: bool = False,
    ) -> None:
        """List a change. Equal texts are listed once.

        A part of `target` that was `renamed`, `{old: new}`, must still match. One that was
        `converted` (changed, dropped or added) is verified by outputs alone.
        """
        change = Change(text, False, fields, renamed or {}, converted, is_loss=is_loss)
        self.records.append((target, change))

    def placeholder(self, module: str, name: str, refusal: NotMigratable, *bases: type) -> type:
        """Return a class that holds the state of a removed one, until a step replaces it."""

        def refuse(*_: Any) -> NoReturn:
            raise refusal

        members = {"__init__": lambda *_: None, "__reduce_ex__": refuse, "is_placeholder": True}
        return type(name, bases, {"__module__": module, **members})

    def replace(self, node: Any, made: Any) -> None:
        """Give a node of the graph its object, so that it is never built."""
        self._keep(node, made)

    def moved(self, module: str, name: str) -> Any:
        """Return what a step puts in the place of a class or a function, or None."""
        dotted = f"{module}.{name}"
        found, step = self._first_result("name", dotted, module, name)
        if step and not step.is_trusted and hasattr(found, "__qualname__"):
            new = f"{found.__module__}.{found.__qualname__}"
            self.renamed += [found] if found.__qualname__ != name else []
            self.records.append(
                (None, Change(step.text or f"{dotted} is now {new}", moved={dotted: new}))
            )
        return found

    def find_class(self, module: str, name: str) -> Any:
        dotted, found = f"{module}.{name}", self.moved(module, name)
        try:
            return registry.resolve(f"{module}:{name}") if found is None else found
        except (ImportError, AttributeError) as error:
            package = module.partition(".")[0]
            if package not in sys.modules and getattr(error, "name", "") != package:
                problem = f"the reader's {package} does not import ({describe_error(error)})"
                raise NotMigratable(problem, "Install releases there that work together.") from None
            refusal = NoSuchName(f"the reader has no {dotted} ({describe_error(error)})")
            refusal.dotted = dotted
            if not registry.objects_of(package):
                start = "If" if package in sys.modules else "Install it there. If"
                refusal.next_step = f"{start} it has moved, give --rename {dotted}=NEW_NAME."
            if any(dotted in step.names for step in self._steps_for("state", dotted)):
                return self.placeholder(module, name, refusal)
            raise refusal from None

    def set_state(self, made: Any, state: Any, stored_name: str = "") -> Any:
        """Upgrade an object's state and set it. Return the object, or what takes its place."""
        is_unknown = is_third_partys(made) or not is_known(package_of(type(made)))
        as_stored, state = state, _as_one_dict(state) if is_unknown else state
        steps = self._steps_for_object(made, stored_name) if isinstance(state, dict) else []
        if is_unknown and isinstance(state, dict) and stored_name:
            self.objects.append(Stored(stored_name, made, dict(state)))
        if steps:
            upgraded = State(made, state, stored_name, self)
            self._apply(steps, upgraded)
            upgraded.record_changes()
            if not upgraded.is_trusted:
                self.untrusted.add(id(upgraded.instance))
            if upgraded.is_replaced:
                return upgraded.instance
            has_slots = as_stored is not state and not hasattr(type(made), "__setstate__")
            if as_stored is state or not upgraded.is_trusted:
                as_stored = (None, dict(upgraded)) if has_slots else dict(upgraded)
        set_state(made, as_stored)
        return made

    def _apply(self, steps: list[Step], state: State) -> None:
        class_before = type(state.instance)
        for step in steps:
            writer = state.writer or self._releases.get(step.package, "")
            if not _is_due(step, writer) or (step.needs and step.needs not in state):
                continue
            state.apply(step)
            if state.is_replaced:
                return
            if type(state.instance) is not class_before:  # it goes on with its new class's steps
                later = self._steps_for_object(state.instance, "")
                self._apply([one for one in later if _order(one) > _order(step)], state)
                return

    def _steps_for_object(self, made: Any, stored_name: str) -> list[Step]:
        key = type(made), stored_name
        if key not in self._matching:
            # An object belongs to one library, even if its class derives from another's.
            owner, names = objects_for(made), []
            for base in type(made).__mro__:
                package = str(base.__module__).partition(".")[0]
                if registry.objects_of(package) not in (None, owner):
                    continue
                names.append(f"{base.__module__}.{base.__name__}")
                is_new = (
                    registry.objects_of(package) and _import_steps(package) not in self._plugins
                )
                if is_new and self.whole_file:  # the file names only a user's subclass
                    self._plugins.add(_import_steps(package))
                    self._matching.clear()
            self._matching[key] = self._steps_for("state", stored_name, *names)
        return self._matching[key]

    def _steps_for(self, kind: str, *names: str) -> list[Step]:
        if (kind, names) not in self._matching:
            wanted = set(names)
            found = (step for step in STEPS if step.on == kind and step.matches(wanted))
            active = (step for step in found if _plugin_of(step) in self._plugins)
            self._matching[kind, names] = sorted(active, key=_order)
        return self._matching[kind, names]

    def _first_result(self, kind: str, name: str, *arguments: Any) -> tuple[Any, Step | None]:
        steps = sorted(self._steps_for(kind, name), key=lambda step: step.is_trusted)
        results = ((run_step(step, *arguments, self), step) for step in steps)
        return next((pair for pair in results if pair[0] is not None), (None, None))

    def whole(self, graph: Any) -> Any:
        """Unpickle a file. Raise if the steps left an object in it that could not be built."""
        root = self.unpickle(graph)
        for left in everything_in(root) if self._has_unbuilt else ():
            if isinstance(left, Unbuilt):
                error, self.failed = vars(left)["_failure"]
                raise error
        self.failed = None
        return root

    def unpickle(self, graph: Any) -> Any:
        before = len(self._made)
        try:
            return self._unpickle(graph)
        except BaseException:
            while len(self._made) > before:  # no other field may get a half-built object
                self._made.popitem()
            raise

    def _unpickle(self, node: Any) -> Any:
        if id(node) in self._made:
            return self._made[id(node)][1]
        is_code = isinstance(node, Call) and bytecode.is_code(node.function)
        if self._writer_python != PYTHON and (is_code or bytecode.is_code(node)):
            return self._keep(node, self._code(node, is_code))
        if isinstance(node, Global):
            key = node.module, node.name
            if key not in self._classes:
                self._classes[key] = self.find_class(*key)
            return self._classes[key]
        if isinstance(node, Call):
            return self._object(node)
        if isinstance(node, checkpoints.Storage):
            return self._keep(node, _torch_storage(node))
        if isinstance(node, (tuple, frozenset)):
            return self._keep(node, type(node)(map(self._unpickle, node)))
        if isinstance(node, list):
            made = self._keep(node, [])
            made.extend(map(self._unpickle, node))
        elif isinstance(node, set):
            made = self._keep(node, set())
            made.update(map(self._unpickle, node))
        elif isinstance(node, dict):
            made = self._keep(node, {})
            made.update((self._unpickle(key), self._unpickle(value)) for key, value in node.items())
        else:
            return node
        return made

    def _code(self, node: Any, may_have_source: bool) -> Any:
        writer = f"Python {self._writer_python}" if self._writer_python else "an unknown Python"
        code = recompiled(node, self.exported) if may_have_source else None
        if code is None:
            error = ForeignBytecode(
                f"it is bytecode from {writer}, which Python {PYTHON} must not run"
            )
            error.node = node
            raise error
        self.record(
            f"{code.co_name}: compiled again from {code.co_filename}, line {code.co_firstlineno}"
        )
        return code

    def _object(self, node: Call) -> Any:
        try:
            return self._call(node)
        except Exception as error:
            if self.failed is None and not is_known(node.name.partition(".")[0]):
                self.failed = self._as_stored(node)
            is_final = isinstance(error, (StepFailed, Unreadable, RecursionError, MemoryError))
            if is_final or not self._may_defer or not self.whole_file:
                raise
            made = Unbuilt(error, self.failed or self._as_stored(node))
            self._made[id(node)], self.failed, self._has_unbuilt = (node, made), None, True
            return made

    def _as_stored(self, node: Call) -> Stored:
        state = self._made.get(id(node.state), (None, node.state))[1]
        instance = self._made.get(id(node), (None, None))[1]
        state = _as_one_dict(state)
        return Stored(node.name, instance, state if isinstance(state, dict) else {})

    def _keep(self, node: Any, made: Any) -> Any:
        return self._made.setdefault(id(node), (node, made))[1]

    def _call(self, node: Call) -> Any:
        view = checkpoints.as_view(node)
        if view is not None:  # on the CPU, whichever device saved it
            tensor = self._unpickle(view.storage).as_strided(view.shape, view.strides, view.offset)
            return self._keep(node, tensor.requires_grad_(node.args[4:5] == (True,)))
        rebuilt, step = self._first_result("call", node.name, node)
        if step and not step.is_trusted:
            self.untrusted.add(id(rebuilt))
            text = f"{type(rebuilt).__name__}: {step.text or 'built again by a step'}"
            self.record(text, rebuilt, converted=[""])
        if rebuilt is not None:
            return self._keep(node, rebuilt)
        # The arguments first: bytecode among them says more than a helper that is missing.
        args, kwargs, function = map(self._unpickle, (node.args, node.kwargs, node.function))
        if id(node) in self._made:  # its arguments led back to it
            return self._made[id(node)][1]
        made = function.__new__(function, *args, **kwargs) if node.is_new else function(*args)
        self._keep(node, made)
        for item in node.appended:
            made.append(self._unpickle(item))
        for key, value in node.items:
            made[self._unpickle(key)] = self._unpickle(value)
        if node.has_state:
            made = self.set_state(made, self._unpickle(node.state), node.name)
            self._made[id(node)] = node, made
        for effect in node.effects:
            self._unpickle(effect)
        return made


def _as_one_dict(state: Any) -> Any:
    """With `__slots__`, the state is a pair: the `__dict__` or None, and the slots."""
    is_pair = isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict)
    return (
        {**(state[0] or {}), **state[1]}
        if is_pair and type(state[0]) in (dict, type(None))
        else state
    )


def set_state(made: Any, state: Any) -> None:
    """As pickle does."""
    if hasattr(type(made), "__setstate__"):
        made.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) and len(state) == 2 else (state, None)
    if attributes:
        vars(made).update(attributes)
    for name, value in (slots or {}).items():
        setattr(made, name, value)


@functools.lru_cache(maxsize=None)
def _plugin_of(step: Step) -> str:
    """Return the module of the plugin that declared it; "" for a user's own step."""
    homes = (plugin.reference.partition(":")[0] for plugin in registry.plugins())
    return next(
        (home for home in homes if f"{step.function.__module__}.".startswith(f"{home}.")), ""
    )


@functools.lru_cache(maxsize=None)
def _import_steps(package: str) -> str:
    """Import the steps of the plugin for a top-level package, and return the plugin's module."""
    plugin = next(plugin for plugin in registry.plugins() if package in plugin.modules)
    home = importlib.import_module(plugin.reference.partition(":")[0])
    if hasattr(home, "__path__") and importlib.util.find_spec(f"{home.__name__}.steps"):
        importlib.import_module(f"{home.__name__}.steps")
    return home.__name__


@functools.lru_cache(maxsize=None)
def _order(step: Step) -> tuple[Any, ...]:
    return step.last, release_of(step.since), STEPS.index(step)


@functools.lru_cache(maxsize=None)
def _is_due(step: Step, writer: str) -> bool:
    """A package that states no version is taken to have every change."""
    if not step.since:
        return True
    reader = _installed_release(step.package) or step.since
    return release_of(writer) < release_of(step.since) <= release_of(reader)


@functools.lru_cache(maxsize=None)
def _installed_release(package: str) -> str:
    own = getattr(sys.modules.get(package), "__version__", "")
    return str(own or registry.active_releases().get(package, ""))


def _torch_storage(storage: checkpoints.Storage) -> Any:
    import torch

    flat = torch.from_numpy(storage.numbers().copy())
    return flat.view(torch.bfloat16) if storage.dtype == "bfloat16" else flat
