"""Find inputs for the models and the other code in a pickle, and call them."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Callable, Collection, Iterator, Mapping

from crossload.portable import gaps
from crossload.portable.errors import CaseError, describe_error
from crossload.portable.objects import (
    NoInputs,
    Objects,
    ignoring_unsuitable_inputs,
    is_missing_state,
)
from crossload.portable.pickled.answers import parts_of_answer
from crossload.portable.pickled.parts import callables_in, hides_model, is_code, is_model
from crossload.portable.protocol import Gap
from crossload.portable.rows import Rows, UnsuitableRows, unsuitable_on_error
from crossload.portable.snapshot.flatten import join
from crossload.portable.third_party.objects import caller_of

#: What is called on a class that no plugin knows.
_METHODS = ("predict", "predict_proba", "decision_function", "transform", "__call__")


def given(callables: Mapping[str, Any], rows: Rows, has_calls: bool) -> dict[str, Any]:
    """Return the rows as each callable takes them, by its path. They must suit at least one."""
    found, unsuited = {}, {}
    for path, one in callables.items():
        try:
            with gaps.inside(path):
                if is_model(one):
                    found[path] = _objects(one).inputs(one, rows)
                elif _methods_of(one):
                    found[path] = _wrapper_inputs(one, _forms_of(one, rows))
        except (UnsuitableRows, NoInputs) as error:  # they may be for another model of the file
            unsuited[path] = str(error)
    needing = [why for path, why in unsuited.items() if not is_constant(callables[path])]
    if needing and not found and not has_calls:
        raise UnsuitableRows(needing[0])
    for path, why in unsuited.items():
        if not any(not outer or path.startswith(f"{outer}.") for outer in found):
            what = f"{path or 'it'} on --inputs"
            gaps.report_gap(what, f"{why}; derived inputs were used", Gap.LEFT_OUT)
    return found


def as_given(model: Any, rows: Any) -> Any:
    """Return the inputs that call a model on these very rows; None if it has nothing to call."""
    if is_model(model):
        return _objects(model).own_inputs(model, rows)
    return _wrapper_inputs(model, iter([lambda: (None, rows)])) if _methods_of(model) else None


def derived(callables: Mapping[str, Any], served: Collection[str] = ()) -> dict[str, Any]:
    """Return inputs by path. To find none is no gap for one that is `served` with others."""
    found: dict[str, Any] = {}
    for path, one in sorted(callables.items(), key=lambda pair: not is_model(pair[1])):
        # A model inside the user's class has been called through it.
        is_wrapped = any(
            not is_model(callables.get(outer)) and _methods_of(callables.get(outer))
            for outer in served
            if not outer or path.startswith(f"{outer}.")
        )
        with gaps.discarded() if path in served or is_wrapped else contextlib.nullcontext():
            try:
                with gaps.inside(path):
                    found[path] = _derive(path, one, found)
            except NoInputs as error:
                if error.__cause__ and is_missing_state(error.__cause__):
                    raise error.__cause__ from None  # this environment is no reference for it
                kind = Gap.LEFT_OUT if is_constant(one) else Gap.NO_EVIDENCE
                gaps.report_uncalled(path, str(error), kind)
            except Exception as error:
                gaps.report_uncalled(path, f"no inputs could be derived ({describe_error(error)})")
    return {path: found[path] for path in callables if path in found}


def _derive(path: str, code: Any, found: Mapping[str, Any]) -> Any:
    if is_model(code):
        return _objects(code).inputs(code, None)
    models = [name for name, one in callables_in(code) if is_model(one)]
    inner = [(name, found[join(path, name)]) for name in models if join(path, name) in found]
    name = getattr(code, "__qualname__", type(code).__qualname__)
    if not _methods_of(code):
        if hides_model(code) and not models:
            raise NoInputs("a model in a set, in a deque or in bytes cannot be called")
        raise NoInputs(f"no plugin knows how to call {name}")
    if not inner:
        raise NoInputs(f"no plugin knows which inputs {name} takes")
    try:
        return _wrapper_inputs(code, (lambda pair=pair: pair for pair in inner))
    except UnsuitableRows as error:
        raise NoInputs(f"derived inputs do not suit it ({error})") from None


_Form = Callable[[], "tuple[str | None, Any]"]


def _forms_of(code: Any, rows: Rows) -> Iterator[_Form]:
    """The rows as the user's own class may take them: as they are, or as a model in it does."""
    plain = [rows.array] if rows.is_array else [rows.frame, rows.array, rows.lines]
    for read in [rows.lines, *plain] if rows.is_lines else plain:
        yield lambda read=read: (None, read())  # type: ignore[misc]
    for name, one in callables_in(code):
        if is_model(one):
            yield lambda name=name, one=one: (name, _objects(one).inputs(one, rows))  # type: ignore[misc]


def _wrapper_inputs(code: Any, forms: Iterator[_Form]) -> dict[str, Any]:
    """The first form that the class's main method takes, with the methods that take it."""
    failures, trial = [], code
    with contextlib.suppress(Exception):
        trial = copy.deepcopy(code)  # a call may change it
    for form in forms:
        try:
            with gaps.discarded():
                inner, inputs = form()
        except (UnsuitableRows, NoInputs, CaseError) as error:
            failures.append(str(error))
            continue
        found: dict[str, Any] = {"of": inner, "inputs": inputs, "methods": []}
        for name in _methods_of(code):
            try:
                with unsuitable_on_error():
                    outputs_of("", trial, {**found, "methods": [name]})
                found["methods"].append(name)
            except UnsuitableRows as error:
                failures.append(str(error))
                if not found["methods"]:
                    break
                gaps.report_gap(f"{type(code).__name__}.{name}", str(error), Gap.LEFT_OUT)
        if found["methods"]:
            return found
    raise UnsuitableRows(failures[0])


def outputs_of(path: str, model: Any, inputs: Any) -> dict[str, Any]:
    if is_model(model):
        outputs = dict(_objects(model).outputs(model, inputs))
    else:
        inner = _objects(dict(callables_in(model)).get(inputs["of"]))
        outputs = {}
        for name in inputs.get("methods") or _methods_of(model):
            answer = getattr(model, name)(inner.argument(copy.deepcopy(inputs["inputs"])))
            outputs.update(parts_of_answer(name, answer))
    return {join(path, name): output for name, output in outputs.items()}


def try_calling(model: Any) -> None:
    """A wrong guess at the inputs does no harm: only a missing attribute counts as a break."""
    if is_model(model):
        with gaps.discarded(), ignoring_unsuitable_inputs():
            try:
                inputs = _objects(model).inputs(model, None)
            except AttributeError:  # crossload's own look at the model says nothing of its use
                return
            _objects(model).outputs(model, inputs)


def is_called(value: Any) -> bool:
    """Whether a pass needs its outputs."""
    return not is_constant(value) if is_model(value) else is_code(value)


def is_constant(value: Any) -> bool:
    return is_model(value) and _objects(value).is_constant(value)


def _objects(value: Any) -> Objects:
    return caller_of(value) or Objects()


def _methods_of(value: Any) -> list[str]:
    return [name for name in _METHODS if hasattr(value, name) and not hasattr(value, "__code__")]
