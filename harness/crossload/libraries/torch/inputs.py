"""Find arguments that a module accepts, from its layers and by trying them."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import re
import time
from typing import Any, Callable, Iterator, Sequence

from crossload.libraries.torch import forward, layer_inputs
from crossload.libraries.torch.layer_inputs import FREE, Form, draw
from crossload.libraries.torch.precision import made_callable
from crossload.plugin import NoInputs, Rows, UnsuitableRows, arrays
from crossload.portable.errors import describe_error

#: Lengths and sides to try, before any is worked out from an error.
_COMMON_SIZES = (13, 12, 28, 32, 64, 224, 84, 128, 256, 299, 784)
#: The numbers in one sample, which a colour photograph of 512 by 512 pixels fills.
_LARGEST_SAMPLE = 3 << 18
#: How many of the first layers may be the one that takes the input.
_FIRST_LAYERS = 4
_MOST_COMBINATIONS = 300
_SECONDS = 20.0


def inputs_for(module: Any, rows: Rows | None = None, seconds: float = _SECONDS) -> list[Any]:
    """Return the user's rows as the module's arguments, or else generated ones.

    It calls the module, which may change it. `seconds` is the CPU time to search for.
    """
    with made_callable(module) as is_wide:
        search = _InputSearch(module, is_wide, seconds)
        return search.generated() if rows is None else search.given(rows)


class _InputSearch:
    def __init__(self, module: Any, is_wide: bool, seconds: float) -> None:
        self._module, self._is_wide = module, is_wide
        self._deadline = time.process_time() + seconds
        self._count = _argument_count(module)
        self._errors: list[tuple[str, Exception]] = []
        #: Arguments that it accepts, although its answer is not finite.
        self._last_resort: list[Any] | None = None

    def given(self, rows: Rows) -> list[Any]:
        import torch

        if self._count != 1:
            raise UnsuitableRows(
                f"the module takes {self._count} arguments, and the file gives one"
            )
        array = rows.array()
        if array.dtype.kind not in "biuf":
            raise UnsuitableRows(f"it holds {array.dtype}, and the module takes numbers")
        numbers = torch.from_numpy(array.astype("float64", order="C"))
        options = [numbers]
        if torch.equal(numbers, numbers.round()):
            options.insert(0 if array.dtype.kind != "f" else 1, numbers.long())
        for option in options:
            if self._accepts([option]) or self._last_resort:
                return [option]
        shapes, error = self._errors[0]
        with contextlib.suppress(NoInputs, RuntimeError):  # a table has each image in one row
            (example,) = self.generated()
            shaped = numbers.reshape(len(numbers), *example.shape[1:]).to(example.dtype)
            if self._accepts([shaped]):
                return [shaped]
        raise UnsuitableRows(f"the module refuses its shape {shapes} ({describe_error(error)})")

    def generated(self) -> list[Any]:
        for arguments in self._candidates():
            if self._accepts(arguments):
                return arguments
            if time.process_time() > self._deadline:
                break
        if self._last_resort:
            return self._last_resort
        # A missing attribute is no fault of the inputs, so it says the most.
        missing = (pair for pair in self._errors if isinstance(pair[1], AttributeError))
        shapes, error = next(missing, self._errors[0])
        raise NoInputs(
            f"it accepts no generated input; for {shapes} it raised {describe_error(error)}"
        ) from error

    def _accepts(self, arguments: list[Any]) -> bool:
        try:
            answer = forward.call(self._module, arguments, is_wide=self._is_wide)
            if not answer:
                raise TypeError("it returns no tensor")
        except Exception as error:
            shapes = " and ".join(str(a) for a in forward.each(arguments, lambda a: list(a.shape)))
            if not isinstance(error, AttributeError):
                error = error.with_traceback(None)  # its frames hold the activations
            self._errors.append((shapes or "no argument", error))
            return False
        if all(map(arrays.is_finite, answer.values())):
            return True
        self._last_resort = self._last_resort or arguments
        return False

    def _candidates(self) -> Iterator[list[Any]]:
        with contextlib.suppress(Exception):  # a subclass may lack the attributes of its base
            yield from layer_inputs.special_arguments(self._module)
        forms = self._forms()
        is_flat = len(forms[0].shape) == 1 and forms[0] not in layer_inputs.ANY_FORMS
        if is_flat and 1 < self._count <= forms[0].shape[0]:
            # It may join its arguments, as a critic does a state and an action.
            width = forms[0].shape[0] - (self._count - 1)
            yield from self._drawn([Form((width,)), *[Form((1,))] * (self._count - 1)])
        # Unpooling what a pool has rounded down aborts an old torch.
        unpools = any("Unpool" in type(layer).__name__ for layer in self._module.modules())
        sizes = [size for size in _COMMON_SIZES if not (unpools and size % 32)]
        for size in sizes:
            sized = [f.sized(size) for f in forms if size == sizes[0] or FREE in f.shape]
            sized = [form for form in dict.fromkeys(sized) if form.size <= _LARGEST_SAMPLE]
            for form in sized:
                yield from self._drawn([form] * self._count)
            if self._count > 1 and size in sizes[:3]:
                mixed = itertools.product(sized, repeat=self._count)
                for combination in itertools.islice(mixed, _MOST_COMBINATIONS):
                    yield from self._drawn(combination)
                # The others may be a mask or a first state, which it can do without.
                yield from ([draw(form), *[None] * (self._count - 1)] for form in sized)
            if size == 64:  # the larger ones are slow, and a linear layer may state the size
                for form in forms[:3]:
                    yield from self._fitted(form)

    def _forms(self) -> list[Form]:
        found: list[list[Form]] = []
        for layer in self._module.modules():
            with contextlib.suppress(Exception):
                found.append(layer_inputs.forms_of(layer))
        distinct = [forms for forms in dict.fromkeys(map(tuple, found)) if forms][:_FIRST_LAYERS]
        listed = [form for forms in distinct for form in forms]
        return list(dict.fromkeys([*listed, *layer_inputs.ANY_FORMS]))

    def _drawn(self, forms: Sequence[Form]) -> Iterator[list[Any]]:
        rows = min((form.rows for form in forms), default=0)
        yield [draw(form, seed, rows) for seed, form in enumerate(forms)]
        if self._last_resort:  # it may take a logarithm
            yield [draw(form, seed, rows, is_positive=True) for seed, form in enumerate(forms)]

    def _fitted(self, form: Form) -> Iterator[list[Any]]:
        """Search for the size at which convolutions give a linear layer just what it takes."""
        free = form.shape.count(FREE)
        if not free or self._count != 1:
            return
        reached: list[int] = []
        yield from self._bisected(form.sized, reached)
        if free > 1 and reached:  # no square fits, so keep the least height and find the width
            least = [min(reached)] * (free - 1)
            yield from self._bisected(lambda size: form.sized(*least, size), [])

    def _bisected(self, form_for: Callable[[int], Form], reached: list[int]) -> Iterator[list[Any]]:
        low, high, size = 0, 0, 1
        while low < size != high and form_for(size).size <= _LARGEST_SAMPLE:
            argument, before = draw(form_for(size)), len(self._errors)
            yield [argument]
            if len(self._errors) == before:
                return
            excess = _excess(str(self._errors[-1][1]), len(argument))
            if excess is not None:
                reached.append(size)
            elif size >= 256 and not reached:
                return
            low, high = (low, size) if excess and excess > 0 else (size, high)
            size = (low + high) // 2 if high else size + 1 + size // 4


def _excess(message: str, rows: int) -> int | None:
    """By how many features a linear layer, or the reshape before it, was given too much."""
    product = re.search(r"\(\d+x(\d+) and (\d+)x\d+\)|m1: \[\d+ x (\d+)\], m2: \[(\d+) x", message)
    if product:
        given, wanted = map(int, filter(None, product.groups()))
        return given - wanted
    view = re.search(r"shape '\[([-\d, ]+)\]' is invalid for input of size (\d+)", message)
    if view:
        wanted = Form(tuple(map(int, view[1].split(",")))).size
        return int(view[2]) - (wanted if wanted > 0 else -wanted * rows)
    return None


def _argument_count(module: Any) -> int:
    schema = getattr(module.forward, "schema", None)
    if schema is not None:  # TorchScript
        return sum(not argument.has_default_value() for argument in schema.arguments) - 1
    try:
        parameters = inspect.signature(module.forward).parameters.values()
    except (TypeError, ValueError):
        return 1
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    required = sum(p.default is p.empty and p.kind != p.VAR_POSITIONAL for p in positional)
    return max(1, required) if positional else 0
