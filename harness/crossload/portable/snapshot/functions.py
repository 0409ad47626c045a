"""Describing a function by calling it, and by what its code and closure show.

The arguments with which it is called are part of the snapshot format.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import itertools
import math
import operator
import sys
import warnings
from types import FunctionType
from typing import Any, Callable, Iterator, Sequence

from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.attributes import names_in_code

#: Every function is called at these. A schedule takes the share of training that remains.
POINTS = (1.0, 0.99, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.01, 0.0)
#: Between those, and on no round number.
_BETWEEN = tuple(round((step + 0.37) / 25, 4) for step in range(25))
#: Negative numbers, each epoch up to 128, then steps up to a million. Floats, as a large integer
#: could be taken for a size.
_OUTSIDE = (
    *(-100.0, -7.5, -2.0, -1.0, -0.3, 1.5),
    *map(float, range(2, 129)),
    *(float(round(128 * 1.5**power)) for power in range(1, 23)),
)
_VECTOR = (-2.0, -0.5, 0.25, 0.75, 3.0, 7.0)
_SCALARS = (bool, int, float, str, type(None))
_LARGEST_RESULT = 64
_MOST_LINES = 5000
_MOST_THRESHOLDS = 32


class _TooLong(BaseException):
    """Passes the function's own handlers."""


def calls_at_points(function: Callable[..., Any]) -> list[tuple[float, ...]]:
    return _staggered(POINTS, _argument_count(function))


def _further_calls(
    function: Callable[..., Any],
    takes_numbers: bool,
    is_schedule: bool,
    thresholds: Sequence[float],
) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield labelled arguments that tell apart functions which agree at POINTS."""
    count = _argument_count(function)
    if not count:
        return
    if takes_numbers:
        calls = _staggered(_BETWEEN, count)
        if not is_schedule:
            calls += _staggered(_OUTSIDE, count)
            near = (number * factor for number in thresholds for factor in (0.999999, 1, 1.000001))
            calls += [(number,) * count for number in near]
        for arguments in calls:
            yield ", ".join(f"{number:.12g}" for number in arguments), arguments
    if is_schedule:
        return
    vectors = [_VECTOR[start:] + _VECTOR[:start] for start in range(count)]
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy is not None:
        yield "an array", [numpy.array(vector) for vector in vectors]
    if torch is not None and not takes_numbers:  # a schedule's `//` changed its meaning for tensors
        yield "a tensor", [torch.tensor(vector, dtype=torch.float64) for vector in vectors]


def label_of(arguments: Sequence[Any]) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], (int, float)):
        return arguments[0] if math.isfinite(arguments[0]) else str(arguments[0])
    return ", ".join(repr(a) if isinstance(a, (int, float, str)) else "..." for a in arguments)


def _argument_count(function: Callable[..., Any]) -> int:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return 1
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    required = sum(p.default is p.empty and p.kind != p.VAR_POSITIONAL for p in positional)
    return max(1, required) if positional else 0


def _staggered(points: Sequence[float], count: int) -> list[tuple[float, ...]]:
    """Each argument varies on its own."""
    if not count:
        return [()]
    return [
        tuple(points[(start + 5 * offset) % len(points)] for offset in range(count))
        for start in range(len(points))
    ]


def call(
    function: Callable[..., Any], arguments: Sequence[Any], describe: Callable[[Any], Any]
) -> Any:
    """Return the description of the result, or of the exception."""
    try:
        return describe(function(*arguments))
    except Exception as error:
        return {"type": "raised", "error": type(error).__name__}


def has_raised(result: Any) -> bool:
    return isinstance(result, dict) and result["type"] == "raised"


def sample(
    function: Callable[..., Any],
    results: list[Any],
    describe: Callable[[Any], Any],
    *,
    is_schedule: bool,
    thresholds: Sequence[float] = (),
) -> dict[str, Any]:
    """Return further results by label; None where a call gave no numbers or text.

    `results` are those at POINTS. A function that returns objects or nothing there is left alone,
    as it may build something large, or act.
    """
    answers = [result for result in results if not has_raised(result)]
    if not (all(map(_is_plain_result, answers)) or _are_small_arrays(answers)):
        return {}
    calls = _further_calls(function, bool(answers), is_schedule, thresholds)
    found: dict[str, Any] = {}
    with warnings.catch_warnings(), contextlib.suppress(_TooLong):
        warnings.simplefilter("ignore")  # overflows, and logarithms of negative numbers
        for label, arguments in calls:
            try:
                result = function(*arguments) if is_schedule else _bounded_call(function, arguments)
                found[label] = describe(_plain(result))
            except Exception:
                found[label] = None
    return found


def _bounded_call(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Outside its domain, a search may never end. Lines are counted, as time would vary."""
    lines, imports = itertools.count(), 0

    def trace(frame: Any, event: str, _: Any) -> Any:
        nonlocal imports
        # A first call may import a package, or look up its version.
        if "importlib" in frame.f_code.co_filename:
            imports += {"call": 1, "return": -1}.get(event, 0)
        if not imports and next(lines) > _MOST_LINES:
            raise _TooLong
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        return function(*arguments)
    finally:
        sys.settrace(before)


