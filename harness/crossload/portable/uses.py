"""Try what else people do with a model: print it, save it again, query it, train it further."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import itertools
import math
import re
import signal
import warnings
from typing import Any, Callable, Collection, Iterator, NamedTuple

from crossload.portable.errors import describe_error
from crossload.portable.snapshot import arrays
from crossload.portable.unknown_code import is_own, package_of

#: Methods that train, change, draw or write, and those whose answer is random.
_NOT_ASKED = re.compile(
    r"(fit|partial|set|plot|show|save|to|load|from|close|remove|clear|reset|free|update|sample"
    r"|add|append|build|cleanup|commit|debug|delete|destroy|download|draw|drop|dump|export|finalize|flush"
    r"|generate|init|initialize|kill|learn|make|open|pop|print|purge|random|resample|run|rvs|send"
    r"|shuffle|shutdown|simulate|sort|start|stop|sync|train|unlink|upload|write)(_|$)"
    r"|gibbs|densify|sparsify|get_metadata_routing|get_params|unit_normalize"
)
_ROWS_PARAMETERS = ("X", "X_test", "x", "data", "raw_documents", "T")
_MOST_NUMBERS, _MOST_STAGES = 32, 10_000


class Use(NamedTuple):
    name: str
    #: What it returns is compared, if that is numbers or names.
    call: Callable[[], Any]
    #: Whether a result says so if it does not even work in the writer.
    is_expected: bool = False


class TooSlow(BaseException):
    """Passes the library's own handlers."""


def doing(name: str, action: Callable[..., Any], *arguments: Any) -> Use:
    """Return a use that only has to work."""

    def call() -> None:
        action(*arguments)

    return Use(name, call, is_expected=True)


def members_of(
    value: Any, rows: Callable[[], Any] | None = None, skipped: Collection[str] = ()
) -> Iterator[Use]:
    """Yield each public property, and each public method that takes rows or nothing.

    A member of the user's own class might do anything, and is left alone.
    """
    for name, takes in _taking_rows(type(value)).items():  # type: ignore[arg-type]
        if name in skipped:
            continue
        if takes is None:
            yield Use(name, functools.partial(getattr, value, name))
        elif rows or not takes:
            yield Use(name, functools.partial(_call, value, name, rows if takes else None))


def _call(value: Any, name: str, rows: Callable[[], Any] | None) -> Any:
    answer = getattr(copy.copy(value), name)(*([rows()] if rows else []))
    if not inspect.isgenerator(answer):
        return answer
    return sum(1 for _ in itertools.islice(answer, _MOST_STAGES))


@functools.lru_cache(maxsize=None)
def public_members(value_class: type) -> dict[str, Any]:
    """Return each method that is safe to ask, and None for each property."""
    members = {n: (b, m) for b in reversed(value_class.__mro__) for n, m in vars(b).items()}
    found = {}
    for name, (base, member) in sorted(members.items()):
        if name.startswith("_") or _NOT_ASKED.match(name) or is_own(package_of(base), False):
            continue
        if isinstance(member, (type, staticmethod, classmethod)) or not hasattr(member, "__get__"):
            continue
        function = inspect.unwrap(member) if hasattr(member, "__wrapped__") else member
        found[name] = function if callable(function) else None
    return found


@functools.lru_cache(maxsize=None)
def _taking_rows(value_class: type) -> dict[str, bool | None]:
    """Whether each method takes rows; None for a property."""
    found: dict[str, bool | None] = {}
    for name, function in public_members(value_class).items():
        if not inspect.isfunction(function):
            found[name] = None
            continue
        code = function.__code__
        parameters = code.co_varnames[1 : code.co_argcount]
        takes_rows = bool(parameters) and parameters[0] in _ROWS_PARAMETERS
        if len(parameters) - len(function.__defaults__ or ()) <= takes_rows:
            found[name] = takes_rows
    return found


def outcome_of(use: Use, seconds: float) -> dict[str, Any]:
    """Return it as `verdicts.snapshots.Used` reads it. Raise `TooSlow` after that much CPU time."""
    try:
        with time_limit(seconds), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return summary_of(use.call())
    except Exception as error:
        return {"error": describe_error(error)}


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TooSlow

    if not hasattr(signal, "setitimer"):  # Windows
        yield
        return
    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    # A handler cannot stop compiled code. This signal has none, and so ends the process.
    signal.setitimer(signal.ITIMER_PROF, seconds * 10)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)


def summary_of(answer: Any) -> dict[str, Any]:
    """Its shape and some of its items, evenly spread."""
    if type(answer) in (int, float) or arrays.is_numpy_scalar(answer):
        shape, items = [], [answer.item() if hasattr(answer, "item") else answer]
    elif arrays.is_array(answer) and not arrays.is_tensor(answer):
        shape, items = answer.shape, answer.flat[:: answer.size // _MOST_NUMBERS + 1].tolist()
    elif isinstance(answer, list):
        shape, items = [len(answer)], answer[:: len(answer) // _MOST_NUMBERS + 1]
    else:
        return {}
    if not all(isinstance(item, (int, float, str)) for item in items):
        return {}
    plain = [
        item if not isinstance(item, str) and math.isfinite(item) else str(item) for item in items
    ]
    return {"shape": list(shape), "items": [i if isinstance(i, str) else float(i) for i in plain]}
