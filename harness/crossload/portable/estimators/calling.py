"""The calls that take more than rows: `score`, and each flag of a prediction method."""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any, Callable, Iterator

from crossload.portable.saved_state.layout import plain_form
from crossload.portable.uses import Use

_METHODS = ("predict", "predict_proba", "decision_function", "transform")


def other_calls(model: Any, rows: Callable[[], Any], target: Callable[[], Any]) -> Iterator[Use]:
    def call(name: str, *more: Callable[[], Any], **flags: bool) -> list[Any]:
        answer = getattr(copy.copy(model), name)(rows(), *(one() for one in more), **flags)
        return list(_numbers_in(plain_form(answer)))

    if hasattr(type(model), "score"):
        yield Use("score(X, y)", functools.partial(call, "score", target))
    for name in _METHODS:
        method = getattr(type(model), name, None)
        parameters = inspect.signature(method).parameters if inspect.isfunction(method) else {}
        for flag, parameter in parameters.items():
            if isinstance(parameter.default, bool):
                other = {flag: not parameter.default}
                yield Use(f"{name}({flag}={other[flag]})", functools.partial(call, name, **other))


def _numbers_in(plain: Any) -> Iterator[float]:
    if isinstance(plain, list):
        for item in plain:
            yield from _numbers_in(item)
    elif isinstance(plain, float):
        yield plain