def thresholds_of(function: FunctionType) -> list[float]:
    """Return the numbers in its code, at which its result may jump."""
    constants = function.__code__.co_consts
    items = [i for c in constants for i in (c if isinstance(c, (tuple, frozenset)) else [c])]
    numbers = {float(n) for n in items if type(n) in (int, float) and 0 < abs(n) < 1e9}
    return sorted(numbers)[:_MOST_THRESHOLDS]


def thresholds_in(described: Any) -> set[float]:
    """Return the thresholds of all functions in a snapshot."""
    if isinstance(described, dict) and described.get("type") == "function":
        return set(described.get("thresholds", ()))
    items = described.values() if isinstance(described, dict) else described
    return set().union(*map(thresholds_in, items)) if isinstance(described, (dict, list)) else set()


def source_of(function: FunctionType) -> dict[str, str]:
    """Return what tells one nameless function from another on any Python."""
    names = ascii(sorted(set(names_in_code(function.__code__))))
    return {
        "source": function.__qualname__,
        "code": hashlib.sha256(names.encode()).hexdigest()[:16],
    }


def captured_values(function: FunctionType) -> dict[str, Any]:
    """Return the plain values in its closure, default arguments and attributes."""
    found = {"(defaults)": function.__defaults__, **(function.__kwdefaults__ or {})}
    found.update(vars(function))
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # an empty cell
            found[name] = cell.cell_contents
    return {name: value for name, value in found.items() if is_plain(value)}


def is_plain(value: Any) -> bool:
    """Whether it is a scalar, or a list or tuple of scalars."""
    items = value if type(value) in (list, tuple) else [value]
    return all(type(item) in _SCALARS for item in items)


def _is_plain_result(described: Any) -> bool:
    if isinstance(described, list):
        return all(map(_is_plain_result, described))
    if isinstance(described, dict):
        return bool(described["type"] == "float")
    return isinstance(described, (int, float, str))


def _are_small_arrays(answers: list[Any]) -> bool:
    """Of one size, which shows that the argument is not taken for a size."""
    shapes = {tuple(a.get("shape", [0])) if isinstance(a, dict) else (0,) for a in answers}
    return (
        len(shapes) == 1 and 0 < functools.reduce(operator.mul, shapes.pop(), 1) <= _LARGEST_RESULT
    )


def _plain(result: Any) -> Any:
    """Arrays become lists, so that they are compared with a tolerance and not by a digest."""
    if arrays.is_array(result) or arrays.is_numpy_scalar(result):
        flat = result.reshape(-1)
        result = (
            (flat if result.shape else result).tolist() if len(flat) <= _LARGEST_RESULT else None
        )
    return result if is_plain(result) else None
