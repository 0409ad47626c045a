"""`Objects`: a library's part in a pickle of several libraries' objects."""

from __future__ import annotations

import contextlib
import functools
import traceback
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    ContextManager,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)

from crossload.portable import registry
from crossload.portable.third_party.membership import PACKAGES
from crossload.portable.uses import Use, doing, members_of

if TYPE_CHECKING:
    from crossload.portable.formats.pickle_graph import Call
    from crossload.portable.formats.tensors import StoredTensor
    from crossload.portable.rows import Rows


class NoInputs(Exception):
    """No inputs can be derived from a model. The message says why."""


class Objects:
    """Describes and calls one library's objects, wherever in a pickle they lie.

    An object belongs to the library of the first class in its MRO that any library defines, so a
    user's subclass belongs to the library of its base. Every method runs in a worker.
    """

    def warm_up(self) -> Any:
        """Do slow one-time work, such as imports, before the worker forks its jobs.

        It may return a tiny model, on which crossload then warms up its own code.
        """

    def reading_original(self) -> ContextManager[None]:
        """In the writer: return a context in which a file from another kind of machine loads."""
        return contextlib.nullcontext()

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        """Return an object's parts by name, or None to describe it as one value.

        Arrays among them become parameters, and other libraries' objects are taken apart in turn.
        """
        return None

    def stored_tensors(self, node: Call) -> Mapping[str, StoredTensor] | None:
        """In any process, running nothing: return the numbers that an object's pickle holds.

        This is for `inspect` and `load_parameters`. None leaves the object to crossload.
        """
        return None

    def is_model(self, value: Any) -> bool:
        """Whether it can be called. The objects inside a model are called only through it."""
        return False

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        """In the writer: return the user's `rows` as `outputs` needs them, or else derive some.

        Use arrays, numbers, strings, lists and dicts. Raise `NoInputs` if there are none.
        """
        raise NoInputs("its plugin derives no inputs")

    def own_inputs(self, model: Any, given: Any) -> Any:
        """Return what a case's own `inputs` gave, as `outputs` needs it."""
        return given

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        """Return the answer of each prediction method, as arrays by name."""
        return {}

    def is_constant(self, model: Any) -> bool:
        """Whether its own state shows that it has one answer for all inputs, or none yet."""
        return False

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterable[Use]:
        """Yield what else people do with one of the library's objects. `inputs` may be None."""
        return [doing("repr", repr, model), *members_of(model)] if self.is_model(model) else ()

    def next_steps(self, root: Any) -> Mapping[str, Callable[[], Any]]:
        """Return, by path, a call that takes a few steps from each state of training in a file."""
        return {}

    def argument(self, inputs: Any) -> Any:
        """Return what `inputs` gave as the object that a prediction method takes.

        A user's own class around the model is called with it.
        """
        return inputs

    def split_points(self, model: Any) -> Mapping[int, Sequence[float]]:
        """Return the values at which the model's answer can jump, by the index of the feature."""
        return {}

    def export(self, folder: Path) -> None:
        """In the writer: put into `folder` what only this release knows, for a migration."""


def objects_for(value: Any) -> Objects | None:
    """Return the `Objects` of the library that a value belongs to."""
    return _objects_for_class(type(value))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=None)
def _objects_for_class(value_class: type) -> Objects | None:
    for base in value_class.__mro__:
        found = registry.objects_of(str(base.__module__).partition(".")[0])
        if found:
            return found
    return None


def is_missing_state(error: BaseException | None) -> bool:
    """Whether a library missed a part of the model, which no choice of inputs can cause."""
    if not isinstance(error, AttributeError):
        return False
    modules = (module for plugin in registry.plugins() for module in plugin.modules)
    packages = tuple(f"{module}." for module in (*modules, *PACKAGES))
    if str(error).replace("' has", ".").startswith(tuple(f"module '{name}" for name in packages)):
        return True
    frame = list(traceback.walk_tb(error.__traceback__))[-1][0]
    owner = getattr(error, "obj", None)  # set from Python 3.10 on
    if owner is None and frame.f_globals.get("__name__", "").startswith(packages):
        # Before 3.10, or raised by hand, as for a model that looks unfitted.
        owner = frame.f_locals.get("self", frame.f_locals.get("estimator"))
    is_input = hasattr(type(owner), "__array__")  # an array, or a table that lacks a column
    return not is_input and any(
        base.__module__.startswith(packages) for base in type(owner).__mro__
    )


@contextlib.contextmanager
def ignoring_unsuitable_inputs() -> Iterator[None]:
    """Suppress any exception that a wrong guess at the inputs can have caused."""
    try:
        yield
    except Exception as error:
        cause = error.__cause__ if isinstance(error, NoInputs) else error
        if cause and is_missing_state(cause):
            raise cause from None
